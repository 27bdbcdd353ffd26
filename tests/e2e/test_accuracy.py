"""Shares and counts against the CPU time that a program measures for itself."""
import math
import re
import resource
import time

import pytest
from harness import UNSPOOL, Folded, build, record, wait_until
from native import is_sampling, thread_states

PARTS = ("sixty", "thirty", "ten")


def measure(engine, rate, *arguments):
    profile = record(engine, "-r", rate, "--", build("native/split.c"), *arguments)
    used = [int(number) / 1e6 for number in re.search(r"used (\d+) (\d+) (\d+)", profile.summary).groups()]
    return profile, used


def assert_shares(profile, used, samples):
    counts = [profile.count(part) for part in PARTS]
    for count, seconds in zip(counts, used):
        share = seconds / sum(used)
        assert count / sum(counts) == pytest.approx(share, abs=4.5 * math.sqrt(share * (1 - share) / samples)), profile


@pytest.mark.alone
@pytest.mark.parametrize("mode, rate, seconds, threads, spread", [
    ("steady", 999, 1, 1, 1), ("beat", 100, 3, 1, 1), ("kernel", 999, 1, 1, 1), ("naps", 999, 0.8, 1, 2),
    ("steady", 199, 4, 8, 3),
])
def test_a_known_split(engine, mode, rate, seconds, threads, spread):
    """`spread` allows for samples that stand for several periods, as when threads wait for a core."""
    profile, used = measure(engine, rate, mode, seconds, threads)
    assert_shares(profile, used, rate * seconds / spread)
    assert sum(map(profile.count, PARTS)) == pytest.approx(sum(used) * rate, rel=0.1)


@pytest.mark.alone
@pytest.mark.parametrize("mode", ["threads", "children"])
def test_work_of_short_lived_threads_and_children_is_counted(engine, mode):
    profile, used = measure(engine, 999, mode, 1, 1)
    assert_shares(profile, used, 250)
    assert profile.total == pytest.approx(sum(used) * 999, rel=0.2)


def test_no_children_and_thread_filters(spawn):
    assert not record("-r999", "--no-children", "--", build("native/split.c"), "children", 0.2, 1).count("sixty")
    target = spawn(build("native/crowd.c"), 2, ready=True)
    wait_until(lambda: thread_states(target.pid).count("S") == 3)
    for patterns, names in ((["main"], {"crowd"}), (["sl*", "busy"], {"sleeper", "busy"}), ([target.pid], {"crowd"})):
        profile = record("-mwall", "-d0.2", "-p", target.pid, *[f"-t{pattern}" for pattern in patterns])
        assert {stack[0] for stack in profile.stacks} == names


def test_1000_sleepers_with_1024_files(spawn, engine):
    target = spawn(build("native/crowd.c"), 1000, ready=True)
    wait_until(lambda: thread_states(target.pid).count("S") == 1001)
    profiler = spawn(UNSPOOL, "record", engine, "-q", "-mwall", "-p", target.pid,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    wait_until(lambda: is_sampling(profiler))
    time.sleep(0.5)
    target.stdin.write("\n" * 10)
    target.stdin.flush()
    time.sleep(1.5)
    profiler.terminate()
    profile = Folded(profiler.communicate()[0])
    ticks = profile.count("crowd")
    assert profile.whole_share() == 1
    assert profile.count("sleeper") == pytest.approx(1000 * ticks, rel=0.05)
    assert profile.count("busy") == pytest.approx(ticks, rel=0.1)
    assert 4 * ticks < profile.count("second_wait") < 10 * ticks
