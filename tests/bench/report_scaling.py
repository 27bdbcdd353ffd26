#!/usr/bin/env python3
"""Prints the CPU time and memory that report takes for a large input, and for one ten times as large."""
import os
import pathlib
import random
import subprocess
import sys
import tempfile

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from described_recording import DescribedRecording, with_stalls  # noqa: E402
from harness import UNSPOOL  # noqa: E402
from recording_file import signed, varint  # noqa: E402

FORMATS = "folded tree flat source svg pprof speedscope firefox trace html recording".split()
FILTERS = ["--hide", "Type1", "--only", "mine", "--names", "short"]
BLOCK = 100_000


def frame(number):
    return f"Space.Type{number}:Run (int)|App.exe|Type{number}.cs|{number % 100 + 1}"


def make_recording(path, samples):
    """Four threads at 99 Hz, among 20,000 stacks of 10 to 60 frames. Successive samples nearly all differ."""
    generator, recording, stacks = random.Random(1), DescribedRecording(period=10_101_010), [[]]
    threads = [recording.thread(f"worker-{index}", 100 + index) for index in range(4)]
    for _ in range(20_000):
        base = generator.choice(stacks)[:generator.randint(30, 50)]
        calls = generator.randint(1 if base else 10, 10)
        stacks.append(base + [frame(generator.randrange(5000)) for _ in range(calls)])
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


def measure(folder, *arguments):
    usage = folder / "usage"
    run = subprocess.run(["time", "-f", "%U %S %M", "-o", usage, UNSPOOL, *arguments, "-q", "-o", os.devnull])
    user, system, kilobytes = map(float, usage.read_text().split()[-3:])
    return user + system, kilobytes / 1024, "" if run.returncode == 0 else " (refused)"


def compare(title, small, large):
    figures = "".join(f"{seconds:6.2f} s {size:4.0f} MiB{note} " for seconds, size, note in (small, large))
    print(f"{title:16}{figures}{large[0] / max(small[0], 0.01):6.1f}", flush=True)


def main(folder, samples):
    paths = [make_recording(folder / str(count), count) for count in (samples, 10 * samples)]
    print(f"{'samples':16}{samples:<18,}{10 * samples:<18,}ratio")
    for format in FORMATS:
        # Nearly every sample differs from the last, so a trace of whole stacks would pass the size limit.
        options = ["--hide", "Type.*[1-9]:"] * (format == "trace")
        compare(format, *(measure(folder, "report", "-f", format, *options, path) for path in paths))
    compare("folded, filters", *(measure(folder, "report", *FILTERS, path) for path in paths))
    for format in ("svg", "html"):
        compare(f"diff, {format}", *(measure(folder, "diff", "-f", format, path, path) for path in paths))
    print(f"\n{'recordings':16}{1000:<18,}{10_000:<18,}ratio")
    wall = with_stalls(folder / "wall")
    for format in ("folded", "pprof", "html", "recording"):
        compare(format, *(measure(folder, "report", "-f", format, *[wall] * count) for count in (1000, 10_000)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(pathlib.Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 10**6)
