"""unspool top, in a real terminal and through a pipe."""
# packages: tmux
import os
import re
import shlex
import signal
import subprocess
import time

import pytest

from harness import UNSPOOL, build, unspool, wait_until
from policy import expect

SCRIPT = "{top}; s=$?; stty -g >after; echo status=$s"


@pytest.fixture
def target(spawn):
    return spawn(build("two_workers.c", "-g"), ready=True)


class Terminal:
    """Runs top in a tmux server of its own, and then reports the exit status and the terminal's modes."""

    def __init__(self, folder, arguments, script=SCRIPT):
        self.folder = folder
        top = shlex.join(["sh", "-c", 'echo $$ >pid; exec "$@"', "-", UNSPOOL, "top", *map(str, arguments)])
        script = f"ulimit -c 0; trap : INT; stty -g >before; {script.format(top=top)}; exec cat"
        self.tmux("new-session", "-d", "-x", 100, "-y", 20, "-c", folder, "sh", "-c", script)

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "socket", *arguments]
        return subprocess.check_output(list(map(str, command)), encoding="utf-8")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, *wanted, without="\0"):
        def matching_screen():
            screen = self.screen()
            return all(re.search(each, screen, re.M) for each in wanted) and without not in screen and screen
        return wait_until(matching_screen)

    def samples(self):
        return int(re.search(r"(\d+) samples? in", self.wait_for("samples? in"))[1])

    def check_restored(self, status):
        self.wait_for(f"status={status}$", without="q quit")
        assert (self.folder / "before").read_text() == (self.folder / "after").read_text()
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "0 1 0\n"


@pytest.fixture
def top(public_path):
    opened = []

    def start(*arguments, **options):
        opened.append(Terminal(public_path, ["--interval", "100ms", *arguments], **options))
        return opened[0]

    yield start
    opened[0].tmux("kill-server")


def names(screen):
    return re.findall(r"^ *\d+ +[\d.]+% +\d+ +[\d.]+%  (\S+)", screen, re.M)


def test_keys_and_resizing(top, target):
    terminal = top("-p", target.pid)
    screen = terminal.wait_for("inner_step  .inlined", "spin_right  .in two_workers", "q quit")
    expect(set(names(screen)[:2]) == {"inner_step", "spin_right"}, screen)

    terminal.press("p", "s")
    terminal.wait_for("PAUSED  Sorted by total", r"Function\s+0 +0.0% +\d+ +[\d.]+%")
    paused = terminal.samples()
    screen = terminal.wait_for("PAUSED", "spin_left", "spin_right", "q quit")
    for _ in range(10):
        time.sleep(0.03)
        assert terminal.screen() == screen
    terminal.press("s")
    terminal.wait_for("by name")
    wait_until(lambda: (shown := names(terminal.screen())) == sorted(shown))

    terminal.press("t")
    terminal.wait_for("threads: left$", "%  spin_left", without="spin_right")
    terminal.press("t")
    terminal.wait_for(r"threads: right.\[2J$", "spin_right", without="spin_left")
    terminal.press("/", "l", "x", "BSpace", "*", "Enter")
    terminal.wait_for(r"threads: l\*$", "spin_left", without="spin_right")
    terminal.press("Escape")
    terminal.wait_for("threads: all")
    assert terminal.samples() == paused

    terminal.tmux("resize-window", "-x", 40, "-y", 7)
    terminal.wait_for(r"\A(.*\n){6}q quit.*\n\Z")
    terminal.press("End")
    wait_until(lambda: names(terminal.screen()) == [name[:9] for name in sorted(names(screen))[-2:]])
    terminal.tmux("resize-window", "-x", 1, "-y", 1)
    terminal.tmux("resize-window", "-x", 100, "-y", 40)
    terminal.press("p")
    terminal.wait_for(r"\A(.*\n){39}q quit", without="PAUSED")
    wait_until(lambda: terminal.samples() > paused)
    terminal.press("q")
    terminal.check_restored(0)
    assert "spin_left" in names(terminal.screen()) and target.poll() is None


@pytest.mark.parametrize("ending", ["C-c", "exit", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGABRT"])
def test_the_terminal_is_restored_on_any_exit(ending, top, target):
    terminal = top("-p", target.pid)
    terminal.wait_for("spin_right", "q quit")
    assert terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "1 0\n"
    if ending == "C-c":
        terminal.press(ending)
    elif ending == "exit":
        target.stdin.close()
    else:
        os.kill(int((terminal.folder / "pid").read_text()), signal.Signals[ending])
    terminal.check_restored(128 + signal.Signals[ending] if ending in ("SIGQUIT", "SIGABRT") else 0)


def test_suspending_restores_the_terminal_until_it_resumes(top, target):
    terminal = top("-p", target.pid, script=f"set -m; {SCRIPT}; read a; bg; read b; fg; echo resumed=$?")
    terminal.wait_for("spin_right", "q quit")
    terminal.press("C-z")
    terminal.check_restored(128 + signal.SIGTSTP)
    terminal.press("Enter")
    time.sleep(0.3)
    assert "q quit" not in terminal.screen()
    terminal.press("Enter")
    terminal.wait_for("spin_right", "q quit")
    terminal.press("q")
    terminal.wait_for("resumed=0", without="q quit")


def test_what_a_launched_command_prints_is_wiped(top):
    terminal = top("--", "sh", "-c", "until [ -e go ]; do :; done; seq 900 999; : >printed; exec sleep 100")
    terminal.wait_for("q quit")
    (terminal.folder / "go").touch()
    wait_until((terminal.folder / "printed").exists)
    terminal.wait_for(r"\Ash -c until", "q quit", without="\n998")
    terminal.press("C-c")
    terminal.check_restored(128 + signal.SIGINT)


@pytest.mark.sanitized
def test_a_pipe_gets_plain_snapshots(target):
    text = unspool("top", "-p", target.pid, "-d", "1.5", "--interval", "100ms", "-t", "left").stdout
    counts = [int(count) for count in re.findall(r"^(\d+) samples? in", text, re.M)]
    expect(len(counts) > 1, counts)
    assert counts == sorted(counts) and counts[-1] > 0
    assert "\x1b" not in text and "spin_left" in names(text) and "spin_right" not in text


def test_a_launched_command_gives_its_status_and_keeps_out_of_the_snapshots():
    result = unspool("top", "--", "sh", "-c", "echo $((6 * 7))th; exit 3", status=3)
    assert "42th" in result.stderr and "42th" not in result.stdout and "Function" in result.stdout
