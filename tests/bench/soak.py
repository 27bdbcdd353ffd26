"""soak.py [MINUTES]: records a Mono process that never stops collecting and emitting code, and watches unspool."""
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from harness import UNSPOOL, build  # noqa: E402

minutes = int(sys.argv[1]) if len(sys.argv) > 1 else 10
target = subprocess.Popen(["mono", build("mono/Workloads.cs", "-unsafe"), "churn", str(minutes * 60 + 10)],
                          stdout=subprocess.PIPE)
target.stdout.readline()
with tempfile.TemporaryDirectory() as folder:
    profilers = {engine: subprocess.Popen([UNSPOOL, "record", f"--engine={engine}", "-p", str(target.pid),
                                           "-o", f"{folder}/{engine}.unspool"]) for engine in ("perf", "ptrace")}
    for minute in range(1, minutes + 1):
        time.sleep(60)
        for engine, profiler in profilers.items():
            resident = int(re.search(r"VmRSS:\s+(\d+)", open(f"/proc/{profiler.pid}/status").read())[1])
            print(f"minute {minute}, {engine}: {resident / 1024:.1f} MB,",
                  len(os.listdir(f"/proc/{profiler.pid}/fd")), "descriptors", flush=True)
    sys.exit(any([process.wait() for process in (target, *profilers.values())]))
