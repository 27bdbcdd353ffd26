"""Recordings of real processes."""
# packages: binutils golang-go
import pathlib
import re
import shutil
import subprocess

import pytest

from harness import UNSPOOL, Folded, build, unspool, wait_until


@pytest.fixture
def target(spawn):
    return spawn(build("two_workers.c", "-g"), ready=True)


def read(path, *options):
    result = unspool("report", path, *options)
    return Folded(result.stdout), result.stderr


def samples_in(path):
    return Folded(unspool("report", path, status=None).stdout).total


@pytest.mark.sanitized
def test_a_recording_keeps_threads_states_and_settings(target, tmp_path):
    wait_until(lambda: ") S " in pathlib.Path(f"/proc/{target.pid}/stat").read_text())
    unspool("record", "-p", target.pid, "-m", "wall", "-r", 200, "-d", 0.5, "-o", tmp_path / "a.unspool")
    profile, warnings = read(tmp_path / "a.unspool", "-t", "main")
    assert profile.share(lambda stack: "main" in stack and stack[-1] == "[read]") == 1 and not warnings
    tree = unspool("report", tmp_path / "a.unspool", "-f", "tree").stdout
    assert re.match(r"\S*two_workers\n\d+ samples in \S+ s, wall time at 200 Hz\n", tree)
    assert f"two_workers (main thread {target.pid})" in tree and "spin_left  (in two_workers)" in tree


def test_record_writes_each_format_by_its_extension(target, tmp_path):
    for extension, start in (("folded", b"left;"), ("txt", b"/"), ("html", b"<!DOCTYPE"), ("svg", b"<?xml"),
                             ("speedscope.json", b'{"$schema"'), ("pb.gz", b"\x1f\x8b")):
        path = tmp_path / f"out.{extension}"
        unspool("record", "-p", target.pid, "-m", "wall", "-t", "left", "-d", 0.2, "-o", path)
        assert path.read_bytes().startswith(start)
        assert extension == "pb.gz" or b"spin_left" in path.read_bytes()


def test_a_recording_outlives_sigkill(target, spawn, tmp_path):
    path = tmp_path / "a.unspool"
    recorder = spawn(UNSPOOL, "record", "-p", target.pid, "-o", path)
    first = wait_until(lambda: samples_in(path))
    seen = wait_until(lambda: (count := samples_in(path)) > first and count)
    recorder.kill()
    recorder.wait()
    profile, warnings = read(path)
    assert profile.total >= seen and "the recording is cut short" in warnings


def test_a_full_disk_leaves_what_was_written(target, tmp_path):
    options = ["-p", target.pid, "-m", "wall", "-r", 999, "-o", tmp_path / "a.unspool"]
    result = unspool("record", *options, prefix=["prlimit", "--fsize=4000"], status=1)
    assert "File too large" in result.stderr
    profile, warnings = read(tmp_path / "a.unspool")
    assert profile.total and "the recording is cut short" in warnings


def test_a_failed_launch_keeps_the_old_recording(tmp_path):
    (tmp_path / "a.unspool").write_text("old")
    unspool("record", "-o", tmp_path / "a.unspool", "--", tmp_path / "absent", status=127)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.sanitized
def test_symbols_name_a_stripped_program_afterwards(spawn, tmp_path):
    original, path = build("two_workers.c", "-g"), tmp_path / "a.unspool"
    board, right, wrong = tmp_path / "board", tmp_path / "right", tmp_path / "wrong"
    for folder in (board, right, wrong):
        folder.mkdir()
    subprocess.run(["strip", original, "-o", board / "two_workers"], check=True)
    subprocess.run(["objcopy", "--only-keep-debug", original, right / "two_workers.debug"], check=True)
    shutil.copy(build("two_workers.c", "-g", "-O1"), wrong / "two_workers.debug")
    target = spawn(board / "two_workers", ready=True)
    unspool("record", "-p", target.pid, "-m", "wall", "-t", "left", "-d", 0.5, "-o", path)
    shutil.rmtree(board)

    bare, _ = read(path)
    assert bare.share(lambda stack: stack[-1].startswith("two_workers+0x")) == 1
    named, warnings = read(path, "--symbols", right, "--lines")
    assert named.total == bare.total and not warnings
    assert named.share(lambda stack: re.search(r";spin_left \(two_workers.c:1[4-6]\)", ";".join(stack))) == 1
    assert named.share(lambda stack: stack[-1].startswith("inner_step")) > 0.5
    unchanged, warnings = read(path, "--symbols", wrong)
    assert unchanged.stacks == bare.stacks and "changed no name" in warnings
    # Naming again what has its names already must not double the inlined frames.
    unspool("report", path, "--symbols", right, "-o", path)
    assert read(path, "--symbols", right, "--lines")[0].stacks == named.stacks


def test_pprof_carries_mappings_build_ids_lines_and_threads(target, tmp_path):
    unspool("record", "-p", target.pid, "-m", "wall", "-d", 0.5, "-o", tmp_path / "a.pb.gz")
    raw = subprocess.check_output(["go", "tool", "pprof", "-raw", tmp_path / "a.pb.gz"], text=True)
    program = build("two_workers.c", "-g")
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    assert re.search(rf"^Mappings\n1: \S+ {re.escape(str(program))} {build_id} ", raw, re.M)
    assert "samples/count wall/nanoseconds" in raw and "thread:[left]" in raw and f"pid:[{target.pid}]" in raw
    location = re.search(r"(0x\w+) M=1 inner_step \S+two_workers.c:(\d+).*\n +spin_left \S+:16 ", raw)
    line = subprocess.check_output(["addr2line", "-e", program, location[1]], text=True)
    assert re.search(rf":{location[2]}\b", line)
