"""A stack that is shown is one that the program can be in. Where two are possible, it is marked as cut off."""
# packages: clang g++ binutils
import json
import os

import pytest
from call_graph import CallGraph
from harness import NOBODY, build, has_chain, record, unspool, wait_until
from native import publish, thread_states
from policy import expect

# The stage `stacks` asks for more.
SEEDS = range(*map(int, os.environ.get("UNSPOOL_STACK_SEEDS", "0:6").split(":")))
SAMPLES = int(os.environ.get("UNSPOOL_STACK_SAMPLES", "1000"))
RUNS = {"running": ("--mode=cpu", 0, 300, 0, 3000), "blocked": ("--mode=wall", 0, 300, 1, 20000)}


@pytest.fixture(scope="module", params=SEEDS)
def generated(request, tmp_path_factory):
    graph = CallGraph(request.param)
    return graph, graph.build(tmp_path_factory.mktemp("graph"))


@pytest.mark.parametrize("run", RUNS)
def test_generated_programs_show_only_their_own_calls(generated, engine, run, spawn):
    graph, program = generated
    mode, *arguments = RUNS[run]
    target = spawn(program, *arguments, ready=True)
    whole = total = 0
    for _ in range(SAMPLES):
        profile = record(engine, mode, "-r4999", f"-d{min(SAMPLES / 4000, 2)}", "-p", target.pid)
        graph.assert_possible(profile)
        whole, total = whole + profile.total - profile.count("[truncated]"), total + profile.total
        if total >= SAMPLES:
            break
    print(f"\n{whole} of {total} whole: {run} {engine} {graph}")
    assert total >= SAMPLES and target.poll() is None
    # Recursion through a frame of variable size leaves two answers, and a thread is not stopped in every call.
    expect(whole >= total * (0.99 if run == "running" else 0.4), f"{whole} of {total} whole")


def blocked_chain(spawn, folder, how, call, *flags):
    profiler, program = publish(folder, build("native/stale_frames.c", *flags))
    target = spawn(*NOBODY, program, how, call, ready=True)
    wait_until(lambda: thread_states(target.pid) == ["S"])
    dump = json.loads(unspool("dump", "--json", "-p", target.pid, prefix=NOBODY, program=profiler).stdout)
    names = [frame["name"] for frame in reversed(dump["threads"][0]["frames"])]
    return names[:names.index("handle") + 1]


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [(), ("-fno-asynchronous-unwind-tables",)], ids=["tables", "none"])
@pytest.mark.parametrize("how, call, caller", [
    ("plain", "read", "serve"), ("plain", "sleep", "serve"), ("recursive", "sleep", "serve"),
    ("pointer", "sleep", "dispatch"), ("recursive", "read", None), ("pointer", "read", None)])
def test_dead_frames_in_a_buffer_are_not_taken_for_callers(spawn, public_path, flags, how, call, caller):
    """Without a `caller`, the stack alone allows two answers."""
    chain = blocked_chain(spawn, public_path, how, call, *flags, *["-DBY_POINTER"] * (how == "pointer"))
    live = ["main", "dispatch" if how == "pointer" else "serve", "handle"]
    assert (chain[0] == "_start" and chain[-3:] == live) or (not caller and chain == ["[truncated]", "handle"])


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_an_exception_is_delivered_under_the_frames_that_threw_it(engine, flags, spawn):
    target = spawn(build("native/exceptions.cpp", flags), ready=True)
    profile = record(engine, "-r9999", "-d0.6", "-p", target.pid)
    chains = {"_Unwind_RaiseException": [("main", "rethrower", "thrower", "__cxa_throw", "_Unwind_RaiseException"),
                                         ("main", "rethrower", "__cxa_rethrow")],
              "_Unwind_Resume": [("main", "rethrower", "_Unwind_Resume"),
                                 ("main", "rethrower", "thrower", "_Unwind_Resume")]}
    for stack in profile.stacks:
        stack = tuple(frame.removesuffix(".cold") for frame in stack)
        for leaf in chains.keys() & set(stack):
            assert stack[1:] == ("[truncated]", leaf) or any(has_chain(stack, *chain) for chain in chains[leaf]), stack
        assert stack.count("main") <= 1, stack
    assert profile.count("_Unwind_RaiseException") and profile.count("_Unwind_Resume")
    expect(profile.whole_share() >= 0.99, profile)


def test_code_that_is_rewritten_in_place_gets_a_new_rule(engine):
    profile = record(engine, "-r1999", "--", build("native/rewritten_code.c"))
    for kind in ("wide", "narrow"):
        chain = ("main", f"run_{kind}", "[unknown]", f"{kind}_leaf")
        for stack in filter(lambda stack: chain[-1] in stack, profile.stacks):
            assert stack[-4:] == chain or stack[1:] == ("[truncated]", *chain[2:]), stack
        assert profile.count(lambda stack: stack[-4:] == chain), profile


def test_a_symbol_of_no_size_names_only_its_own_code():
    profile = record("-r1999", "--", build("native/sizeless.c"))
    leaves = {caller: {stack[-1] for stack in profile.stacks if stack[-2] == caller}
              for caller in ("calls_labelled", "calls_unlabelled")}
    assert leaves["calls_labelled"] == {"labelled"}
    nameless, = leaves["calls_unlabelled"]
    assert nameless.startswith("sizeless+0x")
