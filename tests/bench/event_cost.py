"""event_cost.py [ROUNDS]: how much `record -e` slows a Mono program, beside Mono's own log profiler."""
import pathlib
import subprocess
import sys
import tempfile

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from harness import UNSPOOL, build  # noqa: E402
from mono_support import runtime  # noqa: E402

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 5
MONO, PROGRAM = runtime("6.12"), build("../bench/Churn.cs")
LOG_OPTIONS = {"alloc": "gcalloc", "exceptions": "exception"}

print("| % longer, fastest against fastest | `-e` | `-e --exact` | `mono --profile=log` |\n|" + " --- |" * 4)
with tempfile.TemporaryDirectory() as folder:
    for kind, log in LOG_OPTIONS.items():
        watching = [UNSPOOL, "record", "-q", "-e", kind, "-o", "out.folded"]
        ways = [[MONO], [*watching, "--", MONO], [*watching, "--exact", "--", MONO],
                [MONO, f"--profile=log:{log},output=-log.mlpd"]]
        rounds = [[float(subprocess.check_output([*way, PROGRAM, kind], cwd=folder)) for way in ways]
                  for _ in range(ROUNDS)]
        alone, *others = map(min, zip(*rounds))
        print(f"| {kind} |", *(f"{100 * (seconds / alone - 1):.1f} |" for seconds in others), flush=True)
