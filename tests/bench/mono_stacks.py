"""The share of whole stacks on Mono. From the root: PYTHONPATH=tests/e2e python3 tests/bench/mono_stacks.py"""
import contextlib
import pathlib
import re
import shutil
import statistics
import subprocess
import tempfile
import time

from harness import record
from mono_support import (VERSIONS, is_whole, is_whole_through_main, real_programs, record_while_in_main, runtime,
                          with_debians_libraries, workloads)


@contextlib.contextmanager
def running(*command):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                               env=with_debians_libraries())
    try:
        time.sleep(0.3)
        yield process.pid
    finally:
        process.kill()
        process.wait()


def cell(*arguments, **options):
    profile, in_main = record_while_in_main("-r", 999, *arguments, **options)
    return (f"{in_main.share(is_whole_through_main):.2%} of {in_main.total} "
            f"({profile.share(is_whole):.2%} of all {profile.total})")


def real(folder):
    for name, arguments in real_programs(folder).items():
        cells = []
        for version in VERSIONS:
            shutil.rmtree(folder / "doc", ignore_errors=True)
            cells.append(cell("--", runtime(version), *arguments, status=None, env=with_debians_libraries()))
            shutil.rmtree(folder / "doc", ignore_errors=True)
            with running(runtime(version), *arguments) as pid:
                cells.append(cell("-p", pid))
        print("|", " | ".join([name, *cells]), "|", flush=True)


def hard():
    for work in ["throw", "fault", "callback", "emit", "domains"]:
        cells = []
        for version in VERSIONS:
            with running(runtime(version), workloads(), work) as pid:
                cells += [cell("--engine", engine, "-d", 4, "-p", pid) for engine in ["ptrace", "perf"]]
        print("|", " | ".join([work, *cells]), "|", flush=True)


def pause(*command):
    with running(*command) as pid:
        summary = record("-t", "main", "-r", 999, "--engine", "ptrace", "-d", 1, "-p", pid).summary
    return float(re.search(r"median pause ([\d.]+) us", summary)[1])


def main():
    with tempfile.TemporaryDirectory() as folder:
        print("launched and attached, on", " and ".join(VERSIONS))
        real(pathlib.Path(folder))
    print("ptrace and perf, on", " and ".join(VERSIONS))
    hard()
    pairs = [(pause("mono", workloads(), "deep"), pause("sha256sum", "/dev/zero")) for _ in range(5)]
    print("median pause in us, Mono and native:", *map(statistics.median, zip(*pairs)))


if __name__ == "__main__":
    main()
