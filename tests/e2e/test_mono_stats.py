"""unspool mono-stats, against what `mono --stats` prints."""
# packages: gdb
import json
import re
import signal
import subprocess

import pytest

from harness import UNSPOOL, build, record, unspool, wait_until
from mono_support import (FIRST_SANITIZED, check_against_printed_statistics, full_aot, has_main, is_whole, runtime,
                          workloads)
from policy import expect

POOL = 640
SPECIFIC = ["jit", "jump", "aot", "aot_plt", "delegate", "vcall", "rgctx_lazy_fetch"]


def stats_of(pid):
    return json.loads(unspool("mono-stats", "--json", "-p", pid).stdout)


def act(target, line):
    target.stdin.write(line + "\n")
    target.stdin.flush()
    return target.stdout.readline() == "done\n"


@pytest.mark.parametrize("version", FIRST_SANITIZED)
@pytest.mark.parametrize("work", ["dispatch", "collect"])
def test_a_commands_last_values_are_those_that_mono_prints(version, work):
    result = unspool("mono-stats", "--json", "--", runtime(version), "--stats", workloads(), work, 0.1)
    check_against_printed_statistics(json.loads(result.stdout), result.stderr)


def test_a_script_is_followed_to_mono_and_keeps_its_status():
    result = unspool("mono-stats", "--", "sh", "-c", f"mono {workloads()} collect 0.5; exit 7", status=7)
    assert int(re.search(r"minor collections +(\d+)", result.stdout)[1]) > 0
    assert re.search(r"JIT time +[\d.]+ ms", result.stdout) and re.search(r"\n  vcall +\d+", result.stdout)
    assert "ready" in result.stderr and "ready" not in result.stdout


def test_growth_shows_whether_an_action_makes_trampolines(spawn):
    target = spawn("mono", build("mono/Actions.cs"), ready=True)
    assert act(target, "next") and act(target, "again")
    watch = spawn(UNSPOOL, "mono-stats", "--interval", "50ms", "-p", target.pid)

    def next_growth():
        return next(line for line in watch.stdout if re.match(r" +[\d.]+ s  ", line))

    next_growth()
    assert act(target, "again")
    assert all("no new trampolines" in next_growth() for _ in range(4))
    assert act(target, "next")
    wait_until(lambda: re.search(r"trampolines: .*\w+ \+\d+", next_growth()))
    watch.send_signal(signal.SIGINT)
    assert "Trampolines" in watch.stdout.read() and watch.wait() == 0


def test_json_with_an_interval_is_one_object_a_line(spawn):
    target = spawn("mono", workloads(), "compile", ready=True)
    output = unspool("mono-stats", "--json", "--interval", "100ms", "-d", "600ms", "-p", target.pid).stdout
    compiled = [json.loads(line)["counters"]["Compiled methods"] for line in output.splitlines()]
    assert 1 <= len(compiled) <= 8 and compiled == sorted(compiled)
    expect(compiled[0] < compiled[-1], compiled)


def test_a_full_aot_program_is_seen_to_fill_its_pool(spawn):
    environment, command = full_aot(build("mono/Actions.cs", name="FullAot.exe"), POOL)
    target = spawn(*command, env=environment, stderr=subprocess.DEVNULL, ready=True)
    seen = []
    while not seen or act(target, "next"):
        stats = stats_of(target.pid)
        seen.append(stats["aot_pools"][0]["used"])
        assert stats["aot_pools"][0] == {"type": 0, "option": "ntrampolines", "used": seen[-1], "limit": POOL}
        assert sum(stats["trampolines"].get(name, 0) for name in SPECIFIC) == seen[-1]
    assert target.wait() != 0
    assert len(set(seen)) >= 3 and seen == sorted(seen)


@pytest.mark.parametrize("debugger", [False, True])
def test_a_launched_full_aot_program_dies_with_its_pool_shown_full(debugger):
    """Mono runs gdb on itself as it crashes, which must not find a thread taken."""
    environment, command = full_aot(build("mono/Actions.cs", name="FullAot.exe"), POOL)
    if debugger:
        del environment["MONO_DEBUG"]
    result = unspool("mono-stats", "--", *command, env=environment, input="next\n" * 20,
                     status=128 + signal.SIGABRT)
    assert re.search(rf"0 specific +{POOL} +{POOL} +100% +--aot=full,ntrampolines=N", result.stdout)
    assert "Ran out of trampolines of type 0" in result.stderr
    assert re.search(rf"warning: \d+ of the {POOL} trampolines of type 0 .*ntrampolines=N", result.stderr)


def test_a_full_aot_program_has_whole_stacks(spawn):
    environment, command = full_aot(build("mono/Actions.cs", name="FullAot.exe"), POOL)
    target = spawn(*command, env=environment, ready=True)
    profile = record("-m", "wall", "-t", "main", "-d", 0.1, "-p", target.pid)
    assert profile.share(lambda stack: is_whole(stack) and has_main(stack)) == 1


@pytest.mark.sanitized
def test_a_process_that_is_not_mono_gets_a_clear_message(spawn):
    result = unspool("mono-stats", "-p", spawn("cat").pid, status=1)
    assert "is not a Mono program" in result.stderr and not result.stdout
    assert "was not seen to run Mono" in unspool("mono-stats", "--", "true", status=1).stderr
