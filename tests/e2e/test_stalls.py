"""unspool stalls, on programs that freeze on purpose and time their own freezes."""
# packages: mono-runtime mono-mcs zstd util-linux
import json
import os
import re
import shlex
import signal
import subprocess
import threading

import pytest

from hang_support import Watcher
from harness import UNSPOOL, build, unspool
from policy import expect
from recording_file import Recording, two_phases

RATE = 40
NATIVE = {"cpu": "freeze_cpu", "lock": "freeze_lock", "sleep": "freeze_sleep", "io": "freeze_io",
          "library-load": "freeze_library_load", "other": "freeze_other"}
MONO = {"cpu": "FreezeCpu", "lock": "FreezeLock", "sleep": "FreezeSleep", "io": "FreezeIo", "gc": "FreezeGc",
        "gc-elsewhere": "FreezeGcElsewhere", "jit": "FreezeJit", "static-constructor": ".cctor",
        "library-load": "FreezeLibraryLoad"}


def freezes():
    return build("freezes.c", "-fno-optimize-sibling-calls", "-ldl")


def loops():
    return build("native/loops.c", "-fno-optimize-sibling-calls")


def planted(stalls):
    """A busy machine adds stalls of its own, in which the thread has no core."""
    return [stall for stall in stalls if any(re.search("freeze_|Freeze[A-Z]", frame) for frame in stall["stack"])]


def check_planted(command, functions, holder, *options):
    """All of it rests on the majority of some samples, and on the sampler's having a core."""
    library = build("freezes_library.c", "-shared", "-fPIC")
    result = unspool("stalls", "--json", "-r", RATE, *options, "--", *command, *functions,
                     env={**os.environ, "SLOW_LIBRARY": str(library)})
    stalls = json.loads(result.stdout)["stalls"]
    lengths = dict(re.findall(r"^([a-z-]+) [\d.]+ ([\d.]+)$", result.stderr, re.M))
    assert list(lengths) == list(functions) and planted(stalls)
    causes = [stall["cause"] for stall in stalls]
    expect(causes == [name.replace("-elsewhere", "") for name in functions], causes)
    for stall, name in zip(stalls, functions):
        expect(any(functions[name] in frame for frame in stall["stack"]), stall)
        expect(abs(stall["duration_ms"] - float(lengths[name])) <= 2 * 1000 / RATE, (name, stall, lengths))
        first = (stall["other_threads"] or [{}])[0]
        if name == "lock":
            expect(stall.get("holder") == first and any(holder in frame for frame in first["stack"]), stall)
        if name == "gc-elsewhere":
            expect(first.get("thread") in ("collector", "SGen worker"), stall)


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


def read_stall(stream, text):
    """The next heading with that text, and its stack down to the loop."""
    heading, stack = read_until(stream, text), ""
    while not stack.endswith(" main\n"):
        stack += read_until(stream, "\n")
    return heading, stack


@pytest.mark.sanitized
def test_a_stall_is_printed_as_it_ends_and_a_hang_at_exit(spawn):
    target = spawn(freezes(), "wait", "sleep", "wait", "cpu", "wait", "forever", ready=True)
    watcher = spawn(UNSPOOL, "stalls", "-p", target.pid, stderr=subprocess.PIPE)
    deadline = threading.Timer(90, watcher.kill)
    deadline.start()
    try:
        assert "wait_for_events" in read_until(watcher.stdout, "Idle wait of freezes")
        for function, causes in ("freeze_sleep", "sleep"), ("freeze_cpu", "cpu|starved"):
            print(file=target.stdin, flush=True)
            while function not in (stall := read_stall(watcher.stdout, "stalled"))[1]:
                pass
            expect(re.search(f" ms: ({causes})$", stall[0]), stall)
        print(file=target.stdin, flush=True)
        while "freeze_forever" not in read_stall(watcher.stdout, "began a stall")[1]:
            pass
        watcher.send_signal(signal.SIGINT)
        rest = watcher.stdout.read()
    finally:
        deadline.cancel()
    assert watcher.wait() == 0
    assert re.search(r"at least \d+ ms: lock \(it had not ended\)\n( .*\n)*[ *]+freeze_forever\n", rest), rest
    assert "mutex mutex, which it holds itself" in rest
    expect("3 stalls" in rest, rest)


@pytest.mark.sanitized
def test_stalls_keep_their_names_while_old_stacks_are_swept_out():
    result = unspool("stalls", "--json", "--engine=ptrace", "-r", 299, "--", freezes(),
                     *["tangle"] * 4, "sleep")
    stalls = json.loads(result.stdout)["stalls"]
    names = [frame for stall in stalls for frame in stall["stack"] if frame.startswith("freeze_")]
    assert "freeze_tangle" in names
    expect(names == ["freeze_tangle"] * 4 + ["freeze_sleep"], names)
    assert result.stderr.count("Idle wait") == 1


def test_a_recording_gives_the_command_that_shows_each_stall(tmp_path):
    path = tmp_path / "it's frozen.unspool"
    unspool("record", "-m", "wall", "-o", path, "--", freezes(), "cpu", "sleep")
    commands = re.findall(r"^  unspool (report .*)", unspool("stalls", path).stdout, re.M)
    trees = [unspool(*shlex.split(command)).stdout for command in commands]
    names = [found for tree in trees if (found := re.findall(r"freeze_\w+", tree))]
    assert names
    expect(names == [["freeze_cpu"], ["freeze_sleep"]], names)


def loop_report(mode, *options):
    return json.loads(unspool("stalls", "--json", *options, "--", loops(), mode).stdout)


def test_a_stall_is_split_by_cause_and_slow_turns_are_explained():
    report = loop_report("game", "-r", 499)
    sleeps = [part for stall in report["stalls"] for part in stall["causes"] if "autosave" in part["stack"]]
    expect([part["cause"] for part in sleeps] == ["sleep"] and abs(sleeps[0]["duration_ms"] - 150) < 30, report)
    turns, = report["turns"]
    assert turns["median_ms"] <= turns["p99_ms"] <= turns["worst_ms"] and turns["worst_ms"] > 300
    slow = [frame for extra in turns["slow_in"] for frame in extra["stack"] if frame in ("render", "autosave")]
    assert slow


@pytest.mark.alone
def test_turn_lengths_are_those_of_the_loop():
    turns, = loop_report("game", "-r", 999)["turns"]
    expect(100 <= turns["count"] <= 108 and 4 <= turns["median_ms"] <= 7 and 360 <= turns["worst_ms"] <= 400, turns)
    expect(any("autosave" in extra["stack"] and not extra["usual_ms"] for extra in turns["slow_in"]), turns)


@pytest.mark.parametrize("mode, least", [("server", 3), ("frames", 6)])
def test_a_wait_for_a_back_end_is_not_the_idle_wait(mode, least):
    stalls = [stall for stall in loop_report(mode, "-r", 299)["stalls"] if "await_reply" in stall["stack"]]
    expect(len(stalls) >= least and {stall["cause"] for stall in stalls} == {"io"}, stalls)


@pytest.mark.alone
def test_a_thread_with_no_core_is_starved(engine):
    stalls = loop_report("starved", engine)["stalls"]
    starved = sum(stall["duration_ms"] for stall in stalls if stall["cause"] == "starved")
    expect(400 <= starved <= 900 and {stall["cause"] for stall in stalls} == {"starved"}, stalls)


def hold_up(target, watcher):
    """Keeps the lock until the watcher has spoken. Returns that event, and the one at the end."""
    print(file=target.stdin, flush=True)
    began = watcher.next("stall_began", cause="lock")
    print(file=target.stdin, flush=True)
    return began, watcher.next("stall", start_ms=began["start_ms"])


def watch_locks(spawn, *options, prefix=()):
    target = spawn(loops(), "locks", ready=True)
    watcher = Watcher(spawn, "-p", target.pid, *options, prefix=prefix)
    watcher.await_message("Idle wait")
    return target, watcher


@pytest.mark.sanitized
def test_a_stall_is_announced_with_its_holder_and_saved_with_all_threads(spawn, tmp_path):
    target, watcher = watch_locks(spawn, "--save", tmp_path / "new")
    began, ended = hold_up(target, watcher)
    for event in began, ended:
        assert event["waits_for"]["object"] == "inventory" and "sell" in event["stack"]
        assert event["holder"]["thread_id"] == event["waits_for"]["owner"] and "count_stock" in event["holder"]["stack"]
    assert (began["ended"], ended["ended"]) == (False, True) and 200 <= began["duration_ms"] <= ended["duration_ms"]
    watcher.stop()
    saved = [(path, stall) for path in (tmp_path / "new").iterdir()
             for stall in json.loads(unspool("stalls", "--json", path).stdout)["stalls"] if "sell" in stall["stack"]]
    (path, stall), = saved
    assert stall["waits_for"] == ended["waits_for"] and stall["start_ms"] > 900
    expect(abs(stall["duration_ms"] - ended["duration_ms"]) < 50, (stall, ended))
    assert "answer_slowly" in unspool("report", path).stdout


def test_saved_files_are_bounded_and_others_are_left_alone(spawn, tmp_path):
    old = [tmp_path / f"stall-20200101T000000.{i:03}Z-1.unspool" for i in range(120)]
    for path in [*old, tmp_path / "stall-notes.unspool"]:
        path.write_text("old")
    target, watcher = watch_locks(spawn, "--save", tmp_path)
    hold_up(target, watcher)
    watcher.stop()
    assert len(list(tmp_path.iterdir())) == 101 and (tmp_path / "stall-notes.unspool").exists()
    assert old[-1].exists() and not old[20].exists()


def test_a_full_disk_loses_no_earlier_file(spawn, tmp_path):
    fill = f"mount -t tmpfs -o size=16k none {tmp_path}; head -c 16384 /dev/zero >{tmp_path}/$0; exec \"$@\""
    earlier = "stall-20200101T000000.000Z-1.unspool"
    target, watcher = watch_locks(spawn, "--save", tmp_path, prefix=["unshare", "-m", "sh", "-c", fill, earlier])
    folder = f"/proc/{watcher.process.pid}/root{tmp_path}"
    hold_up(target, watcher)
    watcher.await_message("No space left")
    assert os.path.getsize(f"{folder}/{earlier}") == 16384
    os.truncate(f"{folder}/{earlier}", 0)
    print(file=target.stdin, flush=True)
    assert os.path.getsize(f"{folder}/{os.path.basename(watcher.next('saved')['path'])}") > 0
    watcher.stop()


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
                                      ([known, known], 2, "one recording"), ([known, "-d", 1], 2, "only"),
                                      ([known, "--save", tmp_path], 2, "only"),
                                      ([known, "--json-lines"], 2, "only one"),
                                      (["--save", folded, "--", "true"], 1, "no folder")]:
        result = unspool("stalls", "--json", *arguments, status=status)
        assert remedy in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
