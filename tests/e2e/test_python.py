"""CPython's frames, read from an interpreter that was started with no flags."""
# packages: python3 libpython3.11 util-linux gdb
import json
import os
import pathlib
import re
import shutil
import subprocess

import pytest

import tools
from harness import NOBODY, PROGRAMS, UNSPOOL, build, has_chain, record, unspool, wait_until
from policy import expect
from scripting_support import frame_names, impossible_calls, record_many, threads_of

FOLDER = PROGRAMS / "python"
DEBIAN = "/usr/bin/python3"
VERSIONS = ["debian", "3.14"] + ["3.12", "3.13"] * tools.ALL_VERSIONS


def from_conda(version):
    abi = f"=*_cp{version.replace('.', '')}" if version >= "3.13" else ""
    return tools.conda(f"python-{version}", f"python={version.rstrip('t')}.*{abi}") / "bin/python"


@pytest.fixture(params=VERSIONS)
def python(request):
    return DEBIAN if request.param == "debian" else from_conda(request.param)


@pytest.fixture
def case(python, spawn):
    return lambda name: spawn(python, FOLDER / "cases.py", name, ready=True)


def wait_in(call, pid, thread, *arguments):
    """The thread, once it is blocked in that system call."""
    return wait_until(lambda: (found := threads_of("-p", pid, *arguments)[thread]) and
                      f"[{call}]" in frame_names(found, "wait") and found)


def check_against_traceback(target, threads):
    for expected in json.loads(target.first_line):
        thread = threads[expected["id"]]
        frames = [[frame["name"], frame.get("file"), frame.get("line")] for frame in thread["frames"]
                  if frame["kind"] == "managed"]
        assert frames == expected["frames"]
        assert thread["complete"] and "_PyEval_EvalFrameDefault" not in frame_names(thread)
        assert thread["full_name"] == expected["name"]
    order = next(frame_names(thread) for thread in threads.values() if "compare" in frame_names(thread))
    sort = next(i for i, name in enumerate(order) if "qsort" in name)
    assert order.index("through_c") < order.index("ffi_call") < sort < order.index("compare")


def park(spawn, *command):
    target = spawn(*command, ready=True)
    tasks = pathlib.Path(f"/proc/{target.pid}/task")
    wait_until(lambda: all("pipe" in (task / "wchan").read_text() for task in tasks.iterdir()))
    return target


@pytest.mark.sanitized
def test_parked_threads_match_traceback(python, spawn):
    target = park(spawn, python, FOLDER / "parked.py")
    check_against_traceback(target, threads_of("-p", target.pid))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs another user")
def test_an_ordinary_user_sees_the_same(spawn, public_path):
    target = park(spawn, *NOBODY, DEBIAN, shutil.copy(FOLDER / "parked.py", public_path))
    program = shutil.copy(UNSPOOL, public_path)
    check_against_traceback(target, threads_of("-p", target.pid, prefix=NOBODY, program=program))


def test_a_core_file_has_the_same(spawn):
    """One heap for all threads keeps the file small."""
    target = park(spawn, "env", "MALLOC_ARENA_MAX=1", DEBIAN, FOLDER / "parked.py")
    subprocess.run(["gdb", "-nx", "-batch", "-readnever", "-p", str(target.pid), "-ex", "gcore core"],
                   check=True, capture_output=True, timeout=300)
    target.kill()
    threads = threads_of("--core", "core")
    os.unlink("core")
    check_against_traceback(target, threads)


@pytest.mark.sanitized
def test_no_chain_is_impossible(python, spawn):
    target = spawn(python, FOLDER / "chains.py", 600, ready=True)
    profile = record_many(target, "-r", 2000)
    assert not impossible_calls(profile)
    for name in ("x_p", "x_q", "y_p_leaf", "y_q_leaf", "v_new"):
        expect(profile.count(name), f"no {name}")
    whole = profile.share(lambda stack: has_chain(stack, "<module>", "run", "Runner.run") and
                          "_start" in stack and "[unknown]" not in stack)
    expect(whole >= 0.99, f"{whole} whole and named")


def test_the_kernels_samples_get_no_python_frames(spawn):
    target = spawn(DEBIAN, FOLDER / "chains.py", 600, ready=True)
    profile = record("-p", target.pid, "-d", 0.5, "-r", 999, "--engine", "perf")
    assert profile.count("_PyEval_EvalFrameDefault") and not impossible_calls(profile)
    assert not profile.count(lambda stack: "_PyEval_EvalFrameDefault" in stack and "<module>" in stack)


def test_runtimes_none_gives_the_native_view(spawn):
    target = spawn(DEBIAN, FOLDER / "cases.py", "busy", ready=True)
    thread = threads_of("-p", target.pid, "--runtimes", "none")[target.pid]
    assert "_PyEval_EvalFrameDefault" in frame_names(thread) and not frame_names(thread, "managed")


def test_a_launched_python_has_lines():
    script = "def work():\n    for _ in range(10_000_000): pass\nwork()"
    profile = record("--lines", "-r", 999, "--", DEBIAN, "-c", script)
    assert profile.count(lambda stack: has_chain(stack, "<module> (<string>:3)", "work (<string>:2)")), profile


def test_a_wait_for_the_gil_names_its_holder(case):
    target = case("gil")
    waiter = int(target.first_line.split()[1])
    wait_in("pause", target.pid, target.pid)
    thread = wait_until(lambda: (found := threads_of("-p", target.pid)[waiter]) and
                        found.get("waits_for", {}).get("kind") == "gil" and found)
    assert thread["waits_for"]["owner"] == target.pid
    assert frame_names(thread, "managed")[-1] == "gil.<locals>.wants_the_gil"


def test_collections_count_as_gc(case):
    summary = record("-p", case("collect").pid, "-d", 0.5, "-r", 499).summary
    expect(float(re.search(r"([\d.]+)% GC", summary)[1]) > 90, summary)


def test_a_forked_child(case):
    child = int(case("fork").first_line.split()[1])
    assert frame_names(wait_in("read", child, child), "managed") == ["<module>", "fork"]


def test_the_oldest_of_many_threads(case):
    profile = record("-p", case("crowd").pid, "-d", 0.5, "-r", 499)
    expect(profile.share(lambda stack: has_chain(stack, "Thread.run", "crowd.<locals>.<lambda>", "spin")) > 0.9,
           profile)


@pytest.mark.sanitized
def test_a_chain_past_the_limit_is_cut_off(case):
    target = case("endless")
    thread = wait_in("read", target.pid, target.pid)
    assert not thread["complete"]
    assert set(frame_names(thread, "managed")) == {"endless.<locals>.recurse"}


def test_a_second_interpreter(case):
    target = case("subinterpreter")
    thread = wait_in("read", target.pid, target.pid)
    assert frame_names(thread, "managed") == ["<module>", "subinterpreter", "<module>", "inside"]


def test_a_blocked_event_loop_is_a_stall(spawn):
    target = spawn(DEBIAN, FOLDER / "cases.py", "event_loop", ready=True)
    report = unspool("stalls", "-p", target.pid, "-d", 3).stdout
    expect("event_loop.<locals>.blocks_the_loop" in report, report)


def test_python_in_another_program(python, spawn):
    home = pathlib.Path(python).parents[1]
    library = min([*home.glob("lib/libpython3.*.so.1.0"), *home.glob("lib/*-gnu*/libpython3.*.so.1.0")])
    target = spawn(build("python/embedder.c", "-rdynamic"), library, ready=True,
                   env={**os.environ, "PYTHONHOME": str(home)})
    thread, = (thread for id, thread in threads_of("-p", target.pid).items() if id != target.pid)
    wanted = ["<module>", "script", "ffi_call", "host_callback"]
    assert thread["complete"] and [name for name in frame_names(thread) if name in wanted] == wanted


@pytest.mark.sanitized
@pytest.mark.parametrize("version, offsets, reason", [
    ("0x036300f0", "0", "only 3.11 to"),
    ("0x030e00f0", "1", "free-threaded"),
    ("0x030e00f0", "0,0,0,-1", "makes no sense"),
])
def test_a_build_that_cannot_be_read_gets_one_line(spawn, version, offsets, reason):
    target = spawn(build("python/impostor.c", f"-DVERSION={version}", f"-DOFFSETS={offsets}"), ready=True)
    result = unspool("dump", "-p", target.pid)
    assert result.stderr.count(reason) == 1 and "PyEval_EvalFrameEx" in result.stdout


if tools.ALL_VERSIONS:
    @pytest.mark.parametrize("version, reason", [("3.10", "only 3.11 to"), ("3.14t", "free-threaded")])
    def test_real_builds_that_cannot_be_read(spawn, version, reason):
        target = spawn(from_conda(version), FOLDER / "cases.py", "busy", ready=True)
        result = unspool("dump", "-p", target.pid)
        assert result.stderr.count(reason) == 1 and "_PyEval_EvalFrameDefault" in result.stdout
