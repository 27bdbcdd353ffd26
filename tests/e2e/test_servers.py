"""Many processes, and the kernel's frames. Only namespaces and cgroups of the test's own are sampled whole."""
# packages: linux-perf
import collections
import re
import resource
import shutil
import subprocess

import pytest
from cgroups import joining, own_cgroup
from harness import NOBODY, UNSPOOL, Folded, build, has_chain, record, unspool, wait_until
from native import is_sampling, publish, shapes, thread_states
from policy import expect

OWN_NAMESPACE = ["unshare", "-pf", "--mount-proc", "--kill-child"]


@pytest.mark.sanitized
def test_several_pids_are_sampled_until_the_last_ends(spawn, engine):
    first, second, third = (spawn(shapes(), shape, 100, 3, ready=True) for shape in ("plain", "deep", "in_signal"))
    profiler = spawn(UNSPOOL, "record", engine, "-q", "-mwall", "-r999", "-p", f"{first.pid},{second.pid}",
                     "-p", third.pid, "-p", second.pid, "--debug-log", "log")

    def walks(target):
        return len(re.findall(rf"\b{target.pid}\b", open("log").read()))

    wait_until(lambda: is_sampling(profiler))
    for target in (first, second, third):
        before = walks(target)
        wait_until(lambda: walks(target) > before + 5)
        target.kill()
    profile = Folded(profiler.communicate(timeout=30)[0])
    assert profiler.returncode == 0 and all(map(profile.count, ("plain", "deep", "handler")))


@pytest.mark.parametrize("arguments, status, message", [
    (["dump", "-p", "1,2"], 2, "takes one process"),
    (["record", "-p", "1", "--all"], 2, "more than one target"),
    (["record", "-p", "1,"], 2, "no valid PID"),
    (["record", "--cgroup", "/no/such/group"], 1, "is no cgroup"),
    (["record", "--kernel", "--engine=ptrace", "--", "true"], 2, "needs the perf engine"),
    (["record", "--all"], 1, "no process to sample"),
])
def test_refusals(arguments, status, message):
    assert message in unspool(*arguments, status=status, prefix=OWN_NAMESPACE).stderr


@pytest.mark.sanitized
def test_a_cgroup_with_its_inner_groups_and_later_members(spawn, engine):
    with own_cgroup() as folder:
        assert "no process to sample" in unspool("record", "--cgroup", folder, status=1).stderr
        (folder / "inner").mkdir()
        spawn(shapes(), "in_signal", 100, ready=True)
        early = spawn("cat", preexec_fn=joining(folder))
        profiler = spawn(UNSPOOL, "record", engine, "-q", "-mwall", "-r199", "--cgroup", f"/{folder.name}",
                         "--debug-log", "log")
        wait_until(lambda: is_sampling(profiler))
        early.communicate(timeout=30)
        late = spawn(shapes(), "plain", 100, ready=True, preexec_fn=joining(folder / "inner"))
        wait_until(lambda: len(re.findall(rf"\b{late.pid}\b", open("log").read())) > 20)
    profile = Folded(profiler.communicate(timeout=30)[0])
    assert profiler.returncode == 0 and profile.count("plain") and not profile.count("in_signal")


def test_all_that_an_ordinary_user_may_trace(public_path):
    tool, program = publish(public_path, shapes())
    user = " ".join(NOBODY)
    script = f"""
        exec 3< <({program} in_signal 100) 4< <(exec {user} {program} plain 100); read -u 3; read -u 4
        {user} {tool} record --all -r499 -o all.folded & profiler=$!
        until [ "$(ls /proc/$profiler/task | wc -l)" = 2 ]; do sleep 0.01; done
        (sleep 0.1; exec {user} {program} deep 1 3 >/dev/null) # As a service does, it starts as root.
        kill $profiler; wait $profiler"""
    result = subprocess.run([*OWN_NAMESPACE, "bash", "-c", script], stderr=subprocess.PIPE, text=True, timeout=60,
                            cwd=public_path)
    assert result.returncode == 0 and re.search(r"\d+ processes left out.*sudo", result.stderr), result.stderr
    profile = Folded((public_path / "all.folded").read_text())
    assert profile.count("plain") and profile.count("deep") and not profile.count("in_signal")


def with_1024_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def test_600_sleeping_children_with_1024_files(spawn):
    target = spawn(build("native/brood.c"), 600, ready=True)
    children = open(f"/proc/{target.pid}/task/{target.pid}/children").read().split()
    wait_until(lambda: all(thread_states(child) == ["S"] for child in children))
    profile = record("-mwall", "-r20", "-d1", "-p", target.pid, preexec_fn=with_1024_files)
    assert " of 601 threads " in profile.summary and "descriptors" not in profile.summary
    assert profile.whole_share() == 1 and profile.count(lambda stack: has_chain(stack, "main", "child_waits"))
    expect(profile.share("child_waits") > 0.99, profile)


def test_the_time_of_600_children_that_take_turns_is_counted(spawn, engine):
    target = spawn(build("native/brood.c"), 600, ready=True)
    profiler = spawn(UNSPOOL, "record", engine, "-r999", "-p", target.pid, preexec_fn=with_1024_files,
                     stderr=subprocess.PIPE)
    wait_until(lambda: is_sampling(profiler))
    target.communicate("\n", timeout=120)
    text, summary = profiler.communicate(timeout=30)
    profile = Folded(text)
    assert profile.count("child_works") and "descriptors" not in summary
    expect(1200 * 0.9 < profile.total + profile.unsampled < 1200 * 1.4, summary)


def holds_file(pid, path):
    links = subprocess.run(["ls", "-l", f"/proc/{pid}/fd"], capture_output=True, text=True).stdout
    return str(path) in links + open(f"/proc/{pid}/maps").read()


@pytest.mark.sanitized
def test_a_file_that_no_process_uses_is_let_go_and_opened_again(spawn, tmp_path):
    program = shutil.copy(shapes(), tmp_path / "program")
    script = f"for shape in plain called_back; do {program} $shape 0.3; read line; done"
    profiler = spawn(UNSPOOL, "record", "-q", "-r499", "-o", "out.folded", "--", "sh", "-c", script)
    wait_until(lambda: holds_file(profiler.pid, program))
    wait_until(lambda: not holds_file(profiler.pid, program))
    profiler.communicate("\n\n", timeout=60)
    profile = Folded(open("out.folded").read())
    assert profiler.returncode == 0
    for shape in ("plain", "called_back"):
        assert profile.count(lambda stack: stack[1] == "_start" and shape in stack)


def test_a_command_that_leaves_a_daemon_behind_gets_a_hint():
    # The first process of the namespace takes the daemon in, and ends it.
    prefix = [*OWN_NAMESPACE, "sh", "-c", '"$@"; exit $?', "sh"]
    hint = re.compile(r"left process (\d+) running.*-p \1")
    expect(hint.search(record("--", build("native/brood.c"), 1, "daemon", prefix=prefix).summary), "no hint")
    summary = record("--", build("native/brood.c"), 1, prefix=prefix).summary
    assert "samples" in summary and not hint.search(summary)


@pytest.mark.alone
def test_kernel_frames_agree_with_perfs():
    command = [build("native/shares.c"), "faults", "1"]
    profile = record("--kernel", "--annotate", "-r2999", "--", "perf", "record", "-q", "-ecpu-clock", "-F2999", "-g",
                     "--kernel-callchains", "-o", "perf.data", "--", *command)
    chains = subprocess.check_output(["perf", "script", "-Fip,sym", "--no-inline"], text=True).strip().split("\n\n")
    theirs = collections.Counter(name for chain in chains for name in set(re.findall(r"ffff\w+ (\S+)", chain)))
    own = Folded("".join(f"{';'.join(stack)} {count}\n" for stack, count in profile.stacks.items()
                         if stack[0] == "shares"))
    for stack in own.stacks:
        is_kernel = [frame.endswith("_[k]") for frame in stack]
        assert is_kernel == sorted(is_kernel)
    assert own.count(lambda stack: has_chain(stack, "second_faults", "asm_exc_page_fault_[k]") and stack[1] == "_start")
    for name, count in theirs.most_common(12):
        expect(abs(own.share(f"{name}_[k]") - count / len(chains)) < 0.03, (name, count / len(chains), own))
    assert "--kernel" not in profile.summary
    expect("--kernel, as root, shows where" in record("--", *command[:2], 0.5).summary, "no advice")


@pytest.mark.sanitized
def test_kernel_frames_of_a_blocked_thread(spawn):
    target = spawn(build("native/crowd.c"), 1, ready=True)
    wait_until(lambda: thread_states(target.pid).count("S") == 2)
    profile = record("--kernel", "--annotate", "-mwall", "-d0.1", "-tmain", "-p", target.pid)
    kernel = re.findall(r"\] (\S+)\+", open(f"/proc/{target.pid}/stack").read())[::-1]
    (stack,) = profile.stacks
    assert kernel and stack[1] == "_start" and stack[-len(kernel) - 1:] == (*(f"{n}_[k]" for n in kernel), "[read]")


def test_kernel_frames_without_the_right(public_path):
    result = unspool("record", "--kernel", "--", "true", prefix=NOBODY, program=publish(public_path)[0], status=None)
    is_open = int(open("/proc/sys/kernel/perf_event_paranoid").read()) < 2
    assert (result.returncode == 1 and "sudo" in result.stderr) or (is_open and "samples" in result.stderr)
