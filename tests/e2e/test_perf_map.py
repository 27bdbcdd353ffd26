"""JIT code named through /tmp/perf-PID.map: a toy that the tests write maps for, and the real Node."""
# packages: util-linux mount
import os
import pathlib
import shutil
import subprocess
import time

import pytest

from harness import NOBODY, PROGRAMS, ROOT, UNSPOOL, Folded, build, has_chain, record, unspool, wait_until
from policy import expect
from scripting_support import frame_names, threads_of

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs other users")
NATIVE = "--runtimes=none"
SCRIPT = PROGRAMS / "node_tiers.js"


@pytest.fixture
def map_of():
    """Gives a process's map, and removes it after the test."""
    paths = []

    def path_for(pid):
        paths.append(pathlib.Path(f"/tmp/perf-{int(pid)}.map"))
        return paths[-1]

    yield path_for
    for path in paths:
        path.unlink(missing_ok=True)


@pytest.fixture
def toy(spawn, map_of, public_path):
    """Starts the toy with no map. `line` is the start of the entry that its code needs."""
    def start(*prefix):
        process = spawn(*prefix, shutil.copy(build("toy_jit.c"), public_path), ready=True)
        process.map = map_of(process.pid)
        process.line = process.first_line.split()[1] + " b "
        return process

    return start


def share_named(profile, name):
    return profile.share(lambda stack: stack[1] == "_start" and has_chain(stack, "main", name, "first_phase"))


@pytest.mark.sanitized
def test_the_newest_entry_wins_from_then_on(engine, map_of):
    profile = record(engine, "--", build("toy_jit.c"), "reuse")
    assert map_of(profile.summary.split()[0]).exists(), "a map that the program chose to write is its own"
    for name, phase in (("first code", "first_phase"), ("second code", "second_phase")):
        assert profile.count(lambda stack: has_chain(stack, "main", name, phase)) == profile.count(phase)
        expect(profile.count(phase) > 5, profile)


def test_a_million_entries(toy):
    target = toy()
    filler = "".join(f"{0x1000000000 - 64 * i:x} 40 method {i}\n" for i in range(1_000_000))
    target.map.write_text(f"{target.line}old\n{filler}{target.line}new\r\n{target.line}cut sho")
    assert "new" in unspool("dump", "-p", target.pid).stdout.split()


def test_holes_of_a_terabyte_are_stepped_over(toy):
    target = toy()
    with target.map.open("w") as file:
        file.seek((1 << 40) + 99)
        file.write(f"{target.line}late\n")
    os.truncate(target.map, 1 << 41)
    assert "late" in unspool("dump", "-p", target.pid).stdout.split()


def has_open(pid, path):
    try:
        return any(os.readlink(link) == str(path) for link in pathlib.Path(f"/proc/{pid}/fd").iterdir())
    except FileNotFoundError:
        return False


@pytest.mark.parametrize("replace", [False, True])
def test_a_map_that_is_written_anew_is_read_anew(toy, spawn, replace):
    target = toy()
    target.map.write_text(f"{target.line}before\n")
    recorder = spawn(UNSPOOL, "record", "-q", "-p", target.pid)
    wait_until(lambda: has_open(recorder.pid, target.map))
    time.sleep(0.3)
    if replace:
        target.map.unlink()
    target.map.write_text(f"{target.line}afterwards\n10 10 another\n")
    wait_until(lambda: has_open(recorder.pid, target.map))
    time.sleep(0.7)
    recorder.terminate()
    profile = Folded(recorder.stdout.read())
    assert profile.count("before") and profile.count("afterwards") and not profile.count("[unknown]")


def leave_stale(target, secret):
    target.map.write_text(secret.read_text())
    os.utime(target.map, (1e9, 1e9))


def give_to_third_user(target, secret):
    target.map.write_text(secret.read_text())
    os.chown(target.map, 4321, 4321)


def move_in_unreadable(target, secret):
    shutil.copy(secret, target.map)
    target.map.chmod(0o600)


@needs_root
@pytest.mark.sanitized
@pytest.mark.parametrize("plant, reason", [
    (leave_stale, "earlier process"),
    (give_to_third_user, "another user"),
    (move_in_unreadable, "may not read"),
    (lambda target, secret: target.map.symlink_to(secret), "symbolic link"),
    (lambda target, secret: os.link(secret, target.map), "hard link"),
    (lambda target, secret: os.mkfifo(target.map), "not a regular file"),
])
def test_a_map_that_is_not_the_targets_is_ignored(toy, public_path, plant, reason):
    target = toy(*NOBODY)
    secret = public_path / "secret"
    secret.write_text(f"{target.line}secret\n")
    plant(target, secret)
    profile = record("-p", target.pid, "-d", 0.3)
    assert profile.summary.count(reason) == 1
    assert profile.total and not profile.count("secret")
    assert os.path.lexists(target.map) and secret.exists()


@needs_root
def test_clean_up_has_only_the_targets_rights(public_path, map_of):
    """The target poses as Node and .NET in turn, with root's files under the names that would be removed."""
    folder = public_path / "roots"
    folder.mkdir(mode=0o755)
    toy = shutil.copy(build("toy_jit.c"), public_path)
    victims = {"JS:~f a.js:1:1": f"{folder}/isolate-0x1-$$-v8.log", "M()[Tier0]": "/tmp/perfinfo-$$.map"}
    for name, victim in victims.items():
        pose = f"echo '10 10 {name}' >/tmp/perf-$$.map; exec {toy} reuse"
        profile = record(NATIVE, "--", "sh", "-c", f'touch {victim}; exec "$@"', "sh", *NOBODY, "sh", "-c",
                         pose, cwd=folder)
        pid = profile.summary.split()[0]
        pathlib.Path(victim.replace("$$", pid)).unlink()
        assert not map_of(pid).exists()


@pytest.mark.parametrize("variable, folder", [("DOTNET_PerfMapJitDumpPath", "{}/maps"),
                                              ("COMPlus_PerfMapJitDumpPath", "maps")])
def test_a_map_that_dotnet_was_told_to_move(toy, variable, folder):
    os.mkdir("maps")
    target = toy("env", f"{variable}={folder.format(os.getcwd())}")
    pathlib.Path("maps", target.map.name).write_text(f"{target.line}moved\n")
    assert "moved" in unspool("dump", "-p", target.pid).stdout.split()


def test_a_moved_map_that_we_caused_is_removed(tmp_path):
    pose = f"echo '10 10 M()[Tier0]' >{tmp_path}/perf-$$.map; touch {tmp_path}/perfinfo-$$.map; sleep 0.2"
    profile = record(NATIVE, "-mwall", "--", "sh", "-c", pose,
                     env={**os.environ, "DOTNET_PerfMapJitDumpPath": str(tmp_path)})
    assert profile.total and not list(tmp_path.iterdir())


@needs_root
def test_a_map_in_another_namespace(spawn):
    inner = 'exec 3<"$0"; mount -t tmpfs none /tmp; cd /tmp; cat <&3 >toy; chmod +x toy; exec ./toy map'
    outer = spawn("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", inner, build("toy_jit.c"),
                  ready=True)
    assert outer.first_line.startswith("1 ")
    pid = pathlib.Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
    profile = record("-p", pid, "-d", 0.5)
    expect(share_named(profile, "first code") > 0.9, profile)


@pytest.fixture(scope="module")
def node():
    """Debian's is installed only where there is no other, since its package would replace some."""
    if not shutil.which("node"):
        subprocess.run(["bash", "-c", ". cmd/packages.sh && need_packages nodejs"], cwd=ROOT, check=True)
    return shutil.which("node")


def check_node_stacks(profile):
    # Node 18 writes no column.
    has_columns = any(f"{SCRIPT}:4:" in frame for stack in profile.stacks for frame in stack)
    inner, middle, outer = (f"{name} {SCRIPT}:{line}" + f":{column}" * has_columns for name, line, column in
                            (("inner", 4, 15), ("middle", 8, 16), ("outer", 14, 15)))
    assert {frame for stack in profile.stacks for frame in stack if "inner /" in frame} == {inner}
    # The optimiser may inline middle.
    whole = profile.count(lambda stack: stack[1] != "[truncated]" and "Builtin:JSEntry" in stack and
                          (has_chain(stack, outer, middle, inner) or has_chain(stack, outer, inner)))
    expect(whole >= 0.97 * profile.count(inner) > 10, profile)


def test_launched_node_is_named_and_tidied_up_after(node, engine, map_of, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    profile = record(NATIVE, engine, "-r", 299, "--", "sh", "-c", 'cd elsewhere && "$@"', "sh", node, SCRIPT, 1.5,
                     cwd=tmp_path, env={**os.environ, "NODE_OPTIONS": "--no-warnings"})
    check_node_stacks(profile)
    assert not map_of(profile.summary.split()[0]).exists()
    assert not list(tmp_path.rglob("*.log"))


def test_a_node_that_is_never_sampled_is_tidied_up_after(node, map_of, tmp_path):
    profile = record(NATIVE, "-t", "no such thread", "--", node, "-p", "process.pid", cwd=tmp_path)
    assert not profile.total
    assert not map_of(profile.summary.split()[0]).exists() and not list(tmp_path.iterdir())


def test_the_users_node_options_are_kept(node, tmp_path):
    profile = record(NATIVE, "--", node, "-p", "process.title", cwd=tmp_path,
                     env={**os.environ, "NODE_OPTIONS": "--title=mine"})
    assert profile.summary.startswith("mine\n")


@pytest.mark.parametrize("flags, options", [(["--perf-basic-prof"], ""), ([], "--perf-basic-prof")])
def test_a_map_that_the_user_asked_node_for_stays(node, map_of, tmp_path, flags, options):
    profile = record(NATIVE, "--", node, *flags, SCRIPT, 0.3, cwd=tmp_path,
                     env={**os.environ, "NODE_OPTIONS": options})
    assert map_of(profile.summary.split()[0]).exists()


def test_attached_node(node, spawn, map_of, tmp_path):
    target = spawn(node, "--perf-basic-prof", "--interpreted-frames-native-stack", SCRIPT, 100,
                   cwd=tmp_path, ready=True)
    path = map_of(target.pid)
    check_node_stacks(record(NATIVE, "-p", target.pid, "-d", 1.5, "-r", 299, "-t", "main"))
    assert path.exists()


def test_node_without_a_map_gets_advice(node, map_of, tmp_path):
    profile = record(NATIVE, "--no-runtime-flags", "--", node, SCRIPT, 1, cwd=tmp_path)
    assert "--perf-basic-prof" in profile.summary
    assert not map_of(profile.summary.split()[0]).exists() and not list(tmp_path.iterdir())


@pytest.mark.sanitized
@pytest.mark.parametrize("name", ["toy function", "long" * 500], ids=["short", "long"])
def test_a_jitdump_gives_names_lines_and_rules(spawn, name):
    target = spawn(build("jitdump_jit.c"), name, ready=True)
    thread = threads_of("-p", target.pid)[target.pid]
    assert thread["complete"] and has_chain(frame_names(thread), "main", name, "wait_here")
    assert [(frame["file"], frame["line"]) for frame in thread["frames"] if frame["name"] == name] == [
        ("toy.src", 20)]


@pytest.mark.sanitized
@pytest.mark.parametrize("tail, message", [(b"\0\0\0\0\x08\0\0\0" + bytes(8), "too short"),
                                           (b"\0\0\0\0\xff\xff\xff\xff" + bytes(99), None)],
                         ids=["broken", "unfinished"])
def test_a_broken_or_unfinished_record_loses_no_earlier_one(spawn, tail, message):
    target = spawn(build("jitdump_jit.c"), "kept", ready=True)
    with open(f"jit-{target.pid}.dump", "ab") as file:
        file.write(tail)
    result = unspool("dump", "-p", target.pid)
    assert "kept at toy.src:20" in result.stdout
    assert result.stderr.count(message) == 1 if message else "jitdump" not in result.stderr


def test_nodes_jitdump(node, spawn):
    script = PROGRAMS / "node/buffered.js"
    target = spawn(node, "--perf-prof", "--perf-prof-unwinding-info", "--interpreted-frames-native-stack",
                   "--allow-natives-syntax", script, ready=True)
    profile = record(NATIVE, "--lines", "-p", target.pid, "-d", 1, "-r", 499, "-t", "main")
    lines = {frame.rpartition(" (")[2] for stack in profile.stacks for frame in stack
             if frame.startswith("inner ") and frame.endswith(")")}
    assert lines <= {f"inner.js:{line})" for line in (1, 2, 3)}
    expect("inner.js:2)" in lines and profile.whole_share() > 0.97, (lines, profile.whole_share()))
