"""The whole tool with lib/target/darwin, on the Mach double, sampling Mach-O code that really runs."""
import collections
import json
import os
import pathlib
import re
import shutil
import signal
import struct
import subprocess
import tempfile
import time

import pytest
from harness import NOBODY, ROOT, UNSPOOL, Folded, unspool, wait_until
from macho import PROGRAMS, TOOLS, link, llvm, output

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the double runs x86-64 code")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")

TOOL = TOOLS / "unspool_on_double"
WORK = ("round_of_work", "with_large_frame", "with_saved_registers", "with_alloca", "leaf")
EXEC_OTHER = "exec loader cached system /usr/lib/system/libsystem_pthread.dylib load other"
Ledger = collections.namedtuple("Ledger", "rights buffers suspended suspensions states failures misuses")


@pytest.fixture(scope="session")
def built():
    """A folder that any user can read, with the loader and the images."""
    folder = pathlib.Path(tempfile.mkdtemp(prefix="unspool-test-"))
    folder.chmod(0o755)
    output("gcc", "-O1", "-D_GNU_SOURCE", "-pthread", "-o", folder / "loader", PROGRAMS / "loader.c")
    link(folder / "system", PROGRAMS / "system.s",
         linker=["-dylib", "-install_name", "/usr/lib/system/libsystem_pthread.dylib"])
    link(folder / "app", PROGRAMS / "app.c", "-g", "-fomit-frame-pointer", linker=["-execute"])
    link(folder / "framed", PROGRAMS / "app.c", "-fno-omit-frame-pointer")
    link(folder / "other", PROGRAMS / "app.c", "-fomit-frame-pointer", "-Dround_of_work=other_work")
    link(folder / "bare", PROGRAMS / "app.c", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables",
         "-fno-unwind-tables")
    yield folder
    shutil.rmtree(folder)


class Mac:
    """Starts programs under the loader, and runs unspool on the double."""

    def __init__(self, built, spawn, folder):
        self.built, self.spawn, self.ledger_path = built, spawn, folder / "ledger"

    def command(self, steps, app="load app"):
        """The system's library is in the shared cache, and so in no file."""
        words = f"cached system /usr/lib/system/libsystem_pthread.dylib {app} {steps}".split()
        images = {"system", "app", "framed", "other", "bare", "loader"}
        return [self.built / "loader", *(self.built / word if word in images else word for word in words)]

    def start(self, steps="thread worker busy say ready main idle", prefix=(), **options):
        process = self.spawn(*prefix, *self.command(steps, **options), ready=True)

        def has_settled():
            tasks = pathlib.Path(f"/proc/{process.pid}/task").iterdir()
            return all((task / "syscall").read_text().startswith("34 ") or
                       int((task / "schedstat").read_text().split()[0]) > 10**7 for task in tasks)

        wait_until(has_settled)
        return process

    def environment(self, **settings):
        return {**os.environ, "DOUBLE_LEDGER": str(self.ledger_path),
                **{f"DOUBLE_{name.upper()}": str(value) for name, value in settings.items()}}

    @property
    def ledger(self):
        written = self.ledger_path.read_bytes() if self.ledger_path.exists() else b""
        return Ledger(*struct.unpack("7q", written.ljust(56, b"\0")))

    def check_ledger(self, stderr):
        """Every run must give back all that it took."""
        assert self.ledger[:3] == (0, 0, 0) and not self.ledger.misuses, (self.ledger, stderr)

    def run(self, *arguments, status=0, prefix=(), program=TOOL, **settings):
        result = unspool(*arguments, status=status, prefix=prefix, program=program,
                         env=self.environment(**settings))
        self.check_ledger(result.stderr)
        return result

    def record(self, *arguments, **options):
        result = self.run("record", *arguments, **options)
        profile = Folded(result.stdout)
        profile.summary = result.stderr
        return profile

    def sample(self, target, *arguments, captures=5, then=None, **settings):
        """Goes on for a number of captures, however slow the machine is. `then` ends the run."""
        self.ledger_path.unlink(missing_ok=True)
        profiler = self.spawn(TOOL, "record", "-p", target.pid, "-r", 999, *arguments, stderr=subprocess.PIPE,
                              env=self.environment(**settings))
        wait_until(lambda: self.ledger.states >= captures or profiler.poll() is not None, timeout=120)
        (then or profiler.terminate)()
        stdout, stderr = profiler.communicate(timeout=120)
        assert profiler.returncode == 0, stderr
        self.check_ledger(stderr)
        profile = Folded(stdout)
        profile.summary = stderr
        return profile


@pytest.fixture
def mac(built, spawn, public_path):
    return Mac(built, spawn, public_path)


def is_part_of(stack, *whole):
    return len(stack) >= 3 and stack == whole[:len(stack)]


def is_work(stack):
    return is_part_of(stack, "worker", "thread_start", "busy", *WORK)


@pytest.mark.parametrize("app", ["load app", "load framed", "load bare", "cached app /usr/lib/libapp.dylib",
                                 "unlisted app", "dyld app"])
def test_every_stack_is_whole_and_right(mac, app):
    profile = mac.sample(mac.start(app=app), "-m", "wall", "-t", "worker", captures=150)
    assert profile.share(is_work) == 1 and len(profile.stacks) > 1, profile
    assert "mach" in profile.summary and mac.ledger.suspensions


def test_cpu_mode_counts_cpu_time(mac):
    profile = mac.record("-r", 200, "--", *mac.command("threads worker some 2 main some cpu_time"))
    used = float(re.search(r"used (\S+)", profile.summary)[1])
    assert 0.6 * used <= profile.total / 200 <= used + 0.05


def test_cpu_mode_leaves_sleepers_alone(mac):
    profile = mac.sample(mac.start())
    assert profile.share(is_work) == 1 and mac.ledger.states == mac.ledger.suspensions, profile


def test_a_sleeping_thread_is_read_once_and_never_suspended(mac):
    target = mac.start("thread sleeper idle say ready main idle")
    profile = mac.sample(target, "-m", "wall", captures=2, then=lambda: (time.sleep(0.5), target.kill()))
    assert set(profile.stacks) == {("loader", "start", "idle", "nap"),
                                   ("sleeper", "thread_start", "idle", "nap")}
    assert (mac.ledger.states, mac.ledger.suspensions) == (2, 0)


def test_cpp_names_are_demangled(mac, tmp_path):
    app = link(tmp_path / "cpp", PROGRAMS / "app.c", "-Dround_of_work=_ZN5space4workEv", "-Dbusy=i")
    profile = mac.sample(mac.start("thread worker i say ready main idle", app=f"load {app}"), captures=20)
    assert profile.count(lambda stack: stack[2:4] == ("i", "space::work()")), profile


def test_dump_shows_every_thread(mac):
    target = mac.start()
    text = mac.run("dump", "-p", target.pid, "--json").stdout
    assert json.loads(text) and all(word in text for word in ["worker", "busy", "nap", "sleeping", "running"])


def test_a_deep_stack_is_whole(mac):
    target = mac.start("thread worker deep say ready main idle")
    profile = mac.sample(target, captures=6)
    assert set(profile.stacks) == {("worker", "thread_start", "deep") + ("recurse",) * 20001}


def test_a_walk_goes_through_a_signal_handler(mac):
    target = mac.start("traps thread worker signalled say ready main idle")
    profile = mac.sample(target)
    expected = "worker", "thread_start", "signalled", "trapping", "_sigtramp", "handler"
    assert set(profile.stacks) == {expected}


def test_launch_passes_on_status_signals_and_output(mac):
    profile = mac.record("-r", 499, "--", *mac.command("signals variable MONO_DEBUG main some exit 7"),
                         status=7)
    assert profile.share(lambda stack: is_part_of(stack, "loader", "start", "some", *WORK)) > 0.8, profile
    assert "blocked=0 pipe_ignored=0" in profile.summary and "MONO_DEBUG=" in profile.summary


@pytest.mark.parametrize("command, status", [("/no/such/program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run(mac, command, status):
    assert command in mac.run("record", "--", command, status=status).stderr


def test_a_launch_that_is_denied_never_runs(mac):
    result = mac.run("record", "--", *mac.command("say ran"), status=1, fail="task_for_pid 1")
    assert "ran\n" not in result.stderr + result.stdout and "cannot sample loader" in result.stderr


@pytest.mark.parametrize("change", ["unload load other", EXEC_OTHER])
def test_code_that_takes_the_place_of_other_code_gets_its_own_names(mac, change):
    profile = mac.record("-r", 499, "--", *mac.command(f"main some {change} threads second some 1"))
    assert profile.count(lambda stack: stack[0] == "loader" and "round_of_work" in stack), profile
    assert profile.count(lambda stack: stack[0] == "second" and "other_work" in stack), profile
    assert not profile.count(lambda stack: stack[0] == "second" and "round_of_work" in stack), profile


def test_children_are_followed_unless_told_not_to(mac):
    command = mac.command("fork fork main some")
    assert mac.record("--", *command).share("some") > 0.5
    assert not mac.record("--no-children", "--", *command).count("some")


def test_a_child_is_followed_through_an_exec_and_a_passing_refusal(mac):
    command = mac.command(f"fork main some {EXEC_OTHER} main some main some")
    profile = mac.record("--", *command, fail="task_for_pid 3")
    assert profile.count("other_work") and mac.ledger.failures and "left out" not in profile.summary


def test_children_that_are_denied_get_one_warning(mac):
    profile = mac.record("--", *mac.command("fork fork main some main some main some"),
                         fail="later_task_for_pid 1")
    assert profile.summary.count("a child is left out: cannot sample loader") == 1
    assert mac.ledger.failures <= 6


def test_an_exec_that_is_denied_ends_the_profile_and_not_the_command(mac):
    command = mac.command(f"main some {EXEC_OTHER} main some main some exit 5")
    profile = mac.record("--", *command, fail="later_task_for_pid 1", status=5)
    assert profile.count("round_of_work") and not profile.count("other_work")
    assert "after an exec" in profile.summary


def test_threads_that_come_and_go(mac):
    profile = mac.record("-r", 999, "--", *mac.command("threads brief brief 150"))
    assert profile.count(lambda stack: is_part_of(stack, "brief", "thread_start", "brief", *WORK)), profile


def test_the_targets_death_ends_the_profile(mac):
    target = mac.start()
    assert mac.sample(target, then=target.kill).count(is_work)


@pytest.mark.parametrize("failure", [
    "task_threads 3", "task_info 1", "thread_info 7", "thread_suspend 3", "thread_get_state 3",
    "stack_read 1", "short_read 3", "vm_region_recurse_64 1"])
def test_a_failing_call_costs_samples_and_nothing_else(mac, failure):
    target = mac.start()
    profile = mac.sample(target, "-m", "wall", "-t", "worker", captures=20, fail=failure)
    assert mac.ledger.failures and target.poll() is None
    assert profile.share(lambda stack: is_work(stack) or stack[1] == "[truncated]") == 1, profile


@pytest.mark.parametrize("every", [2, 5])
def test_unreadable_headers_and_tables_do_not_stop_sampling(mac, every):
    profile = mac.sample(mac.start(), fail=f"vm_read_overwrite {every}")
    assert mac.ledger.failures and profile.total


@pytest.mark.parametrize("event, status", [
    *((f"signal {number}", 0) for number in map(int, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])),
    (f"signal {int(signal.SIGUSR1)}", 0),
    *((f"signal {number}", -number) for number in map(int, [signal.SIGQUIT, signal.SIGPROF, signal.SIGVTALRM])),
    ("crash", -signal.SIGABRT), ("exit", 42), ("no_memory", 1)])
def test_no_thread_stays_suspended_however_unspool_ends(mac, event, status):
    environment = {**mac.environment(in_hold=event), "ASAN_OPTIONS": "detect_leaks=0"}
    unspool("record", "-p", mac.start().pid, program=TOOL, env=environment, status=status,
            prefix=["env", "--default-signal", "prlimit", "--core=0"])
    assert (mac.ledger.failures, mac.ledger.suspended, mac.ledger.misuses) == (1, 0, 0)


def test_sigkill_is_the_one_end_that_leaves_a_thread_suspended(mac):
    unspool("record", "-p", mac.start().pid, program=TOOL, env=mac.environment(in_hold="signal 9"), status=-9)
    assert mac.ledger.suspended == 1


def test_no_thread_stays_suspended_while_unspool_is_stopped(mac, spawn):
    # The kernel drops SIGTSTP for an orphaned process group, and a group of its own is none.
    profiler = spawn("env", "--default-signal", TOOL, "record", "-q", "-p", mac.start().pid, process_group=0,
                     env=mac.environment(in_hold=f"signal {int(signal.SIGTSTP)}"))
    assert os.WIFSTOPPED(os.waitpid(profiler.pid, os.WUNTRACED)[1])
    stopped = mac.ledger
    assert stopped.suspended == 0
    profiler.send_signal(signal.SIGCONT)
    wait_until(lambda: mac.ledger.suspensions > stopped.suspensions + 2)
    profiler.terminate()
    assert Folded(profiler.communicate(timeout=60)[0]).count(is_work)


@pytest.mark.parametrize("settings, words", [
    ({"signing": 0x04000000}, ["System Integrity Protection"]),
    ({"signing": 0x00010000}, ["hardened runtime", "com.apple.security.get-task-allow"]),
    ({"signing": 0x00010004}, ["com.apple.security.cs.debugger"]),
    ({"flags": 0x20000}, ["Rosetta", "arm64"]),
    ({"flags": 0x4}, ["32-bit"])])
def test_a_refusal_names_cause_and_remedy(mac, settings, words):
    result = mac.run("record", "-p", mac.start().pid, status=1, fail="task_for_pid 1", **settings)
    assert all(word in result.stderr for word in words) and re.fullmatch(r".*; .*\n", result.stderr)


@needs_root
@pytest.mark.parametrize("owner, signing, words", [((), 4, ["another user", "sudo"]),
                                                   (NOBODY, 0, ["sudo", "get-task-allow"]),
                                                   (NOBODY, 4, ["DevToolsSecurity"])])
def test_a_refusal_for_an_ordinary_user(mac, public_path, owner, signing, words):
    result = mac.run("record", "-p", mac.start(prefix=owner).pid, status=1, prefix=NOBODY,
                     program=shutil.copy(TOOL, public_path), fail="task_for_pid 1", signing=signing)
    assert all(word in result.stderr for word in words)


def test_a_process_that_is_not_there(mac):
    assert "there is no process" in mac.run("record", "-p", 2**31 - 1, status=1).stderr
    ended = subprocess.Popen(["true"])
    os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
    assert "has ended" in mac.run("record", "-p", ended.pid, status=1).stderr
    ended.wait()


def test_a_process_is_found_by_its_whole_name(mac, spawn, tmp_path):
    name = f"longer-than-the-kernel-keeps-{os.getpid()}"
    command = [shutil.copy(mac.built / "loader", tmp_path / name), *mac.command("say ready main idle")[1:]]
    assert "no process is named" in mac.run("dump", "-p", name, status=1).stderr
    first = spawn(*command, ready=True)
    assert str(first.pid) in mac.run("dump", "-p", name).stdout
    second = spawn(*command, ready=True)
    refusal = mac.run("dump", "-p", name, status=1).stderr
    assert str(first.pid) in refusal and str(second.pid) in refusal


@pytest.mark.parametrize("option", ["--engine=perf", "--unwind=libunwind"])
def test_what_only_linux_has_is_refused(mac, option):
    result = mac.run("record", "-d", 0.1, option, "-p", mac.start().pid, status=2)
    assert re.fullmatch(r".*; .*\n", result.stderr)


def test_lines_are_said_to_be_missing(mac):
    assert "--lines adds nothing" in mac.record("-d", 0.1, "--lines", "-p", mac.start().pid).summary


def test_a_perf_map_names_jit_code(mac):
    target = mac.start("jit Script:hot")
    try:
        assert set(mac.sample(target).stacks) == {("loader", "start", "Script:hot")}
    finally:
        os.remove(f"/tmp/perf-{target.pid}.map")


@pytest.fixture
def stripped(mac, public_path):
    """A program with no names, and a dSYM beside it."""
    app = pathlib.Path(shutil.copy(mac.built / "app", public_path / "stripped"))
    llvm("dsymutil", app, "-o", public_path / "stripped.dSYM")
    llvm("llvm-strip", "-x", app)
    return app


def start_stripped(mac, stripped, **options):
    offset = int(re.search(r"(\w{8}) t _busy", llvm("llvm-nm", mac.built / "app"))[1], 16)
    return mac.start(f"thread worker {offset:#x} say ready main nap", app=f"load {stripped}", **options)


@needs_root
def test_root_reads_only_a_dsym_that_the_target_could(mac, stripped):
    target = start_stripped(mac, stripped, prefix=NOBODY)
    assert mac.sample(target).share(is_work) == 1
    stripped.with_suffix(".dSYM").chmod(0o700)
    profile = mac.sample(target)
    assert profile.share(lambda stack: stack[1] == "thread_start" and stack[2].startswith("stripped+0x")) == 1


def test_a_recording_gets_its_names_later_by_uuid(mac, stripped, tmp_path):
    shutil.move(stripped.with_suffix(".dSYM"), tmp_path)
    target = start_stripped(mac, stripped)
    mac.sample(target, "-o", tmp_path / "run.unspool")
    stripped.unlink()
    assert not Folded(mac.run("report", tmp_path / "run.unspool").stdout).count("busy")
    assert "thread worker" in mac.run("report", "-f", "html", tmp_path / "run.unspool").stdout
    named = mac.run("report", "--symbols", tmp_path, tmp_path / "run.unspool")
    assert Folded(named.stdout).share(is_work) == 1


def test_the_check_for_mac_owners_passes_on_linux():
    assert output(ROOT / "tests/macos/check", UNSPOOL).count("ok    ") == 7
