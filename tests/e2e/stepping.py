"""Samples a thread while it is single-stepped, so that no instruction escapes on any processor."""
import contextlib
import os
import signal
import subprocess
import tempfile

from harness import UNSPOOL, Folded, build, wait_until

STEPS = int(os.environ.get("UNSPOOL_STEPS", 30_000))


def has_perf_event(pid):
    with contextlib.suppress(FileNotFoundError):
        return any("perf_event" in os.readlink(entry) for entry in os.scandir(f"/proc/{pid}/fd"))


def record_stepped(target, *options, thread=None):
    """The target is left stopped. unspool refuses a process that has a tracer, so it attaches first."""
    thread = thread or target.pid
    stepper = build("native/stepper.c")
    command = [UNSPOOL, "record", "--engine=perf", "-r9999", "-p", target.pid, "-t", thread, *options]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as summary:
        profiler = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=out, stderr=summary)
        try:
            wait_until(lambda: profiler.poll() is not None or has_perf_event(profiler.pid))
            subprocess.run([stepper, str(thread), str(STEPS)], check=True, timeout=600)
            profiler.send_signal(signal.SIGINT)
            profiler.wait(timeout=120)
        finally:
            profiler.kill()
        out.seek(0)
        summary.seek(0)
        profile = Folded(out.read())
        profile.summary = summary.read()
    assert profiler.returncode == 0 and "runtime error:" not in profile.summary, profile.summary
    assert profile.total and target.poll() is None, profile.summary
    return profile
