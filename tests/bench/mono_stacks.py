"""The figures of docs/mono.md. From the root: PYTHONPATH=tests/e2e python3 tests/bench/mono_stacks.py"""
import contextlib
import pathlib
import re
import shutil
import statistics
import subprocess
import tempfile
import time

from harness import record
from mono_support import (VERSIONS, has_main, is_whole, real_programs, runtime, with_debians_libraries,
                          workloads)

OPTIONS = ["-t", "main", "-r", 999]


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


def cell(profile):
    return f"{profile.share(is_whole):.2%} of {profile.total} ({profile.share(has_main):.1%} in Main)"


def real(folder):
    for name, arguments in real_programs(folder).items():
        cells = []
        for version in VERSIONS:
            shutil.rmtree(folder / "doc", ignore_errors=True)
            cells.append(cell(record(*OPTIONS, "--", runtime(version), *arguments, status=None,
                                     env=with_debians_libraries())))
            shutil.rmtree(folder / "doc", ignore_errors=True)
            with running(runtime(version), *arguments) as pid:
                cells.append(cell(record(*OPTIONS, "-p", pid)))
        print("|", " | ".join([name, *cells]), "|", flush=True)


def hard():
    for work in ["throw", "fault", "callback", "emit", "domains"]:
        cells = []
        for version in VERSIONS:
            with running(runtime(version), workloads(), work) as pid:
                cells += [cell(record(*OPTIONS, "--engine", engine, "-d", 4, "-p", pid))
                          for engine in ["ptrace", "perf"]]
        print("|", " | ".join([work, *cells]), "|", flush=True)


def pause(*command):
    with running(*command) as pid:
        summary = record(*OPTIONS, "--engine", "ptrace", "-d", 1, "-p", pid).summary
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
