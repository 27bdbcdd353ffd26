"""Every figure is a median over rounds in which the rivals take turns, with the lowest and highest beside it."""
import concurrent.futures
import contextlib
import os
import pathlib
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time

from harness import ROOT, UNSPOOL, build
from mono_support import real_programs

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 5
ENGINES = ("ptrace", "perf")
SCRATCH = tempfile.TemporaryDirectory()
PERF_DATA = f"{SCRATCH.name}/perf.data"
GAPS = build("../bench/gaps.c")
MONO_GAPS = build("../bench/Gaps.cs")
UNWIND_SPEED = pathlib.Path(UNSPOOL).parent / "tests/bench/unwind_speed"
REFERENCE = build("../bench/reference_sampler.c", "-lunwind-ptrace", "-lunwind-generic")
# Each with the smallest copy that lets perf reach its first frame, or the largest that there is.
WORKLOADS = {
    "50 frames": ([GAPS, 50, 0], 12288),
    "python3": (["/usr/bin/python3", ROOT / "tests/bench/gaps.py"], 4096),
    "mono": (["mono", MONO_GAPS, 0], 8192),
    "10,000 frames": ([GAPS, 10000, 0], 65528),
    "1,000 threads": ([GAPS, 50, 1000], 12288),
}


@contextlib.contextmanager
def running(command):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    try:
        process.stdout.readline()
        yield process
    finally:
        process.kill()
        process.wait()


def limit_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


class Run:
    """One command, run to its end: its output, and what it used."""

    def __init__(self, *command, **options):
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
            self.start = time.monotonic()
            process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=messages, **options)
            _, status, usage = os.wait4(process.pid, 0)
            self.seconds = time.monotonic() - self.start
            output.seek(0)
            messages.seek(0)
            self.output = output.read(1000).decode(errors="replace")
            self.messages = messages.read().decode(errors="replace")
        assert status == 0, (command, self.messages)
        self.cpu = usage.ru_utime + usage.ru_stime
        self.megabytes = usage.ru_maxrss / 1024


def record(engine, pid, seconds, *options, **settings):
    """With only the runtime that the rows name, so that both sides read the same frames of python3."""
    return Run(UNSPOOL, "record", f"--engine={engine}", "--runtimes=mono", f"-d{seconds}", "-p", pid, *options,
               **settings)


def perf_record(pid, seconds, copy):
    """perf is slow to start and to end, so its command says when the sampling began."""
    timer = ["--", "sh", "-c", f"date +%s.%N; exec sleep {seconds}"] if seconds else []
    run = Run("perf", "record", "-q", "-N", "-e", "cpu-clock", "-F999", f"--call-graph=dwarf,{copy}", "-o", PERF_DATA,
              "-p", pid, *timer)
    if seconds:
        run.start = float(run.output) - time.time() + time.monotonic()
    return run


def perf_to_text(pid, seconds, copy):
    run = perf_record(pid, seconds, copy)
    run.cpu += Run("perf", "script", "--no-inline", "-i", PERF_DATA).cpu
    return run


def by_turns(measures):
    results = {name: [] for name in measures}
    for _ in range(ROUNDS):
        for name, measure in measures.items():
            results[name].append(measure())
    return results


def spread(values):
    digits = 0 if statistics.median(values) >= 100 else 1 if statistics.median(values) >= 10 else 2
    return "{:.{d}f} ({:.{d}f}-{:.{d}f})".format(statistics.median(values), min(values), max(values), d=digits)


def ratio(ours, theirs):
    return f"{statistics.median(ours) / statistics.median(theirs):.2f}"


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def missing_percent(target, sample):
    """The median of the target's own 20 ms windows, most of which the host's noise misses, in the midst of a run."""
    start, windows = sample().start, []
    while True:
        moment, share = map(float, target.stdout.readline().split())
        if moment > start + 1.4:
            return 100 * statistics.median(windows)
        if moment > start + 0.4:
            windows.append(share)


def time_taken(target, samplers):
    """For each sampler, less what went missing in the same round with none."""
    samplers = [lambda: Run("sleep", 1.5), *samplers]
    none, *found = by_turns({sample: lambda s=sample: missing_percent(target, s) for sample in samplers}).values()
    return [[value - noise for value, noise in zip(values, none)] for values in found]


def stops():
    heading("% of the target's time, 999 Hz", "ptrace engine", "bare loop", "ratio", "libunwind-ptrace")
    for name, (command, _) in WORKLOADS.items():
        with running(command) as target:
            ours, bare, libunwind = time_taken(target, [
                lambda: record("ptrace", target.pid, 1.5, "-r999"),
                lambda: Run(REFERENCE, "bare", target.pid, 999, 1.5),
                lambda: Run(REFERENCE, "libunwind", target.pid, 999, 1.5)])
        row(name, spread(ours), spread(bare), ratio(ours, bare), spread(libunwind))


def events():
    heading("% of the target's time, 999 Hz", "perf engine", "perf", "ratio")
    for name, (command, copy) in WORKLOADS.items():
        with running(command) as target:
            ours, theirs = time_taken(target, [lambda: record("perf", target.pid, 1.5, "-r999"),
                                               lambda: perf_record(target.pid, 1.5, copy)])
        row(name, spread(ours), spread(theirs), ratio(ours, theirs))


def speed():
    def reference(kind, column):
        return float(Run(REFERENCE, kind, target.pid, 999, 1).output.split()[column])

    def our_pause():
        return float(re.search(r"median pause ([\d.]+) us", record("ptrace", target.pid, 1, "-r999").messages)[1])

    heading("measure", "unspool", "rival", "ratio")
    with running(WORKLOADS["50 frames"][0]) as target:
        ours, theirs, our_walks, their_walks = by_turns({
            "ours": our_pause,
            "bare": lambda: reference("bare", 0),
            "walk": lambda: float(Run(UNWIND_SPEED, target.pid).output) / 1e6,
            "libunwind": lambda: reference("libunwind", 1) / 1e6,
        }).values()
    row("median pause at 50 frames, us; bare loop", spread(ours), spread(theirs), ratio(ours, theirs))
    row("million frames a second, warm; libunwind-ptrace", spread(our_walks), spread(their_walks),
        ratio(our_walks, their_walks))
    with running(["node", "-e", "console.log(); setTimeout(() => {}, 1e6)"]) as target:
        ours, theirs, with_lines = by_turns({
            "ours": lambda: Run(UNSPOOL, "dump", "-p", target.pid).seconds * 1000,
            "theirs": lambda: Run("sh", "-c", f"eu-stack -p {target.pid}; true").seconds * 1000,
            "lines": lambda: Run("sh", "-c", f"eu-stack -si -p {target.pid}; true").seconds * 1000,
        }).values()
    row("dump of node, ms; eu-stack", spread(ours), spread(theirs), ratio(ours, theirs))
    row("the same; eu-stack -si, which gives lines too", spread(ours), spread(with_lines), ratio(ours, with_lines))


def own_cpu():
    heading("own CPU for 3 s at 999 Hz, ms", "ptrace", "perf engine", "perf record + script", "ratios")
    for name in ("50 frames", "python3", "mono"):
        command, copy = WORKLOADS[name]
        with running(command) as target:
            ptrace, perf, rival = by_turns({
                **{engine: lambda e=engine: record(e, target.pid, 3, "-r999").cpu * 1000 for engine in ENGINES},
                "rival": lambda: perf_to_text(target.pid, 3, copy).cpu * 1000,
            }).values()
        row(name, spread(ptrace), spread(perf), spread(rival), f"{ratio(ptrace, rival)}, {ratio(perf, rival)}")


def run_under(command, sample):
    """The command's own seconds, and the sampler's of CPU. A shell holds it back until the sampler is ready."""
    gate = subprocess.Popen(["sh", "-c", 'read _; exec "$@"', "sh", *map(str, command)], stdin=subprocess.PIPE,
                            stdout=subprocess.DEVNULL)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        sampling = pool.submit(sample, gate.pid)
        time.sleep(0.4)
        start = time.monotonic()
        gate.communicate(b"\n")
        seconds = time.monotonic() - start
        assert gate.returncode == 0, command
        return seconds, sampling.result().cpu


def real():
    query = ("with recursive n(i) as (select 1 union all select i + 1 from n limit 1000000) "
             "select count(distinct hex(i * 7919 % 100003)) from n")
    programs = {"sqlite3": (["sqlite3", ":memory:", query], 16384),
                "mcs": (["mono", *real_programs(pathlib.Path(SCRATCH.name))["mcs"]], 16384)}
    found = {}
    for name, (command, copy) in programs.items():
        samplers = {"none": lambda pid: Run("true"),
                    **{engine: lambda pid, e=engine: record(e, pid, 60, "-r999") for engine in ENGINES},
                    "bare": lambda pid: Run(REFERENCE, "bare", pid, 999, 60),
                    "rival": lambda pid: perf_to_text(pid, None, copy)}
        found[name] = by_turns({key: lambda s=sample: run_under(command, s) for key, sample in samplers.items()})
    heading("% longer at 999 Hz, fastest against fastest", "ptrace engine", "bare loop", "perf engine", "perf")
    for name, runs in found.items():
        fastest = {key: min(seconds for seconds, _ in values) for key, values in runs.items()}
        row(name, *(f"{100 * (fastest[key] / fastest['none'] - 1):.1f}" for key in ("ptrace", "bare", "perf", "rival")))
    heading("own CPU for a whole run at 999 Hz, ms", "ptrace", "perf engine", "perf record + script", "ratios")
    for name, runs in found.items():
        ptrace, perf, rival = ([1000 * run[1] for run in runs[key]] for key in ("ptrace", "perf", "rival"))
        row(name, spread(ptrace), spread(perf), spread(rival), f"{ratio(ptrace, rival)}, {ratio(perf, rival)}")


def deep():
    def share_of_samples(run):
        return float(re.search(r"([\d,]+) samples", run.messages)[1].replace(",", "")) / 300

    heading("2,000 frames at 10 kHz, perf engine", "% of the samples", "% of a core")
    for name, size in (("small frames, 32 KB", 0), ("large frames, 430 KB", 200)):
        with running([build("../bench/gaps.c", f"-DLOCALS={size + 2}"), 2000, 0]) as target:
            runs = [record("perf", target.pid, 3, "-r10000") for _ in range(ROUNDS)]
        row(name, spread(list(map(share_of_samples, runs))), spread([100 * run.cpu / run.seconds for run in runs]))


def crowd():
    heading("1,000 sleepers and a busy thread, wall mode, 99 Hz", "% of the rate", "% of a core", "MB")
    with running(WORKLOADS["1,000 threads"][0]) as target:
        found = by_turns({e: lambda e=e: record(e, target.pid, 3, "-mwall", preexec_fn=limit_files) for e in ENGINES})
    for engine, runs in found.items():
        row(engine, spread([float(re.search(r"at ([\d.]+) Hz", run.messages)[1]) / 0.99 for run in runs]),
            spread([100 * run.cpu / run.seconds for run in runs]), spread([run.megabytes for run in runs]))


def scaling():
    def measure(command, seconds):
        with running(command) as target:
            return record("auto", target.pid, seconds, "-mwall")

    heading("ten times the", "own CPU, ratio", "memory, ratio")
    for name, small, large in (
        ("duration (1 s, 10 s)", ([GAPS, 50, 100], 1), ([GAPS, 50, 100], 10)),
        ("threads (100, 1,000)", ([GAPS, 50, 100], 1), ([GAPS, 50, 1000], 1)),
        ("depth (1,000, 10,000)", ([GAPS, 1000, 0], 1), ([GAPS, 10000, 0], 1)),
        ("JIT methods (2,000, 20,000)", (["mono", MONO_GAPS, 2000], 1), (["mono", MONO_GAPS, 20000], 1)),
    ):
        before, after = by_turns({"small": lambda: measure(*small), "large": lambda: measure(*large)}).values()
        row(name, *(ratio([getattr(run, what) for run in after], [getattr(run, what) for run in before])
                    for what in ("cpu", "megabytes")))


for table in (stops, events, speed, own_cpu, real, deep, crowd, scaling):
    if len(sys.argv) < 3 or table.__name__ in sys.argv[2:]:
        table()
