#!/usr/bin/python3
"""Usage: tests/bench/python_cost.py [ROUNDS] [SECONDS]

What sampling Python costs, beside py-spy. Needs an idle machine, and build/unspool or $UNSPOOL.
The target adds up the time that goes missing between its own readings of the clock.
"""
import os
import pathlib
import signal
import statistics
import subprocess
import sys
import tempfile
import time

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))

import tools  # noqa: E402
from harness import UNSPOOL  # noqa: E402

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 5
SECONDS = int(sys.argv[2]) if len(sys.argv) > 2 else 3
# Thirty functions deep, with a call through C at every tenth. A signal asks for the total so far.
TARGET = """
import signal, time
missing = 0
def f30():
    global missing
    last = time.monotonic()
    while True:
        now = time.monotonic()
        if now - last > 1e-6:
            missing += now - last
        last = now
for i in range(30):
    exec(f"def f{i}(): " + (f"f{i + 1}()" if i % 10 else f"sorted([0], key=lambda _: f{i + 1}())"))
signal.signal(signal.SIGUSR1, lambda *_: print(missing, flush=True))
print(flush=True)
f0()
"""


def measure(target, command):
    """The percentage of the target's time that is taken once the command has settled, and its CPU in ms."""
    def missing():
        target.send_signal(signal.SIGUSR1)
        return float(target.stdout.readline()), time.monotonic()

    sampler = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    time.sleep(SECONDS * 0.3)
    before, start = missing()
    time.sleep(SECONDS * 0.6)
    after, end = missing()
    _, status, usage = os.wait4(sampler.pid, 0)
    assert status == 0, command
    return 100 * (after - before) / (end - start), 1000 * (usage.ru_utime + usage.ru_stime)


def compare(target, rate, output):
    common = ["record", "-p", target.pid, "-r", rate, "-d", SECONDS, "-o", output]
    spy = [tools.conda("py-spy", "py-spy") / "bin/py-spy", *common, "-f", "raw"]
    commands = {"none": ["sleep", SECONDS], "unspool": [UNSPOOL, *common, "-f", "folded"], "py-spy": spy,
                "py-spy --native": [*spy, "--native"]}
    rounds = [{name: measure(target, command) for name, command in commands.items()} for _ in range(ROUNDS)]
    taken = {name: statistics.median(run[name][0] - run["none"][0] for run in rounds) for name in commands}
    for name in list(commands)[1:]:
        cpu = statistics.median(run[name][1] for run in rounds)
        print(f"| {rate} | {name} | {taken[name]:.2f} | {taken['unspool'] / taken[name]:.2f} | {cpu:.0f} |", flush=True)


def main():
    print(f"| Hz | sampler | % of the target's time | unspool's share of that | own CPU for {SECONDS} s, ms |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, \
            subprocess.Popen(["/usr/bin/python3", "-c", TARGET], stdout=subprocess.PIPE, text=True) as target:
        try:
            target.stdout.readline()
            for rate in (99, 999):
                compare(target, rate, f"{folder}/output")
        finally:
            target.kill()


main()
