"""runtimes.py [NAME...]: attaches to a real program of each runtime, for its share of good stacks and the cost."""
import collections
import os
import pathlib
import subprocess
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
import dotnet_support  # noqa: E402
import test_go  # noqa: E402
import test_java  # noqa: E402
import test_node  # noqa: E402
import tools  # noqa: E402
from harness import ROOT, UNSPOOL, Folded  # noqa: E402
from managed_support import is_whole_and_named  # noqa: E402

RATE, SECONDS = int(os.environ.get("RATE", 99)), 12


def csc(folder):
    (folder / "Chains.cs").write_text(dotnet_support.chains_source())
    for copy in range(400):
        source = dotnet_support.SCENES.read_text().replace("namespace Scenes", f"namespace Scenes{copy}")
        (folder / f"Copy{copy}.cs").write_text(source)
    sources = [dotnet_support.SCENES, *folder.glob("*.cs")]
    return dotnet_support.Sdk(10).compiler(folder / "Scenes.dll", "-main:Scenes.Program", *sources)


def javac(_):
    return [test_java.home(test_java.NEWEST) / "bin/java", "-cp", test_java.program("Busy"), "Busy", "compile",
            test_java.SOURCES / "Parked.java"]


def go_build(folder):
    root = test_go.go(test_go.NEWEST, "env", "GOROOT").strip()
    return ["env", f"GOROOT={root}", f"GOCACHE={folder}", "CGO_ENABLED=0", f"{root}/bin/go", "build", "-p=1", "std"]


def pylint(_):
    prefix = tools.conda("pylint", "python=3.14", "pylint")
    return [prefix / "bin/pylint", prefix / "lib/python3.14/asyncio", prefix / "lib/python3.14/email"]


def tsc(_):
    modules = pathlib.Path(subprocess.check_output([ROOT / "tests/web/install"], text=True).strip())
    return [test_node.from_conda("26"), modules / "typescript/lib/tsc.js", "--allowJs", "--checkJs", "--noEmit",
            "--strict", modules / "typescript/lib/_tsc.js"]


def measure(program, engine, folder):
    with subprocess.Popen(list(map(str, program(folder))), env=dotnet_support.ENVIRONMENT, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, start_new_session=True) as target:
        time.sleep(0.7)
        began = time.monotonic()
        subprocess.run([UNSPOOL, "dump", "-p", str(target.pid)], check=True, stdout=subprocess.DEVNULL)
        dump_seconds, began = time.monotonic() - began, time.monotonic()
        subprocess.run(["/usr/bin/time", "-o", folder / "cost", "-f", "%U %S %M", UNSPOOL, "record", "-q",
                        f"--engine={engine}", f"-r{RATE}", f"-d{SECONDS}", f"-p{target.pid}", "-o", folder / "folded"],
                       check=True)
        seconds = time.monotonic() - began
        os.killpg(target.pid, 9)
    user, system, kilobytes = map(float, (folder / "cost").read_text().split())
    profile = Folded((folder / "folded").read_text())
    print(f"| {program.__name__}, {engine} | {profile.total} | {100 * profile.share(is_whole_and_named):.1f} |",
          f"{100 * (user + system) / seconds:.1f} | {kilobytes / 1024:.0f} | {dump_seconds:.2f} |", flush=True)
    flawed = collections.Counter(stack for stack in profile.stacks.elements() if not is_whole_and_named(stack))
    for stack, count in flawed.most_common(4):
        print(f"    {count} {';'.join(stack[:5])[:300]} ... {stack[-1][:80]}", file=sys.stderr)


print("| program, engine | samples | % whole and named | % of a core | MB | `dump`, s |\n|" + " --- |" * 6)
for each in (csc, javac, go_build, pylint, tsc):
    for name in ("auto", "ptrace") if each.__name__ in sys.argv[1:] or not sys.argv[1:] else ():
        with tempfile.TemporaryDirectory() as scratch:
            measure(each, name, pathlib.Path(scratch))
