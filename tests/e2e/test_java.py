"""HotSpot, started with no flag for our sake, against jstack and against programs whose calls are known."""
# packages: util-linux binutils
import hashlib
import json
import os
import pathlib
import random
import re
import resource
import shutil
import signal
import subprocess

import pytest

import tools
from harness import BUILT, NOBODY, PROGRAMS, UNSPOOL, build, has_chain, record, unspool, wait_until
from managed_support import assert_possible_chains, is_whole_and_named, random_calls, sample_until
from native import thread_states
from policy import expect
from scripting_support import threads_of
from stepping import record_stepped

NEWEST = 25
SOURCES = PROGRAMS / "java"
STAY = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Parked::stay"]
MIXED = ["-XX:CompileCommand=quiet", *(f"-XX:CompileCommand=exclude,Graph::*{digit}" for digit in "37")]
pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="conda-forge's JDKs are for x86-64")


def home(version):
    return tools.conda(f"jdk{version}", f"openjdk={version}") / "lib/jvm"


@pytest.fixture(params=[11, 17, 21, NEWEST] if tools.ALL_VERSIONS else [NEWEST])
def version(request):
    return request.param


def compiled(name, source):
    """The folder of a program's classes, which every version can run."""
    folder = BUILT / hashlib.sha1(source.encode()).hexdigest()[:12]
    if not folder.exists():
        scratch = BUILT / f"{folder.name}-{os.getpid()}"
        scratch.mkdir(parents=True)
        (scratch / f"{name}.java").write_text(source, encoding="utf-8")
        subprocess.run([home(NEWEST) / "bin/javac", "-J-XX:TieredStopAtLevel=1", "--release", "11", "-d", scratch,
                        scratch / f"{name}.java"], check=True, timeout=300)
        try:
            scratch.rename(folder)
        except OSError:
            shutil.rmtree(scratch)
    return folder


def program(name):
    return compiled(name, (SOURCES / f"{name}.java").read_text(encoding="utf-8"))


@pytest.fixture
def java(spawn, version):
    def start(classes, *arguments, flags=(), prefix=()):
        return spawn(*prefix, home(version) / "bin/java", "-Xmx256m", *flags, "-cp", classes, *arguments,
                     ready=True)

    return start


def callback_library():
    return build("java/callback.c", "-shared", "-fPIC", "-fno-optimize-sibling-calls", name="libcallback.so")


def parked_threads(pid, **options):
    """The dump, and its threads of the program by their names, once all of those are blocked."""
    def attempt():
        dump = json.loads(unspool("dump", "--json", "-p", pid, **options).stdout)
        threads = {thread["full_name"]: thread for thread in dump["threads"] if thread["name"].startswith("test ")}
        return all(thread["frames"][0]["name"] == "[futex]" for thread in threads.values()) and (dump, threads)

    return wait_until(attempt)


def plain(text):
    """jstack mangles some characters beyond ASCII."""
    return re.sub(r"[^\0-\x7f]+", "?", text)


def java_frames(thread):
    """Stubs have no dot in their names."""
    return [(plain(frame["name"]), os.path.basename(frame.get("file", "")), frame.get("line", 0))
            for frame in thread["frames"] if frame["kind"] == "managed" and "." in frame["name"]]


def jstack(version, pid):
    text = subprocess.run([home(version) / "bin/jstack", "-J-Dfile.encoding=UTF-8", "-J-Dstdout.encoding=UTF-8",
                           "-J-XX:TieredStopAtLevel=1", str(pid)], check=True, timeout=120,
                          stdout=subprocess.PIPE).stdout
    text = plain(text.decode(errors="replace"))
    stacks = {}
    for block in text.split("Found one Java-level deadlock")[0].split("\n\n"):
        if title := re.match(r'"(test .*)" #', block):
            stacks[title[1]] = [
                (re.sub(r"/0x[0-9a-f]+", "", name), file, int(line or 0))
                for name, file, line in re.findall(r"\tat (.*)\((?:.*/)?(?:(\S+):(\d+)|.*)\)", block)]
    return stacks


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [
    ["-XX:+UseG1GC"],
    ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UseCompressedOops", "-XX:-UsePerfData"],
    ["-Xint", "-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UseCompactObjectHeaders"],
], ids=["c2", "c1", "interpreter"])
def test_stacks_equal_those_of_jstack(java, version, flags):
    process = java(program("Parked"), "Parked", callback_library(), flags=STAY + flags)
    dump, threads = parked_threads(process.pid)
    expected = jstack(version, process.pid)
    assert len(expected) == len(threads) == 14 and "test reflection é" in threads
    unusual = threads["test interpreted, with a long name: é ☕ 𝒳"]
    assert "Parked.größe𝒳" in [frame["name"] for frame in unusual["frames"]]
    for name, thread in threads.items():
        assert java_frames(thread) == expected[plain(name)]
    assert all(thread["frames"][-1]["name"] != "[truncated]" for thread in threads.values())

    for name in "test compiled", "test deoptimized":
        inlined = [frame["name"] for frame in threads[name]["frames"] if frame.get("inlined")]
        assert ("Parked.inner" in inlined) == ("-Xint" not in flags)
    names = [frame["name"] for frame in threads["test callback"]["frames"]]
    assert has_chain(names, "call_java", "Java_Parked_callBack", "Parked.callBack")
    assert has_chain(names, "Parked.stay", "call_stub")


def test_locks_have_their_owners_for_an_ordinary_user(java, public_path):
    prefix = NOBODY if os.geteuid() == 0 else []
    classes = shutil.copytree(program("Parked"), public_path / "classes")
    process = java(classes, "Parked", shutil.copy(callback_library(), public_path), prefix=prefix)
    dump, threads = parked_threads(process.pid, prefix=prefix, program=shutil.copy(UNSPOOL, public_path))
    ids = {name.split()[1]: thread["id"] for name, thread in threads.items()}
    waits = {name.split()[1]: thread.get("waits_for", {}) for name, thread in threads.items()}
    for wait in waits.values():
        wait.pop("address", None)
    lock = "java.util.concurrent.locks.ReentrantLock$NonfairSync"
    assert waits["left"] == {"kind": "monitor", "owner": ids["right"], "object": "Parked$Right"}
    assert waits["right"] == {"kind": "monitor", "owner": ids["left"], "object": "Parked$Left"}
    assert waits["notified"] == {"kind": "monitor", "owner": ids["holder"], "object": "java.lang.Object"}
    assert waits["lock"] == {"kind": "lock", "owner": ids["holder"], "object": lock}
    assert waits["abandoned"]["object"] == lock and "owner" not in waits["abandoned"]
    assert "owner" not in waits["latch"] and "owner" not in waits["holder"]
    assert [sorted(cycle) for cycle in dump["deadlocks"]] == [sorted([ids["left"], ids["right"]])]


@pytest.mark.sanitized
def test_core_file_has_the_live_frames_and_locks(java):
    if pathlib.Path("/proc/sys/kernel/core_pattern").read_text()[0] in "|/":
        pytest.skip("the kernel sends cores elsewhere; set kernel.core_pattern to 'core'")
    process = java(program("Parked"), "Parked", callback_library(), flags=[*STAY, "-Xmx16m", "-XX:+UseSerialGC"])
    dump, live = parked_threads(process.pid)
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    process.send_signal(signal.SIGXCPU)  # The JVM has no handler for it.
    process.wait(120)
    core, = pathlib.Path().glob("core*")
    saved = json.loads(unspool("dump", "--json", "--core", core).stdout)
    core.unlink()
    threads = {thread.get("full_name"): thread for thread in saved["threads"]}
    for name, thread in live.items():
        assert java_frames(threads[name]) == java_frames(thread)
    assert len(saved["deadlocks"]) == 1


@pytest.mark.sanitized
def test_damaged_tables_give_no_crash_or_hang(java):
    process = java(program("Parked"), "Parked", callback_library(), flags=[*STAY, "-Xmx16m", "-Xshare:off"])
    _, threads = parked_threads(process.pid)
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: set(thread_states(process.pid)) == {"T"})
    rng = random.Random(1)
    maps = [line.split() for line in pathlib.Path(f"/proc/{process.pid}/maps").read_text().splitlines()]
    # Code, metaspace, the heap and what the VM has from malloc; not the stacks, which lie above a small guard.
    ranges = [[int(bound, 16) for bound in fields[0].split("-")] for fields in maps if len(fields) == 5]
    writable = [fields[1][1] == "w" for fields in maps if len(fields) == 5]
    spans = [span for below, span, is_writable in zip(ranges, ranges[1:], writable[1:])
             if is_writable and not (below[1] == span[0] and below[1] - below[0] <= 16384)]
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        for damage in 100, 1000, 5000:
            for start, end in spans:
                for _ in range(damage):
                    os.pwrite(memory.fileno(), rng.randbytes(2), rng.randrange(start, min(end, start + (1 << 20)), 2))
            dump = json.loads(unspool("dump", "--json", "-p", process.pid, timeout=60).stdout)
            assert {thread["id"] for thread in threads.values()} <= {thread["id"] for thread in dump["threads"]}
    assert not all(thread["complete"] for thread in dump["threads"])


def test_unknown_version_keeps_native_frames_and_says_so(java, version):
    process = java(program("Parked"), "Parked", callback_library())
    parked_threads(process.pid)
    library = next(line.split() for line in open(f"/proc/{process.pid}/maps") if line.endswith("/libjvm.so\n"))
    symbols = subprocess.run(["nm", library[5]], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    offset = int(re.search(r"(\w+) . _ZN19Abstract_VM_Version17_vm_major_versionE", symbols)[1], 16)
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), bytes([99]), int(library[0].split("-")[0], 16) + offset)
    result = unspool("dump", "-p", process.pid)
    assert result.stderr.count("Java 99 is not among the versions") == 1
    assert "Unsafe_Park" in result.stdout and "Parked.stay" not in result.stdout


def graph_program(edges):
    """Its methods call each other in every way, and use stubs, locks and exceptions."""
    rng = random.Random(1)
    source = []
    chores = ["x += TEXT.indexOf((char) (x & 127))", "System.arraycopy(ARRAY, 0, ARRAY, 1, x & 255)",
              "sink = new int[x & 15]", "x += (int) Math.log(x & 1023)", "x += OTHER.compareTo(TEXT)",
              "x += (int) System.nanoTime() & 1", "x += Runtime.getRuntime().freeMemory() > 0 ? 1 : 0", "x *= 31"]
    for i, callees in enumerate(edges.values()):
        arguments = "x * 1103515245 + 12345 >>> 3, a, b, c, d, e, f"
        calls = [f"Graph.{callee}({arguments})" for callee in callees] or ["x"]
        if rng.random() < 0.3:
            objects = ", ".join(f"(x, a, b, c, d, e, f) -> {call}" for call in calls)
            source.append(f"static final Call[] TABLE{i} = {{{objects}}};")
            body = f"return TABLE{i}[(x >>> 4) % {len(calls)}].call(x, a, b, c, d, e, f) + 1;"
        else:
            body = "".join(f"if ((x >>> 4) % 3 == {n}) return {call} + 1; " for n, call in enumerate(calls))
            body += "return x;"
        if rng.random() < 0.1:
            body = f"try {{ {body} }} catch (RuntimeException error) {{ return 0; }}"
        if rng.random() < 0.1:
            body = f"if ((x & 0xfff) == 0) throw ERROR; {body}"
        source.append(f"static {rng.choice(['', '', '', 'synchronized '])}int m{i}(int x, int a, int b, int c, "
                      f"int d, int e, int f) {{ {rng.choice(chores)}; {body} }}")
    return """public class Graph {
        interface Call { int call(int x, int a, int b, int c, int d, int e, int f); }
        static final RuntimeException ERROR = new RuntimeException();
        static final int[] ARRAY = new int[300];
        static String TEXT = "some text ".repeat(9), OTHER = TEXT + "!";
        static Object sink;
        public static void main(String[] arguments) {
            System.out.println("ready");
            for (int i = 0; ; i++)
                try { m0(i * 7919, 1, 2, 3, 4, 5, 6); } catch (RuntimeException error) { }
        }
        """ + "\n".join(source) + "}"


@pytest.mark.parametrize("flags", [[], ["-Xint"], MIXED],
                         ids=["compiled", "interpreted", "mixed"])
def test_no_chain_is_impossible(java, engine, flags):
    edges = random_calls(seed=1)
    process = java(compiled("Graph", graph_program(edges)), "Graph", flags=flags)
    profile = sample_until(lambda profile: profile.count("Graph.m0") > 500, process, engine)
    assert_possible_chains(profile, "Graph.", edges)
    expect(profile.share(is_whole_and_named) >= 0.995, profile)


@pytest.mark.parametrize("flags", [[], MIXED], ids=["compiled", "mixed"])
def test_no_instruction_gives_an_impossible_chain(java, flags):
    edges = random_calls(seed=1)
    process = java(compiled("Graph", graph_program(edges)), "Graph", flags=flags)
    sample_until(lambda profile: profile.count("Graph.m0") > 500, process)
    main = next(thread for thread in threads_of("-p", process.pid).values() if thread.get("full_name") == "main")
    profile = record_stepped(process, thread=main["id"])
    assert_possible_chains(profile, "Graph.", edges)
    expect(profile.share(is_whole_and_named) >= 0.998, profile)


@pytest.mark.sanitized
def test_javac_is_whole_and_named(java, engine):
    process = java(program("Busy"), "Busy", "compile", SOURCES / "Parked.java")
    entry = "com.sun.tools.javac.main.Main.compile"
    profile = sample_until(lambda profile: profile.count(entry) > 500, process, engine)
    for stack in profile.stacks:
        if entry in stack and "[truncated]" not in stack:
            assert has_chain(stack, "call_stub", "Busy.main", "Busy.compile"), stack
    expect(profile.share(is_whole_and_named) >= 0.995, profile)
    expect(float(re.search(r"([\d.]+)% JIT", profile.summary)[1]) > 5, profile.summary)
    assert "perf map" not in profile.summary and "perfmap" not in profile.summary


@pytest.mark.sanitized
def test_unloaded_code_takes_no_other_name(java, engine):
    process = java(program("Busy"), "Busy", "unload", flags=["-XX:+UseSerialGC"])

    def plugins(profile):
        return {frame for stack in profile.stacks for frame in stack if re.search(r"\.work\d+$", frame)}

    profile = sample_until(lambda profile: len(plugins(profile)) >= 15, process, engine)
    for stack in profile.stacks:
        serials = {serial for frame in stack if "Plugin" in frame for serial in re.findall(r"\d{4}", frame)}
        assert len(serials) <= 1, stack
        for serial in serials:
            assert ("Busy.runEven" if int(serial) % 2 else "Busy.runOdd") not in stack, stack


def test_collections_count_as_gc(java):
    process = java(program("Busy"), "Busy", "collect", flags=["-XX:+UseG1GC"])
    profile = sample_until(lambda profile: profile.total > 300, process)
    expect(float(re.search(r"([\d.]+)% GC", profile.summary)[1]) > 30, profile.summary)


@pytest.mark.parametrize("version", [21, NEWEST] if tools.ALL_VERSIONS else [NEWEST])
def test_virtual_thread_is_whole_or_marked(java):
    process = java(program("Busy"), "Busy", "virtual")
    profile = sample_until(lambda profile: profile.count("Busy.spin") > 300, process)
    for stack in profile.stacks:
        if "Busy.descend" in stack or "Busy.spin" in stack:
            assert "[truncated]" in stack or {"Busy.task", "java.lang.VirtualThread.run"} <= set(stack), stack
    assert profile.count(lambda stack: "Busy.descend" in stack and "[truncated]" in stack)


def test_launched_program_is_named_from_its_start(version):
    profile = record("-r", 997, "--", home(version) / "bin/javac", "-encoding", "UTF-8", "-d", ".",
                     SOURCES / "Busy.java")
    assert profile.count("com.sun.tools.javac.Main.main")
    assert "cannot be read" not in profile.summary
    expect(profile.share(is_whole_and_named) >= 0.98, profile)
