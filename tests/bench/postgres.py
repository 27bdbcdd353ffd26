"""PostgreSQL under pgbench: each engine's shares and total beside those of a perf that watches the same run."""
import collections
import contextlib
import glob
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

from harness import NOBODY, UNSPOOL, record, wait_until

SECONDS = int(sys.argv[1]) if len(sys.argv) > 1 else 20
RATE, CLIENTS = 499, 4
PROGRAMS = pathlib.Path(max(glob.glob("/usr/lib/postgresql/*/bin"), key=lambda path: float(path.split("/")[4])))
# The C library's names for each call differ from tool to tool.
ROWS = {"fdatasync": "fdatasync", "send": r"(__libc_|__)?send", "epoll_wait": "epoll_wait",
        "pwrite": r"(__GI_)?(__libc_|__)?pwrite(64)?", "planning": "pg_plan_query", "executing": "PortalRun",
        "parsing": "raw_parser"}
WAYS = {"root": ([], "auto"), "ordinary user": (NOBODY, "auto"), "ptrace": (NOBODY, "ptrace")}


def run(folder, program, *arguments):
    subprocess.run([*NOBODY, PROGRAMS / program, *map(str, arguments)], cwd=folder, check=True, timeout=600,
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@contextlib.contextmanager
def server():
    """Listens on a socket in its own folder, and on no port."""
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        folder.chmod(0o777)
        run(folder, "initdb", "-N", "data")
        settings = f"-k {folder} -c listen_addresses= -c autovacuum=off"
        run(folder, "pg_ctl", "-D", "data", "-l", "log", "-o", settings, "start")
        try:
            run(folder, "pgbench", "-h", folder, "-i", "-s", CLIENTS, "postgres")
            yield folder, int((folder / "data/postmaster.pid").read_text().split()[0])
        finally:
            run(folder, "pg_ctl", "-D", "data", "-m", "immediate", "stop")


def tree(pid):
    return [pid, *map(int, open(f"/proc/{pid}/task/{pid}/children").read().split())]


def command_line(pid):
    """One that is ending counts as a client's."""
    with contextlib.suppress(OSError):
        return pathlib.Path(f"/proc/{pid}/cmdline").read_bytes() or b"[local]"
    return b"[local]"


def cpu_seconds(pid):
    """Of the server, its children, and those that have ended."""
    fields = [open(f"/proc/{each}/stat").read().rpartition(")")[2].split()[11:15] for each in tree(pid)]
    return sum(int(ticks) for four in fields for ticks in four) / os.sysconf("SC_CLK_TCK")


def shares(stacks, unsampled, used):
    total = sum(stacks.values()) + unsampled
    counts = [sum(count for stack, count in stacks.items() if any(re.fullmatch(pattern, name) for name in stack))
              for pattern in ROWS.values()]
    return [100 * count / total for count in (*counts, unsampled)] + [100 * total / RATE / used]


def column(folder, pid, prefix, engine):
    data = folder / "perf.data"
    load = [*NOBODY, PROGRAMS / "pgbench", "-n", "-h", folder, f"-c{CLIENTS}", f"-T{SECONDS}", "postgres"]
    # perf refuses a process that ends as it starts, as the last run's back ends do.
    wait_until(lambda: not any(b"[local]" in command_line(each) for each in tree(pid)))
    before = cpu_seconds(pid)
    with subprocess.Popen(["perf", "record", "-q", "-ecpu-clock", f"-F{RATE}", "--call-graph=dwarf,32768", "-m16M",
                           "-o", data, "-p", ",".join(map(str, tree(pid))), "--", *load], stdout=subprocess.DEVNULL):
        profile = record("--engine", engine, "-r", RATE, "-d", SECONDS + 1, "-p", pid, prefix=prefix,
                         program=shutil.copy(UNSPOOL, folder), timeout=SECONDS + 60)
    used = cpu_seconds(pid) - before
    text = subprocess.check_output(["perf", "script", "-i", data, "-Fip,sym", "--no-inline"], text=True)
    chains = collections.Counter(tuple(re.findall(r"\w+ ([^\s@]+)", chain)) for chain in text.strip().split("\n\n"))
    return [f"{ours:.1f} ({theirs:.1f})"
            for ours, theirs in zip(shares(profile.stacks, profile.unsampled, used), shares(chains, 0, used))]


def main():
    with server() as (folder, pid):
        columns = [column(folder, pid, *way) for way in WAYS.values()]
    print(f"| % of samples (perf's) | {' | '.join(WAYS)} |\n|{' --- |' * (len(WAYS) + 1)}")
    for row in zip([*ROWS, "`[unsampled]`", "all samples, as % of the CPU time used"], *columns):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
