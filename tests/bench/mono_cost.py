"""
The profiler's own CPU time and memory on mcs, and the time that a heap count takes. From the root:
PYTHONPATH=tests/e2e python3 tests/bench/mono_cost.py [RUNS [OTHER_UNSPOOL]]
"""
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

from harness import UNSPOOL, build, unspool
from mono_support import VERSIONS, real_programs, runtime


def profile_compiler(program, version, command, folder):
    """Seconds of CPU, and MB of memory at the peak."""
    with subprocess.Popen([runtime(version), *command], cwd=folder, stdout=subprocess.DEVNULL) as target:
        time.sleep(0.1)
        options = ["-r", "999", "-o", folder / "out.folded", "-p", str(target.pid)]
        profiler = subprocess.Popen([program, "record", *options], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(profiler.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def count_heap():
    with subprocess.Popen(["mono", build("mono/Heap.cs"), "1000000"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        start = time.monotonic()
        unspool("mono-stats", "--heap", "-p", target.pid)
        return time.monotonic() - start


def main(runs="5", *others):
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        command = real_programs(folder)["mcs"]
        for version in VERSIONS:
            if version != "6.8":
                command[0] = pathlib.Path(runtime(version)).parents[1] / "lib/mono/4.5/mcs.exe"
            for program in [UNSPOOL, *others]:
                costs = [profile_compiler(program, version, command, folder) for _ in range(int(runs))]
                seconds, megabytes = map(statistics.median, zip(*costs))
                print(f"mcs on {version}, {program}: {seconds:.3f} s of CPU, {megabytes:.0f} MB")
    print(f"a heap of a million objects: {statistics.median(count_heap() for _ in range(int(runs))):.2f} s")


main(*sys.argv[1:])
