#!/usr/bin/python3
"""Attaches to the C# compiler, and prints how many samples are whole and named, and what that costs unspool.

Usage: tests/bench/dotnet_stacks.py [RATE [VERSION...]]
"""
import collections
import os
import pathlib
import subprocess
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
import dotnet_support  # noqa: E402
from harness import UNSPOOL, Folded, wait_until  # noqa: E402


def measure(sdk, engine, rate, folder):
    (folder / "Chains.cs").write_text(dotnet_support.chains_source())
    command = sdk.compiler(folder / "Scenes.dll", "-debug:portable", dotnet_support.SCENES, folder / "Chains.cs")
    with subprocess.Popen(command, env=dotnet_support.ENVIRONMENT) as compiler:
        wait_until(lambda: "csc.dll" in pathlib.Path(f"/proc/{compiler.pid}/maps").read_text())
        began = time.monotonic()
        profiler = subprocess.Popen([UNSPOOL, "record", "-q", "--engine", engine, "-r", rate, "-p", str(compiler.pid),
                                     "-o", folder / "csc.folded"])
        usage = os.wait4(profiler.pid, 0)[2]
        seconds = time.monotonic() - began
    profile = Folded((folder / "csc.folded").read_text())
    flawed = collections.Counter(stack for stack in profile.stacks.elements()
                                 if "[truncated]" in stack or "[unknown]" in stack)
    good = 1 - flawed.total() / profile.total
    print(f".NET {sdk.framework.name}, {engine}: {good:.2%} of {profile.total} samples whole and named; "
          f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU in {seconds:.1f} s, {usage.ru_maxrss // 1024} MB")
    for stack, count in flawed.most_common(4):
        print(f"    {count} {';'.join(stack[:5])[:300]} ... {stack[-1][:80]}")


def main():
    rate = sys.argv[1] if sys.argv[1:] else "99"
    for version in sys.argv[2:] or [10, 9, 8]:
        for engine in ("perf", "ptrace"):
            with tempfile.TemporaryDirectory() as folder:
                measure(dotnet_support.Sdk(int(version)), engine, rate, pathlib.Path(folder))


if __name__ == "__main__":
    main()
