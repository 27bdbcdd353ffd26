"""record -e, against the counts that programs keep for themselves."""
import collections
import json
import pathlib
import re
import shutil
import subprocess

import pytest
from harness import NOBODY, UNSPOOL, Folded, build, has_chain, record, unspool, wait_until
from mono_support import compile_ahead, FIRST_SANITIZED, full_aot, runtime
from native import publish
from policy import expect
from test_mono_stats import POOL


def native():
    return build("native/events.cpp")


def managed():
    return build("mono/Events.cs")


def start_watching(spawn, target, *options, tool=(UNSPOOL,)):
    recorder = spawn(*tool, "record", "-p", target.pid, *options, stderr=subprocess.PIPE)
    # The reader's thread starts before the breakpoints are set, and the sampling thread after.
    tasks = pathlib.Path(f"/proc/{recorder.pid}/task")
    wait_until(lambda: recorder.poll() is not None or len(list(tasks.iterdir())) > 2)
    assert recorder.poll() is None, recorder.communicate()
    return recorder


def watch(spawn, target, *options, tool=(UNSPOOL,)):
    """Records while the target does its work. Returns the profile, and the counts that the target printed."""
    recorder = start_watching(spawn, target, *options, tool=tool)
    target.stdin.write("\n")
    target.stdin.flush()
    lines = list(iter(lambda: target.stdout.readline().strip() or "done", "done"))
    recorder.terminate()
    text, summary = recorder.communicate(timeout=120)
    assert recorder.returncode == 0 and target.poll() is None, summary
    profile = Folded(text)
    profile.summary = summary
    expect(not profile.unsampled or "estimates" in summary, summary)
    return profile, {name: int(count) for name, count in (line.split("=") for line in lines)}


def by_subject(profile):
    subjects = collections.Counter()
    for stack, count in profile.stacks.items():
        subjects[stack[-1]] += count
    return subjects


def mono_stats(target):
    return json.loads(unspool("mono-stats", "--json", "-p", target.pid).stdout)


@pytest.mark.sanitized
def test_an_ordinary_user_counts_calls_in_later_threads_and_children(spawn, public_path):
    tool, program = publish(public_path, native())
    target = spawn(*NOBODY, program, ready=True)
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        refusal = unspool("record", "-e", "counted", "-p", target.pid, prefix=NOBODY, program=tool, status=1)
        assert "perf_event_paranoid" in refusal.stderr
        return
    profile, _ = watch(spawn, target, "-e", "counted", tool=[*NOBODY, tool])
    assert profile.total + profile.unsampled == 107 and profile.whole_share() == 1, profile
    expect(profile.count(lambda stack: stack[-3:] == ("in_thread", "repeat", "counted")) == 100, profile)
    expect(profile.count(lambda stack: has_chain(stack, "main", "in_child", "repeat", "counted")) == 7, profile)


@pytest.mark.sanitized
@pytest.mark.parametrize("event,options,caller,count", [
    ("counted", [], "before_main", 110), ("counted", ["--no-children"], "before_main", 103),
    ("__cxa_throw", [], "thrower", 5), ("shop::sell(int)", [], "main", 5), ("events:thrower", [], "main", 5)])
def test_a_launched_command_is_watched_from_its_start(spawn, event, options, caller, count):
    recorder = spawn(UNSPOOL, "record", "-e", event, *options, "-o", "out.unspool", "--", native(), ready=True,
                     stderr=subprocess.PIPE)
    recorder.stdin.write("\n")
    recorder.stdin.flush()
    assert recorder.stdout.readline() == "done\n"
    summary = recorder.communicate(timeout=120)[1]
    assert recorder.returncode == 0 and f"{count} events of {event}" in summary and "missing" not in summary
    expect(Folded(unspool("report", "out.unspool").stdout).count(caller), summary)


def test_a_program_that_is_run_later_is_said_to_be_watched_late(spawn):
    script = f"{native()} 5 0; true"
    recorder = spawn(UNSPOOL, "record", "-e", "counted", "--", "sh", "-c", script, stderr=subprocess.PIPE)
    notes = [recorder.stderr.readline() for _ in range(2)]
    assert any(re.search(r"watched from \d+ ms after its start", note) for note in notes), notes
    text, summary = recorder.communicate("\n", timeout=120)
    assert re.search(r"\b[5-8] events of counted", summary)


def test_names_that_do_not_say_which_function_list_the_candidates(spawn):
    target = spawn(native(), ready=True)
    for name, listed in (("shop::sell", ["'events:shop::sell(int)'", "'events:shop::sell(char const*)'"]),
                         ("counte", ["come near", "'events:counted'"]), ("strlen", ["chooses among versions"]),
                         ("exceptions", ["no runtime", "__cxa_throw"])):
        for choice in (["-p", target.pid], ["--", native()]):
            refusal = unspool("record", "-e", name, *choice, status=1).stderr
            assert all(text in refusal for text in listed), refusal
    assert "no timer" in unspool("record", "-e", "malloc", "-r", 5, "-p", target.pid, status=2).stderr


def test_breakpoints_that_are_all_taken_are_told_and_our_death_leaves_none(spawn):
    target = spawn(native(), ready=True)
    others = [start_watching(spawn, target, "-e", "counted") for _ in range(4)]
    assert "all taken" in unspool("record", "-e", "counted", "-p", target.pid, status=1).stderr
    for other in others:
        other.kill()
        other.wait()
    profile, _ = watch(spawn, target, "-e", "counted")
    assert profile.total + profile.unsampled == 107
    target.stdin.close()
    assert target.wait(60) == 0


@pytest.mark.alone
def test_frequent_events_are_estimated_unless_all_are_asked_for(spawn):
    profile, _ = watch(spawn, spawn(native(), 40000, 100000, ready=True), "-e", "counted")
    assert profile.count(lambda stack: has_chain(stack, "main", "repeat"))
    expect("estimates" in profile.summary, profile.summary)
    expect(abs(profile.total + profile.unsampled - 40000) < 6000, profile.summary)
    target = spawn(native(), 20000, 100000, ready=True)
    profile, _ = watch(spawn, target, "-e", "counted", "--exact")
    assert profile.total + profile.unsampled == 20000 and "estimates" not in profile.summary


def test_a_flood_is_counted_whole_though_stacks_are_lost():
    profile = record("-e", "counted", "--exact", "--", native(), 30000, 0)
    assert profile.total + profile.unsampled == 30003
    assert ("faster than" in profile.summary) == bool(profile.unsampled)


@pytest.mark.parametrize("version", FIRST_SANITIZED)
def test_exceptions_by_class_and_thrower(spawn, version):
    profile, counts = watch(spawn, spawn(runtime(version), managed(), "exceptions", ready=True), "-e", "exceptions")
    assert profile.total + profile.unsampled == sum(counts.values()) == 450
    throwers = {"Refusal": "Events:Refuse ()", "System.InvalidOperationException": "Events:Misuse ()",
                "System.NullReferenceException": "Events:Dereference ()"}
    assert all(throwers[stack[-1]] in stack and "[truncated]" not in stack for stack in profile.stacks), profile
    expect(by_subject(profile) == counts, profile)


@pytest.mark.parametrize("version", FIRST_SANITIZED)
def test_allocated_bytes_by_class(spawn, version):
    target = spawn(runtime(version), managed(), "alloc", ready=True)
    profile, counts = watch(spawn, target, "-e", "alloc", "--exact")
    assert "bytes of alloc" in profile.summary and profile.whole_share() == 1 and len(counts) == 4, profile
    for name, size in counts.items():
        found = profile.count(lambda stack: stack[-1] == name and any("Events:Allocate" in frame for frame in stack))
        expect(abs(found - size) <= size / 10, (name, found, size))


@pytest.mark.parametrize("version", FIRST_SANITIZED)
def test_collections_by_generation_and_reason(spawn, version):
    profile, counts = watch(spawn, spawn(runtime(version), managed(), "gc", ready=True), "-e", "gc")
    for generation, count in counts.items():
        assert profile.count(lambda stack: stack[-1].startswith(generation) and "Events:Collect ()" in stack) == count
    assert {"major collection: user request", "minor collection: Nursery full"} <= set(by_subject(profile)), profile


@pytest.mark.parametrize("version", FIRST_SANITIZED)
def test_compilations_agree_with_the_runtimes_counter(spawn, version):
    target = spawn(runtime(version), managed(), "link", ready=True)
    before = mono_stats(target)["counters"]["Compiled methods"]
    profile, _ = watch(spawn, target, "-e", "jit")
    assert profile.total + profile.unsampled == mono_stats(target)["counters"]["Compiled methods"] - before
    expect(profile.count(lambda stack: stack[-1] == "Events:Late ()" and "Events:Link ()" in stack) == 1, profile)


def test_a_launched_monos_every_compilation_is_counted():
    result = unspool("record", "-e", "jit", "--", runtime("6.8"), "--stats", managed(), "link")
    profile = Folded(result.stdout)
    assert profile.total + profile.unsampled == int(re.search(r"Compiled methods\s*: (\d+)", result.stderr)[1])


@pytest.mark.parametrize("version", ["6.8", "6.12", "full-aot"])
def test_trampolines_agree_with_mono_stats(spawn, version):
    if version == "full-aot":
        environment, command = full_aot(build("mono/Events.cs", name="FullAot.exe"), POOL)
    else:
        environment, command = None, [runtime(version), managed()]
    target = spawn(*command, "link", ready=True, env=environment)
    before = mono_stats(target)["trampolines"]
    profile, _ = watch(spawn, target, "-e", "trampolines")
    made = collections.Counter(mono_stats(target)["trampolines"]) - collections.Counter(before)
    counted = {name.removesuffix(" trampoline"): count for name, count in by_subject(profile).items()}
    helpers = {"delegate_invoke", "rgctx_fetch", "other"} | (set() if version == "full-aot" else {"imt"})
    expect(counted == {name: count for name, count in made.items() if name not in helpers}, (counted, made))
    assert profile.count("Events:Link ()") and profile.whole_share() == 1, profile


def test_calls_of_a_managed_method(spawn):
    target = spawn(runtime("6.8"), managed(), "calls", ready=True)
    refusal = unspool("record", "-e", "Events:Twin", "-p", target.pid, status=1).stderr
    assert "'Events:Twin (int)'" in refusal and "'Events:Twin (string)'" in refusal
    profile, _ = watch(spawn, target, "-e", "Events:Counted")
    assert profile.total + profile.unsampled == 77
    assert all(stack[-2:] == ("Events:Main (string[])", "Events:Counted (int)") for stack in profile.stacks), profile


@pytest.mark.sanitized
def test_calls_of_a_method_in_an_aot_image_without_symbols(spawn, tmp_path):
    program = shutil.copy(managed(), tmp_path)
    compile_ahead(program, options="no-write-symbols,nodebug")
    target = spawn(runtime("6.8"), program, "calls", ready=True)
    profile, _ = watch(spawn, target, "-e", "Events:Counted")
    assert "Events.exe.so" in open(f"/proc/{target.pid}/maps").read() and profile.total + profile.unsampled == 77
    assert all(stack[-2:] == ("Events:Main (string[])", "Events:Counted (int)") for stack in profile.stacks), profile
