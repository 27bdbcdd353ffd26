"""unspool stalls, on programs that freeze on purpose and time their own freezes."""
# packages: mono-runtime mono-mcs zstd
import json
import os
import pathlib
import re
import shlex
import signal
import subprocess
import threading
import time
import warnings

import pytest

from harness import UNSPOOL, build, unspool, wait_until
from recording_file import Recording, two_phases

RATE = 40
NATIVE = {"cpu": "freeze_cpu", "lock": "freeze_lock", "sleep": "freeze_sleep", "io": "freeze_io",
          "library-load": "freeze_library_load", "other": "freeze_other"}
MONO = {"cpu": "FreezeCpu", "lock": "FreezeLock", "sleep": "FreezeSleep", "io": "FreezeIo", "gc": "FreezeGc",
        "gc-elsewhere": "FreezeGcElsewhere", "jit": "FreezeJit", "static-constructor": ".cctor",
        "library-load": "FreezeLibraryLoad"}


def freezes():
    return build("freezes.c", "-fno-optimize-sibling-calls", "-ldl")


def check_one_run(command, functions, holder, options):
    library = build("freezes_library.c", "-shared", "-fPIC")
    result = unspool("stalls", "--json", "-r", RATE, *options, "--", *command, *functions,
                     env={**os.environ, "SLOW_LIBRARY": str(library)})
    stalls = json.loads(result.stdout)["stalls"]
    lengths = dict(re.findall(r"^([a-z-]+) [\d.]+ ([\d.]+)$", result.stderr, re.M))
    assert [stall["cause"] for stall in stalls] == [name.replace("-elsewhere", "") for name in functions]
    for stall, name in zip(stalls, functions):
        assert any(functions[name] in frame for frame in stall["stack"]), stall
        assert abs(stall["duration_ms"] - float(lengths[name])) <= 2 * 1000 / RATE, (name, lengths)
        if name == "lock":
            assert any(holder in frame for frame in stall["other_threads"][0]["stack"]), stall
        if name == "gc-elsewhere":
            assert stall["other_threads"][0]["thread"] in ("collector", "SGen worker"), stall


def check_planted(command, functions, holder, *options):
    """One run in three must be right in every point: a busy machine can starve the sampler or the target."""
    for _ in range(2):
        try:
            return check_one_run(command, functions, holder, options)
        except AssertionError as failure:
            warnings.warn(f"trying again after: {failure}")
    return check_one_run(command, functions, holder, options)


@pytest.mark.alone
def test_native_freezes(engine):
    check_planted([freezes()], NATIVE, "hold_the_lock", engine)


@pytest.mark.alone
def test_mono_freezes():
    check_planted(["mono", build("mono/Freezes.cs")], MONO, "HoldTheLock")


def read_until(stream, text):
    while text not in (line := stream.readline()):
        assert line, f"no line with {text!r}"
    return line


@pytest.mark.sanitized
def test_a_stall_is_printed_as_it_ends_and_a_hang_at_exit(spawn):
    target = spawn(freezes(), "wait", "sleep", "wait", "cpu", "wait", "forever", ready=True)
    watcher = spawn(UNSPOOL, "stalls", "-p", target.pid, stderr=subprocess.PIPE)
    deadline = threading.Timer(90, watcher.kill)
    deadline.start()
    try:
        assert "wait_for_events" in read_until(watcher.stdout, "Idle wait of freezes")
        for cause in ("sleep", "cpu"):
            print(file=target.stdin, flush=True)
            assert read_until(watcher.stdout, "stalled").endswith(f" ms: {cause}\n")
        print(file=target.stdin, flush=True)
        wait_until(lambda: "futex" in pathlib.Path(f"/proc/{target.pid}/wchan").read_text())
        time.sleep(0.7)
        watcher.send_signal(signal.SIGINT)
        rest = watcher.stdout.read()
    finally:
        deadline.cancel()
    assert watcher.wait() == 0
    assert re.search(r"at least \d+ ms: lock \(it had not ended\)\n( .*\n)*[ *]+freeze_forever\n", rest), rest
    assert "3 stalls" in rest


@pytest.mark.sanitized
def test_stalls_keep_their_names_while_old_stacks_are_swept_out():
    result = unspool("stalls", "--json", "--engine=ptrace", "-r", 299, "--", freezes(),
                     *["tangle"] * 4, "sleep")
    stalls = json.loads(result.stdout)["stalls"]
    planted = [frame for stall in stalls for frame in stall["stack"] if frame.startswith("freeze_")]
    assert planted == ["freeze_tangle"] * 4 + ["freeze_sleep"]
    assert result.stderr.count("Idle wait") == 1


def test_a_recording_gives_the_command_that_shows_each_stall(tmp_path):
    path = tmp_path / "it's frozen.unspool"
    unspool("record", "-m", "wall", "-o", path, "--", freezes(), "cpu", "sleep")
    commands = re.findall(r"^  unspool (report .*)", unspool("stalls", path).stdout, re.M)
    trees = [unspool(*shlex.split(command)).stdout for command in commands]
    assert [re.findall(r"freeze_\w+", tree) for tree in trees] == [["freeze_cpu"], ["freeze_sleep"]]


def known_recording(path):
    """The main thread is busy from 1.0 to 1.3 s; a worker from 1.5 to 2.0 s."""
    recording = Recording(wall=True)
    main, worker = recording.thread('a "b"', 100, main=True), recording.thread("worker", 101)
    for tick in range(300):
        recording.sample(tick * 10 + 5, main, ["main", "draw\\"] if 100 <= tick < 130 else ["main", "[poll]"])
        recording.sample(tick * 10 + 5, worker, ["run", "job"] if 150 <= tick < 200 else ["run", "[futex]"])
    return recording.save(path, 3000)


@pytest.mark.sanitized
def test_json_and_options(tmp_path):
    path = known_recording(tmp_path / "known.unspool")

    def found(*options):
        stalls = json.loads(unspool("stalls", "--json", path, *options).stdout)["stalls"]
        keys = ("thread", "start_ms", "duration_ms", "cause", "stack")
        return [[stall[key] for key in keys] for stall in stalls]

    main = ['a "b"', 1000, 300, "cpu", ["main", "draw\\"]]
    worker = ["worker", 1500, 500, "cpu", ["run", "job"]]
    assert found() == [main]
    assert found("-t", "work*") == [worker]
    assert found("-t", "*") == [main, worker]
    assert found("-t", "*", "--over", "400ms") == [worker]
    assert found("--idle", "poll|draw") == []
    assert "No stalls of 2000 ms or more" in unspool("stalls", path, "--over", 2).stdout
    assert "none of its frames matched" in unspool("stalls", path, "--idle", "nothing").stdout
    assert "no thread matched" in unspool("stalls", path, "-t", "nobody").stderr


def test_a_thread_with_no_idle_wait_is_said_to_have_none(spawn):
    target = spawn("sh", "-c", "echo; while :; do :; done", ready=True)
    assert unspool("stalls", "-p", target.pid, "-d", 1).stdout.startswith("No idle wait in sh")


@pytest.mark.sanitized
def test_refusals_name_the_remedy(tmp_path):
    folded = tmp_path / "a.folded"
    folded.write_text("app;main 3\n")
    known = known_recording(tmp_path / "known.unspool")
    for arguments, status, remedy in [([two_phases(tmp_path / "cpu.unspool")], 1, "-m wall"),
                                      ([folded], 1, "-m wall"), ([known, "--idle", "[poll"], 2, "backslash"),
                                      ([known, known], 2, "one recording"), ([known, "-d", 1], 2, "only")]:
        result = unspool("stalls", "--json", *arguments, status=status)
        assert remedy in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
