"""cmd/run on machines that lack something. It builds a one-line project here, and apt is a stand-in."""
import os
import shutil
import subprocess

import pytest
from harness import ROOT

USUAL_TOOLS = "bash dirname readlink find sed rm mv mkdir touch tail grep env getconf flock uname".split()
BUILD_TOOLS = "cmake make cc as ld".split()
PROJECT = """cmake_minimum_required(VERSION 3.18)
project(unspool C)
add_executable(unspool cmd/main.c)
"""
MAIN = """#include <stdio.h>
int main(int count, char **words) { printf("%s %c", words[1], getchar()); return 3; }
"""


class Machine:
    """A checkout, and a PATH that holds only what the test puts there."""

    def __init__(self, folder):
        self.tools, self.checkout, self.log = folder / "bin", folder / "check out", folder / "log"
        for path in self.tools, self.checkout / "cmd", self.checkout / "arch", self.checkout / "lib":
            path.mkdir(parents=True)
        for name in "run", "packages.sh":
            shutil.copy(ROOT / "cmd" / name, self.checkout / "cmd")
        (self.checkout / "CMakeLists.txt").write_text(PROJECT)
        (self.checkout / "cmd/main.c").write_text(MAIN)
        self.log.touch()
        self.provide(USUAL_TOOLS)

    def provide(self, names):
        for name in names:
            (self.tools / name).symlink_to(shutil.which(name))

    def fake(self, name, script):
        (self.tools / name).unlink(missing_ok=True)
        (self.tools / name).write_text(f'#!/bin/sh\necho "{name} $*" >>"{self.log}"\n{script}\n')
        (self.tools / name).chmod(0o755)

    def fake_apt(self, uid, works=True):
        """Only jansson is missing."""
        self.fake("id", f"echo {uid}")
        self.fake("dpkg-query", 'for p; do [ "$p" = libjansson-dev ] || echo "installed $p"; done')
        self.fake("apt-get", f"echo chatter; read -r stolen; exit {0 if works else 100}")

    def start(self, script=None):
        return subprocess.Popen([script or self.checkout / "cmd/run", "two words"],
                                env={"PATH": str(self.tools)}, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, text=True)

    def run(self, works=True, process=None):
        """Returns stderr."""
        process = process or self.start()
        stdout, stderr = process.communicate("x", timeout=300)
        assert (process.returncode, stdout) == ((3, "two words x") if works else (1, "")), stderr
        return stderr


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_without_apt_or_cmake_it_lists_the_packages(machine):
    last = machine.run(works=False).splitlines()[-1]
    assert "there is no apt here" in last and " cmake " in last and " libdw-dev " in last


def test_without_apt_it_builds_with_what_is_there_and_only_when_stale(machine, tmp_path):
    machine.provide(BUILD_TOOLS)
    together = [machine.start(), machine.start()]
    assert sorted(machine.run(process=process) for process in together) == ["", "unspool: building\n"]
    (tmp_path / "link").symlink_to(machine.checkout / "cmd/run")
    assert machine.run(process=machine.start(tmp_path / "link")) == ""

    machine.checkout = machine.checkout.rename(tmp_path / "moved")
    os.utime(machine.checkout / "build/built", (1, 1))
    assert machine.run() == "unspool: building\n"
    (machine.checkout / "cmd/main.c").write_text("#error this is why\n")
    os.utime(machine.checkout / "build/built", (1, 1))
    assert "this is why" in machine.run(works=False)


@pytest.mark.parametrize("sudo", [None, "echo 'a password is required' >&2; exit 1"])
def test_without_the_right_to_install_it_gives_the_command_for_root(machine, sudo):
    machine.fake_apt(uid=1000)
    if sudo:
        machine.fake("sudo", sudo)
    assert machine.run(works=False).splitlines() == [
        "unspool: installing libjansson-dev",
        "unspool: cannot install packages; as root, run: apt-get install libjansson-dev"]
    assert "apt-get" not in machine.log.read_text()


def test_an_install_that_fails_is_reported(machine):
    machine.fake_apt(uid=0, works=False)
    assert machine.run(works=False).endswith("apt-get install libjansson-dev\n")


@pytest.mark.parametrize("uid", [0, 1000])
def test_it_installs_only_what_is_missing_and_keeps_stdin_and_stdout_clean(machine, uid):
    machine.provide(BUILD_TOOLS)
    machine.fake_apt(uid)
    machine.fake("sudo", 'shift; [ "$1" = true ] || exec "$@"')
    assert "chatter" in machine.run()
    log = machine.log.read_text()
    assert log.endswith("--no-remove libjansson-dev\n") and ("sudo" in log) == (uid != 0)


def test_on_a_mac_it_asks_homebrew(machine):
    machine.fake("uname", "echo Darwin")
    assert "there is no Homebrew here" in machine.run(works=False)
    machine.fake("brew", '[ "$1 $3" != "list capstone" ]')
    machine.run(works=False)
    assert "brew install capstone\n" in machine.log.read_text()
