"""Targets whose files are not where unspool would look, other users, and refusals."""
# packages: binutils strace
import os
import pathlib
import re
import shutil
import subprocess

import pytest
from harness import NOBODY, Folded, build, has_chain, record, unspool, wait_until
from native import foreign, plugins, publish, shapes, thread_states
from policy import expect


def is_named(profile, *chain):
    return profile.share(lambda stack: stack[1] == "_start" and has_chain(stack, *chain)) > 0.5


PLAIN = ("main", "plain", "local_function", "leaf")


@pytest.mark.parametrize("user", [[], NOBODY], ids=["root", "nobody"])
def test_pid_mount_and_user_namespaces(public_path, user):
    """The program exists only in its own mount namespace, where a decoy has its path, and ends before unspool."""
    tool, program = publish(public_path, shapes())
    (public_path / "inside").mkdir()
    shutil.copy(shapes("-O1", "-Dlocal_function=decoy"), public_path / "inside/app")
    script = f"mount -t tmpfs none inside && cp {program} inside/app && exec inside/app plain 0.3"
    profile = record("-r999", "--", "unshare", "-Urpmf", "sh", "-c", script, prefix=user, program=tool, cwd=public_path)
    assert is_named(profile, *PLAIN) and not profile.count("decoy")


def test_chroot(tmp_path, engine):
    program = shapes("-g")
    for library in re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True)):
        os.makedirs(os.path.dirname(f"{tmp_path}{library}"), exist_ok=True)
        shutil.copy(library, f"{tmp_path}{library}")
    (tmp_path / "usr/lib/debug").mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, tmp_path / "usr/lib/debug/app.debug"], check=True)
    subprocess.run(["strip", "-o", tmp_path / "app", program], check=True)
    assert is_named(record(engine, "-r999", "--", "chroot", tmp_path, "/app", "plain", 0.2), "inlined_inner", "leaf")


@pytest.mark.sanitized
@pytest.mark.parametrize("user", [[], NOBODY], ids=["root", "nobody"])
@pytest.mark.parametrize("is_replaced", [False, True], ids=["deleted", "replaced"])
def test_deleted_and_replaced_files(spawn, public_path, user, is_replaced):
    tool, host, red, blu = publish(public_path, build("native/plugin_host.c"), *plugins())
    target = spawn(*user, host, 1, 100, red, blu, ready=True)
    for file, other in ((host, shapes()), (red, blu)):
        file.unlink()
        if is_replaced:
            shutil.copy(other, file)
    profile = record("-r999", "-d0.3", "-p", target.pid, prefix=user, program=tool)
    assert is_named(profile, "main", "call_red", "work_red") and not profile.count("hidden_blu")
    # Only root can open a deleted library; the rest have its exported names, from memory.
    assert bool(profile.count("hidden_red")) == (not user)


def test_root_reads_no_file_that_the_target_could_not(spawn, public_path):
    program = public_path / "app"
    subprocess.run(["objcopy", "--only-keep-debug", shapes("-g"), public_path / "secret"], check=True)
    subprocess.run(["strip", "-o", program, shapes("-g")], check=True)
    (public_path / "app.debug").symlink_to(public_path / "secret")
    target = spawn(*NOBODY, program, "plain", 100, ready=True)
    for rights in (0o600, 0o644):
        (public_path / "secret").chmod(rights)
        assert bool(record("-r999", "-d0.2", "-p", target.pid).count("leaf")) == (rights == 0o644)
    (public_path / "app.debug").unlink()
    os.mkfifo(public_path / "app.debug")
    assert record("-r999", "-d0.2", "-p", target.pid).total


def paranoia():
    return int(open("/proc/sys/kernel/perf_event_paranoid").read())


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_an_ordinary_user_attaches_and_launches(spawn, public_path, mode):
    tool, program = publish(public_path, shapes())
    target = spawn(*NOBODY, program, "plain", 100, ready=True)
    for arguments in (["-d0.3", "-p", target.pid], ["--", program, "plain", 0.2]):
        profile = record("-m", mode, "-r999", *arguments, prefix=NOBODY, program=tool)
        assert is_named(profile, *PLAIN) and "warning" not in profile.summary
        assert ("ptrace engine" in profile.summary) == (paranoia() > 2 or (paranoia() == 2 and mode == "wall"))


def test_perf_accounts_for_kernel_time_that_it_may_not_see(public_path):
    tool, program = publish(public_path, build("native/split.c"))
    result = unspool("record", "--engine=perf", "-r999", "--", program, "kernel", 0.6, 1, prefix=NOBODY, program=tool,
                     status=None)
    if result.returncode:
        assert "perf_event_paranoid" in result.stderr
        return
    in_kernel = Folded(result.stdout).count(lambda stack: "[kernel]" in stack or "sixty" in stack)
    assert in_kernel == pytest.approx(int(re.search(r"used (\d+)", result.stderr)[1]) / 1000, rel=0.25)


def test_forbidden_perf_events_cause_no_fuss():
    blocked = [build("native/guarded.c"), "perf_event_open"]
    profile = record("-r999", "--", shapes(), "plain", 0.1, prefix=blocked)
    assert is_named(profile, *PLAIN) and "ptrace engine" in profile.summary and "warning" not in profile.summary
    assert "--engine ptrace" in unspool("record", "--engine=perf", "--", "true", prefix=blocked, status=1).stderr


def test_a_low_memlock_limit_falls_back():
    limited = ["prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock"]
    threads = min(8 * os.cpu_count(), 64)
    profile = record("--engine=perf", "-r999", "--", build("native/split.c"), "steady", 1, threads, prefix=limited)
    used = sum(map(int, re.search(r"used (\d+) (\d+) (\d+)", profile.summary).groups())) / 1000
    assert "locked memory" in profile.summary
    expect(profile.total + profile.unsampled == pytest.approx(used, rel=0.1), (profile.total, used))


def assert_refused(pid, pattern, **options):
    for command in ("record", "dump"):
        result = unspool(command, "-p", pid, status=1, **options)
        assert re.fullmatch(rf"unspool: .*{pattern}.*\n", result.stderr) and "; " in result.stderr and not result.stdout


def test_refusals_of_other_users_and_guarded_processes(spawn, public_path):
    tool, guarded = publish(public_path, build("native/guarded.c"))
    as_nobody = {"prefix": NOBODY, "program": tool}
    roots = spawn("cat")
    assert_refused(roots.pid, "another user.*sudo", **as_nobody)
    undumpable = spawn(*NOBODY, guarded, "undumpable", ready=True)
    assert_refused(undumpable.pid, "not dumpable.*sudo", **as_nobody)
    assert_refused(undumpable.pid, "SYS_PTRACE", prefix=["setpriv", "--bounding-set=-sys_ptrace"])
    assert_refused(roots.pid, "seccomp.*SYS_PTRACE", prefix=[guarded, "ptrace"])


def test_refusals_by_yama(spawn, public_path):
    """Yama's setting is mocked in a private mount namespace; a capability of the target's makes the denial real."""
    tool, program = publish(public_path, shapes())
    target = spawn(*NOBODY, "--inh-caps=+chown", "--ambient-caps=+chown", program, "plain", 100, ready=True)

    def under(scope):
        mock = f"mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama && " \
            f'echo {scope} >/proc/sys/kernel/yama/ptrace_scope && exec "$@"'
        return {"prefix": ["unshare", "-m", "sh", "-c", mock, "sh", *NOBODY], "program": tool}

    assert_refused(target.pid, "ptrace_scope is 1.*launch", **under(1))
    assert "ptrace_scope is 3" in unspool("record", "--", "touch", public_path / "ran", status=1, **under(3)).stderr
    assert not (public_path / "ran").exists()


def test_refusals_of_what_cannot_be_sampled(spawn):
    ended = spawn("true")
    wait_until(lambda: thread_states(ended.pid) == ["Z"])
    assert_refused(ended.pid, "has ended")
    ended.wait()
    assert_refused(ended.pid, "no such process")
    assert_refused("no-such-name-anywhere", "no such process")
    # A PID namespace shows no kernel threads.
    if os.path.exists("/proc/2") and open("/proc/2/comm").read() == "kthreadd\n":
        assert_refused(2, "kernel thread")

    traced = spawn("cat")
    tracer = spawn("strace", "-qo", os.devnull, "-p", traced.pid)
    wait_until(lambda: f"TracerPid:\t{tracer.pid}" in open(f"/proc/{traced.pid}/status").read())
    assert_refused(traced.pid, f"already traced by PID {tracer.pid}")

    program = foreign(build("native/i386.c", "-m32", "-nostdlib", "-static"), pathlib.Path("foreign").resolve())
    assert_refused(spawn(program).pid, "unsupported architecture, Intel MCU")
    assert "unsupported architecture, Intel MCU" in unspool("record", "--", program, status=1).stderr


def test_by_name(spawn, tmp_path):
    program = shutil.copy(shapes(), tmp_path / f"a-rather-long-name-{os.getpid()}")
    first = spawn(program, "plain", 100, ready=True)
    assert f"Process {first.pid}:" in unspool("dump", "-p", program.name).stdout
    second = spawn(program, "deep", 100, ready=True)
    message = unspool("dump", "-p", program.name, status=1).stderr
    assert f"{first.pid} (" in message and f"{second.pid} (" in message
