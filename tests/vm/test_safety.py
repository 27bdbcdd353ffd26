"""Blocked threads, and calls that a stop interrupts. Each kernel deals with those in its own way."""
import json
import re

import pytest

from harness import has_chain

CALLS = ["epoll_pwait", "nanosleep", "poll", "epoll_wait", "sigtimedwait", "recv", "semtimedop", "write"]
either_width = pytest.mark.parametrize("root", ["", pytest.param("/compat", marks=pytest.mark.only("arm64"))],
                                       ids=["native", "32-bit"])


def start_waiters(guest, how, root):
    return guest.start(f"{guest.build('waiters.c', architecture='armhf' if root else '').path} {how}", root)


def outcomes(guest, process):
    """Each waiter's count of calls that ended, and of those that went wrong."""
    return {name: (int(calls), int(wrong)) for name, calls, wrong in map(str.split, guest.stop(process))}


@either_width
def test_blocked_threads_have_whole_stacks_and_sleep_on(guest, engine, root):
    process = start_waiters(guest, "idle", root)
    guest.shell(f"while grep -q '^State:.[^S]' /proc/{process.pid}/task/*/status; do sleep 0.1; done")
    profile = guest.record(f"{engine} -m wall -d 0.2 -p {process.pid}", len(CALLS), privileged=bool(root))
    assert {stack[0] for stack in profile.stacks} == {"waiters", *CALLS}
    for stack in profile.stacks:
        if stack[0] == "semtimedop" and guest.architecture == "arm64" and not root:
            # Its return address is in x30 alone, and a stop to read that would disturb the call.
            assert stack[1:] == ("[truncated]", "semtimedop", "[semtimedop]")
        else:
            assert "[truncated]" not in stack, stack
            assert stack[0] == "waiters" or has_chain(stack, "keep_waiting", f"in_{stack[0]}"), stack
    assert outcomes(guest, process) == {call: (0, 0) for call in CALLS}


def test_dump_tells_what_each_thread_waits_in(guest):
    process = start_waiters(guest, "idle", "")
    guest.shell(f"while grep -q '^State:.[^S]' /proc/{process.pid}/task/*/status; do sleep 0.1; done")
    threads = json.loads(guest.unspool(f"dump --json -p {process.pid}").stdout)["threads"]
    waits = {thread["name"]: thread["frames"][0]["name"] for thread in threads}
    assert all(call.replace("_wait", "") in waits[call] for call in CALLS), waits


@either_width
@pytest.mark.long_on("armhf")
@pytest.mark.two_cores
def test_interrupted_calls_are_put_back(guest, root):
    process = start_waiters(guest, "busy", root)
    restarted, seconds = 0, 0.25 if guest.architecture == "arm64" else 3
    for _ in range(100 * guest.scale):
        arguments = f"record --engine=ptrace -m wall -r 999 -d {seconds} -p {process.pid}"
        summary = guest.unspool(arguments, privileged=bool(root)).stderr
        restarted += sum(map(int, re.findall(r"(\d+) system calls .* restarted", summary)))
        if restarted >= 2 * guest.scale:
            break
    results = outcomes(guest, process)
    print(f"{guest.architecture}: {restarted} calls put back: {results}")
    assert restarted >= 2, summary
    assert all(calls > 0 and wrong == 0 for calls, wrong in results.values()), results


def test_target_outlives_a_killed_profiler(guest):
    process = guest.start(guest.build("known_chain.c").path)
    guest.shell(f"""
        for delay in 0.05 0.0731 0.11; do
            unspool record --engine=ptrace -r 999 -p {process.pid} &
            sleep $delay; kill -KILL $!; wait $!
        done; true""")
    status = guest.shell(f"cat /proc/{process.pid}/task/*/status").stdout
    assert sorted(re.findall(r"State:\t(.)", status)) == ["R", "S"]
    assert set(re.findall(r"TracerPid:\t(.*)", status)) == {"0"}
