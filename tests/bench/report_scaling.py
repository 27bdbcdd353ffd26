#!/usr/bin/env python3
"""Prints the CPU time and memory that report takes for a million samples, and for ten million."""
import os
import pathlib
import random
import subprocess
import sys
import tempfile

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from harness import UNSPOOL  # noqa: E402
from recording_file import Recording, signed, varint  # noqa: E402

FORMATS = ["folded", "tree", "flat", "svg", "pprof", "speedscope", "html", "recording"]
BLOCK = 100_000


def make_recording(path, samples):
    """Four threads at 99 Hz, among 20,000 stacks of 10 to 60 frames. Successive samples nearly all differ."""
    generator, recording, stacks = random.Random(1), Recording(period=10_101_010), [[]]
    threads = [recording.thread(f"worker-{index}", 100 + index) for index in range(4)]
    for _ in range(20_000):
        base = generator.choice(stacks)[:generator.randint(30, 50)]
        calls = generator.randint(1 if base else 10, 10)
        stacks.append(base + [f"Space.Type{generator.randrange(5000)}:Run (int)" for _ in range(calls)])
        recording.sample(0, threads[0], stacks[-1])
    numbers = generator.sample(range(1, len(recording.stack_numbers)), 20_000)
    times = [signed(generator.randint(1000, 4000)) + varint(generator.choice(numbers)) for _ in range(BLOCK)]
    for _ in range(samples // BLOCK):
        generator.shuffle(times)
        recording.events += b"".join(b"\xd8" + varint(thread) for thread in threads) * (BLOCK // 4)
        recording.times += b"".join(times)
        recording.paths += bytes(BLOCK)
        recording.end_chunk()
    return recording.save(path)


def measure(path, format):
    usage = path.with_suffix(".usage")
    subprocess.run(["time", "-f", "%U %S %M", "-o", usage, UNSPOOL, "report", "-f", format, "-o", os.devnull,
                    path], check=True)
    user, system, kilobytes = map(float, usage.read_text().split())
    return user + system, kilobytes / 1024


def main():
    with tempfile.TemporaryDirectory() as folder:
        paths = [make_recording(pathlib.Path(folder, str(count)), count) for count in (10**6, 10**7)]
        print("format       1 million         10 million        ratio")
        for format in FORMATS:
            small, large = (measure(path, format) for path in paths)
            figures = "".join(f"{seconds:6.2f} s {size:4.0f} MiB " for seconds, size in (small, large))
            print(f"{format:11}{figures}{large[0] / small[0]:6.1f}", flush=True)


if __name__ == "__main__":
    main()
