"""churn.py [MINUTES [PATHS]]: records continuously while processes come and go, and watches unspool's memory."""
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from harness import UNSPOOL  # noqa: E402

# Each turn runs old programs, and a new copy of one, under one of PATHS names.
SCRIPT = """
    for ((turn = 0; SECONDS < $1; turn++)); do
        cp /usr/bin/sha256sum "./program$((turn % $2))"
        head -c 3M /dev/zero | "./program$((turn % $2))" | sort >/dev/null
        rm "./program$((turn % $2))"
        ((turn % 10)) || /usr/bin/python3 -c 'sum(range(500000))'
        sleep 0.3
    done
    echo "$turn turns" >&2"""

minutes = int(sys.argv[1]) if len(sys.argv) > 1 else 60
paths = sys.argv[2] if len(sys.argv) > 2 else "1000000"
with tempfile.TemporaryDirectory() as folder:
    profiler = subprocess.Popen([UNSPOOL, "record", "--every", "10s", "--keep", "5", "-o", "%s.unspool", "--",
                                 "bash", "-c", SCRIPT, "bash", str(minutes * 60 + 5), paths], cwd=folder)
    for minute in range(1, minutes + 1):
        time.sleep(60)
        resident = int(re.search(r"VmRSS:\s+(\d+)", open(f"/proc/{profiler.pid}/status").read())[1])
        print(f"minute {minute}: {resident / 1024:.1f} MB, {len(os.listdir(f'/proc/{profiler.pid}/fd'))} descriptors,",
              len(list(pathlib.Path(folder).glob("*.unspool"))), "files", flush=True)
    sys.exit(profiler.wait())
