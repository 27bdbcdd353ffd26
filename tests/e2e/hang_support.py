"""What the planted hangs of native/hangs.c and mono/Hangs.cs should look like, on any architecture."""
import json
import queue
import re
import signal
import subprocess
import threading

from harness import UNSPOOL

PREFIX = "PaymentProcessor-"
SLIM = "System.Threading.ReaderWriterLockSlim"
# Each waiter's kind of wait, and a pattern for its object.
NATIVE = {
    "recursive": ("mutex", "kinds"), "errorcheck": ("mutex", r"kinds\+0x\w+"), "adaptive": ("mutex", "kinds.+"),
    "robust": ("mutex", "kinds.+"), "inheriting": ("mutex", "kinds.+"), "timed": ("mutex", "kinds.+"),
    "heap": ("mutex", ""), "pshared": ("mutex", ""), "self0": ("mutex", "relocked"),
    "ring0": ("mutex", "ledger"),
    "ring1": ("mutex", "journal"), "ring2": ("mutex", "accounts"), "bystander": ("mutex", "accounts"),
    "orphan": ("mutex", "orphaned"), "crowd": ("mutex", "crowded"), "once0": ("once", "onces"),
    "once1": ("once", r"onces\+0x4"),
    "reader": ("rwlock", "written"), "writer": ("rwlock", "written"), "after_reader": ("rwlock", "shared"),
    "join": ("join", ""), "semaphore": ("semaphore", "empty"), "condition": ("condition", "never"),
    "flock": ("file-lock", "/.*whole.lock"), "lockf": ("file-lock", "/.*range.lock"),
}
NATIVE_CYCLES = [["ring0", "ring1", "ring2"], ["self0"]]
MONO = {
    "monitors0": ("monitor", "Bank.Ledger"), "monitors1": ("monitor", "Bank.Account"),
    "bystander": ("monitor", "Bank.Account"), "slim0": ("rwlock", SLIM), "slim1": ("rwlock", SLIM),
    "reader": ("rwlock", SLIM), "upgradeable": ("rwlock", SLIM), "after_reader": ("rwlock", SLIM),
    "timed": ("monitor", "Bank.Vault`1<int>"), "synchronized": ("monitor", "Bank.Teller"),
    "static": ("monitor", r"typeof\(Bank.Teller\)"), "initializer": ("type-initializer", "Bank.Rates"),
    "mutex": ("mutex", "System.Threading.Mutex"), "join": ("join", ""), "pulse": ("condition", "Bank.Account"),
    "event": ("event", ""), "semaphore": ("semaphore", ""), "late": ("monitor", "Bank.Account"),
    "reused": ("monitor", "Bank.Ledger"), "orphan": ("monitor", "Bank.Ledger"),
}
MONO_CYCLES = [["monitors0", "monitors1"], ["slim0", "slim1"]]


def parse_waiters(lines):
    """From each waiter's id to its name and its owner, as the program's own threads gave them."""
    return {int(id): (name, int(owner)) for name, id, owner in map(str.split, lines)}


def without_file_locks(waiters):
    """For where the kernel's list of them is not at hand."""
    expected = {name: wait for name, wait in NATIVE.items() if wait[0] != "file-lock"}
    return {id: waiter for id, waiter in waiters.items() if waiter[0] in expected}, expected


class Watcher:
    """A live `stalls --json-lines`."""

    def __init__(self, spawn, *arguments, prefix=()):
        self.process = spawn(*prefix, UNSPOOL, "stalls", "--json-lines", *arguments, stderr=subprocess.PIPE)
        self.events, self.messages = queue.Queue(), queue.Queue()
        for stream, lines in (self.process.stdout, self.events), (self.process.stderr, self.messages):
            threading.Thread(target=self.pass_on, args=(stream, lines), daemon=True).start()

    @staticmethod
    def pass_on(stream, lines):
        for line in stream:
            lines.put(line)
        lines.put("")

    def next(self, kind, **values):
        """Passes over all events before the next such one."""
        while True:
            event = json.loads(self.events.get(timeout=120))
            if event["event"] == kind and values.items() <= event.items():
                return event

    def await_message(self, text):
        while text not in (line := self.messages.get(timeout=120)):
            assert line and "Sanitizer" not in line, (text, line)

    def stop(self):
        """Returns the events that were left."""
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(timeout=120) == 0
        return [json.loads(line) for line in iter(self.events.get, "")]


def check_dump(dump, waiters, expected, cycles, has_symbols=True):
    assert {name for name, _ in waiters.values()} >= set(expected) - {"crowd"}
    threads = {thread["id"]: thread for thread in dump["threads"]}
    for id, (name, owner) in waiters.items():
        wait = threads[id].get("waits_for", {})
        kind, pattern = expected[name]
        assert wait.get("kind") == kind, (name, threads[id])
        assert not has_symbols or re.fullmatch(pattern, wait.get("object", "")), (name, wait)
        assert wait.get("owner") == (owner if owner > 0 else None), (name, wait)
        # Where a new thread has the old owner's place, it cannot be told whether that has exited.
        assert name == "reused" or wait.get("owner_exited", False) == (owner == -1), (name, wait)
    assert not [thread for id, thread in threads.items()
                if id not in waiters and "owner" in thread.get("waits_for", {})]
    assert sorted(sorted(waiters[id][0] for id in cycle) for cycle in dump["deadlocks"]) == cycles
    for cycle in dump["deadlocks"]:
        assert [waiters[id][1] for id in cycle] == cycle[1:] + cycle[:1]
