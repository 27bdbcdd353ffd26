"""Debian's Mono, unmodified."""
import json
import re
import subprocess

import pytest

from aot import compile_ahead, install_aot
from harness import PROGRAMS, has_chain
from machine import root_folder
from mono_support import check_against_printed_statistics, check_calls, check_kept_objects
from policy import expect

CALLERS = {"Main": {None}, "Idle": {None}, "Sort": {"Main"}, "Allocate": {"Main"}, "Fail": {"Main", "Fail"},
           "Compare": {"Sort"}, "Fib": {"Compare", "Fail", "Fib"}}


def methods_of(stack):
    matches = (re.match(r"Mixed:([A-Za-z]+)", frame) for frame in stack)
    return [match[1] for match in matches if match and match[1] in CALLERS]


def check_mixed_stacks(profile):
    for stack in profile.stacks:
        methods = methods_of(stack)
        callers = methods[:-1] if "[truncated]" in stack else [None, *methods]
        callees = methods[1:] if "[truncated]" in stack else methods
        assert all(caller in CALLERS[callee] for caller, callee in zip(callers, callees)), stack
    assert any(has_chain(methods_of(stack), "Main", "Sort", "Compare", "Fib") and "qsort_r" in stack
               for stack in profile.stacks), profile


@pytest.fixture
def running(guest):
    return guest.start(f"mono {guest.build('Mixed.cs').path}")


def test_launch_with_start_up(guest):
    program = guest.build("Mixed.cs")
    profile = guest.record(f"--engine=ptrace -r 499 -- mono {program.path} {60 * guest.scale}", 100)
    guest.assert_whole(profile)
    check_mixed_stacks(profile)
    assert profile.count(lambda stack: stack[0] == "mono" and not methods_of(stack)) > 0, profile
    expect(profile.count("mini_method_compile"), "the stripped runtime's compiler was not recognised")


@pytest.mark.parametrize("engine", [
    "--engine=perf", pytest.param("--engine=ptrace", marks=pytest.mark.only("arm64"))])
def test_attach_and_read_the_jit_table(guest, running, engine):
    profile = guest.record(f"{engine} --mono=read -r 999 -d {0.8 * guest.scale} -p {running.pid}", 60)
    guest.assert_whole(profile)
    check_mixed_stacks(profile)
    assert profile.share("[unknown]") < 0.02, profile
    dump = guest.unspool(f"dump -p {running.pid}").stdout
    assert "Mixed:Idle" in dump and "truncated" not in dump


@pytest.mark.long_on("armhf")
def test_names_from_the_perf_map(guest):
    program = guest.build("Mixed.cs")
    profile = guest.record(f"--engine=ptrace --mono=map -r 499 -- mono {program.path} 20", 20)
    assert profile.count(lambda stack: has_chain(methods_of(stack), "Sort", "Compare", "Fib")) > 0, profile


@pytest.mark.long_on("armhf")
def test_names_from_mono_pmip(guest, running):
    profile = guest.record(f"--engine=ptrace --mono=pmip -r 499 -d 0.5 -p {running.pid}", 5)
    assert profile.count(lambda stack: has_chain(methods_of(stack), "Sort", "Compare", "Fib")) > 0, profile
    assert guest.stop(running) == []


def test_aot_code(guest):
    process = guest.start(f"mono {install_aot(guest, 'Mixed.cs')}/Mixed.exe")
    profile = guest.record(f"--engine=ptrace -t main -r 999 -d 0.6 -p {process.pid}", 100)
    guest.assert_whole(profile)
    check_mixed_stacks(profile)
    expect(profile.share("Mixed:Fib (int)") > 0.3, profile)


@pytest.mark.parametrize("is_aot", [False, True], ids=["jit", "aot"])
def test_each_caller_has_the_line_that_mono_prints(guest, is_aot):
    folder = guest.machine.scratch / f"lines-{is_aot}"
    folder.mkdir()
    program = folder / "Lines.exe"
    subprocess.run(["mcs", "-debug", "-optimize+", f"-out:{program}", PROGRAMS / "mono/Lines.cs"], check=True)
    printed = subprocess.check_output(["mono", "--debug", program, "trace"], text=True)
    if is_aot:
        compile_ahead(program, guest.architecture, root_folder(guest.architecture) / "tree/usr/lib/mono/4.5")
    guest.shell(f"cp -r {guest.machine.path_of(folder)} /tmp/")
    process = guest.start(f"mono /tmp/{folder.name}/Lines.exe spin")
    assert ("Lines.exe.so" in guest.shell(f"cat /proc/{process.pid}/maps").stdout) == is_aot
    profile = guest.record(f"--engine=ptrace --lines -t main -d 0.3 -p {process.pid}", 3)
    check_calls(profile, [tuple(line.split()) for line in printed.splitlines()][::-1])


@pytest.mark.long_on("armhf")
def test_interpreted_methods(guest):
    process = guest.start(f"mono --interpreter {guest.build('Mixed.cs').path}")
    profile = guest.record(f"--engine=ptrace -t main -r 499 -d 0.6 -p {process.pid}", 60)
    guest.assert_whole(profile)
    check_mixed_stacks(profile)


def test_the_heap_is_counted(guest):
    program = guest.build("../../programs/mono/Heap.cs")
    result = guest.unspool(f"mono-stats --heap --json -- mono {program.path} 1000 </dev/null")
    check_kept_objects(json.loads(result.stdout), 1000, 8 if guest.architecture == "arm64" else 4)


def test_mono_stats_are_those_that_mono_prints(guest):
    result = guest.unspool(f"mono-stats --json -- mono --stats {guest.build('Mixed.cs').path} 3")
    check_against_printed_statistics(json.loads(result.stdout), result.stderr)


@pytest.mark.only("armhf")
def test_a_full_aot_program_dies_with_its_pool_shown_full(guest):
    folder = install_aot(guest, "../../programs/mono/Actions.cs", pool=640)
    result = guest.shell(f"""
        export MONO_PATH={folder} MONO_DEBUG=no-gdb-backtrace
        ! yes next | head -20 | unspool mono-stats -- mono --full-aot {folder}/Actions.exe""")
    assert "Ran out of trampolines of type 0" in result.stderr
    assert re.search(r"0 specific +640 +640 +100%", result.stdout) and re.search(r"\n  jit +[1-9]", result.stdout)


@pytest.mark.only("armhf")
def test_small_board_can_afford_it(guest):
    result = guest.shell(f"""
        mono {guest.build('Mixed.cs').path} >/dev/null &
        sleep 0.02
        target=$!
        unspool record --engine=ptrace -d {1.5 * guest.scale} -o mono.html -p $target &
        while grep VmHWM /proc/$!/status; do sleep 0.02; done
        kill -KILL $target; wait $! && grep -q Fib mono.html""")
    peak = int(result.stdout.split()[-2])
    print(f"peak resident memory: {peak} KiB")
    assert 1024 < peak < 32e6 / 1024
