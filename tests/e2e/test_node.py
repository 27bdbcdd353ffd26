"""JavaScript frames, read from a Node that was started with no flags."""
# packages: util-linux binutils gdb
import collections
import json
import os
import pathlib
import re
import shutil
import subprocess

import pytest

import tools
from harness import NOBODY, PROGRAMS, UNSPOOL, build, record, unspool, wait_until
from policy import expect
from scripting_support import frame_names, impossible_calls, record_many, threads_of
from stepping import record_stepped

FOLDER = PROGRAMS / "node"
VERSIONS = ["20", "26"] + ["22", "24", "25"] * tools.ALL_VERSIONS
WAIT = "fs.writeSync(1, 'ready\\n'); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)"


def from_conda(version):
    return tools.conda(f"node-{version}", f"nodejs={version}") / "bin/node"


@pytest.fixture(params=VERSIONS)
def node(request):
    return from_conda(request.param)


@pytest.fixture
def newest():
    return from_conda("26")


def waiting_threads(pid, count, **options):
    def look():
        found = [thread for thread in threads_of("-p", pid, **options).values()
                 if "[futex]" in frame_names(thread) and "FutexEmulation::WaitSync" in str(frame_names(thread))]
        return len(found) == count and found

    return wait_until(look)


def park(spawn, *node, script=FOLDER / "parked.js", **options):
    target = spawn(*node, "--allow-natives-syntax", script, ready=True, **options)
    target.second_line = target.stdout.readline()
    return target


def script_frames(thread):
    return [frame for frame in thread["frames"] if frame["kind"] == "managed" and "file" in frame]


def check_against_call_sites(target, threads):
    """V8 counts a function's column from its first word, and the perf map from its parameters."""
    expected = [[(f"{site['name'] or '(anonymous)'} {site['file']}:{site['start']}", site["file"], site["line"])
                 for site in json.loads(line)] for line in (target.first_line, target.second_line)]
    found = [[(frame["name"].rpartition(":")[0], frame["file"], frame["line"]) for frame in script_frames(thread)]
             for thread in threads]
    assert sorted(found) == sorted(expected)
    for thread in threads:
        assert thread["complete"] and "[unknown]" not in frame_names(thread)
        assert [frame["name"].split()[0] for frame in script_frames(thread) if frame["inlined"]] == [
            "innermost", "inlined"]


@pytest.mark.sanitized
def test_parked_threads_match_v8s_own_stacks(node, spawn):
    target = park(spawn, node)
    threads = waiting_threads(target.pid, 2)
    check_against_call_sites(target, threads)
    assert all("Builtin:ArrayMap" in frame_names(thread) for thread in threads)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs another user")
def test_an_ordinary_user_sees_the_same(newest, spawn, public_path):
    target = park(spawn, *NOBODY, newest, script=shutil.copy(FOLDER / "parked.js", public_path), cwd=public_path)
    threads = waiting_threads(target.pid, 2, prefix=NOBODY, program=shutil.copy(UNSPOOL, public_path))
    check_against_call_sites(target, threads)


def library_of(node):
    return next(node.parents[1].glob("lib/libnode.so.*"))


def test_a_stripped_node(newest, spawn):
    with tools.cached_folder("node-26-stripped") as (folder, is_new):
        if is_new:
            folder.mkdir()
            subprocess.run(["strip", "-o", folder / library_of(newest).name, library_of(newest)], check=True)
    target = park(spawn, "env", f"LD_PRELOAD={folder / library_of(newest).name}", newest)
    wanted = sorted([site["name"] or "(anonymous)" for site in json.loads(line)]
                    for line in (target.first_line, target.second_line))
    wait_until(lambda: wanted == sorted([frame["name"].split()[0] for frame in script_frames(thread)]
                                        for thread in threads_of("-p", target.pid).values()
                                        if thread["complete"] and script_frames(thread)))


def test_builtins_that_v8_has_copied(spawn):
    """Where it cannot map its own file again, as in many containers, V8 copies them to anonymous memory."""
    node = from_conda("20")
    library = os.memfd_create("libnode.so")
    os.write(library, library_of(node).read_bytes())
    target = park(spawn, "env", f"LD_PRELOAD=/proc/self/fd/{library}", node, pass_fds=[library])
    os.close(library)
    check_against_call_sites(target, waiting_threads(target.pid, 2))
    assert len(re.findall("r-xp.*libnode", pathlib.Path(f"/proc/{target.pid}/maps").read_text())) == 1


def test_names_are_those_of_the_perf_map(node, spawn):
    target = park(spawn, node, "--perf-basic-prof", "--interpreted-frames-native-stack")
    threads = waiting_threads(target.pid, 2)
    try:
        mapped = frame_names(threads_of("-p", target.pid, "--runtimes", "none")[target.pid], "managed")
    finally:
        os.unlink(f"/tmp/perf-{target.pid}.map")
    check_against_call_sites(target, threads)
    read = [frame["name"] for frame in reversed(threads[0]["frames"])
            if frame["kind"] == "managed" and not frame["inlined"]]
    # The map escapes what is not ASCII.
    assert [name for name in read if name.isascii()] == [
        name for name, ours in zip(mapped, read, strict=True) if ours.isascii()]


def start_chains(spawn, node, *flags):
    """Node 24 does not record what Maglev inlines."""
    flags += ("--no-maglev-inlining",) * ("node-24" in str(node))
    return spawn(node, *flags, FOLDER / "chains.js", 600, ready=True)


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [[], ["--no-opt", "--no-maglev", "--always-sparkplug"]], ids=["all", "baseline"])
def test_no_chain_is_impossible(node, flags, spawn):
    target = start_chains(spawn, node, "--max-semi-space-size=1", *flags)
    profile = record_many(target, "-r", 3000, "-t", "main")
    assert not impossible_calls(profile)
    for name in ("x_p", "x_q", "y_each_leaf"):
        expect(profile.count(lambda stack: any(frame.startswith(f"{name} ") for frame in stack)), f"no {name}")
    # The functions that `fresh` makes can be garbage before their sample is read. Each is also deoptimised, which
    # cuts off the frames that would tell so.
    lasting = {stack: count for stack, count in profile.stacks.items()
               if not any(frame.startswith(("v ", "w ", "Builtin:DeoptimizationEntry")) for frame in stack)}
    flawed = {stack: count for stack, count in lasting.items() if "[truncated]" in stack or "[unknown]" in stack}
    expect(sum(flawed.values()) <= 0.005 * sum(lasting.values()),
           [(stack[-3:], count) for stack, count in flawed.items()])


@pytest.mark.parametrize("flags", [[], ["--no-opt", "--no-maglev"]], ids=["all", "unoptimised"])
def test_no_instruction_gives_an_impossible_chain(node, flags, spawn):
    profile = record_stepped(start_chains(spawn, node, *flags))
    assert not impossible_calls(profile)
    expect(profile.count(lambda stack: any(frame.startswith("x_p ") for frame in stack)), profile)
    # Only `y` runs a generator, so no frame of it may be skipped.
    for stack in profile.stacks:
        if "Builtin:GeneratorPrototypeNext" in stack and any(frame.startswith("main ") for frame in stack):
            assert stack[stack.index("Builtin:GeneratorPrototypeNext") - 1].split()[0] in ("y", "[unknown]"), stack


def test_a_loop_that_moves_to_baseline_code_keeps_its_callers(node, spawn):
    target = spawn(node, "--no-opt", "--no-maglev", "--no-baseline-batch-compilation", FOLDER / "tiers.js", ready=True)
    profile = record_many(target, "-r", 3000, "-t", "main")
    switch = "Builtin:InterpreterOnStackReplacement_ToBaseline"
    calling = [stack for stack in profile.stacks if switch in stack[:-1]]
    expect(calling, "no sample fell on the switch")
    for stack in calling:
        callers = [frame.split()[0] for frame in stack[:stack.index(switch)]]
        assert callers[-2:] in (["main", "fresh"], ["main", "[unknown]"]), stack


def under_discarded_code(node, spawn, compiler):
    target = spawn(node, "--allow-natives-syntax", FOLDER / "discarded.js", compiler, ready=True)
    frames = [(frame["name"].split()[0], frame.get("line"))
              for frame in threads_of("-p", target.pid)[target.pid]["frames"]]
    return frames[[name for name, _ in frames].index("wait") + 1:][:2]


def test_discarded_code_keeps_its_inlined_calls(node, spawn):
    assert under_discarded_code(node, spawn, "Function") == [("inlined", 15), ("outer", 20)]


def test_discarded_maglev_code_keeps_them_too(newest, spawn):
    assert under_discarded_code(newest, spawn, "Maglev") == [("inlined", 15), ("outer", 20)]


if tools.ALL_VERSIONS:
    def test_inlined_calls_that_are_not_recorded_get_a_warning(spawn):
        target = spawn(from_conda("24"), "--allow-natives-syntax", FOLDER / "discarded.js", "Maglev", ready=True)
        assert "does not record where its Maglev compiler inlines" in unspool("dump", "-p", target.pid).stderr


def cpu_profile_shares(path):
    profile = json.loads(path.read_text())
    hits = collections.Counter(profile["samples"])
    nodes = {node["id"]: node for node in profile["nodes"]}

    def total(node):
        return hits[node["id"]] + sum(total(nodes[child]) for child in node.get("children", []))

    counts = collections.Counter()
    for node in nodes.values():
        counts[node["callFrame"]["functionName"]] += total(node)
    return {name: counts[name] / counts["turn"] for name in ("small", "medium", "large")}


@pytest.mark.alone
def test_shares_match_cpu_prof(newest, spawn):
    target = spawn(newest, "--cpu-prof", "--cpu-prof-name=own.json", FOLDER / "shares.js", ready=True)
    profile = record("-p", target.pid, "-d", 2, "-r", 999, "-t", "main")
    target.communicate(timeout=60)

    def count(name):
        return profile.count(lambda stack: any(frame.startswith(f"{name} ") for frame in stack))

    for name, share in cpu_profile_shares(pathlib.Path("own.json")).items():
        expect(abs(count(name) / count("turn") - share) < 0.08, (name, count(name), count("turn"), share))


def test_an_add_on_stays_between_its_caller_and_its_callback(node, spawn):
    addon = build("node/addon.c", "-shared", "-fPIC", name="addon.node")
    script = f"(function caller() {{ require('{addon}')(function callback() {{ {WAIT} }}); }})()"
    thread, = waiting_threads(spawn(node, "-e", script, ready=True).pid, 1)
    wanted = ["caller", "addon_call", "napi_call_function", "callback"]
    assert [word for name in frame_names(thread) if (word := name.split()[0]) in wanted] == wanted


def test_a_launched_node_gets_no_flags(newest):
    profile = record("-r", 999, "--", newest, "-p", "(function work() { for (let i = 0; i < 1e9; i++); })();"
                     "`options: ${process.env.NODE_OPTIONS}`")
    assert "options: undefined" in profile.summary and not os.listdir()
    assert profile.count("work [eval]:1:15"), profile
    assert re.search(r"Node's time: [\d.]+% managed", profile.summary)


def test_a_node_that_cannot_be_read_still_gets_them(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "include/node").mkdir(parents=True)
    (tmp_path / "include/node/node_version.h").write_text("#define NODE_MODULE_VERSION 108\n")
    shutil.copy("/bin/true", tmp_path / "bin/node")
    profile = record("--", "sh", "-c", "echo $NODE_OPTIONS",
                     env={**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    assert "--perf-basic-prof" in profile.summary


@pytest.mark.sanitized
@pytest.mark.parametrize("major, tagged_size, reason", [(99, 8, "only Node"), (14, 4, "compressed"), (14, 8, "lacks")])
def test_a_build_that_cannot_be_read_gets_one_line(spawn, major, tagged_size, reason):
    target = spawn(build("node/impostor.c", f"-DMAJOR={major}", f"-DTAGGED_SIZE={tagged_size}"), ready=True)
    result = unspool("dump", "-p", target.pid)
    assert result.stderr.count(reason) == 1 and "main" in result.stdout


def test_a_blocked_event_loop_is_a_stall(newest, spawn):
    script = """console.log('ready'); setInterval(() => {}, 10);
        setInterval(function blocksTheLoop() { for (const end = Date.now() + 500; Date.now() < end;); }, 1500)"""
    report = unspool("stalls", "-p", spawn(newest, "-e", script, ready=True).pid, "-d", 3).stdout
    expect("blocksTheLoop [eval]:2:" in report, report)


if tools.ALL_VERSIONS:
    def test_a_core_file_has_the_same(spawn):
        """gdb writes out all that V8 has reserved, which is least in this version."""
        target = park(spawn, "env", "MALLOC_ARENA_MAX=1", from_conda("20"))
        ids = [thread["id"] for thread in waiting_threads(target.pid, 2)]
        subprocess.run(["gdb", "-nx", "-batch", "-readnever", "-p", str(target.pid), "-ex", "gcore core"],
                       check=True, capture_output=True, timeout=300)
        threads = threads_of("--core", "core")
        os.unlink("core")
        check_against_call_sites(target, [threads[id] for id in ids])
