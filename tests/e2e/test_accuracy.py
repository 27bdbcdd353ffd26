"""Shares and counts against the CPU time that a program measures for itself."""
import json
import pathlib
import re
import resource

import pytest
import tools
from harness import NOBODY, UNSPOOL, Folded, build, record, unspool, wait_until
from native import is_sampling, publish, shapes, thread_states
from policy import expect

# The kernel divides user from system time by 250 samples a second, so three points need a long run.
SECONDS, POINTS = (8, 0.03) if tools.ALL_VERSIONS else (1.2, 0.05)
RATE = 1999
WORKLOADS = {
    "calls": ["root", "user", "ptrace"], "syncs 4": ["user", "ptrace"], "faults": ["user", "ptrace"],
    "depths": ["ptrace"], "naps": ["ptrace"], "naps 6": ["root", "user"], "threads": ["root", "ptrace"],
    "children": ["ptrace"],
}
if tools.ALL_VERSIONS:
    WORKLOADS = {name: ["root", "user", "ptrace"] for name in [*WORKLOADS, "calls 6"]}


def measure(way, folder, workload, seconds=SECONDS, rate=RATE):
    """The profile, and the true shares of three functions. Checks the total against the tree's CPU time."""
    tool, program = publish(folder, build("native/shares.c"))
    kind, *count = workload.split()
    profile = record("-r", rate, "--engine", "ptrace" if way == "ptrace" else "auto", "--", program, kind, seconds,
                     *count, prefix=[] if way == "root" else NOBODY, program=tool, cwd=folder)
    *used, total = map(int, re.search(r"used (\d+) (\d+) (\d+) of (\d+)", profile.summary).groups())
    counted = profile.total + profile.unsampled
    expect(counted == pytest.approx(total * rate / 1e6, rel=0.05), f"{counted} samples for {total} us")
    assert profile.total and bool(profile.unsampled) == ("is [unsampled]" in profile.summary)
    return profile, [part / total for part in used]


def expect_shares(profile, truths, points=POINTS):
    for name, truth in zip(("first", "second", "third"), truths):
        share = profile.count(lambda stack: any(frame.startswith(name) for frame in stack)) / (
            profile.total + profile.unsampled)
        expect(abs(share - truth) < points, f"{name} has {share:.3f} for {truth:.3f}\n{profile.summary}")


@pytest.mark.alone
@pytest.mark.parametrize("workload, way", [(name, way) for name, ways in WORKLOADS.items() for way in ways])
def test_time_goes_to_the_code_that_used_it(public_path, workload, way):
    # A brief process's start and end count as its user time, of which its own code then gets a part.
    # Stops have the further biases that docs/accuracy.md lists.
    allowance = 0.02 * (workload == "children")
    allowance += {"naps": 0.03, "naps 6": 0.06, "faults": 0.03}.get(workload, 0) * (way == "ptrace")
    # The start and end of each process cost the same number of samples however long it runs.
    seconds = max(SECONDS, 3) if " " in workload else SECONDS
    expect_shares(*measure(way, public_path, workload, seconds), POINTS + allowance)


@pytest.mark.alone
@pytest.mark.parametrize("way", ["root", "ptrace"])
def test_a_pool_of_500_threads_that_take_turns(public_path, way):
    profile, truths = measure(way, public_path, "pool 500", 2.5 * SECONDS, 199)
    expect_shares(profile, truths, 2 * POINTS)
    assert "hardly used a CPU" not in profile.summary


@pytest.mark.parametrize("way", ["root", "ptrace"])
def test_programs_too_brief_to_be_sampled_are_counted(public_path, way):
    profile, _ = measure(way, public_path, "programs", 2, 99)
    expect(re.search(r"\d\.\d% of the time \(\d+ ms\) is \[unsampled\].* briefly", profile.summary), profile.summary)


@pytest.mark.alone
def test_work_in_step_with_the_rate(engine):
    profile = record(engine, "-r100", "--", build("native/split.c"), "beat", 3, 1)
    used = list(map(int, re.search(r"used (\d+) (\d+) (\d+)", profile.summary).groups()))
    for name, part in zip(("sixty", "thirty", "ten"), used):
        truth = part / sum(used)
        expect(abs(profile.share(name) - truth) < 3 * (truth * (1 - truth) / 300) ** 0.5, profile)


def test_a_deep_stack_is_never_joined_to_the_outer_frames_of_another(engine):
    profile = record(engine, "-r2999", "--", build("native/two_ways.c"), "deep", 0.7)
    for stack in profile.stacks:
        for name in ("often", "seldom"):
            assert f"{name}_leaf" not in stack or stack.count("descend") == 5 and name in stack, stack
    assert profile.count("often_leaf")


def test_a_deep_steady_stack_needs_stops_only_at_first(spawn):
    target = spawn(shapes(), "deep", 100, 3000, ready=True)
    profile = record("--engine=perf", "-r999", "-d1.5", "-p", target.pid)
    stops = sleeps_of(pathlib.Path(f"/proc/{target.pid}/status"))
    assert profile.count(lambda stack: stack.count("recurse") == 3000) == profile.total > 0
    expect(stops < 500, f"{stops} stops for {profile.total} samples")


def test_a_waits_name_and_its_stack_are_from_one_moment():
    profile = record("--engine=ptrace", "-mwall", "-r1999", "--", build("native/two_ways.c"), "waits", 1)
    for stack in profile.stacks:
        for call in ("poll", "futex"):
            assert stack[-1] != f"[{call}]" or f"in_{call}" in stack or stack[1] == "[truncated]", stack
    assert profile.count("[poll]") and profile.count("[futex]")


def test_a_dump_lists_each_thread_once_while_another_unspool_samples(spawn):
    target = spawn(build("native/crowd.c"), 2, ready=True)
    sampler = spawn(UNSPOOL, "record", "--engine=ptrace", "-q", "-r4999", "-p", target.pid)
    wait_until(lambda: is_sampling(sampler))
    for _ in range(12):
        threads = json.loads(unspool("dump", "--json", "-p", target.pid).stdout)["threads"]
        assert len({thread["id"] for thread in threads}) == len(threads) == 4
    sampler.terminate()
    assert Folded(sampler.communicate(timeout=30)[0]).count("busy")


def test_no_children_and_thread_filters(spawn):
    profile = record("-r999", "--no-children", "--", build("native/shares.c"), "children", 0.2)
    assert profile.count("second") and not profile.count("first")
    target = spawn(build("native/crowd.c"), 2, ready=True)
    wait_until(lambda: thread_states(target.pid).count("S") == 3)
    for patterns, names in ((["main"], {"crowd"}), (["sl*", "busy"], {"sleeper", "busy"}), ([target.pid], {"crowd"})):
        profile = record("-mwall", "-d0.2", "-p", target.pid, *[f"-t{pattern}" for pattern in patterns])
        assert {stack[0] for stack in profile.stacks} == names


def sleeps_of(status):
    return int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", status.read_text())[1])


def await_ticks(profiler, count):
    """The sampling thread sleeps once or twice for each."""
    (status,) = (path for path in pathlib.Path(f"/proc/{profiler.pid}/task").glob("*/status")
                 if path.parent.name != str(profiler.pid))
    before = sleeps_of(status)
    wait_until(lambda: sleeps_of(status) > before + count, timeout=120)


def test_1000_sleepers_with_1024_files(spawn, engine):
    target = spawn(build("native/crowd.c"), 1000, ready=True)
    wait_until(lambda: thread_states(target.pid).count("S") == 1001)
    profiler = spawn(UNSPOOL, "record", engine, "-q", "-mwall", "-p", target.pid,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    wait_until(lambda: is_sampling(profiler))
    await_ticks(profiler, 30)
    target.stdin.write("\n" * 10)
    target.stdin.flush()
    await_ticks(profiler, 150)
    profiler.terminate()
    profile = Folded(profiler.communicate(timeout=60)[0])
    ticks = profile.count("crowd")
    assert profile.whole_share() == 1
    assert ticks and profile.count("busy")
    expect(profile.count("sleeper") == pytest.approx(1000 * ticks, rel=0.05), profile)
    expect(profile.count("busy") == pytest.approx(ticks, rel=0.1), profile)
    assert 0 < profile.count("second_wait") < 10 * (ticks + 1)
