"""Core files, against what the same process showed while it lived."""
# packages: gdb zstd
import json
import os
import pathlib
import resource
import shutil
import signal
import subprocess

import pytest
from harness import NOBODY, build, unspool, wait_until
from mono_support import runtime
from native import publish, thread_states

pytestmark = pytest.mark.sanitized


def threads_of(*arguments, **options):
    result = unspool("dump", "--json", *arguments, **options)
    return {thread["id"]: thread for thread in json.loads(result.stdout)["threads"]}, result.stderr


def frames(thread):
    return [(frame["name"], frame.get("line")) for frame in thread["frames"]]


def names(thread):
    return [frame["name"] for frame in thread["frames"]]


def start_parked(spawn, *command):
    """Returns the process and its threads, once they stay where they are."""
    process = spawn(*command, ready=True,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2))

    def settled():
        before, after = (threads_of("-p", process.pid)[0] for _ in range(2))
        return set(thread_states(process.pid)) == {"S"} and before == after and after

    return process, wait_until(settled)


def crash(process):
    if pathlib.Path("/proc/sys/kernel/core_pattern").read_text()[0] in "|/":
        pytest.skip("the kernel sends cores elsewhere; set kernel.core_pattern to 'core'")
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.wait(60) == -signal.SIGSEGV
    core, = pathlib.Path().glob("core*")
    return core.resolve()


def gcore(process):
    subprocess.run(["gdb", "-batch", "-nx", "--readnever", "-p", str(process.pid), "-ex", "gcore saved"],
                   check=True, capture_output=True, timeout=300)
    return pathlib.Path("saved").resolve()


@pytest.fixture
def program(tmp_path):
    return pathlib.Path(shutil.copy(build("native/crashing.c", "-g"), tmp_path))


def test_a_kernel_core_has_the_live_frames_and_marks_the_crash(spawn, program):
    process, live = start_parked(spawn, program)
    core = crash(process)
    saved, warnings = threads_of("--core", core)
    assert saved.keys() == live.keys() and len(live) == 4 and not warnings
    crashed, = (thread for thread in saved.values() if "signal" in thread)
    assert crashed["signal"] == "SIGSEGV" and names(crashed)[:2] == ["fault", "run_crash"]
    for number, thread in saved.items():
        assert thread["complete"] and (thread is crashed or frames(thread) == frames(live[number]))
    assert f'Thread {crashed["id"]} "crashing" (crashed with SIGSEGV)' in unspool("dump", "--core", core).stdout

    subprocess.run(["zstd", "-q", core, "-o", "packed"], check=True)
    assert threads_of("--core", "packed") == (saved, "")


def test_gcores_core_has_the_live_frames_for_an_ordinary_user(spawn, public_path):
    tool, program = publish(public_path, build("native/crashing.c", "-g"))
    process, live = start_parked(spawn, *NOBODY, program)
    core = shutil.move(gcore(process), public_path)
    saved, warnings = threads_of("--core", core, prefix=NOBODY, program=tool)
    assert {number: frames(thread) for number, thread in saved.items()} == \
        {number: frames(thread) for number, thread in live.items()}
    assert not warnings and not any("signal" in thread for thread in saved.values())


def test_managed_frames_come_out_of_a_core(spawn):
    process, live = start_parked(spawn, runtime("6.8"), build("mono/Parked.cs"))
    saved, _ = threads_of("--core", gcore(process))
    assert "Parked:Compare (int,int)" in names(saved[process.pid])
    assert frames(saved[process.pid]) == frames(live[process.pid])


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_another_build_gives_no_names_until_the_original_is_found(spawn, tmp_path, flags):
    original = build("native/crashing.c", *flags)
    program = pathlib.Path(shutil.copy(original, tmp_path))
    process, live = start_parked(spawn, program)
    core = crash(process)
    shutil.copy(build("native/crashing.c", "-O0", *flags), program)
    saved, warnings = threads_of("--core", core)
    assert f"{program} is another build" in warnings and "--symbols" in warnings
    assert names(saved[process.pid])[:2] == ["[poll]", "poll"] and not saved[process.pid]["complete"]
    assert not any("wait_deep" in names(thread) for thread in saved.values())
    program.unlink()
    assert f"{program} is not here" in threads_of("--core", core)[1]
    saved, warnings = threads_of("--core", core, "--symbols", original.parent)
    assert frames(saved[process.pid]) == frames(live[process.pid]) and not warnings


def test_a_cut_core_gives_true_beginnings_or_a_reason(spawn, program):
    core = crash(start_parked(spawn, program)[0])
    whole, _ = threads_of("--core", core)
    size = core.stat().st_size
    for share in (0.98, 0.9, 0.7, 0.5, 0.3, 0.1):
        os.truncate(core, int(size * share))
        saved, warnings = threads_of("--core", core)
        assert "is cut short" in warnings and saved.keys() == whole.keys()
        for number, thread in saved.items():
            found = [name for name in names(thread) if not name.startswith("[")]
            assert found == [name for name in names(whole[number]) if not name.startswith("[")][:len(found)]
    os.truncate(core, 200)
    assert "cut short" in unspool("dump", "--core", core, status=1).stderr


def test_what_is_no_core_is_refused_by_name(program, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("main;f 1\n" * 9)
    subprocess.run(["zstd", "-q", tmp_path / "text"], check=True)
    for path, cause in ((program, "a program or a library"), (tmp_path / "empty", "ulimit -c"),
                        (tmp_path / "text", "no ELF core"), (tmp_path / "text.zst", "no core"),
                        (tmp_path, "no regular file"), (tmp_path / "absent", "No such file")):
        assert cause in unspool("dump", "--core", path, status=1).stderr
    assert "more than one target" in unspool("dump", "--core", program, "-p", 1, status=2).stderr
