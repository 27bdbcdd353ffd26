"""PYTHONPATH=tests/e2e python3 tests/bench/many_processes.py: the cost of 1,000 mostly idle processes."""
import os
import resource
import subprocess
import sys

from harness import UNSPOOL, build

SECONDS = float(sys.argv[1]) if len(sys.argv) > 1 else 20
PROCESSES = 1000


def measure(pid, *options):
    profiler = subprocess.Popen([UNSPOOL, "record", "-q", *options, f"-d{SECONDS}", f"-p{pid}", "-o", os.devnull],
                                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    _, status, usage = os.wait4(profiler.pid, 0)
    assert status == 0
    return 100 * (usage.ru_utime + usage.ru_stime) / SECONDS, usage.ru_maxrss / 1024


with subprocess.Popen([build("native/brood.c"), str(PROCESSES), "ticking"], stdin=subprocess.PIPE,
                      stdout=subprocess.PIPE) as target:
    target.stdout.readline()
    print("| 1,000 processes that wake once a second, 99 Hz | % of a core | MB |\n| --- | --- | --- |")
    for mode, engine in (("cpu", "perf"), ("cpu", "ptrace"), ("wall", "perf")):
        share, megabytes = measure(target.pid, f"--mode={mode}", f"--engine={engine}")
        print(f"| {mode} mode, {engine} engine | {share:.1f} | {megabytes:.0f} |", flush=True)
