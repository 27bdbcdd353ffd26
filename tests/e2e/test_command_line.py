"""Options, exit status, signals and failed output."""
import os
import pty
import re
import signal
import subprocess
import time

import pytest
from harness import UNSPOOL, Folded, build, record, unspool, wait_until
from native import is_sampling, shapes

pytestmark = pytest.mark.sanitized


def test_help_and_version():
    assert re.fullmatch(r"unspool \d+\.\d+\.\d+\n", unspool("--version").stdout)
    commands = re.findall(r"^  ([a-z-]+)  +[A-Z]", unspool("--help").stdout, re.M)
    assert commands == ["record", "dump", "top", "report", "diff", "stalls", "mono-stats"]
    for command in commands:
        assert unspool(command, "--help").stdout.startswith(f"Usage: unspool {command} ")


@pytest.mark.parametrize("arguments, status, cause", [
    (["-d", "soon"], 2, "soon"), (["-d", "-1"], 2, "-1"), (["-d0"], 2, "above zero"), (["-d", "1e99"], 2, "1e99"),
    (["-r0"], 2, "rate"), (["-F", "99x"], 2, "99x"), (["-m", "disk"], 2, "cpu|wall"), (["--frob"], 2, "--frob"),
    (["--engine=x"], 2, "ptrace"), (["-p0"], 2, "PID"), (["-p1"], 2, "more than one"), (["stray"], 2, "stray"),
    (["--symbols=/no/such"], 2, "/no/such"), (["-o/no/such/out.folded"], 1, "/no/such"), (["-o/tmp"], 1, "/tmp"),
])
def test_bad_input_is_refused_in_one_line_before_any_launch(tmp_path, arguments, status, cause):
    result = unspool("record", *arguments, "--", "touch", tmp_path / "ran", status=status)
    assert re.fullmatch(r"unspool: .+; .+\n", result.stderr) and cause in result.stderr
    assert not result.stdout and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("arguments", [[], ["frob"], ["record"], ["record", "--"], ["record", "-p"], ["dump"]])
def test_wrong_usage(arguments):
    assert unspool(*arguments, status=2).stderr.count("\n") == 1


@pytest.mark.parametrize("command, status", [
    (["true"], 0), (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -SEGV $$"], 139), (["no-such-command"], 127),
    (["/etc/passwd"], 126),
])
def test_exit_status_is_the_commands(command, status, tmp_path):
    assert "unspool: " in unspool("record", "--", *command, status=status, cwd=tmp_path).stderr


def test_a_command_starts_as_it_would_without_unspool(tmp_path):
    probe = ["sh", "-c", "cat; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd; env"]
    prefix = ["prlimit", "--nofile=500:2000", "nohup"]
    plain = subprocess.run(prefix + probe, input="typed\n", capture_output=True, text=True).stdout
    options = {"input": "typed\n", "prefix": prefix}
    assert unspool("record", "--no-runtime-flags", "-o", tmp_path / "out", "--", *probe, **options).stdout == plain
    assert unspool("record", "--no-runtime-flags", "-q", "--", *probe, **options).stderr == plain


def test_exec_is_followed(engine):
    profile = record(engine, "-r999", "--", "sh", "-c", f"sleep 0.05; exec {shapes('-no-pie')} plain 0.2")
    assert profile.share(lambda stack: stack[:2] == ("shapes", "_start") and "leaf" in stack) > 0.8


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_in_a_complete_profile(spawn, number):
    target = spawn(shapes(), "plain", 100, ready=True)
    profiler = spawn(UNSPOOL, "record", "-r999", "-p", target.pid, stderr=subprocess.PIPE)
    wait_until(lambda: is_sampling(profiler))
    time.sleep(0.3)
    profiler.send_signal(number)
    folded, summary = profiler.communicate(timeout=20)
    assert profiler.returncode == 0 and target.poll() is None
    assert f"unspool: {Folded(folded).total} samples of 1 thread" in summary and "100.0% of stacks complete" in summary
    assert folded.splitlines() == sorted(folded.splitlines())


def test_a_command_outlives_the_duration(spawn):
    profiler = spawn(UNSPOOL, "record", "-r999", "-d0.3", "--", build("native/racing.c"), "spin")
    assert Folded(profiler.stdout.read()).count("spin") and profiler.poll() is None
    profiler.stdin.close()
    assert profiler.wait(timeout=20) == 0


def test_the_summary_says_what_would_help(spawn):
    idle = spawn("cat")
    assert "-m wall" in record("-d0.2", "-p", idle.pid).summary
    assert "-t" in record("-d0.1", "-tnobody", "-p", idle.pid).summary
    assert record("-q", "-d0.1", "-p", idle.pid).summary == ""


def test_progress_appears_only_on_a_terminal(spawn):
    idle, (terminal, other) = spawn("cat"), pty.openpty()
    unspool("record", "-d0.8", "-p", idle.pid, prefix=["setsid", "-wc"], stdin=other, stderr=other)
    assert b"Ctrl-C ends\r" in os.read(terminal, 4096)
    assert "\r" not in record("-d0.8", "-p", idle.pid).summary


def test_failed_output_is_reported(tmp_path):
    arguments = ["record", "-r999", "--", shapes(), "plain", 0.05]
    with open("/dev/full", "w") as full:
        assert "No space left" in unspool(*arguments, stdout=full, status=1).stderr
    source, sink = os.pipe()
    os.close(source)
    assert re.search("[Pp]ipe", unspool(*arguments, stdout=sink, status=1).stderr)
    os.close(sink)
    kept = tmp_path / "kept.folded"
    kept.write_text("precious 1\n")
    unspool("record", "-o", kept, "--", "no-such-command", status=127)
    unspool(*arguments[:2], "-o", kept, *arguments[2:], prefix=["prlimit", "--fsize=10"], status=1)
    assert kept.read_text() == "precious 1\n" and os.listdir(tmp_path) == [kept.name]
