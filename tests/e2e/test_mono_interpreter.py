"""Methods that Mono's interpreter runs."""
import os
import re
import shutil
import subprocess

import pytest

from harness import Folded, build, has_chain, record, wait_until
from mono_support import (FIRST_SANITIZED, MSCORLIB, VERSIONS, dumped_threads, is_whole, runtime, sample_until,
                          shares_of_time)
from policy import expect
from stepping import record_stepped
from tools import ALL_VERSIONS, cached_folder

CALLEES = {
    None: {"Main"}, "Main": {"Mix", "Find", "Once", "Thrice"}, "Mix": {"AFirst", "BFirst", "Catch", "Sort"},
    "AFirst": {"ASecond"}, "ASecond": {"AThird"}, "BFirst": {"BSecond"}, "BSecond": {".ctor"}, ".ctor": {"BThird"},
    "Catch": {"Guard"}, "Guard": {"Throw", "Cleanup"}, "Cleanup": {"Burn"}, "Sort": {"Compare"}, "Compare": {"Burn"},
    "Once": {"Burn"}, "Thrice": {"Burn"}, "Find": {"Test"}, "Test": {"Burn"},
    # A finally block runs on top of the thrower.
    "Throw": {"Guard"},
}


def chains():
    return build("mono/Chains.cs")


def methods_of(stack):
    return [match[1] for frame in stack if (match := re.match(r"(?:Chains|Made):([.\w]+) ", frame))]


def check_chains(profile):
    for stack in filter(is_whole, profile.stacks):
        methods = methods_of(stack)
        calls = zip([None, *methods], methods)
        assert methods and all(callee in CALLEES.get(caller, ()) for caller, callee in calls), stack
    assert profile.share(is_whole) >= 0.99, [item for item in profile.stacks.most_common() if not is_whole(item[0])]


def calls_back_through_libc(stack):
    return {"Chains:Sort ()", "qsort_r", "Chains:Compare (intptr,intptr)"} <= set(stack) and \
        stack.index("Chains:Sort ()") < stack.index("qsort_r") < stack.index("Chains:Compare (intptr,intptr)")


@pytest.mark.parametrize("version", FIRST_SANITIZED + ["5.14"] * ALL_VERSIONS)
def test_every_chain_is_possible_and_native_frames_lie_between(spawn, version):
    target = spawn(runtime(version), "--interpreter", chains(), "mix", ready=True)
    profile = sample_until(target, 1000 if ALL_VERSIONS else 500)
    if version == "5.14":
        # It lists its trampoline into native code nowhere.
        text = "".join(f"{';'.join(stack)} {count}\n" for stack, count in profile.stacks.items())
        profile = Folded(text.replace("ves_pinvoke_method;[unknown]", "ves_pinvoke_method"))
    check_chains(profile)
    for chain in [("AFirst", "ASecond", "AThird"), ("BSecond", ".ctor"), ("Guard", "Cleanup", "Burn")]:
        expect(profile.count(lambda stack: has_chain(methods_of(stack), *chain)), chain)
    # The block runs above the runtime's exception handling, so nothing native follows what it calls.
    burning = [stack for stack in profile.stacks if has_chain(methods_of(stack), "Cleanup", "Burn")]
    expect(any(stack[-1] == "Chains:Burn (int)" for stack in burning), burning)
    expect(profile.count(calls_back_through_libc), profile)


@pytest.mark.parametrize("version", VERSIONS)
def test_no_instruction_of_the_same_program_compiled_gives_an_impossible_chain(spawn, version):
    check_chains(record_stepped(spawn(runtime(version), chains(), "mix", ready=True)))


@pytest.mark.parametrize("version", VERSIONS)
def test_compiled_and_interpreted_methods_call_each_other(spawn, version):
    target = spawn(runtime(version), "--interp=jit=Made", chains(), "mix", ready=True)
    profile = sample_until(target, 200)
    check_chains(profile)
    expect(profile.count(lambda stack: has_chain(methods_of(stack), "BSecond", ".ctor", "BThird")), profile)


if ALL_VERSIONS:
    def test_an_aot_library_calls_back_into_the_interpreter(spawn):
        with cached_folder("full-aot-interp-6.8") as (folder, is_new):
            environment = {**os.environ, "MONO_PATH": str(folder)}
            if is_new:
                folder.mkdir()
                subprocess.run(["mono", "--aot=full,interp", shutil.copy(MSCORLIB, folder)], env=environment,
                               check=True, stdout=subprocess.DEVNULL)
        target = spawn("mono", "--full-aot-interp", chains(), "find", env=environment, ready=True)
        profile = sample_until(target, 200)
        check_chains(profile)
        testing = [";".join(stack) for stack in profile.stacks if "Test" in methods_of(stack)]
        assert testing and all(re.search("Chains:Find .*System.Array:FindIndex<.*Chains:Test ", s) for s in testing)


@pytest.mark.parametrize("version", VERSIONS)
def test_shares_are_true_and_count_as_managed_code(spawn, version):
    profile = sample_until(spawn(runtime(version), "--interpreter", chains(), "split", ready=True), 600)
    check_chains(profile)
    expect(0.68 < profile.share("Chains:Thrice ()") < 0.82, profile)
    expect(shares_of_time(profile.summary)["managed code"] > 90, profile.summary)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_blocked_thread_is_whole_in_a_dump(spawn, version):
    target = spawn(runtime(version), "--interpreter", chains(), "deep", 1500, ready=True)

    def names_when_asleep():
        thread = dumped_threads(target)[0]
        names = [frame["name"] for frame in thread["frames"]]
        return thread["complete"] and "System.Threading.Thread:Sleep (int)" in names and names

    assert sorted(methods_of(wait_until(names_when_asleep))) == ["Deep"] * 1501 + ["Main"]


def test_more_heap_frames_than_are_copied_are_marked_as_cut_off(spawn):
    target = spawn(runtime("6.12"), "--interpreter", chains(), "deep", 6000, ready=True)
    thread = wait_until(lambda: [thread for thread in dumped_threads(target) if len(thread["frames"]) > 2000])[0]
    assert not thread["complete"] and set(methods_of(frame["name"] for frame in thread["frames"])) == {"Deep"}


def test_heap_frames_that_perf_cannot_copy_are_marked_as_missing(spawn):
    target = spawn(runtime("6.12"), "--interpreter", chains(), "split", ready=True)
    profile = sample_until(target, 100, "--engine=perf")
    check = [methods_of(stack)[:1] == ["Main"] or "[truncated]" in stack for stack in profile.stacks]
    assert all(check) and profile.count("[truncated]") and "--engine ptrace" in profile.summary, profile


@pytest.mark.parametrize("version", VERSIONS)
def test_a_launched_interpreter_is_noticed(version):
    command = ["timeout", "-s", "KILL", "60", runtime(version), "--interpreter", build("mono/Workloads.cs", "-unsafe")]
    profile = record("-r", 499, "--", *command, "deep", 0.5)
    deep = profile.count("Demo.Workloads:Fib (int)")
    expect(deep > 10, profile)
    assert deep == profile.count(lambda stack: stack.count("Demo.Workloads:Deep (int)") == 101 and
                                 "Demo.Workloads:Fib (int)" in stack)
