"""unspool report and diff, on files whose every sample is known."""
# packages: golang-go libdevel-nytprof-perl zstd
import collections
import functools
import gzip
import json
import os
import random
import re
import struct
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from harness import ROOT, Folded, unspool
from recording_file import MAGIC, TWO_PHASES, Recording, pack_chunk, two_phases, varint

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = ['</script><img src=x onerror="alert(1)">', "a&b <T> ]]>", 'say "hi" \\ \'x\'', "größe 𝛑 漢字",
           "%s%n", "<!--", "worker 1", "\x1b[31mred", "bad\udcff", "semi;colon"]
CAPPED = ["prlimit", f"--as={1 << 30}", "--cpu=30", f"--stack={256 << 10}"]


def report(*arguments, **options):
    return unspool("report", *arguments, **options).stdout


def refusal(*arguments, status=1, **options):
    result = unspool(*arguments, status=status, **options)
    assert not result.stdout and result.stderr.count("\n") == 1 and "; " in result.stderr, result.stderr
    return result.stderr


def pprof(*arguments):
    return subprocess.run(["go", "tool", "pprof", *map(str, arguments)], check=True, text=True,
                          stdout=subprocess.PIPE, timeout=100).stdout


def flamegraph(text):
    result = subprocess.run(["perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"], input=text, check=True,
                            capture_output=True, encoding="utf-8", errors="replace")
    assert not result.stderr
    return result.stdout


def flat_rows(text):
    rows = re.findall(r"^ *(\d+) +[\d.]+% +(\d+) +[\d.]+%  (.*?)(?:  \(in.*\))?$", text, re.M)
    return {name: (int(self), int(total)) for self, total, name in rows}


def page_data(text):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', text, re.S)[1])


def self_by_name(format, source, folder):
    """Reads a format back: each leaf's samples."""
    counts = collections.Counter()
    if format == "pprof":
        report(source, "-o", folder / "out.pb.gz")
        table = pprof("-top", "-sample_index=samples", "-nodefraction=0", folder / "out.pb.gz")
        row = r"^ *(\d+) +\S+% +\S+% +\d+ +\S+%  (.*?)(?: \(\S*inline\))?$"
        for self, name in re.findall(row, table, re.M):
            counts[name] += int(self)
        return +counts
    text = report(source, "-f", format)
    if format == "flat":
        counts.update({name: self for name, (self, _) in flat_rows(text).items()})
    elif format == "tree":
        row = r"^ *\d+ +[\d.]+% +(\d+)  (?:[ +!:|] )*(.*?)(?:  \(in.*\))?$"
        for self, name in re.findall(row, text, re.M):
            counts[name] += int(self)
    elif format == "speedscope":
        data = json.loads(text)
        for profile in data["profiles"]:
            assert sum(profile["weights"]) == profile["endValue"]
            for stack, weight in zip(profile["samples"], profile["weights"]):
                counts[data["shared"]["frames"][stack[-1]]["name"]] += weight
    elif format == "html":
        data = page_data(text)
        for node, weight in zip(data["runs"][::5], data["runs"][1::5]):
            counts[data["strings"][data["nodes"][3 * node + 1]]] += weight
    return +counts


def svg_boxes(text):
    titles = "\n".join(title.text for title in ElementTree.fromstring(text).iter(SVG + "title"))
    return [(name, int(count)) for name, count in re.findall(r"^(.*) \((\d+) samples?,", titles, re.M)]


@pytest.fixture
def phases(tmp_path):
    return two_phases(tmp_path / "phases.unspool")


@pytest.mark.sanitized
@pytest.mark.parametrize("seed", range(3))
def test_every_format_keeps_every_sample_and_name(seed, tmp_path):
    generator = random.Random(seed)
    names = [*AWKWARD, "main", "recurse", "A.B:C (int)", "inlined_step", "[futex]"]
    recording = Recording(command=AWKWARD[0])
    threads = [recording.thread(name, 100 + index) for index, name in enumerate(AWKWARD[:3] + ["pool"] * 2)]
    leaves, totals = collections.Counter(), collections.Counter()
    for time in range(300):
        stack, weight = generator.choices(names, k=generator.randint(1, 6)), generator.randint(1, 3)
        recording.sample(time, generator.choice(threads), stack, weight)
        shown = [re.sub("[\x1b\udcff]", "\ufffd", name) for name in stack]
        leaves[shown[-1]] += weight
        totals.update(dict.fromkeys(shown, weight))
    source = recording.save(tmp_path / "random.unspool")
    for format in ("flat", "tree", "speedscope", "html", "pprof"):
        assert self_by_name(format, source, tmp_path) == leaves, format
    assert {name: total for name, (_, total) in flat_rows(report(source, "-f", "flat")).items()} == totals
    boxes = svg_boxes(report(source, "-f", "svg"))
    assert boxes[0] == ("all", leaves.total()) and {name for name, _ in boxes} >= set(leaves)

    folded = report(source)
    assert Folded(folded).total == leaves.total()
    assert folded.splitlines() == sorted(folded.splitlines(), key=str.encode)
    assert f"all ({leaves.total():,} samples, 100%)" in flamegraph(folded)
    assert report(input=folded) == folded
    report(source, "-o", tmp_path / "copy.unspool")
    assert report(tmp_path / "copy.unspool", "-f", "html") == report(source, "-f", "html")


def test_a_sample_with_no_frames_counts_under_its_thread(tmp_path):
    source = tmp_path / "in.folded"
    source.write_text("app 3\napp;main 4\n")
    for format in ("flat", "tree", "speedscope", "html", "pprof"):
        assert self_by_name(format, source, tmp_path) == {"app": 3, "main": 4}, format


@pytest.mark.sanitized
def test_version_1_stays_readable():
    """unspool made this file, of a Mono program. Never make it again: add one for each new version."""
    source = ROOT / "tests/data/version1.unspool"
    result = unspool("report", source, "--lines", "--annotate")
    assert result.stdout == source.with_suffix(".folded").read_text("utf-8") and not result.stderr
    tree = report(source, "-f", "tree")
    assert tree.startswith("mono Sample.exe\n155 samples in 2.06 s, wall time at 20 Hz\n")
    assert "mono (main thread 26963)" in tree and "pthread_cond_wait  (in libc.so.6)" in tree
    assert Folded(report(source, "--from", "0.9", "--to", "1.3", "-t", "main")).total == 8


def test_tree(phases):
    assert report(phases, "-f", "tree", "-t", "main") == """app --build
200 samples in 2.00 s, CPU time at 100 Hz

  Total Total%    Self  Call tree
    200 100.0%       0  app (main thread 100)
    200 100.0%       0    main
    100  50.0%       0      emit
    100  50.0%     100      ! inlined_put  (inlined)
    100  50.0%      25      parse
     75  37.5%      75        Lexer:Next ()
"""


@pytest.mark.sanitized
def test_filters(phases):
    assert report(phases) == TWO_PHASES
    assert report(phases, "--from", "1") == "app;main;emit;inlined_put 100\n"
    assert report(phases, "--from", "105ms", "--to", "205ms", "-t", "101") == "worker;start;hash 10\n"
    assert Folded(report(phases, "-t", "main")).total == Folded(report(phases, "-t", "app")).total == 200
    # The worker got its name after its last sample, and a pipe cannot be read twice.
    with subprocess.Popen(["cat", phases], stdout=subprocess.PIPE) as cat:
        assert report("-t", "work*", stdin=cat.stdout) == "worker;start;hash 50\n"
    assert "'app', 'worker'" in refusal("report", phases, "-t", "nobody")
    assert "2.000 s" in refusal("report", phases, "--from", "3")
    assert "no times" in refusal("report", "--to", "3", input=TWO_PHASES)


def test_merging(phases, tmp_path):
    merged = Folded(report(phases, "-", phases, input="worker;start;hash 1\nother;x 2\n"))
    assert merged.total == 503 and merged.stacks["worker", "start", "hash"] == 101
    report(phases, phases, "-o", tmp_path / "both.unspool")
    assert report(tmp_path / "both.unspool", "--from", "2") == TWO_PHASES
    faster = Recording(period=1_000_000)
    faster.sample(1, faster.thread("app", 1), ["main"])
    assert "rate or mode differs" in unspool("report", phases, faster.save(tmp_path / "faster")).stderr


def test_annotations_stay_in_folded_text_alone(phases):
    annotated = report(phases, "--annotate")
    assert "Lexer:Next ()_[j] 75" in annotated and "inlined_put_[i] 100" in annotated
    assert report(input=annotated) == report("--annotate", input=annotated) == annotated
    assert flat_rows(report("-f", "flat", input=annotated)) == flat_rows(report(phases, "-f", "flat"))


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
@pytest.mark.parametrize("content, words", [
    (b"", "no samples"), (b"Dear reader,\n", "line 1"), (gzip.compress(bytes(99), mtime=0), "gzip"),
    (b"PERFILE2h", "perf"), (b"\x7fELF" + bytes(99), "neither"), (MAGIC + struct.pack("<I", 99), "version 99"),
    (MAGIC[:5], "cut short")])
def test_other_files_are_refused_and_the_old_output_stays(content, words, tmp_path):
    (tmp_path / "in").write_bytes(content)
    for output in (tmp_path / "out.html", tmp_path / "out.unspool"):
        output.write_text("old")
        assert words in refusal("report", tmp_path / "in", "-o", output)
        assert output.read_text() == "old"
    assert len(os.listdir(tmp_path)) == 3


def test_wrong_usage(phases, tmp_path):
    assert "No such file" in refusal("report", tmp_path / "absent")
    assert "Is a directory" in refusal("report", tmp_path)
    assert "speedscope" in refusal("report", phases, "-f", "png", status=2)
    assert "two files" in refusal("diff", phases, status=2)
    assert "table, folded" in refusal("diff", phases, phases, "-o", tmp_path / "out.pb.gz", status=2)


def bomb(kind):
    recording = Recording()
    recording.sample(1, recording.thread("app", 1), ["f", "f"])
    recording.sample(2000, 1, ["f"])
    recording.end_chunk()
    if kind == "chunk":
        return recording.data + pack_chunk(bytes(65 << 20))
    if kind == "name":
        recording.thread("x" * 65537, 2)
    elif kind in ("depth", "stacks"):
        steps = 2_000_001 if kind == "depth" else 1_900_000
        for _ in range(8):
            recording.events.append(0xc0)
            recording.times += varint(2)
            recording.paths += varint(steps) + b"\2" * steps
    elif kind == "threads":
        recording.events += b"\3\1\1\0\1" * 5_000_000
    elif kind == "unpacked":
        recording.times += bytes(60 << 20)
    start = len(recording.data)
    recording.end_chunk()
    return recording.data + recording.data[start:] * 100


@pytest.mark.parametrize("kind", ["chunk", "name", "depth", "stacks", "threads", "unpacked"])
def test_a_recording_past_a_limit_is_refused_in_bounded_memory_and_time(kind, tmp_path):
    (tmp_path / "bomb").write_bytes(bomb(kind))
    assert "at 2.000 s the recording passes a limit" in refusal("report", tmp_path / "bomb", prefix=CAPPED)
    if kind in ("chunk", "name", "depth"):
        assert report(tmp_path / "bomb", "--to", "1", prefix=CAPPED) == "app;f;f 1\n"


def test_endless_input_is_refused():
    assert "neither" in refusal("report", "/dev/zero", prefix=CAPPED)
    for script, words in (("yes", "line 1 "), ("yes | tr -d '\\n'", "128 MiB")):
        with subprocess.Popen(script, shell=True, stdout=subprocess.PIPE) as source:
            assert words in refusal("report", stdin=source.stdout, prefix=CAPPED)


def test_a_stack_100000_deep_overflows_nothing(tmp_path):
    text = "app;" + ";".join(f"f{depth % 7}" for depth in range(100_000)) + " 5\n"
    source, run = tmp_path / "deep.unspool", functools.partial(report, prefix=CAPPED)
    run("-o", source, input=text)
    assert run(source) == text
    assert run(source, "-f", "tree").splitlines()[-1].endswith("[100000] f4")
    assert flat_rows(run(source, "-f", "flat"))["f4"] == (5, 5)
    assert len(svg_boxes(run(source, "-f", "svg"))) == 100_002
    assert len(json.loads(run(source, "-f", "speedscope"))["profiles"][0]["samples"][0]) == 100_000
    assert page_data(run(source, "-f", "html"))["nodes"][-3] == 100_001
    run(source, "-o", tmp_path / "deep.pb.gz")
    assert pprof("-traces", tmp_path / "deep.pb.gz").count(" f") == 100_000
    assert unspool("diff", "-f", "folded", source, source, prefix=CAPPED).stdout == text[:-1] + " 5\n"


def test_memory_follows_distinct_stacks_and_not_samples(tmp_path):
    recording = Recording()
    thread = recording.thread("app", 1)
    recording.sample(0, thread, ["a"])
    recording.sample(0, thread, ["b"])
    for _ in range(10):
        # Each 10 ms after the last, by turns in a and in b.
        recording.events += b"\xd0" * 500_000
        recording.times += (varint(20_000) + b"\1" + varint(20_000) + b"\2") * 250_000
        recording.paths += bytes(500_000)
        recording.end_chunk()
    source, cap = recording.save(tmp_path / "long.unspool"), ["prlimit", f"--data={64 << 20}"]
    assert report(source, prefix=cap) == "app;a 2500001\napp;b 2500001\n"
    assert sum(page_data(report(source, "-f", "html", prefix=cap))["runs"][1::5]) == 5_000_002


BEFORE = "app;main;parse 600\napp;main;emit 390\napp;main;gone 10\n"
AFTER = "app;main;parse 900\napp;main;emit 1196\napp;main;emit;new 900\napp;main;rare 4\n"


@pytest.mark.sanitized
def test_diff(tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    before.write_text(BEFORE)
    after.write_text(AFTER)
    _, self, total = re.split(r"^Before +After.*\n", unspool("diff", before, after).stdout, flags=re.M)
    assert self.splitlines()[:5] == ["  0.0%   30.0%   +30.0   new", " 60.0%   30.0%   -30.0   parse",
                                     "  1.0%    0.0%    -1.0   gone", " 39.0%   39.9%    +0.9~  emit",
                                     "  0.0%    0.1%    +0.1~  rare"]
    assert total.startswith(" 39.0%   69.9%   +30.9   emit\n") and "main" not in total
    folded = unspool("diff", "-f", "folded", before, after).stdout
    assert folded == ("app;main;emit 1170 1196\napp;main;emit;new 0 900\napp;main;gone 30 0\n"
                      "app;main;parse 1800 900\napp;main;rare 0 4\n")
    assert "parse (900 samples, 30.00%; -30.00%)" in flamegraph(folded)


def test_diff_sees_no_change_in_a_longer_run(phases, tmp_path):
    report(phases, phases, phases, "-o", tmp_path / "longer.unspool")
    text = unspool("diff", phases, tmp_path / "longer.unspool").stdout
    assert text.count("(no change)") == 2 and "750 samples in 6.00 s" in text
