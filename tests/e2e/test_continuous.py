"""--every and --keep; and what else must not lose a long run's profile."""
import pathlib
import re
import shutil
import signal

import pytest
from harness import UNSPOOL, Folded, build, record, unspool, wait_until
from native import is_sampling, shapes


@pytest.fixture
def target(spawn):
    return spawn(build("two_workers.c", "-g"), ready=True)


def samples_said(summary):
    return int(re.search(r"(\d+) samples of", summary)[1])


@pytest.mark.sanitized
@pytest.mark.parametrize("extension", ["unspool", "folded"])
def test_each_sample_is_in_just_one_file_and_each_file_stands_alone(target, tmp_path, extension):
    summary = unspool("record", "-p", target.pid, "-m", "wall", "-r", 500, "-d", 1.2, "--every", "300ms",
                      "-o", tmp_path / f"at-%H%M%S.{extension}").stderr
    pieces = [unspool("report", path) for path in tmp_path.iterdir()]
    assert len(pieces) == 4 and not any(piece.stderr for piece in pieces)
    assert sum(Folded(piece.stdout).total + Folded(piece.stdout).unsampled for piece in pieces) == samples_said(summary)
    assert all(Folded(piece.stdout).count("spin_left") for piece in pieces)


@pytest.mark.sanitized
def test_threads_that_come_and_go_keep_their_own_stacks(tmp_path):
    for name in ("plain", "called_back"):
        shutil.copy(shapes(), tmp_path / name)
    script = "for turn in 1 2 3 4 5 6; do ./plain plain 0.05; ./called_back called_back 0.05; done"
    unspool("record", "-r", 999, "--every", "200ms", "-o", "%s.unspool", "--", "sh", "-c", script, cwd=tmp_path)
    profile = Folded(unspool("report", *tmp_path.glob("*.unspool")).stdout)
    assert profile.count("plain") and profile.count(lambda stack: "called_back" in stack[1:])
    assert all(stack[0] == "called_back" for stack in profile.stacks if "called_back" in stack[1:])


def test_keep_removes_only_its_own_oldest_files(target, spawn, tmp_path):
    others = [tmp_path / "day-%.folded", tmp_path / "day-1.folded"]
    for other in others:
        other.write_text("mine")
    recorder = spawn(UNSPOOL, "record", "-q", "-p", target.pid, "-m", "wall", "--every", "100ms", "--keep", 2,
                     "-o", tmp_path / "day-%%.folded")
    seen = set()
    wait_until(lambda: seen.update((path.name, path.stat().st_mtime_ns) for path in tmp_path.glob("day-*~*.folded")
                                   if path.exists()) or len(seen) > 4)
    recorder.terminate()
    assert recorder.wait(60) == 0
    assert len(list(tmp_path.iterdir())) == len(others) + 2 and all(path.read_text() == "mine" for path in others)


def test_bad_uses_of_every_name_their_cause(target):
    for options, cause in ((["--every", 1], "pattern"), (["--every", 1, "-o", "a.folded"], "pattern"),
                           (["--keep", 3], "--every"), (["--every", 1, "-o", "%s", "--keep", 0], "count"),
                           (["--every", "1ms", "-o", "%s"], "too short")):
        assert cause in unspool("record", "-p", target.pid, *options, status=2).stderr
    assert not list(pathlib.Path().iterdir())


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU])
def test_a_stray_signal_ends_the_run_and_keeps_the_profile(target, spawn, number):
    recorder = spawn(UNSPOOL, "record", "-q", "-p", target.pid, "-m", "wall", "--debug-log", "log")
    wait_until(lambda: is_sampling(recorder) and "walk of" in pathlib.Path("log").read_text())
    recorder.send_signal(number)
    assert Folded(recorder.communicate(timeout=60)[0]).count("main") and recorder.returncode == 0


def test_a_small_stack_limit_is_no_crash_and_reaches_the_command():
    script = f"ulimit -s; exec {shapes('-g')} plain 0.1"
    profile = record("-r", 999, "--", "sh", "-c", script, prefix=["prlimit", f"--stack={128 << 10}"])
    assert profile.count("inlined_inner") and profile.summary.startswith("128\n")


def test_a_recording_of_many_deep_stacks_can_be_read(tmp_path):
    """Seven million distinct stacks, which compress to almost nothing."""
    path = tmp_path / "deep.unspool"
    summary = unspool("record", "-m", "wall", "-r", 20, "-o", path, "--", build("native/deep_variety.c")).stderr
    flat = unspool("report", "-f", "flat", path)
    assert f"{samples_said(summary)} samples" in flat.stdout and "descend" in flat.stdout and not flat.stderr


def test_a_name_stands_for_one_tree_and_near_misses_are_listed(spawn, tmp_path):
    name = f"tree{tmp_path.stat().st_ino}"
    server = shutil.copy("/bin/sh", tmp_path / name)
    root = spawn(server, "-c", f"exec 3<&0; {server} -c 'echo ready; read line' <&3; :", ready=True)
    assert f"Process {root.pid}:" in unspool("dump", "-p", name).stdout
    for near in (name[:-1], name.upper(), "x" + name[1:]):
        assert f"{root.pid} ({str(server)[:60]}" in unspool("dump", "-p", near, status=1).stderr
    other = spawn(server, "-c", "echo ready; read line", ready=True)
    refusal = unspool("dump", "-p", name, status=1).stderr
    assert "3 processes" in refusal and f"{other.pid} (" in refusal
