"""PostgreSQL under pgbench: each engine's shares and total beside perf's, from the same kind of run."""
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

from harness import NOBODY, UNSPOOL, record

SECONDS = int(sys.argv[1]) if len(sys.argv) > 1 else 20
RATE, CLIENTS = 499, 4
PROGRAMS = pathlib.Path(max(glob.glob("/usr/lib/postgresql/*/bin"), key=lambda path: float(path.split("/")[4])))
# The C library's names for each call differ from tool to tool.
ROWS = {"fdatasync": "fdatasync", "send": r"(__libc_|__)?send", "epoll_wait": "epoll_wait",
        "pwrite": r"(__GI_)?(__libc_|__)?pwrite(64)?", "planning": "pg_plan_query", "executing": "PortalRun",
        "parsing": "raw_parser"}
WAYS = {"perf": None, "root": ([], "auto"), "ordinary user": (NOBODY, "auto"), "ptrace": (NOBODY, "ptrace")}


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
        run(folder, "pg_ctl", "-D", "data", "-l", "log", "-o", f"-k {folder} -c listen_addresses=", "start")
        try:
            run(folder, "pgbench", "-h", folder, "-i", "-s", CLIENTS, "postgres")
            yield folder, int((folder / "data/postmaster.pid").read_text().split()[0])
        finally:
            run(folder, "pg_ctl", "-D", "data", "-m", "immediate", "stop")


def tree(pid):
    return [pid, *map(int, open(f"/proc/{pid}/task/{pid}/children").read().split())]


def cpu_seconds(pid):
    """Of the server, its children, and those that have ended."""
    fields = [open(f"/proc/{each}/stat").read().rpartition(")")[2].split()[11:15] for each in tree(pid)]
    return sum(int(ticks) for four in fields for ticks in four) / os.sysconf("SC_CLK_TCK")


def perf_stacks(folder, pid, load):
    data = folder / "perf.data"
    subprocess.run(["perf", "record", "-q", "-ecpu-clock", f"-F{RATE}", "--call-graph=dwarf,16384", "-o", data,
                    "-p", ",".join(map(str, tree(pid))), "--", *load], check=True, stdout=subprocess.DEVNULL)
    text = subprocess.check_output(["perf", "script", "-i", data, "-Fip,sym", "--no-inline"], text=True)
    chains = text.strip().split("\n\n")
    return collections.Counter(tuple(re.findall(r"\w+ ([^\s@]+)", chain)) for chain in chains), 0


def unspool_stacks(folder, pid, load, prefix, engine):
    with subprocess.Popen(load, stdout=subprocess.DEVNULL):
        profile = record("--engine", engine, "-r", RATE, "-d", SECONDS + 0.5, "-p", pid, prefix=prefix,
                         program=shutil.copy(UNSPOOL, folder), timeout=SECONDS + 60)
    return profile.stacks, profile.unsampled


def column(folder, pid, way):
    load = [*NOBODY, str(PROGRAMS / "pgbench"), "-n", "-h", str(folder), f"-c{CLIENTS}", f"-T{SECONDS}", "postgres"]
    before = cpu_seconds(pid)
    stacks, unsampled = unspool_stacks(folder, pid, load, *way) if way else perf_stacks(folder, pid, load)
    used, total = cpu_seconds(pid) - before, sum(stacks.values()) + unsampled
    counts = [sum(count for stack, count in stacks.items() if any(re.fullmatch(pattern, name) for name in stack))
              for pattern in ROWS.values()]
    return [100 * count / total for count in (*counts, unsampled)] + [100 * total / RATE / used]


def main():
    with server() as (folder, pid):
        columns = [column(folder, pid, way) for way in WAYS.values()]
    print(f"| % of samples | {' | '.join(WAYS)} |\n|{' --- |' * (len(WAYS) + 1)}")
    for name, *figures in zip([*ROWS, "`[unsampled]`", "all samples, as % of the CPU time used"], *columns):
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
