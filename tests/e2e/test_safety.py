"""The target is never harmed: what docs/safety.md promises, at 999 Hz or more."""
import json
import os
import pathlib
import pty
import random
import re
import select
import shutil
import signal
import subprocess
import time

import pytest
from harness import UNSPOOL, Folded, build, has_chain, record, unspool, wait_until
from mono_support import workloads
from native import foreign, is_sampling, plugins, shapes, thread_states
from policy import expect


@pytest.fixture(params=["cpu", "wall"])
def mode(request):
    return f"--mode={request.param}"


def start_race(spawn, kind):
    return spawn(build("native/racing.c"), kind, ready=True)


def progress(target):
    target.stdin.write("\n")
    target.stdin.flush()
    return int(target.stdout.readline())


def assert_runs(target):
    before = progress(target)
    wait_until(lambda: progress(target) > before, timeout=5)


def finish_race(target):
    rounds, disturbances = map(int, target.communicate(timeout=30)[0].split())
    assert target.returncode == 0 and rounds
    return rounds, disturbances


def assert_watched(profile, engine, mode):
    """For a target that may have given no sample."""
    assert f"({mode.partition('=')[2]} mode, {engine.partition('=')[2]} engine)" in profile.summary
    assert profile.total or mode == "--mode=cpu"


def next_news(pid, flags):
    return wait_until(lambda: os.waitid(os.P_PID, pid, flags | os.WNOHANG))


def has_sampled(target):
    """A stop counts as a sleep, and these targets' workers have no others."""
    def sleeps():
        return sum(int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", file.read_text())[1])
                   for file in pathlib.Path(f"/proc/{target.pid}/task").glob("*/status"))

    before = sleeps()
    return lambda: sleeps() > before + 5


def start_blocked(spawn, seconds):
    # Its System V objects go with the namespace.
    target = spawn("unshare", "--ipc", build("native/blocked.c", "-g"), seconds, ready=True)
    wait_until(lambda: (states := thread_states(target.pid)).count("S") == len(states) - 1 and "D" in states)
    return target


def test_blocked_threads_are_not_even_woken(spawn, engine, mode):
    """A call that is never woken cannot be stretched either."""
    target = start_blocked(spawn, 20)

    def schedules():
        return {file: file.read_text() for file in pathlib.Path(f"/proc/{target.pid}/task").glob("*/schedstat")}

    before = wait_until(lambda: (first := schedules()) == schedules() and first)
    assert_watched(record(engine, mode, "-r999", "-d0.3", "-p", target.pid), engine, mode)
    assert schedules() == before


def test_blocked_calls_end_as_they_would_have(spawn, engine, mode):
    target = start_blocked(spawn, 1.5)
    profile = record(engine, mode, "-r999", "-p", target.pid)
    assert target.communicate(timeout=30)[0] == "" and target.returncode == 0
    assert_watched(profile, engine, mode)
    if mode == "--mode=cpu":
        return
    waits = {"nanosleep": "clock_nanosleep", "epoll_wait": "epoll_wait", "futex": "futex", "large_write": "write",
             "io_uring": "io_uring_enter", "vfork": "vfork", "variable_frame": "epoll_wait", "read": "read"}
    for name, call in waits.items():
        stack = next(stack for stack, _ in profile.stacks.most_common()
                     if (stack[0], stack[-1]) == (name, f"[{call}]"))
        assert has_chain(stack, "run_check", f"in_{name}") and "[truncated]" not in stack
    assert profile.whole_share() > 0.999, profile


@pytest.mark.sanitized
def test_dump(spawn):
    target = start_blocked(spawn, 20)
    dump = json.loads(unspool("dump", "--json", "-p", target.pid).stdout)
    threads = {thread["name"]: thread for thread in dump["threads"]}
    text = unspool("dump", "-p", target.pid).stdout
    assert sorted(map(int, re.findall(r"^Thread (\d+) ", text, re.M))) == \
        sorted(map(int, os.listdir(f"/proc/{target.pid}/task")))
    assert re.search(r'"poll" \(sleeping\)\n +\[poll\]\n(.*\n)+? +in_poll at .*blocked.c:\d+\n', text)
    assert threads["vfork"]["state"] == "uninterruptible" and threads["blocked"]["id"] == target.pid
    assert all(thread["complete"] for thread in threads.values())
    frame = next(frame for frame in threads["futex"]["frames"] if frame["name"] == "in_futex")
    assert "SYS_futex" in open(frame["file"]).read().splitlines()[frame["line"] - 1]


def test_no_eintr_where_the_stop_races_with_the_call(spawn, engine, mode):
    target = start_race(spawn, "waits")
    profile = record(engine, mode, "-r4999", "-d1", "-p", target.pid)
    assert finish_race(target)[1] == 0 and profile.total
    expect(profile.total > 100, profile.summary)


def test_partial_writes_are_rare_and_counted(spawn, engine, mode):
    target = start_race(spawn, "writes")
    profile = record(engine, mode, "-r999", "-d1", "-p", target.pid)
    cut = finish_race(target)[1]
    counted = re.search(r"(\d+) partial reads or writes", profile.summary)
    assert cut == (int(counted[1]) if counted else 0)
    assert cut <= (0 if "perf" in engine else 6)
    assert profile.total
    expect(profile.count("large_writes") > 20, profile)


def disturb(spawn, kind, *options):
    """The profile, and the program's counts: short results, wrong errors, and its longest call."""
    target = spawn(build("native/fragile.c"), kind, ready=True)
    profile = record(*options, "-p", target.pid)
    calls, *counts = map(int, target.communicate(timeout=30)[0].split())
    assert target.returncode == 0 and calls and profile.total + profile.unsampled
    return profile, *counts


@pytest.mark.parametrize("kind", ["receive_batches", "send_batches", "low_water", "terminal", "events", "file_range"])
def test_short_results_are_rare_and_counted_and_leave_no_error(spawn, mode, kind):
    profile, short, wrong, _ = disturb(spawn, kind, "--engine=ptrace", mode, "-r4999", "-d0.6")
    counted = re.search(r"(\d+) partial reads or writes", profile.summary)
    assert wrong == 0 and short <= (int(counted[1]) if counted else 0) <= 8


def test_a_result_that_is_short_anyway_is_not_counted(spawn):
    profile, *_ = disturb(spawn, "end_of_file", "--engine=ptrace", "-r4999", "-d0.4")
    assert profile.count("copy_files") and "partial" not in profile.summary


def test_a_connect_that_was_put_back_keeps_its_error(spawn):
    profile, _, wrong, _ = disturb(spawn, "connects", "--engine=ptrace", "-mwall", "-r10000", "-d1.5")
    assert wrong == 0 and profile.count("connects")


def test_a_sockets_timeout_is_not_stretched(spawn, mode):
    _, _, wrong, longest = disturb(spawn, "timeouts", "--engine=ptrace", mode, "-r999", "-d1.2")
    # It is 100 ms, and the rest is for a machine that keeps the thread from a core.
    assert wrong == 0 and longest < 700


def test_a_copy_of_the_stack_causes_no_page_fault(spawn, engine):
    profile, _, faults, _ = disturb(spawn, "userfault", engine, "-r999", "-d0.3")
    assert faults == 0 and profile.count("fiber") and "does not return" not in profile.summary


def test_no_signal_is_lost_doubled_or_reordered(spawn, engine, mode):
    target = start_race(spawn, "signals")
    assert record(engine, mode, "-r4999", "-d0.7", "-p", target.pid).count("receive_signals")
    assert finish_race(target)[1] == 0


def test_a_stopped_target_stays_stopped_and_its_parent_hears_nothing_new(spawn, engine, mode):
    target = start_race(spawn, "spin")
    profiler = spawn(UNSPOOL, "record", engine, mode, "-q", "-r4999", "-p", target.pid)
    wait_until(lambda: is_sampling(profiler))
    news = os.WSTOPPED | os.WCONTINUED | os.WEXITED
    for _ in range(15):
        for number, code in ((signal.SIGSTOP, os.CLD_STOPPED), (signal.SIGCONT, os.CLD_CONTINUED)):
            os.kill(target.pid, number)
            assert next_news(target.pid, news).si_code == code
            time.sleep(0.015)
            assert os.waitid(os.P_PID, target.pid, news | os.WNOHANG) is None
    os.kill(target.pid, signal.SIGSTOP)
    next_news(target.pid, news)
    time.sleep(0.1)
    profiler.terminate()
    profile = Folded(profiler.communicate(timeout=30)[0])
    assert thread_states(target.pid) == ["T", "T"] and profile.total
    assert bool(profile.count("[stopped]")) == (mode == "--mode=wall")
    os.kill(target.pid, signal.SIGCONT)
    assert finish_race(target)[1] == 0


@pytest.mark.parametrize("kind, kills", [("signals", 140), ("spin", 60)])
def test_killing_the_profiler_at_200_random_moments(spawn, kind, kills):
    target, generator = start_race(spawn, kind), random.Random(1)
    for index in range(kills):
        profiler = spawn(UNSPOOL, "record", "--engine", "ptrace" if index % 10 else "perf", "-r10000",
                         "-m", generator.choice(["cpu", "wall"]), "-p", target.pid)
        wait_until(lambda: is_sampling(profiler))
        time.sleep(generator.uniform(0, 0.015))
        profiler.kill()
        profiler.wait(timeout=30)
        assert not set(thread_states(target.pid)) & set("tT")
    assert_runs(target)
    assert finish_race(target)[1] == 0


@pytest.mark.parametrize("work", ["churn", "fault"])
def test_mono_outlives_stops_and_killed_profilers(spawn, work):
    """Its collector suspends threads with signals, and a null reference is one. It checks its own results."""
    target, generator = spawn("mono", workloads(), work, 4, ready=True), random.Random(2)
    assert record("--engine=ptrace", "-mwall", "-r999", "-d0.1", "-p", target.pid).total
    while target.poll() is None:
        profiler = spawn(UNSPOOL, "record", "--engine", generator.choice(["ptrace", "ptrace", "perf"]), "-r4999",
                         "-m", generator.choice(["cpu", "wall"]), "-p", target.pid, stderr=subprocess.DEVNULL)
        time.sleep(generator.uniform(0.02, 0.25))
        if generator.random() < 0.3:
            target.send_signal(signal.SIGSTOP)
            time.sleep(0.01)
            target.send_signal(signal.SIGCONT)
        profiler.kill()
        profiler.wait(timeout=30)
    assert target.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP])
def test_a_suspended_profiler_does_not_hold_the_target(spawn, number):
    target = spawn(shapes(), "deep", 100, 30000, ready=True)
    profiler = spawn(UNSPOOL, "record", "--engine=ptrace", "-r10000", "-p", target.pid, preexec_fn=os.setpgrp)
    wait_until(has_sampled(target))
    for _ in range(30):
        # The worst moment is looked for.
        deadline = time.monotonic() + 0.1
        while thread_states(target.pid) != ["t"] and time.monotonic() < deadline:
            pass
        profiler.send_signal(number)
        time.sleep(0.005)
        wait_until(lambda: thread_states(target.pid) == ["R"], timeout=5)
        profiler.send_signal(signal.SIGCONT)


def test_a_reader_that_never_reads_does_not_hold_the_target(spawn):
    target = start_race(spawn, "spin")
    source, sink = os.pipe2(os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(sink, bytes(4096))
    os.set_blocking(sink, True)
    was_sampled = has_sampled(target)
    profiler = spawn(UNSPOOL, "record", "--engine=ptrace", "-r999", "-frecording", "-p", target.pid, stdout=sink)
    wait_until(was_sampled)
    profiler.terminate()
    time.sleep(0.5)
    assert_runs(target)
    assert profiler.poll() is None
    os.close(source)
    os.close(sink)


class Shell:
    """An interactive bash on a terminal."""

    def __init__(self, spawn):
        self.fd, other = pty.openpty()
        self.pid = spawn("setsid", "-c", "bash", "--norc", "--noediting", "-i", stdin=other, stdout=other,
                         stderr=other, env={**os.environ, "PS1": "prompt> ", "HISTFILE": os.devnull}).pid
        os.close(other)
        self.type("", "prompt> ")

    def type(self, keys, expected):
        os.write(self.fd, keys.encode())
        seen = ""
        while not re.search(expected, seen, re.S):
            assert select.select([self.fd], [], [], 20)[0], seen
            seen += os.read(self.fd, 4096).decode()
        return seen


def only_child(pid):
    return int(open(f"/proc/{pid}/task/{pid}/children").read())


def test_job_control_and_terminal_input(spawn, engine, tmp_path):
    shell, output = Shell(spawn), tmp_path / "out.folded"
    shell.type(f"{UNSPOOL} record {engine} -r999 -o {output} -- {build('native/racing.c')} spin\n", "ready")
    target = only_child(only_child(shell.pid))
    for _ in range(5):
        shell.type("\n", r"\d+\r\n")
        shell.type("\x1a", "Stopped.*prompt> ")
        wait_until(lambda: set(thread_states(target)) == {"T"})
        shell.type("fg\n", "spin\r\n")
        wait_until(lambda: "T" not in thread_states(target))
        time.sleep(0.05)
    shell.type("\x03", "samples.*prompt> ")
    shell.type("echo status $?\n", "status 130")
    assert Folded(output.read_text()).count("spin")
    os.close(shell.fd)


@pytest.mark.sanitized
@pytest.mark.parametrize("kind", ["threads", "fork", "vfork", "spawn", "exec", "exec_from_thread"])
def test_storms(engine, mode, kind):
    profile = record(engine, mode, "-r4999", "--", build("native/storm.c"), kind, 0.4, status=42, timeout=30)
    # A program that lasts half a millisecond is often gone before its stack can be walked.
    assert {stack[0] for stack in profile.stacks} <= {"storm"}
    expect(profile.total + profile.unsampled if kind.startswith("exec") else profile.total > 20, profile.summary)


@pytest.mark.sanitized
def test_execs_to_and_from_an_architecture_that_cannot_be_sampled(engine, mode, tmp_path):
    foreign(build("native/exec_i386.c", "-m32", "-nostdlib", "-static", "-fno-pie"), tmp_path / "i386")
    shutil.copy(build("native/storm.c"), tmp_path / "next")
    profile = record(engine, mode, "-r10000", "--", "./next", "exec_i386", 0.5, status=42, timeout=30, cwd=tmp_path)
    assert f"{mode.partition('=')[2]} mode" in profile.summary
    expect(profile.summary.count("unsupported architecture") == 1, profile.summary)


def test_storm_of_libraries(engine):
    assert record(engine, "-mwall", "-r4999", "--", build("native/plugin_host.c"), 1000, 0, *plugins()).count("dlopen")


def test_a_first_thread_that_exits_early(spawn, engine, mode):
    target = spawn(build("native/storm.c"), "first_thread_exits", 0.5, ready=True)
    wait_until(lambda: "Z" in thread_states(target.pid))
    profile = record(engine, mode, "-r999", "-p", target.pid)
    assert profile.count("outlive_first_thread") and target.wait(timeout=30) == 42
    expect(profile.share("outlive_first_thread") > 0.95 and profile.whole_share() > 0.99, profile)


@pytest.mark.sanitized
def test_a_target_killed_in_mid_sample(spawn, engine):
    samples = 0
    for _ in range(5):
        target = spawn(shapes(), "deep", 100, 3000, ready=True)
        profiler = spawn(UNSPOOL, "record", engine, "-q", "-r10000", "-p", target.pid)
        wait_until(lambda: is_sampling(profiler))
        time.sleep(0.2)
        target.kill()
        assert target.wait(timeout=10) == -signal.SIGKILL
        samples += Folded(profiler.communicate(timeout=30)[0]).count("leaf")
        assert profiler.returncode == 0
    assert samples


def test_a_reused_pid_is_not_followed(engine, tmp_path):
    """In a PID namespace of its own, so that the PID is sure to be free."""
    script = f"""
        {shapes()} plain 100 >/dev/null & target=$!
        {UNSPOOL} record {engine} -q -r999 -p $target & profiler=$!
        until [ "$(ls /proc/$profiler/task | wc -l)" = 2 ]; do sleep 0.01; done; sleep 0.2
        kill -STOP $profiler; sleep 0.1; kill -KILL $target; wait $target
        {build("native/guarded.c")} as $target {shapes()} deep 0.3 >/dev/null & heir=$!
        until [ -e /proc/$target ]; do sleep 0.01; done
        kill -CONT $profiler; wait $profiler && wait $heir"""
    result = subprocess.run(["unshare", "-pf", "--mount-proc", "--kill-child", "bash", "-c", script],
                            stdout=subprocess.PIPE, text=True, timeout=60, check=True)
    profile = Folded(result.stdout)
    assert profile.count("plain") and not profile.count("deep")


def test_memory_does_not_follow_the_length_of_the_run(spawn):
    target = spawn(build("native/crowd.c"), 100, ready=True)
    profiler = spawn(UNSPOOL, "record", "-mwall", "-q", "-r1999", "-p", target.pid)

    def resident_after(seconds):
        time.sleep(seconds)
        return int(open(f"/proc/{profiler.pid}/statm").read().split()[1]) * 4096

    early, late = resident_after(1.5), resident_after(3)
    profiler.terminate()
    total = Folded(profiler.communicate(timeout=60)[0]).total
    assert total and late - early < 4 << 20
    expect(total > 500000, total)
