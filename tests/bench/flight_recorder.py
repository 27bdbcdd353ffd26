"""flight_recorder.py [SECONDS]: what `stalls --save` costs on some targets, and how long `dump` takes."""
import pathlib
import re
import subprocess
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from harness import UNSPOOL, build  # noqa: E402


def usage(pid):
    """Seconds of CPU time, and resident megabytes."""
    process = pathlib.Path(f"/proc/{pid}")
    nanoseconds = sum(int((task / "schedstat").read_text().split()[0]) for task in (process / "task").iterdir())
    return nanoseconds / 1e9, int(re.search(r"VmRSS:\s+(\d+)", (process / "status").read_text())[1]) / 1024


seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 30
targets = {"an event loop": [build("freezes.c", "-ldl"), "wait"],
           "a loop that stalls each second": [build("freezes.c", "-ldl"), *["sleep"] * int(2 * seconds + 10)],
           "Mono, 40 threads, hung": ["mono", build("mono/Hangs.cs")],
           "1,000 threads, hung": [build("native/hangs.c"), "960"]}
for name, command in targets.items():
    with tempfile.TemporaryDirectory() as folder:
        target = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder)
        list(iter(target.stdout.readline, b"ready\n"))
        start = time.monotonic()
        subprocess.run([UNSPOOL, "dump", "--group", "-p", str(target.pid)], stdout=subprocess.DEVNULL, check=True)
        dump_time = time.monotonic() - start
        watcher = subprocess.Popen([UNSPOOL, "stalls", "-q", "--save", folder, "-p", str(target.pid)],
                                   stdout=subprocess.DEVNULL)
        time.sleep(2)
        readings = [usage(watcher.pid)]
        for _ in range(2):
            time.sleep(seconds / 2)
            readings.append(usage(watcher.pid))
        for process in watcher, target:
            process.terminate()
            process.wait()
        print(f"{name}: dump {dump_time:.2f} s; {(readings[2][0] - readings[0][0]) / seconds:.2%} of a core;",
              f"{readings[1][1]:.1f} MB halfway, {readings[2][1]:.1f} MB at the end", flush=True)
