"""Owners, deadlocks and contention, on programs whose threads say for themselves who holds what."""
# packages: mono-runtime mono-mcs g++ binutils util-linux gdb zstd
import json
import pathlib
import re
import shutil
import struct
import subprocess
import time

import pytest

from hang_support import (MONO, MONO_CYCLES, NATIVE, NATIVE_CYCLES, PREFIX, Watcher, check_dump, parse_waiters,
                          without_file_locks)
from harness import NOBODY, UNSPOOL, build, unspool, wait_until
from mono_support import FIRST_SANITIZED, runtime


def native(*flags):
    return build("native/hangs.c", *flags)


def managed():
    return build("mono/Hangs.cs")


def switches(pid):
    return {task.name: (task / "schedstat").read_text().split()[2]
            for task in pathlib.Path(f"/proc/{pid}/task").iterdir()}


def plant(spawn, *command, **options):
    """Returns once every thread is asleep for good."""
    target = spawn(*command, **options)
    lines = []
    while (line := target.stdout.readline()) != "ready\n":
        assert line, "the program ended before it was ready"
        lines.append(line)

    def is_at_rest():
        before = switches(target.pid)
        calls = [pathlib.Path(f"/proc/{target.pid}/task/{id}/syscall").read_text() for id in before]
        return "running\n" not in calls and switches(target.pid) == before

    wait_until(is_at_rest)
    return target, parse_waiters(lines)


def dump_of(target, *options, **more):
    return json.loads(unspool("dump", "--json", "-p", target.pid, *options, **more).stdout)


@pytest.mark.parametrize("flags", [pytest.param((), marks=pytest.mark.sanitized), ("-O0", "-static")], ids=str)
def test_native_owners(spawn, flags):
    target, waiters = plant(spawn, native(*flags))
    before = switches(target.pid)
    check_dump(dump_of(target), waiters, NATIVE, NATIVE_CYCLES)
    assert flags or switches(target.pid) == before, "a thread was woken"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_owner_of_a_static_variable_is_the_thread_in_its_constructor(spawn, level):
    target, waiters = plant(spawn, build("native/guarded_static.cpp", level))
    check_dump(dump_of(target), waiters, {"static": ("static-initializer", r"settings\(\)::instance")}, [])


def test_native_owners_need_no_symbols_and_no_root(spawn, public_path):
    program, tool = public_path / "hangs", shutil.copy(UNSPOOL, public_path)
    subprocess.run(["strip", "-o", program, native()], check=True)
    without_debug_files = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /usr/lib/debug; exec "$@"', "-"]
    target, waiters = plant(spawn, *without_debug_files, *NOBODY, program, cwd=public_path)
    dump = dump_of(target, prefix=[*without_debug_files, *NOBODY], program=tool)
    assert "__lll_lock_wait" not in json.dumps(dump)
    check_dump(dump, waiters, NATIVE, NATIVE_CYCLES, has_symbols=False)


def test_owners_in_a_pid_namespace_have_our_ids(spawn):
    outer = spawn("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", native())
    waiters = parse_waiters(iter(outer.stdout.readline, "ready\n"))
    pid = pathlib.Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().split()[0]
    tasks = list(pathlib.Path(f"/proc/{pid}/task").iterdir())
    wait_until(lambda: all((task / "syscall").read_text() != "running\n" for task in tasks))
    ours = {int(re.search(r"NSpid:.*\s(\d+)", (task / "status").read_text())[1]): int(task.name) for task in tasks}
    # An owner in another process has an id that means nothing out here.
    waiters = {ours[id]: (name, ours.get(owner, min(owner, 0))) for id, (name, owner) in waiters.items()}
    check_dump(json.loads(unspool("dump", "--json", "-p", pid).stdout), waiters, NATIVE, NATIVE_CYCLES)


@pytest.mark.parametrize("version", FIRST_SANITIZED)
def test_mono_owners_and_names(spawn, version):
    target, waiters = plant(spawn, runtime(version), managed())
    dump = dump_of(target)
    check_dump(dump, waiters, MONO, MONO_CYCLES)
    for thread in dump["threads"]:
        if thread["id"] in waiters:
            assert (thread["name"], thread["full_name"]) == (PREFIX[:15], PREFIX + waiters[thread["id"]][0])
    chosen = dump_of(target, "-t", PREFIX + "slim?")["threads"]
    assert [thread["full_name"] for thread in chosen] == [PREFIX + "slim0", PREFIX + "slim1"]


def test_a_core_has_the_same_owners(spawn, tmp_path):
    target, waiters = plant(spawn, native())
    subprocess.run(["gcore", "-o", tmp_path / "core", str(target.pid)], check=True, capture_output=True, timeout=300)
    dump = json.loads(unspool("dump", "--json", "--core", tmp_path / f"core.{target.pid}").stdout)
    check_dump(dump, *without_file_locks(waiters), NATIVE_CYCLES)


@pytest.mark.sanitized
def test_a_thousand_threads_are_grouped_and_deadlocks_come_last(spawn):
    target, waiters = plant(spawn, native(), 1000)
    ids = {name: id for id, (name, _) in waiters.items()}
    text = unspool("dump", "--group", "-p", target.pid).stdout
    assert re.search(r'\n10\d\d threads: \d+ "pshared", .* more \(sleeping\)\n', text), text
    assert f"like 999 more, waits for mutex crowded, held by holder ({waiters[ids['crowd']][1]})\n" in text
    ending = text[text.index("\nDeadlock"):]
    assert "\nThread " not in ending and len(text.splitlines()) < 1000
    for line in [f"ring0 ({ids['ring0']}) waits for mutex ledger, held by ring1 ({ids['ring1']})",
                 f"1 more thread is stuck behind them:\n    bystander ({ids['bystander']})",
                 "mutex relocked, which it holds itself", "mutex orphaned, whose owner has exited"]:
        assert line in ending
    dump = dump_of(target, "--group")
    check_dump(dump, waiters, NATIVE, NATIVE_CYCLES)
    assert sorted(sum(dump["groups"], [])) == sorted(thread["id"] for thread in dump["threads"])


def test_busy_threads_come_first_in_a_grouped_dump(spawn):
    target = spawn(build("native/loops.c"), "spin", ready=True)
    tasks = pathlib.Path(f"/proc/{target.pid}/task")
    wait_until(lambda: sorted((task / "stat").read_text().split()[2] for task in tasks.iterdir()) == list("RSS"))
    text = unspool("dump", "--group", "-p", target.pid).stdout
    assert re.findall(r"^Thread .*\((\w+)\)$", text, re.M) == ["running", "sleeping", "sleeping"], text


def read_number(stream):
    number = shift = 0
    while (byte := next(stream)) & 0x80:
        number, shift = number | (byte & 0x7f) << shift, shift + 7
    return number | byte << shift


def read_events(path):
    """The bytes of a recording's events, as docs/recording.md describes them."""
    data, stored, sizes = path.read_bytes()[12:], b"", []
    while data:
        size, unpacked = struct.unpack_from("<II", data)
        stored, sizes, data = stored + data[12:12 + size], [*sizes, unpacked], data[12 + size:]
    # The stream's last frame is left open, and is ended here with an empty block.
    chunks = iter(subprocess.run(["zstd", "-dc"], input=stored + b"\1\0\0", capture_output=True).stdout)
    for _ in sizes:
        sections = [bytes(next(chunks) for _ in range(size)) for size in [read_number(chunks) for _ in range(5)]]
        yield from sections[-1]


def recorded_owners(path):
    """The thread's id and the owner's, for each sample that waits for a team's lock and has an owner."""
    events, ids, owners, thread, is_planted = read_events(path), [None], {}, 0, [False]
    for byte in events:
        count = bool(byte & 0x08) + bool(byte & 0x20) if byte & 0x80 else [0, 7, 1, 4, 2, 2, 2][byte]
        fields = [read_number(events) for _ in range(count)]
        if byte & 0x80:
            thread = fields[0] if byte & 0x08 else thread + bool(byte & 0x04)
            if owners.get(thread):
                yield ids[thread], owners[thread]
        elif byte == 3:
            ids.append(fields[1])
        elif byte == 6:
            record = bytes(next(events) for _ in range(fields[1]))
            if fields[0] == 4:
                is_planted.append(bool(re.search(b"kinds|Bank.Team", record)))
            if fields[0] == 5:
                number, lock, owner = map(read_number, [iter(record)] * 3)
                owners[number] = is_planted[lock] and owner >> 1 ^ -(owner & 1)


@pytest.mark.parametrize("command", [lambda: [native()], lambda: ["mono", managed()]], ids=["native", "mono"])
def test_no_wrong_owner_and_no_deadlock_under_contention(spawn, tmp_path, command):
    log, path, readings = tmp_path / "teams", tmp_path / "churn.unspool", []
    with log.open("w") as stream:
        target = spawn(*command(), "churn", stdout=stream)
    wait_until(lambda: "ready" in log.read_text(), 120)
    deadline = time.monotonic() + 300
    while len(readings) < 10000:
        assert time.monotonic() < deadline, len(readings)
        unspool("record", "-m", "wall", "-r", 999, "-d", 1.5, "-o", path, "-p", target.pid)
        readings += recorded_owners(path)
        assert "deadlocks" not in json.loads(unspool("stalls", "--json", "--over", "1ms", path).stdout)
    for _ in range(5):
        assert dump_of(target)["deadlocks"] == []
    teams = {int(id): team for team, id in re.findall(r"^(team.) (\d+) 0$", log.read_text(), re.M)}
    wrong = [(id, owner) for id, owner in readings if owner == id or teams[id] != teams.get(owner)]
    assert not wrong, f"{len(wrong)} of {len(readings)}"


def test_the_summary_names_the_costliest_lock_and_what_held_it(spawn):
    target, _ = plant(spawn, native(), 10)
    summary = unspool("record", "-m", "wall", "-d", 1, "-p", target.pid).stderr
    assert re.fullmatch("mutex crowded, held in .*hold_for_good.*", re.findall("s waiting for (.*)", summary)[0])


@pytest.mark.sanitized
def test_stalls_reports_deadlocks_that_were_there_before_it(spawn):
    target, waiters = plant(spawn, "mono", managed())
    ids = {name: id for id, (name, _) in waiters.items()}
    watcher = Watcher(spawn, "-p", target.pid, "-t", PREFIX + "bystander")
    cycles = [watcher.next("deadlock") for _ in MONO_CYCLES]
    assert [[thread["full_name"] for thread in cycle["threads"]] for cycle in cycles] == \
        [[PREFIX + name for name in cycle] for cycle in MONO_CYCLES]
    assert [cycle["behind"] for cycle in cycles] == [[ids["bystander"]], [ids["reader"]]]
    began = watcher.next("stall_began", thread_id=ids["bystander"], cause="lock")
    assert began["waits_for"]["object"] == "Bank.Account" and began["holder"]["thread_id"] == ids["monitors0"]
    rest = watcher.stop()
    assert [(event["event"], event["ended"]) for event in rest if "ended" in event] == [("stall", False)]
    assert "deadlock" not in [event["event"] for event in rest]


def test_a_deadlock_is_found_once_though_collections_keep_waking_its_threads(spawn):
    target = spawn("mono", managed(), "collect")
    waiters = parse_waiters(iter(target.stdout.readline, "ready\n"))
    watcher = Watcher(spawn, "-p", target.pid)
    cycles = [[waiters[thread["thread_id"]][0] for thread in watcher.next("deadlock")["threads"]] for _ in range(2)]
    assert sorted(cycles) == MONO_CYCLES
    wait_until(lambda: len(dump_of(target)["deadlocks"]) == 2, 120)
    assert "deadlock" not in [event["event"] for event in watcher.stop()]


def test_a_wait_for_a_thread_is_a_stall_only_where_that_is_stuck(spawn):
    target, waiters = plant(spawn, native())
    watcher = Watcher(spawn, "-p", target.pid, "-t", "join", "-t", "condition", "-t", "orphan", "-t", "flock")
    assert sorted(watcher.next("stall_began")["thread"] for _ in range(2)) == ["flock", "orphan"]
    stalls = {event["thread"]: event["waits_for"] for event in watcher.stop() if event["event"] == "stall"}
    assert sorted(stalls) == ["flock", "orphan"] and stalls["orphan"]["owner_exited"]
    assert ("flock", stalls["flock"]["owner"]) in waiters.values()


def test_an_exhausted_thread_pool_is_reported_with_what_it_waits_for(spawn):
    target = spawn("mono", managed(), "pool", ready=True)
    wait_until(lambda: re.search("pool is exhausted.*\n.*\n.*Ledger", unspool("dump", "-p", target.pid).stdout), 120)
    watcher = Watcher(spawn, "-p", target.pid)
    pool = watcher.next("exhausted_pool")["blocked_in"][0]
    assert pool["waits_for"]["object"] == "Bank.Ledger" and "Bank.Hangs:WaitForReply (object)" in pool["stack"]
    watcher.stop()
