"""Saved walks give the same frames again, with no process and without its files; and the debug log."""
import pathlib
import re
import shutil
import subprocess

import pytest
from harness import ROOT, Folded, build, has_chain, unspool, wait_until
from mono_support import runtime
from native import shapes, thread_states

pytestmark = pytest.mark.sanitized
KEPT = ROOT / "tests/replay"


def save(spawn, *command, options=(), blocks=False):
    target = spawn(*command, ready=True)
    wait_until(lambda: not blocks or set(thread_states(target.pid)) == {"S"})
    live = unspool("record", "-p", target.pid, "-m", "wall", "-r", 200, "-d", 0.3, "--save-replay", "saved",
                   *options).stdout
    target.kill()
    target.wait()
    return live


@pytest.mark.parametrize("replay", sorted(KEPT.glob("*.replay")), ids=lambda path: path.stem)
def test_kept_samples_give_their_frames(replay):
    assert unspool("record", "--replay", replay).stdout == replay.with_suffix(".folded").read_text()


@pytest.mark.parametrize("shape,flags", [("in_signal", ["-g"]), ("realigned", []), ("on_alternate_stack", []),
                                         ("called_back", ["-fno-asynchronous-unwind-tables"])])
def test_a_native_run_replays_exactly_without_its_program(spawn, tmp_path, shape, flags):
    program = pathlib.Path(shutil.copy(shapes(*flags), tmp_path))
    live = save(spawn, program, shape, 100, options=["--lines", "--engine=ptrace"])
    program.unlink()
    assert Folded(live).count(lambda stack: any(frame.startswith(shape) for frame in stack))
    assert unspool("record", "--replay", "saved", "--lines").stdout == live


def test_a_managed_run_replays_exactly(spawn):
    live = save(spawn, runtime("6.8"), build("mono/Parked.cs"), options=["-d3", "-r10"], blocks=True)
    assert Folded(live).count("Parked:Compare (int,int)")
    assert unspool("record", "--replay", "saved").stdout == live


def test_one_command_makes_a_small_test_of_one_sample(spawn, tmp_path):
    program = pathlib.Path(shutil.copy(shapes(), tmp_path))
    live = Folded(save(spawn, program, "in_signal", 100, options=["--engine=ptrace"]))
    subprocess.run([KEPT / "keep", "saved", ";leaf$", tmp_path / "case"], check=True, timeout=120)
    program.unlink()
    kept = unspool("record", "--replay", tmp_path / "case.replay").stdout
    (stack, count), = Folded(kept).stacks.items()
    assert stack in live.stacks and stack[-1] == "leaf" and count == 1
    assert kept == (tmp_path / "case.folded").read_text() and (tmp_path / "case.replay").stat().st_size < 50_000


def test_a_damaged_replay_is_refused(tmp_path):
    whole = next(KEPT.glob("*.replay")).read_text()
    for text, cause in (("main;f 1\n", "no replay"), (whole[:-20], "cut or damaged"), ("", "no sample")):
        (tmp_path / "bad").write_text(text)
        assert cause in unspool("record", "--replay", tmp_path / "bad", status=1).stderr


def test_the_debug_log_gives_each_rule_and_the_reason_to_stop(spawn):
    def log_of(program, *arguments):
        target = spawn(program, *arguments, ready=True)
        profile = Folded(unspool("record", "-p", target.pid, "-m", "wall", "-d", 0.3, "--debug-log", "log").stdout)
        target.kill()
        return profile, pathlib.Path("log").read_text()

    profile, log = log_of(shapes("-fno-asynchronous-unwind-tables"), "in_signal", 100)
    assert profile.count(lambda stack: has_chain(stack, "main", "in_signal"))
    rules = set(re.findall(r"pc 0x\w+ sp 0x\w+ rule (\S+) in ([\w.]+)\+", log))
    assert {("code-analysis", "shapes"), ("unwind-table", "libc.so.6"), ("signal-context", "libc.so.6")} <= rules
    assert "stopped because it reached the thread's first frame" in log
    profile, log = log_of(shapes(), "smashed", 100)
    assert profile.count("[truncated]") and re.search("stopped because (no|the)", log)
    assert "cannot write" in unspool("report", "--debug-log", "/nonexistent/log", "-", status=1).stderr
