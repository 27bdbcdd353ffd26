""".NET read from outside, on programs that were started with no flag."""
# packages: gdb
import json
import pathlib
import re
import shutil
import signal
import subprocess

import pytest

import dotnet_support
from dotnet_support import ENVIRONMENT, SCENES
from harness import NOBODY, UNSPOOL, record, unspool, wait_until
from policy import expect
from stepping import record_stepped

pytestmark = pytest.mark.parametrize("sdk", dotnet_support.VERSIONS, indirect=True)
SOURCE = SCENES.read_text().split("\n")


@pytest.fixture
def sdk(request):
    return dotnet_support.sdk_of(request.param)


@pytest.fixture
def start(spawn, sdk):
    """Starts a scene, and keeps in `lines` what it printed before it was ready."""
    def start_scene(scene, command=None, prefix=(), **variables):
        process = spawn(*prefix, *(command or [sdk.dotnet, sdk.scenes()]), scene, env={**ENVIRONMENT, **variables})
        process.lines = []
        while (line := process.stdout.readline()) != "ready\n":
            assert line, "the program ended before it was ready"
            process.lines.append(line)
        return process
    return start_scene


def line_of(text):
    [number] = [number for number, line in enumerate(SOURCE, 1) if text in line]
    return number


def dump(*arguments, **options):
    document = json.loads(unspool("dump", "--json", *arguments, **options).stdout)
    return {thread["id"]: thread for thread in document["threads"]}, document


def managed(thread):
    return [frame for frame in thread["frames"] if frame["kind"] == "managed"]


def wait_until_parked(process):
    """The runtime's traces. A thread that has printed its own is on its way to sleep."""
    traces = [json.loads(line) for line in process.lines]

    def are_asleep():
        threads, _ = dump("-p", process.pid)
        stacks = [[frame["name"] for frame in threads[trace["id"]]["frames"]] for trace in traces]
        return all(stack[0] == "[futex]" and "System.Threading.Thread.Sleep(int)" in stack for stack in stacks)

    wait_until(are_asleep)
    return traces


def plain_name(name):
    """Without parameters and type arguments, but with the brackets of the names that the compiler makes up."""
    name = name.removeprefix("(dynamic) ").split("(")[0]
    while (shorter := re.sub(r"(?<=\w)<(?:[^<>]|(?<=\.)<\w*>)*>", "", name)) != name:
        name = shorter
    return name


def traced_name(frame):
    name = ".".join(filter(None, [re.sub(r"`\d+", "", frame["type"] or "").replace("+", "."), frame["method"]]))
    return re.sub(r"<(\w+)>d__\d+\.MoveNext$", r"\1", name)


def check_parked(traces, threads, has_lines=True):
    assert len(traces) == 12
    for trace in traces:
        thread = threads[trace["id"]]
        assert thread["complete"] and "[unknown]" not in [frame["name"] for frame in thread["frames"]], thread
        assert thread["full_name"] == trace["name"]
        frames = managed(thread)
        frames = frames[[frame["name"] for frame in frames].index("Scenes.Parked.Park()") + 1:]
        ours = [(plain_name(frame["name"]), frame.get("line", 0)) for frame in frames]
        theirs = [(traced_name(frame), frame["line"] if has_lines else 0) for frame in trace["frames"]]
        if trace["name"].endswith("Catch"):
            # The runtime leaves out the frames between a catch block and the throw, and gives the throw's line.
            assert ours[0] == ("Scenes.Parked.Catch", line_of("catch (InvalidOp") + 1 if has_lines else 0)
            ours = ours[[name for name, _ in ours].index("Scenes.Parked.Catch", 1):]
        if trace["name"].endswith("Finally"):
            # It gives the line of the call of a finally block, and not the line within it.
            assert ours[0] == ("Scenes.Parked.Finally", line_of("} finally {") + 1 if has_lines else 0)
            ours[0] = theirs[0]
        # It also lists a P/Invoke, though that may have no frame.
        assert [frame for frame in ours if not re.search("qsort|IL_STUB", frame[0])] == \
            [frame for frame in theirs if "qsort" not in frame[0]]


@pytest.mark.sanitized
@pytest.mark.parametrize("variables", [{}, {"DOTNET_TieredCompilation": "0", "DOTNET_EnableWriteXorExecute": "0"}],
                         ids=["default", "optimised"])
def test_stacks_equal_the_runtimes_own(start, public_path, variables):
    process = start("Parked", prefix=NOBODY, **variables)
    traces = wait_until_parked(process)
    threads, _ = dump("-p", process.pid, prefix=NOBODY, program=shutil.copy(UNSPOOL, public_path))
    check_parked(traces, threads)
    names = {frame["name"] for thread in threads.values() for frame in thread["frames"]}
    assert {"Scenes.Parked.Box<int>.Lid<U>.Open<double>(int,U[],ref double,List<double>)", "Scenes.Parked.Later(int)",
            "Scenes.Parked.Compare(int*,int*)", "(dynamic) MadeAtRunTime", "Built.Proxy.Forward()"} <= names


@pytest.mark.parametrize("form", ["self_contained", "single_file"])
def test_programs_that_carry_their_runtime(start, sdk, tmp_path, form):
    process = start("Parked", [getattr(sdk, form)(tmp_path)])
    check_parked(wait_until_parked(process), dump("-p", process.pid)[0])
    shutil.rmtree(tmp_path)


def test_an_embedded_pdb(start, sdk):
    process = start("Parked", [sdk.dotnet, sdk.scenes("embedded")])
    check_parked(wait_until_parked(process), dump("-p", process.pid)[0])


def test_a_core_file(start, tmp_path):
    process = start("Parked", MALLOC_ARENA_MAX="1", DOTNET_DefaultStackSize="80000", DOTNET_GCHeapHardLimit="4000000")
    traces = wait_until_parked(process)
    subprocess.run(["gcore", "-o", tmp_path / "core", str(process.pid)], check=True, capture_output=True, timeout=300)
    process.kill()
    core = tmp_path / f"core.{process.pid}"
    threads, _ = dump("--core", core)
    core.unlink()
    check_parked(traces, threads)


def test_names_equal_those_of_the_perf_map(start):
    process = start("Parked", DOTNET_PerfMapEnabled="3")
    traces = wait_until_parked(process)
    try:
        mapped, _ = dump("-p", process.pid, "--runtimes", "none")
    finally:
        for name in (f"perf-{process.pid}.map", f"perfinfo-{process.pid}.map"):
            pathlib.Path("/tmp", name).unlink(missing_ok=True)
    direct, _ = dump("-p", process.pid)
    compared = 0
    for trace in traces:
        ours = {plain_name(frame["name"]) for frame in managed(direct[trace["id"]])}
        for frame in mapped[trace["id"]]["frames"]:
            if match := re.search(r"\[Scenes\] (Scenes[\w.+<>]+)::([\w<>]+)\(", frame["name"]):
                assert traced_name({"type": match[1], "method": match[2]}) in ours
                compared += 1
    assert compared >= 2 * len(traces)


def test_lines_need_the_pdb_of_that_build_and_can_be_added_later(start, sdk, tmp_path):
    folder = shutil.copytree(sdk.scenes().parent, tmp_path / "app")
    pdb = bytearray((folder / "Scenes.pdb").read_bytes())
    pdb[int.from_bytes(pdb[pdb.index(b"#Pdb") - 8:][:4], "little")] ^= 1
    (folder / "Scenes.pdb").write_bytes(pdb)
    process = start("Parked", [sdk.dotnet, folder / "Scenes.dll"])
    traces = wait_until_parked(process)
    check_parked(traces, dump("-p", process.pid)[0], has_lines=False)
    recording = tmp_path / "app.unspool"
    result = unspool("record", "-m", "wall", "-p", process.pid, "-d", "0.5", "-o", recording)
    assert "Scenes.pdb is of another build" in result.stderr
    assert "Scenes.cs" not in unspool("report", recording, "--lines", "-f", "folded").stdout
    later = unspool("report", recording, "--lines", "-f", "folded", "--symbols", sdk.scenes().parent).stdout
    assert re.search(rf"Scenes.Parked.Generic\(\) \([^;]*Scenes.cs:{line_of('Lid<string>.Open')}\)", later)


def test_two_loops_in_one_method(start):
    profile = record("-p", start("Lines").pid, "-t", "work", "--lines", "-r", 1999, "-d", 1.5)
    light, heavy = (profile.count(lambda stack: stack[-1].endswith(f"Scenes.cs:{line_of(mark)})"))
                    for mark in ("// light", "// heavy"))
    assert light and heavy, profile
    expect(light + heavy > 0.95 * profile.total and 0.67 < heavy / (light + heavy) < 0.83, profile)


@pytest.mark.sanitized
@pytest.mark.parametrize("scene, tiered", [("Chains", "1"), ("Chains", "0"), ("Interrupted", "1")])
def test_no_impossible_chain(start, engine, scene, tiered):
    process = start(scene, DOTNET_TieredCompilation=tiered)
    check_chains(record(engine, "-p", process.pid, "-t", "work", "-r", 1999, "-d", 1), scene)


def test_no_instruction_gives_an_impossible_chain(start):
    process = start("Chains")
    [work] = [number for number, thread in dump("-p", process.pid)[0].items() if thread["name"] == "work"]
    check_chains(record_stepped(process, thread=work), "Chains")


def check_chains(profile, scene):
    graph = dotnet_support.call_graph()
    for stack in profile.stacks:
        numbers = [int(match[1]) for frame in stack if (match := re.fullmatch(r"Scenes.Chains.M(\d+)\(long\)", frame))]
        assert all(callee in graph[caller] for caller, callee in zip(numbers, numbers[1:])), stack
        if numbers and "[truncated]" not in stack:
            assert numbers[0] == 0 and stack.count("Scenes.Chains.Loop()") == 1, stack
    assert profile.count("Scenes.Chains.M39(long)")
    # A stack is cut off at a return address that the runtime has replaced.
    expect(profile.whole_share() >= (0.995 if scene == "Chains" else 0.9), profile)
    expect(profile.share("[unknown]") <= 0.005, profile)


@pytest.mark.sanitized
def test_freed_code_never_takes_anothers_name(start, engine):
    """The first samples of a run are read latest, so there are many short runs too."""
    process = start("Churn")
    stacks = [";".join(stack) for seconds in [1.5] + [0.1] * 15
              for stack in record(engine, "-p", process.pid, "-t", "work", "-r", 1999, "-d", seconds).stacks]
    pairs = set(re.findall(r"Call(\d)\(\);\(dynamic\) Made_(\d)", "\n".join(stacks)))
    assert all(caller == made for caller, made in pairs), pairs
    expect(pairs, "no sample has a dynamic method")


def test_a_null_dereference_keeps_its_callers(start, engine):
    profile = record(engine, "-p", start("Faults").pid, "-t", "work", "-r", 1999, "-d", 1)
    for stack in profile.stacks:
        own = [frame for frame in stack if frame.startswith("Scenes.Faults.") and "<" not in frame]
        chain = ["Scenes.Faults.Try()", "Scenes.Faults.Read(Faults.Cell)", "Scenes.Faults.Try()"]
        assert "[truncated]" in stack or own == chain[:len(own)], stack
    expect(profile.share("Scenes.Faults.Read(Faults.Cell)") > 0.5 and profile.whole_share() > 0.9, profile)


@pytest.mark.parametrize("scene, activity, variables", [
    ("Lines", "managed code", {}), ("Garbage", "GC", {}), ("Garbage", "GC", {"DOTNET_gcServer": "1"}),
    ("Allocation", "GC", {}), ("Compilation", "JIT compilation", {})])
def test_the_time_split(start, scene, activity, variables):
    summary = record("-p", start(scene, **variables).pid, "-r", 999, "-d", 1).summary
    share = re.search(rf"\.NET's time:.*?([\d.]+)% {activity}", summary)
    assert share, summary
    expect(float(share[1]) > 75, summary)


def test_the_compiler_is_whole_and_named(sdk, engine, tmp_path):
    command = sdk.compiler(tmp_path / "Scenes.dll", SCENES)
    profile = record(engine, "--no-runtime-flags", "-r", 499, "--", *command, env=ENVIRONMENT)
    assert profile.count(lambda stack: "Microsoft.CodeAnalysis.CSharp.CommandLine.Program.Main(string[])" in stack)
    flawed = [stack[-6:] for stack in profile.stacks.elements() if "[truncated]" in stack or "[unknown]" in stack]
    # A few samples from just before the exit are walked when the process's tables are gone.
    expect(len(flawed) <= 0.005 * profile.total + 10, (profile.summary, flawed))


@pytest.mark.sanitized
def test_owners_and_deadlocks(start, sdk):
    process = start("Locks")
    ids = {name: int(number) for name, number in map(str.split, process.lines)}
    expected = {"waiter": ("monitor", "holder", "Scenes.Locks.Ledger"),
                "timed": ("monitor", "holder", "Scenes.Locks.Ledger"),
                "first": ("monitor", "second", "System.Int32[]"),
                "second": ("monitor", "first", "Scenes.Locks.Account<int>"),
                "listener": ("condition", None, "System.Object"), "joiner": ("join", "holder", None),
                "abandoned": ("monitor", None, "System.Object")}
    if sdk.version >= 9:
        expected["visitor"] = ("lock", "keeper", "System.Threading.Lock")

    def dump_once_all_wait():
        threads, document = dump("-p", process.pid)
        kinds = {name: threads[ids[name]].get("waits_for", {}).get("kind") for name in expected}
        return kinds == {name: wait[0] for name, wait in expected.items()} and (threads, document)

    threads, document = wait_until(dump_once_all_wait)
    for name, (_, owner, subject) in expected.items():
        wait = threads[ids[name]]["waits_for"]
        assert (wait.get("owner"), wait.get("object")) == (ids.get(owner), subject), name
    assert "owner" not in threads[ids["holder"]].get("waits_for", {})
    assert list(map(sorted, document["deadlocks"])) == [sorted([ids["first"], ids["second"]])]


def test_a_stall_names_the_lock_and_its_holder(start, spawn, tmp_path):
    process = start("Stalls")
    log = tmp_path / "log"
    watcher = spawn(UNSPOOL, "stalls", "-p", process.pid, "--idle", "ReadLine", "--debug-log", log)
    wait_until(lambda: log.exists() and "ReadLine" in log.read_text(errors="replace"))
    for _ in range(2):
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "served\n"
    watcher.send_signal(signal.SIGINT)
    report = watcher.communicate(timeout=60)[0]
    assert "Scenes.Stalls.Serve(object,SemaphoreSlim)" in report, report
    expect("Scenes.Stalls.Ledger" in report and "holder" in report, report)


def test_an_unknown_version_keeps_to_the_perf_map(start, sdk, tmp_path):
    program = sdk.self_contained(tmp_path)
    library = tmp_path / "libcoreclr.so"
    library.write_bytes(re.sub(rb"@\(#\)Version ...", b"@(#)Version 77.", library.read_bytes()))
    profile = record("-p", start("Lines", [program]).pid, "-t", "work", "-r", 999, "-d", 0.5)
    shutil.rmtree(tmp_path)
    assert profile.summary.count("this is .NET 77, and unspool reads only") == 1
    assert "DOTNET_PerfMapEnabled" in profile.summary
    assert profile.count("[unknown]") and not profile.count(lambda stack: "TwoLoops" in "".join(stack))
