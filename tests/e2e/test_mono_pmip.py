"""--mono pmip runs code in the target, and must leave no trace. PMIP_RUNS=300 makes the long run."""
import json
import os
import pathlib
import re
import signal

import pytest

from harness import record, unspool, wait_until
from mono_support import MAIN, VERSIONS, runtime, workloads
from policy import expect

RUNS = int(os.environ.get("PMIP_RUNS", 8))


def finalizer(pid):
    return next(task for task in pathlib.Path(f"/proc/{pid}/task").iterdir()
                if (task / "comm").read_text() == "Finalizer\n")


def status_of(task, field):
    return re.search(rf"^{field}:\s*(\S+)", (task / "status").read_text(), re.M)[1]


def counters(pid):
    return json.loads(unspool("mono-stats", "--json", "-p", pid).stdout)["counters"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_target_busy_with_gc_and_jit_is_unharmed(spawn, tmp_path, version):
    with open(tmp_path / "stderr", "w") as stderr:
        target = spawn(runtime(version), workloads(), "churn", 3600, ready=True, stderr=stderr)
    thread = finalizer(target.pid)
    named = 0
    for run in range(RUNS):
        engine = ["ptrace", "perf"][run % 2]
        profile = record("--mono", "pmip", "--engine", engine, "-m", "wall", "-t", "main", "-d", 0.2,
                         "-p", target.pid)
        named += profile.count(MAIN) > 0
        assert target.poll() is None
        assert not (thread / "children").read_text() and status_of(thread, "TracerPid") == "0"
    print(f"{named} of {RUNS} runs had names")
    expect(named >= RUNS * 0.7, f"{named} of {RUNS} runs had names")
    # Each round compiles and checks a result, and every eighth waits for the borrowed thread.
    before, switches = counters(target.pid), int(status_of(thread, "voluntary_ctxt_switches"))
    wait_until(lambda: counters(target.pid)["Compiled methods"] > before["Compiled methods"] + 10)
    wait_until(lambda: int(status_of(thread, "voluntary_ctxt_switches")) > switches)
    wait_until(lambda: int(status_of(thread, "SigBlk"), 16) == 0)
    assert target.poll() is None and not (tmp_path / "stderr").read_text()


def test_an_idle_target_is_named_too(spawn):
    target = spawn("mono", workloads(), "sleep", ready=True)
    assert MAIN in unspool("dump", "--mono", "pmip", "-p", target.pid).stdout


def test_methods_of_other_domains_are_named(spawn):
    target = spawn("mono", workloads(), "domains", ready=True)
    wait_until(lambda: record("--mono", "pmip", "-d", 0.5, "-p", target.pid).count("Demo.Guest:Run (int)"))


def test_a_stopped_target_stays_stopped(spawn):
    target = spawn("mono", workloads(), "deep", ready=True)
    target.send_signal(signal.SIGSTOP)
    thread = finalizer(target.pid)
    wait_until(lambda: status_of(thread, "State") == "T")
    assert "Finalizer" in unspool("dump", "--mono", "pmip", "-p", target.pid).stdout
    wait_until(lambda: status_of(thread, "State") == "T")
    assert not (thread / "children").read_text()


def test_a_launched_program_ends_as_it_would_have():
    profile = record("--mono", "pmip", "--", "mono", workloads(), "deep", 0.5)
    assert profile.count(MAIN)
    assert {stack[0] for stack in profile.stacks} <= {"mono", "Finalizer", "SGen worker"}
