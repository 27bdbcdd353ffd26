"""-f source."""
# packages: mono-mcs mono-runtime
import os
import re
import subprocess

import pytest

from described_recording import DescribedRecording
from harness import PROGRAMS, build, unspool
from outputs import page_data, report
from policy import expect

CODE = "".join(f"line {number}\n" for number in range(1, 31))


def recording_of(path, *samples):
    recording = DescribedRecording()
    thread = recording.thread("app", 1)
    for frames, weight in samples:
        recording.sample(1, thread, frames, weight)
    return recording.save(path / "in.unspool", 1000)


def write_old(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode("utf-8", "surrogateescape"))
    os.utime(path, (0, 0))
    return path


@pytest.mark.sanitized
def test_samples_stand_beside_their_lines(tmp_path):
    code = write_old(tmp_path / "app.c", CODE)
    walk = f"walk|/opt/app|{code}|"
    source = recording_of(tmp_path, ([walk + "2", walk + "2", walk + "29"], 6), ([walk + "2"], 1),
                          (["walk|/opt/app"], 1), ([walk + "4", "memcpy|/lib/libc.so.6"], 2))
    assert report(source, "-f", "source") == f"""app
10 samples in 1.00 s, CPU time at 100 Hz

walk  (in app): self 8 (80.0%), total 10 (100.0%)
   Self  Self%   Total Total%   Line  {code}
                                   1  line 1
      1  10.0%       7  70.0%      2  line 2
                                   3  line 3
      0   0.0%       2  20.0%      4  line 4
                                   5  line 5
                                   6  line 6
                                   7  line 7
                                 ...
                                  26  line 26
                                  27  line 27
                                  28  line 28
      6  60.0%       6  60.0%     29  line 29
                                  30  line 30
      1  10.0% elsewhere in it

memcpy  (in libc.so.6): self 2 (20.0%), total 2 (20.0%)
  No line numbers.
"""
    code.touch()
    assert "(changed since the recording)" in report(source, "-f", "source")


@pytest.mark.sanitized
def test_moved_and_awkward_files(tmp_path):
    write_old(tmp_path / "tree/src/App.cs", "\ufefffirst\r\n\tred\x1b[31m \udcff\r\n" + "é" * 999)
    source = recording_of(tmp_path, (["App:Main ()|/opt/App.exe|C:\\build\\src\\App.cs|2"], 1),
                          (["App:Main ()|/opt/App.exe|C:\\build\\src\\App.cs|4294967295"], 1))
    assert "(not found; give its folder with --symbols)" in report(source, "-f", "source")
    result = unspool("report", source, "-f", "source", "--symbols", tmp_path / "tree")
    assert "1  first\n" in result.stdout and "2      red\ufffd[31m \ufffd\n" in result.stdout and not result.stderr
    assert "3  " + "é" * 120 + "…\n" in result.stdout and " 4294967295\n" in result.stdout
    beside = recording_of(tmp_path, ([f"main|{tmp_path}/tree/build/app|src/App.cs|1"], 1))
    assert "1  first\n" in report(beside, "-f", "source")


@pytest.mark.sanitized
def test_only_source_files_are_read(tmp_path):
    secret = write_old(tmp_path / "token", "top secret\n")
    (tmp_path / "link.c").symlink_to(secret)
    (tmp_path / "folder.c").mkdir()
    os.mkfifo(tmp_path / "pipe.c")
    names = ["token", "link.c", "folder.c", "pipe.c"]
    source = recording_of(tmp_path, *(([f"f{len(name)}||{tmp_path / name}|1"], 1) for name in names))
    text = report(source, "-f", "source")
    assert text.count("(not found") == len(names) and "top secret" not in text
    assert page_data(report(source, "-f", "html"))["sources"] == []


def test_folded_text_has_no_lines():
    assert "No frame has a line number" in report("-f", "source", input="app;main 1\n")


@pytest.mark.parametrize("program", ["hot_line.c", "HotLine.cs"])
def test_the_hot_line_of_a_real_program(program):
    if program.endswith(".c"):
        command = [build(program, "-g", "-O0")]
    else:
        command = ["mono", "--debug", build_with_symbols(program)]
    text = unspool("record", "-r", "999", "-f", "source", "--", *command).stdout
    code = (PROGRAMS / program).read_text().split("\n")
    rows = re.findall(r"^ +(\d+) +[\d.]+% +\d+ +[\d.]+% +(\d+)  (.*)$", text, re.M)
    ours = [(int(self), line) for self, number, line in rows if code[int(number) - 1:int(number)] == [line]]
    assert any("hot" in line for _, line in ours), text
    expect("/* hot */" in max(ours)[1], text)


def build_with_symbols(program):
    """The symbols are a second file, so it is built in the test's own folder."""
    subprocess.run(["mcs", "-debug", "-out:Program.exe", PROGRAMS / program], check=True, timeout=120)
    return "Program.exe"
