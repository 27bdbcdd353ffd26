"""Kernels that lack something, imitated by a library that is preloaded into unspool; and the freezer."""
import os

import pytest
from cgroups import joining, own_cgroup
from harness import build, has_chain, record, unspool, wait_until
from native import shapes, thread_states
from policy import expect


def lacking(feature):
    library = build("native/old_kernel.c", "-shared", "-fPIC", name="old_kernel.so")
    return {"env": {**os.environ, "LD_PRELOAD": str(library), "KERNEL_LACKS": f" {feature} "}}


@pytest.mark.parametrize("feature", ["waitid", "schedstat", "pagemap"])
@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_first_and_other_threads_are_sampled_and_let_go(spawn, feature, mode):
    first, other = spawn(shapes(), "plain", 100, ready=True), spawn(build("native/crowd.c"), 1, ready=True)
    profile = record("--engine=ptrace", "-m", mode, "-r499", "-d0.4", "-p", first.pid, "-p", other.pid,
                     **lacking(feature))
    assert profile.whole_share() == 1 and not {"t", "T"} & {*thread_states(first.pid), *thread_states(other.pid)}
    expect(profile.count("leaf") > 5 and profile.count("busy") > 5, profile)


def test_children_are_found_without_their_list():
    profile = record("-r499", "--", "sh", "-c", f"{shapes()} plain 0.4; true", **lacking("children"))
    assert profile.count(lambda stack: has_chain(stack, "main", "plain"))


def test_blocked_time_stays_blocked_without_the_syscall_file(spawn):
    target = spawn(build("native/crowd.c"), 1, ready=True)
    wait_until(lambda: thread_states(target.pid).count("S") == 2)
    profile = record("-mwall", "-d0.3", "-p", target.pid, **lacking("syscall"))
    assert profile.summary.count("lacks /proc/PID/syscall") == 1
    assert {stack for stack in profile.stacks if stack[0] == "crowd"} == {("crowd", "[truncated]", "[unknown]")}
    sleeping = [stack for stack in profile.stacks if stack[0] == "sleeper"]
    assert sleeping and all("first_wait" in stack and stack[-1] == "[futex]" for stack in sleeping)


def test_a_sandbox_that_shows_no_addresses_is_named():
    assert "gVisor" in unspool("record", "--", "true", status=1, **lacking("addresses")).stderr


def test_a_frozen_cgroup_is_no_page_fault(spawn):
    with own_cgroup() as folder:
        target = spawn(build("native/crowd.c"), 0, ready=True, preexec_fn=joining(folder))
        wait_until(lambda: record("-mwall", "-d0.05", "-p", target.pid).count(lambda stack: stack[0] == "busy"))
        (folder / "cgroup.freeze").write_text("1")
        wait_until(lambda: "frozen 1" in (folder / "cgroup.events").read_text())
        profile = record("-mwall", "-d0.1", "-tbusy", "-p", target.pid)
    assert {stack[-2:] for stack in profile.stacks} == {("busy", "[frozen]")}
