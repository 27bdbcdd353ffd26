"""Folded text as other tools write it and as people save it, and text that only looks like it."""
import gzip
import random
import re

import pytest

from harness import unspool
from outputs import CAPPED, READABLE, flat_rows, page_data, refusal, report, self_by_name, svg_boxes

CLEAN = "app;main;größe 𝛑 12\napp;main;work 3\nidle;[futex] 40\n"


@pytest.mark.sanitized
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_folded_text_as_people_save_it(encoding, tmp_path):
    forms = [CLEAN.replace("\n", ending)
             for ending in ("\n", "\r\n", "\r", " \t\n", "\n\n \n", ".0\n", ".00e0\n")]
    forms += [CLEAN[:-1], re.sub(r" (\d+)\n", r"\t\1\n", CLEAN), "  " + CLEAN,
              CLEAN.replace("\ni", "\n\ufeffi")]
    for index, form in enumerate(forms):
        # Long enough that line endings and surrogate pairs fall across the reader's blocks.
        (tmp_path / str(index)).write_bytes(((form + "\n") * 999 + form).encode(encoding))
    result = unspool("report", *(tmp_path / str(index) for index in range(len(forms))))
    assert result.stdout == re.sub(r"\d+\n", lambda count: f"{int(count[0]) * 1000 * len(forms)}\n", CLEAN)
    assert not result.stderr


@pytest.mark.sanitized
def test_lines_that_cannot_be_read_are_reported_by_number():
    bad = ["a;b", "a;b -1", "a;b 1,234", "17", "# made in 2024", "a;b 1e99", "a;b nan",
           "a;" + "x" * 70000 + " 1"]
    result = unspool("report", input="a;b 1\r\n\r\n" + "\r\n".join(bad) + "\r\na;b 2")
    assert result.stdout == "a;b 3\n"
    assert re.findall(r"standard input: line (\d+) ", result.stderr) == [str(3 + i) for i in range(len(bad))]
    assert "900 more lines" in unspool("report", input="a 1\nbad\n" * 1000).stderr


def test_fractions_keep_the_total_and_large_counts_stay_exact():
    result = unspool("report", input="t;a 0.5\nt;a 0.5\nt;b 0.4\nt;c 2.35\nt;d 25e-2\nt;e 9007199254740001\n")
    assert result.stdout == "t;a 1\nt;b 1\nt;c 2\nt;e 9007199254740001\n" and "rounded" in result.stderr
    assert "2^53" in refusal("report", input="t;a 9007199254740001\nt;b 9007199254740001\n")


@pytest.mark.sanitized
def test_files_with_no_thread_frame(tmp_path):
    source, text = tmp_path / "in", "main 5\nmain;read 90\nwrite;x 10\n"
    source.write_text(text)
    assert report(source, "--no-thread-frame") == text
    assert flat_rows(report(source, "--no-thread-frame", "-f", "flat")) == \
        {"main": (5, 95), "read": (90, 90), "write": (0, 10), "x": (10, 10)}
    for format in READABLE:
        assert self_by_name(format, source, tmp_path, "--no-thread-frame") == {"main": 5, "read": 90, "x": 10}
    assert svg_boxes(report(source, "--no-thread-frame", "-f", "svg"))[:2] == [("all", 105), ("main", 95)]
    assert report(source, "--no-thread-frame", "--focus", "^write$") == "write;x 10\n"
    assert "--no-thread-frame" in refusal("report", source, "--focus", "^write$")
    assert report(source, "--no-thread-frame", "--hide", "main") == "all 5\nread 90\nwrite;x 10\n"
    report(source, "--no-thread-frame", "-o", tmp_path / "kept.unspool")
    assert report(tmp_path / "kept.unspool") == text


@pytest.mark.parametrize("first", ["_start", "std::rt::lang_start", "libc.so.1`_start", "<module> (app.py:3)",
                                   "java/lang/Thread.run_[j]"])
def test_a_function_in_the_place_of_the_thread_gets_a_warning(first):
    assert "add --no-thread-frame" in unspool("report", input=f"{first};work 1\n").stderr
    assert not unspool("report", "--no-thread-frame", input=f"{first};work 1\n").stderr


@pytest.mark.sanitized
def test_a_differential_file_gives_its_second_counts():
    result = unspool("report", input="main;f 30 10\nmain;g 0 2.5\nmain;worker 1 4 0.5\nmain;gone 7 0\n")
    assert result.stdout == "main;f 10\nmain;g 3\n" and "differential" in result.stderr
    result = unspool("report", input="main;worker 1 4\nmain;f 10\n")
    assert result.stdout == "main;f 10\nmain;worker_1 4\n" and not result.stderr
    assert "line 1001 lacks the second" in unspool("report", input="a;b 1 2\n" * 1000 + "a;c 3\n").stderr


@pytest.mark.sanitized
def test_kernel_and_waker_annotations():
    text = "app;write;vfs_write_[k];--;try_to_wake_up_[w] 2\n"
    assert report(input=text) == text
    data = page_data(report("-f", "html", input=text))
    shades = {data["strings"][label]: shade for label, shade in zip(data["nodes"][1::3], data["nodes"][2::3])}
    assert len({shades[name] for name in ("write", "vfs_write", "try_to_wake_up")}) == 3
    assert len(set(re.findall(r'y="\d\d+" width="1179.4" height="15" fill="#(.)',
                              report("-f", "svg", input="app;a_[k];b_[w] 2\n")))) == 3


@pytest.mark.sanitized
def test_gzip(tmp_path):
    source = tmp_path / "in.gz"
    text = "".join(f"app;f{random.Random(number).random()} 1\n" for number in range(5000))
    packed = gzip.compress(text.encode())
    source.write_bytes(packed + gzip.compress(CLEAN.encode()))
    assert report(source) == report(input=text + CLEAN)
    source.write_bytes(gzip.compress(CLEAN.encode("utf-16")))
    with open(source) as pipe:
        assert report(stdin=pipe) == CLEAN
    for broken in (packed[:len(packed) // 2], packed[:-4], packed[:-8] + bytes(8), packed[:5]):
        source.write_bytes(broken)
        assert "damaged or cut short" in refusal("report", source)


def test_gzip_that_unpacks_without_end_is_refused(tmp_path):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress((b"a;" + b"b" * 60_000 + b" 1\n") * 200) * 500)
    assert "zcat" in refusal("report", tmp_path / "bomb.gz", prefix=CAPPED)


SAMPLE = """Analysis of sampling app (pid 321) every 1 millisecond
Process:         app [321]
Report Version:  7

Call graph:
    90 Thread_4711   DispatchQueue_1: com.apple.main-thread  (serial)
    + 90 start  (in dyld) + 1903  [0x7ff8]
    +   90 main  (in app) + 20  [0x1000]

Sort by top of stack, same collapsed (when >= 5):
        main  (in app)        90
"""
GHC = """\tMon Jan  1 10:00 2024 Time and Allocation Profiling Report  (Final)

COST CENTRE MODULE SRC           no.  entries  %time %alloc   %time %alloc
""" + "".join(f" fib{n}        Main   Main.hs:3:1-40 {n}        1   50.0   10.0    50.0   10.0\n" for n in range(50))
PERF_SCRIPT = """app 4711 [001] 1234.567890:     250000 cpu-clock:
\t    55d0c0de1139 work+0x10 (/opt/app)
\t    55d0c0de1200 main+0x20 (/opt/app)

""" * 3
DTRACE = "\n  libc.so.1`read+0x15\n  app`main+0x20\n  app`_start+0x7d\n   12\n" * 3
PROSE = "".join("See also page 12\n" if number % 3 == 0 else "A line of a letter.\n" for number in range(30))


@pytest.mark.sanitized
@pytest.mark.parametrize("text, words", [
    (SAMPLE, "macOS's sample"), (GHC, "GHC"), (PERF_SCRIPT, "stackcollapse-perf.pl"), (DTRACE, "DTrace"),
    ('{\n"a": 1,\n"b": 2\n}\n', "JSON"), (PROSE, "most lines are no stacks"),
    ("a 1\n" * 1000 + "bad\n" * 1001, "most lines are no stacks")], ids=range(7))
def test_what_is_mostly_not_folded_is_refused_by_name(text, words):
    assert words in refusal("report", input=text)


def test_random_bytes_are_refused(tmp_path):
    for seed in range(20):
        (tmp_path / "noise").write_bytes(random.Random(seed).randbytes(100 * 2 ** (seed % 10)) + b"\nx 1\n")
        assert "binary data" in refusal("report", tmp_path / "noise")
