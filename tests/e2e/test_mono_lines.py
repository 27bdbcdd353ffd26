"""Files and lines of Mono's frames, against those that a `mono --debug` run prints."""
# packages: gdb
import os
import pathlib
import shutil
import subprocess

import pytest

from harness import NOBODY, PROGRAMS, UNSPOOL, Folded, unspool
from mono_support import OLD_VERSIONS, check_calls, compile_ahead, dumped_threads, runtime, sample_until
from policy import expect

SOURCE = PROGRAMS / "mono/Lines.cs"


def compile_with(folder, symbols, *flags):
    """Gives the program, and the calls on the way to Spin as Mono itself prints them."""
    folder.mkdir(exist_ok=True)
    program = folder / "Lines.exe"
    roslyn = [runtime("6.12"), pathlib.Path(runtime("6.12")).parents[1] / "lib/mono/4.5/csc.exe", "-nologo"]
    compiler = ["mcs", "-debug"] if symbols == "mdb" else [*roslyn, f"-debug:{symbols}"]
    subprocess.run([*compiler, "-optimize+", f"-out:{program}", SOURCE, *flags], check=True, timeout=300)
    printed = subprocess.check_output([runtime("6.12"), "--debug", program, "trace"], text=True, timeout=120)
    calls = [tuple(line.split()) for line in printed.splitlines()][::-1]
    assert len(calls) == 7 and ("Elsewhere", "Generated.cs", "12") in calls
    return program, calls


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Copies a build to a folder."""
    builds = {}

    def copy(symbols, folder):
        if symbols not in builds:
            builds[symbols] = compile_with(tmp_path_factory.mktemp(symbols), symbols)
        program, calls = builds[symbols]
        for path in program.parent.iterdir():
            shutil.copy(path, folder)
        return folder / program.name, calls

    return copy


@pytest.mark.parametrize("is_aot", [False, True], ids=["jit", "aot"])
@pytest.mark.parametrize("version, symbols", [
    pytest.param("6.8", "mdb", marks=pytest.mark.sanitized), ("6.8", "embedded"), ("6.12", "portable"),
    *((version, "mdb") for version in OLD_VERSIONS)])
def test_each_caller_has_the_line_that_mono_prints(spawn, tmp_path, compiled, version, symbols, is_aot):
    program, calls = compiled(symbols, tmp_path)
    if is_aot:
        compile_ahead(program, version, "nodebug")
    target = spawn(runtime(version), program, "spin", ready=True)
    assert ("Lines.exe.so" in pathlib.Path(f"/proc/{target.pid}/maps").read_text()) == is_aot
    check_calls(sample_until(target, 5, "--lines", duration=0.1), calls)


def test_the_debuggers_fuller_sequence_points_give_the_same_lines(spawn, tmp_path, compiled):
    program, calls = compiled("mdb", tmp_path)
    target = spawn("mono", program, "spin", env={**os.environ, "MONO_DEBUG": "gen-seq-points"}, ready=True)
    check_calls(sample_until(target, 5, "--lines", duration=0.1), calls)


def test_an_ordinary_user_has_lines(spawn, public_path, compiled):
    program, calls = compiled("mdb", public_path)
    target = spawn(*NOBODY, "mono", program, "spin", ready=True)
    check_calls(sample_until(target, 5, "--lines", duration=0.1, prefix=NOBODY,
                             program=shutil.copy(UNSPOOL, public_path)), calls)


def test_two_loops_in_one_method_have_their_shares(spawn, tmp_path, compiled):
    program, _ = compiled("mdb", tmp_path)
    profile = sample_until(spawn("mono", program, "loops", ready=True), 600, "--lines")
    lines = {text.split("// ")[-1]: number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)}
    for loop, share in [("once", 0.25), ("thrice", 0.75)]:
        expect(abs(profile.share(f"Lines:Loops (int) (Lines.cs:{lines[loop]})") - share) < 0.07, profile)


@pytest.mark.parametrize("symbols, name", [("mdb", "Lines.exe.mdb"), ("portable", "Lines.pdb")])
def test_symbols_from_a_folder_add_lines_then_or_later(spawn, tmp_path, compiled, symbols, name):
    program, calls = compiled(symbols, tmp_path)
    (tmp_path / "symbols").mkdir()
    (tmp_path / name).rename(tmp_path / "symbols" / name)
    target = spawn("mono", program, "spin", ready=True)
    check_calls(sample_until(target, 5, "--lines", "--symbols", tmp_path / "symbols", duration=0.1), calls)
    recording = tmp_path / "out.unspool"
    unspool("record", "--mode", "wall", "-p", target.pid, "-t", "main", "-d", 0.3, "-o", recording)
    program.unlink()
    check_calls(Folded(unspool("report", "--lines", "-f", "folded", recording).stdout), [])
    check_calls(Folded(unspool("report", "--lines", "-f", "folded", "--symbols", tmp_path / "symbols",
                               recording).stdout), calls)


@pytest.mark.sanitized
@pytest.mark.parametrize("fault, complaint", [
    (lambda data: data[:16] + bytes(16) + data[32:], "Lines.exe.mdb is of another build"),
    (lambda data: data[:len(data) // 2], "Lines.exe.mdb is damaged"),
    (lambda data: b"", "Lines.exe.mdb is damaged")], ids=["other", "short", "empty"])
def test_a_bad_symbol_file_gives_a_warning_and_no_line(spawn, tmp_path, compiled, fault, complaint):
    program, _ = compiled("mdb", tmp_path)
    mdb = tmp_path / "Lines.exe.mdb"
    mdb.write_bytes(fault(mdb.read_bytes()))
    profile = sample_until(spawn("mono", program, "spin", ready=True), 5, "--lines", duration=0.1)
    check_calls(profile, [])
    assert complaint in profile.summary


def test_an_assembly_that_was_deleted_keeps_its_names_and_embedded_lines(spawn, tmp_path, compiled):
    program, calls = compiled("embedded", tmp_path)
    compile_ahead(program, "6.8")
    target = spawn("mono", program, "spin", ready=True)
    program.unlink()
    check_calls(sample_until(target, 5, "--lines", duration=0.1), calls)


def test_a_dump_and_a_core_file_have_lines(spawn, tmp_path, compiled):
    program, calls = compiled("mdb", tmp_path)
    compile_ahead(program, "6.8")
    target = spawn("mono", program, "spin", ready=True)
    subprocess.run(["gcore", "-o", tmp_path / "core", str(target.pid)], check=True, capture_output=True, timeout=300)
    for threads in dumped_threads(target), dumped_threads(core=tmp_path / f"core.{target.pid}"):
        places = [(os.path.basename(frame["file"]), str(frame["line"])) for frame in threads[0]["frames"]
                  if frame["kind"] == "managed" and frame.get("line") and not frame["name"].startswith("Lines:Spin")]
        assert sorted(places) == sorted(call[1:] for call in calls)
