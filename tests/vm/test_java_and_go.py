"""HotSpot and Go on AArch64. They take minutes, so only `tests/run java-and-go` has them."""
import json
import os
import shlex
import subprocess

import pytest

import test_go
import test_java
import tools
from harness import has_chain
from managed_support import assert_possible_chains, random_calls

__test__ = tools.ALL_VERSIONS
pytestmark = pytest.mark.only("arm64")


def debian_java():
    with tools.cached_folder("jre17-arm64") as (folder, is_new):
        if is_new:
            (folder / "lists/partial").mkdir(parents=True)
            mirror = os.environ.get("DEBIAN_MIRROR", "http://deb.debian.org/debian")
            (folder / "sources.list").write_text(
                f"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {mirror} bookworm main\n")
            settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::State": folder,
                        "Dir::State::status": os.devnull, "Dir::Cache": folder, "Acquire::Languages": "none",
                        "Dir::Etc::SourceList": folder / "sources.list", "Dir::Etc::SourceParts": os.devnull}
            apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
            for command in ["update"], ["download", "openjdk-17-jre-headless"]:
                subprocess.run(apt + command, cwd=folder, check=True, timeout=600)
            subprocess.run(["dpkg-deb", "-x", *folder.glob("*.deb"), folder / "tree"], check=True)
            # Its settings are links into /etc.
            home = folder / "tree/usr/lib/jvm/java-17-openjdk-arm64"
            (home / "lib/jvm.cfg").unlink()
            (home / "lib/jvm.cfg").write_text("-server KNOWN\n")
    return folder / "tree/usr/lib/jvm/java-17-openjdk-arm64"


def shared(guest, path):
    """Copies a file or a folder to where the guest sees it."""
    copy = guest.machine.scratch / f"{path.parent.name}-{path.name}"
    if not copy.exists():
        subprocess.run(["cp", "-a", path, copy], check=True)
    guest.machine.scratch.chmod(0o755)
    return guest.machine.path_of(copy)


def start_java(guest, classes, arguments):
    return guest.start(f"env LD_LIBRARY_PATH={shared(guest, debian_java())}/lib {shared(guest, debian_java())}/bin/java"
                       f" -Xmx64m -XX:+UseSerialGC -cp {shared(guest, classes)} {arguments}")


def test_java_has_no_impossible_chain(guest):
    edges = random_calls(seed=1, count=20)
    flags = shlex.join(["-Xbatch", "-XX:TieredStopAtLevel=1", *test_java.MIXED])
    process = start_java(guest, test_java.compiled("Graph", test_java.graph_program(edges)), f"{flags} Graph")
    profile = guest.record(f"-r 2999 -d 1 -p {process.pid}", samples=300)
    assert_possible_chains(profile, "Graph.", edges)
    assert profile.count(lambda stack: has_chain(stack, "call_stub", "Graph.main", "Graph.m0")), profile
    guest.assert_whole(profile)

    # The emulator takes interrupts only at jumps. Java's main thread is the process's second.
    main = sorted(map(int, guest.shell(f"ls /proc/{process.pid}/task").stdout.split()))[1]
    stepper = guest.start(f"sh -c 'echo ready; exec {guest.build('../../programs/native/stepper.c').path} {main} -1'")
    profile = guest.record(f"--engine=perf -r 999 -d 2 -p {process.pid} -t {main}", samples=5000)
    guest.shell(f"kill -0 {stepper.pid}")
    assert_possible_chains(profile, "Graph.", edges)
    guest.assert_whole(profile)


def go_program(guest, name):
    program = test_go.build(test_go.NEWEST, name, test_go.STRIPPED, GOARCH="arm64", CC="aarch64-linux-gnu-gcc")
    guest.shell(f"cp {shared(guest, program)} /tmp/{program.name}")
    return f"/tmp/{program.name}"


def test_go_stacks_equal_those_of_runtime_callers(guest):
    process = guest.start(go_program(guest, "parked.go"))
    guest.shell("sleep 0.2")
    dump = json.loads(guest.unspool(f"dump --json -p {process.pid}").stdout)
    test_go.assert_equal_to_callers(dump, process.lines[0])


@pytest.mark.parametrize("work, sign, callers", test_go.WORKS, ids=[work for work, *_ in test_go.WORKS])
def test_other_stacks_lead_back_to_the_goroutine(guest, work, sign, callers):
    process = guest.start(f"{go_program(guest, 'busy.go')} {work}")
    profile = guest.record(f"-r 2999 -d 0.2 -p {process.pid}", samples=200)
    assert profile.count(lambda stack: sign in ";".join(stack) and has_chain(stack, *callers)), profile
    test_go.assert_true_roots(profile)
    guest.assert_whole(profile)


def test_calls_between_go_and_c(guest):
    process = guest.start(go_program(guest, "cgo"))
    profile = guest.record(f"-r 2999 -d 0.2 -p {process.pid}", samples=200)
    guest.assert_whole(profile)
    assert profile.count(lambda stack: {"main.direct", "runtime.asmcgocall"} <= set(stack)), profile
    assert profile.count(lambda stack: {"main.nested", "crosscall2", "main.burn"} <= set(stack)), profile
