"""What the planted hangs of native/hangs.cpp and mono/Hangs.cs should look like, on any architecture."""
import re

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
    "once1": ("once", r"onces\+0x4"), "static": ("static-initializer", r"settings(\(\))?::instance"),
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
