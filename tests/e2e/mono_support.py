"""The Mono runtimes and programs that the tests use."""
# packages: mono-runtime mono-mcs mono-devel libmonosgen-2.0-dev
import hashlib
import json
import os
import pathlib
import re
import shutil
import subprocess
import time

import pytest

from harness import Folded, build, folded_from, has_chain, in_time_order, unspool
from policy import expect
from tools import ALL_VERSIONS, cached_folder, conda

MSCORLIB = pathlib.Path("/usr/lib/mono/4.5/mscorlib.dll")
VERSIONS = ["6.8", "6.12"]
OLD_VERSIONS = ["5.14", "4.8"] if ALL_VERSIONS else []
# 6.12 has debug information, which is slow to load under the sanitizers.
FIRST_SANITIZED = [pytest.param("6.8", marks=pytest.mark.sanitized), "6.12"]
MAIN = "Demo.Workloads:Main (string[])"
UNNAMED = {"[truncated]", "[unknown]", "[replaced code]", "(null)"}


def runtime(version):
    """Debian's stripped Mono, or conda-forge's."""
    if version == "6.8":
        return "/usr/bin/mono"
    return str(conda(f"mono-{version}", f"mono={version}") / "bin/mono")


def aot_folder(version):
    """Where its precompiled mscorlib is."""
    if version == "6.8":
        return pathlib.Path("/usr/lib/mono/aot-cache/amd64")
    return pathlib.Path(runtime(version)).parents[1] / "lib/mono/4.5"


def plain(name):
    """What a method's name and its AOT symbol have in common. A symbol that two would share ends in a number."""
    return re.sub(r"modreq.*?InAttribute|modopt.*?IsLong|\d+$", "", re.sub(r"[^A-Za-z0-9]", "", name))


def workloads():
    return build("mono/Workloads.cs", "-unsafe")


def compile_ahead(program, version="6.8", options=""):
    subprocess.run([runtime(version), f"--aot={options}".rstrip("="), program], check=True, stdout=subprocess.DEVNULL,
                   timeout=300)


def sample_until(target, samples, *arguments, duration=0.5, **options):
    """Attaches to the main thread until it has given that many samples, however busy the machine is."""
    text = summary = ""
    deadline = time.monotonic() + 300
    while Folded(text).total < samples:
        assert time.monotonic() < deadline, summary
        result = unspool("record", "-p", target.pid, "-t", "main", "-r", 999, "-d", duration, *arguments, **options)
        text += result.stdout
        summary += result.stderr
    assert target.poll() is None
    profile = Folded(text)
    profile.summary = summary
    return profile


def dumped_threads(target=None, core=None):
    return json.loads(unspool("dump", "--json", *(["--core", core] if core else ["-p", target.pid])).stdout)["threads"]


def shares_of_time(summary):
    """The percentages of the last line that divides Mono's time."""
    line = re.findall(r"Mono's time: (.*)", summary)[-1]
    return {activity: float(share) for share, activity in re.findall(r"([\d.]+)% ([\w ]+)", line)}


def full_aot(program, trampolines):
    """The environment and the command that run a program with no JIT, and so many trampolines of type 0."""
    key = hashlib.sha1(MSCORLIB.read_bytes()).hexdigest()[:8]
    with cached_folder(f"full-aot-{key}-{trampolines}") as (folder, is_new):
        environment = {**os.environ, "MONO_PATH": str(folder), "MONO_DEBUG": "no-gdb-backtrace"}
        options = {"env": environment, "cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
        if is_new:
            folder.mkdir()
            shutil.copy(MSCORLIB, folder)
            subprocess.run(["mono", f"--aot=full,ntrampolines={trampolines}", "mscorlib.dll"], **options)
        if not program.with_suffix(".exe.so").exists():
            subprocess.run(["mono", "--aot=full", program], **options)
    return environment, ["mono", "--full-aot", program]


def real_programs(folder):
    """Four programs from Debian, each with a second or more of work."""
    source = folder / "big.cs"
    source.write_text("using System.Linq;\n" + "".join(
        f"class C{i}<T> {{ int M(T[] a, int n) {{ foreach (var t in a.Select(x => x.ToString() + n)) "
        f"try {{ n /= t.Length + {i}; }} catch {{ n--; }} return n; }} }}\n" for i in range(1500)))
    library = "/usr/lib/mono/4.5/"
    return {
        "mcs": [library + "mcs.exe", "-t:library", "-r:System.Core", source],
        "ikdasm": [library + "ikdasm.exe", library + "System.Xml.Linq.dll", f"-out={folder}/out.il"],
        "gendarme": ["/usr/lib/gendarme/gendarme.exe", "--quiet", library + "System.Numerics.dll"],
        "mdoc": [library + "mdoc.exe", "update", "-o", folder / "doc", library + "System.Numerics.dll"],
    }


def with_debians_libraries():
    """An environment in which another Mono finds what Debian's programs need."""
    return {**os.environ, "MONO_GAC_PREFIX": "/usr"}


def is_whole(stack):
    return stack[1] == "_start" and not UNNAMED.intersection(stack)


def has_main(stack):
    return any(":Main (" in frame for frame in stack)


def record_while_in_main(*arguments, **options):
    """All of the main thread's samples, and those from the first in Main to the last."""
    samples = in_time_order(unspool("record", "-f", "speedscope", "-t", "main", *arguments, **options).stdout)
    inside = [index for index, (stack, _) in enumerate(samples) if has_main(stack)]
    return folded_from(samples), folded_from(samples[inside[0]:inside[-1] + 1])


def is_whole_through_main(stack):
    return is_whole(stack) and has_main(stack)


def managed(stack):
    """The frames of methods."""
    return [frame for frame in stack if frame.endswith(")") and ":" in frame]


def calls_in(stack):
    """The method, file and line of each frame that has a line, from Main up to Spin."""
    names = [frame.split(" (")[0] for frame in stack]
    matches = (re.fullmatch(r"[^:]*:(.+?)(?:<[^<>]*>)? \(.*\) \((\S+):(\d+)\)", frame)
               for frame in stack[names.index("Lines:Main"):names.index("Lines:Spin")])
    return [match.groups() for match in matches if match]


def check_calls(profile, calls):
    spinning = [stack for stack in profile.stacks if any(frame.startswith("Lines:Spin ") for frame in stack)]
    assert spinning and all(calls_in(stack) == calls for stack in spinning), profile


def heap_in(stats):
    """Each class's objects and bytes, from the JSON of mono-stats --heap."""
    sizes = [entry["bytes"] for entry in stats["heap"]]
    assert sizes == sorted(sizes, reverse=True)
    return {entry["class"]: (entry["objects"], entry["bytes"]) for entry in stats["heap"]}


def check_kept_objects(stats, count, word=8):
    """What Heap.cs keeps. An object has a header of two words, and an array one of four."""
    heap = heap_in(stats)
    old, node = (32, 24) if word == 8 else (24, 16)
    assert heap["Old"] == (count, count * old)
    assert heap["Young"] == (300, 300 * node) and heap["Leak`1<string>"] == (5000, 5000 * node)
    assert heap["Cell[]"] == (7, 7 * 4 * word + 28 * 10000 * 12) and heap["Cell[,]"][0] == 300
    assert heap["string"][0] >= 300 and heap.get("Dropped", (0, 0))[0] < 100


def check_against_printed_statistics(stats, output):
    """`stats` is the JSON of mono-stats, and `output` that of the same run's `mono --stats`."""
    printed = {name: float(value) for name, value in
               re.findall(r"^(\S.*?) *: ([\d.]+)(?: ms)?$", output.split("JIT statistics")[1], re.M)}
    assert len(stats["counters"]) > 170 and set(stats["counters"]) <= set(printed)
    # The last of the shutdown frees memory, and counts that. On 32 bits Mono reads the counters of dynamic code as
    # twice their size, and so with a neighbouring variable.
    for name, value in stats["counters"].items():
        if not re.search("Valloc|domain|space allocated|Hazard|Coop|HashTable|Memgov|Dynamic code", name):
            assert value == pytest.approx(printed[name], abs=0.006), name
    trampolines = stats["trampolines"]
    assert trampolines["jit"] + trampolines["aot"] == printed["JIT trampolines"]
    assert trampolines.get("unbox", 0) == printed["Unbox trampolines"]
    assert trampolines.get("static_rgctx", 0) == printed["Static rgctx trampolines"]
    assert trampolines["rgctx_lazy_fetch"] == printed["RGCTX num lazy fetch trampolines"]
    assert stats["aot_pools"] == []


def assert_faults_lead_back(profile, is_complete):
    for method in ["Dereference (Demo.Node)", "DereferenceResult ()", "Divide (int)"]:
        frame = f"Demo.Workloads:{method}"
        led_back = profile.count(lambda stack: has_chain(stack, MAIN, "Demo.Workloads:Fault (int)", frame))
        assert led_back == profile.count(lambda stack: frame in stack and is_complete(stack))
        # On 32-bit x86 the divisor is tested, which costs much less than a fault.
        expect(led_back > profile.total / (200 if method.startswith("Divide") else 20), profile)
