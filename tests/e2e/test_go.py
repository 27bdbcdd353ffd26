"""Go programs, against runtime.Callers, Go's own profiler, and programs whose calls are known."""
# packages: util-linux gdb
import hashlib
import json
import os
import re
import shutil
import subprocess

import pytest

import tools
from harness import BUILT, NOBODY, PROGRAMS, UNSPOOL, has_chain, record, unspool, wait_until
from managed_support import assert_possible_chains, is_whole_and_named, random_calls, sample_until
from policy import expect
from test_core import gcore

NEWEST = "1.26"
STRIPPED = "-ldflags=-s -w"
ROOTS = {"runtime.goexit", "runtime.mstart", "runtime.mcall", "runtime.morestack", "runtime.rt0_go", "runtime.clone",
         "gogo", "[truncated]", "[unsampled]"}
pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="conda-forge's Go is for x86-64")


@pytest.fixture(params=["1.18", "1.20", "1.21", "1.22", "1.24", NEWEST] if tools.ALL_VERSIONS else [NEWEST])
def version(request):
    return request.param


def go(version, *arguments, cwd=None, **variables):
    root = tools.conda(f"go-{version}", f"go-nocgo={version}") / "go"
    environment = {**os.environ, "GOROOT": str(root), "GOCACHE": str(tools.CACHE / "go-build"), "GO111MODULE": "off",
                   "GOFLAGS": "-buildvcs=false", "GOTOOLCHAIN": "local", "CGO_ENABLED": "1", "CC": "gcc", **variables}
    return subprocess.run([root / "bin/go", *map(str, arguments)], env=environment, cwd=cwd, check=True, timeout=800,
                          stdout=subprocess.PIPE, encoding="utf-8").stdout


def build(version, name, *flags, **variables):
    """Builds a file or a folder of tests/programs/go."""
    source = PROGRAMS / "go" / name
    contents = [path.read_bytes() for path in (sorted(source.iterdir()) if source.is_dir() else [source])]
    output = BUILT / hashlib.sha1(repr((version, flags, variables, contents)).encode()).hexdigest()[:12] / source.stem
    if not output.exists():
        scratch = output.with_suffix(f".{os.getpid()}")
        folder, what = (source, ".") if source.is_dir() else (source.parent, source.name)
        go(version, "build", *flags, "-o", scratch, what, cwd=folder, **variables)
        scratch.replace(output)
    return output


def assert_equal_to_callers(dump, line):
    threads = {thread["id"]: thread for thread in dump["threads"]}
    reports = [report.split(";") for report in line.strip().split("\t")]
    assert len(reports) == 5
    for thread, *expected in reports:
        frames = threads[int(thread)]["frames"]
        callers = frames[[frame["name"] for frame in frames].index("main.stay") + 1:]
        assert [f"{frame['name']}|{frame['file']}|{frame['line']}" for frame in callers] == expected
        assert [bool(frame.get("inlined")) for frame in callers[:3]] == [True, True, False]
    assert all(thread["frames"][-1]["name"] in ROOTS - {"[truncated]"} for thread in dump["threads"])


def parked_dump(pid, **options):
    def attempt():
        dump = json.loads(unspool("dump", "--json", "-p", pid, **options).stdout)
        return sum(thread["frames"][0]["name"] == "[read]" for thread in dump["threads"]) == 6 and dump

    return wait_until(attempt)


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [[], [STRIPPED]] + tools.ALL_VERSIONS * [
    ["-buildmode=pie", STRIPPED], ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"]], ids=" ".join)
def test_stacks_equal_those_of_runtime_callers_for_an_ordinary_user(spawn, version, flags, public_path):
    prefix = NOBODY if os.geteuid() == 0 else []
    process = spawn(*prefix, shutil.copy(build(version, "parked.go", *flags), public_path), ready=True)
    dump = parked_dump(process.pid, prefix=prefix, program=shutil.copy(UNSPOOL, public_path))
    assert_equal_to_callers(dump, process.first_line)


# What busy.go does, a frame that is off the goroutine's stack then, and some of its callers.
WORKS = [
    ("allocate", "runtime.systemstack", ["main.allocate", "runtime.makeslice"]),
    ("clock", "clock_gettime", ["main.clock", "time.Now"]),
    ("grow", "runtime.copystack", ["main.descend", "runtime.morestack", "runtime.newstack"]),
    ("signal", "runtime.sigtramp", ["main.raise", "syscall.Tgkill"]),
]


def assert_true_roots(profile):
    for stack in profile.stacks:
        assert stack[1] in ROOTS, stack
        if {"main.allocate", "main.clock", "main.descend", "main.raise"} & set(stack) and stack[1] != "[truncated]":
            assert stack[1:4] in [("runtime.goexit", "runtime.main", "main.main"),
                                  ("runtime.goexit", "main.grow.func1", "main.descend")], stack
        if "runtime.schedule" in stack:
            assert not any(frame.startswith("main.") for frame in stack), stack


@pytest.mark.parametrize("work, sign, callers", WORKS, ids=[work for work, *_ in WORKS])
def test_other_stacks_lead_back_to_the_goroutine(spawn, version, engine, work, sign, callers):
    process = spawn(build(version, "busy.go", STRIPPED), work, ready=True)

    def is_joined(stack):
        return any(sign in frame for frame in stack) and has_chain(stack, *callers) and stack[1] == "runtime.goexit"

    profile = sample_until(lambda profile: profile.count(is_joined) >= 3 and profile.total > 400, process, engine)
    assert_true_roots(profile)
    expect(profile.share(is_whole_and_named) >= 0.99, profile)


@pytest.mark.sanitized
def test_calls_between_go_and_c(spawn, version, engine):
    process = spawn(build(version, "cgo"), ready=True)
    on_main = ("runtime.goexit", "runtime.main", "main.main")
    expected = {(*on_main, "main.direct", "c_burn")} | {
        (*start, "c_call_back", "main.called", leaf)
        for start in [(*on_main, "main.nested"), ("start_thread", "c_thread")] for leaf in ("main.burn", "c_burn")}
    names = {name for chain in expected for name in chain}

    def chains(profile):
        return {tuple(frame for frame in stack if frame in names) for stack in profile.stacks
                if stack[-1] in ("main.burn", "c_burn") and "[truncated]" not in stack}

    profile = sample_until(lambda found: len(chains(found)) >= len(expected) and found.total > 400, process, engine)
    assert chains(profile) == expected
    expect(profile.share(is_whole_and_named) >= 0.99, profile)


def graph_program(edges):
    """Its functions are inlined, called through tables and deferred, and some have large frames."""
    source = ['package main\nimport "syscall"\nvar sink []int\nvar table [100][]func(uint32) uint32']
    for i, (name, callees) in enumerate(edges.items()):
        calls = "".join(f"if x>>4%3 == {n} {{ return {callee}(x*1103515245>>3) + 1 }}; "
                        for n, callee in enumerate(callees))
        if i % 4 == 1 and callees:
            source.append(f"func init() {{ table[{i}] = append(table[{i}], {', '.join(callees)}) }}")
            calls = f"x = table[{i}][x>>4%{len(callees)}](x*1103515245>>3); "
        chore = ["sink = make([]int, x&31); ", "var room [300]uint32; room[x%300] = x; x += room[x%299]; ",
                 "defer func() { sink = nil }(); ", "", ""][i % 5]
        source.append(f"func {name}(x uint32) uint32 {{ {chore}{calls}return x }}")
    source.append('func main() { syscall.Write(1, []byte("ready\\n")); for i := uint32(0); ; i++ { m0(i * 7919) } }')
    return "\n".join(source) + "\n"


def test_no_chain_is_impossible(spawn, version, engine, tmp_path):
    edges = random_calls(seed=1)
    (tmp_path / "graph.go").write_text(graph_program(edges))
    process = spawn(build(version, tmp_path / "graph.go", STRIPPED), ready=True)
    profile = sample_until(lambda profile: profile.count("main.m0") > 500, process, engine)
    assert_possible_chains(profile, "main.", edges)
    expect(profile.share(is_whole_and_named) >= 0.995, profile)


def test_go_compiler_is_whole_and_named(version, engine, tmp_path):
    edges = random_calls(seed=1, count=40)
    source = graph_program(edges).replace('import "syscall"', "").replace("syscall.Write", "println")
    (tmp_path / "big.go").write_text(source + "".join(
        re.sub(r"\bm(\d+)\b", rf"m\1x{copy}", line) + "\n"
        for copy in range(10) for line in source.split("\n") if line.startswith("func m") and "main()" not in line))
    compiler = go(version, "env", "GOTOOLDIR").strip() + "/compile"
    profile = record(engine, "-r", 997, "--", compiler, "-p", "main", "-o", tmp_path / "big.o", tmp_path / "big.go",
                     env={**os.environ, "GOGC": "50"})
    assert profile.count("cmd/compile/internal/ssa.Compile")
    expect(profile.share(is_whole_and_named) >= 0.995, profile)
    expect(float(re.search(r"([\d.]+)% GC", profile.summary)[1]) > 1, profile.summary)


@pytest.mark.parametrize("claimed", ["go1.99", "go9.26"])
def test_unknown_version_keeps_native_frames_and_says_so(spawn, tmp_path, claimed):
    program = tmp_path / "busy"
    program.write_bytes(build(NEWEST, "busy.go").read_bytes().replace(f"go{NEWEST}".encode(), claimed.encode()))
    program.chmod(0o755)
    result = unspool("dump", "--json", "-p", spawn(program, "clock", ready=True).pid)
    assert result.stderr.count("is not from Go 1.18 to 1.26") == 1
    kinds = {frame["kind"] for thread in json.loads(result.stdout)["threads"] for frame in thread["frames"]}
    assert "native" in kinds and "managed" not in kinds


if tools.ALL_VERSIONS:
    def test_shares_equal_those_of_pprof(spawn, tmp_path):
        process = spawn(build(NEWEST, "shares.go"), tmp_path / "own.pprof", ready=True)
        profile = sample_until(lambda profile: profile.total > 6000, process)
        process.stdin.close()
        assert process.wait(timeout=60) == 0
        table = go(NEWEST, "tool", "pprof", "-top", tmp_path / "own.pprof")
        for name in "main.light", "main.heavy", "main.spin":
            theirs = float(re.search(rf"([\d.]+)% +{name}\b", table)[1]) / 100
            expect(abs(profile.share(name) - theirs) < 0.06, (name, profile.share(name), theirs))

    def test_core_file_has_the_stacks_of_runtime_callers(spawn, version):
        process = spawn(build(version, "parked.go", STRIPPED), ready=True)
        parked_dump(process.pid)
        core = gcore(process)
        dump = json.loads(unspool("dump", "--json", "--core", core).stdout)
        core.unlink()
        assert_equal_to_callers(dump, process.first_line)
