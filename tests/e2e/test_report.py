"""unspool report, on files whose every sample is known."""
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

import pytest

from described_recording import DescribedRecording
from harness import ROOT, Folded, unspool
from outputs import AWKWARD, CAPPED, READABLE, flamegraph, flat_rows, page_data, pprof, refusal, report
from outputs import self_by_name, svg_boxes
from recording_file import MAGIC, TWO_PHASES, Recording, pack_chunk, two_phases, varint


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
    for format in READABLE:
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
    for format in READABLE:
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


def test_version_2_stays_readable():
    source = ROOT / "tests/data/version2.unspool"
    assert report(source, "--lines", "--annotate") == source.with_suffix(".folded").read_text("utf-8")
    assert report(source, "-f", "tree").startswith("mono Sample.exe\n138 samples in 2.13 s, wall time at 20 Hz\n")
    assert "waits for monitor Ledger, held by the holder of the ledger (5690)" in unspool("stalls", source).stdout


def test_records_and_fields_of_a_later_release_are_passed_over(tmp_path):
    recording = Recording(version=2)
    thread = recording.thread("app", 100)
    recording.sample(5, thread, ["main"])
    for kind, body in (99, b"\xff" * 300), (2, varint(thread) + b"\0the whole name\0\xff\xff later"):
        recording.events += b"\6" + varint(kind) + varint(len(body)) + body
    recording.sample(15, thread, ["main", "work"])
    source = recording.save(tmp_path / "later.unspool", 20)
    assert report(source) == "the whole name;main 1\nthe whole name;main;work 1\n"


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
    assert json.loads(run(source, "-f", "firefox"))["threads"][0]["stackTable"]["length"] == 100_000
    assert run(source, "-f", "trace").count('"ph":"B"') == 100_000
    assert run(source, "--hide", "f[1-6]") == "app" + ";f0" * 14_286 + " 5\n"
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


def test_a_huge_recording_of_version_1_is_migrated_whole(tmp_path):
    recording = Recording()
    recording.sample(0, recording.thread("app", 1), ["a", "a"])
    for _ in range(7):
        recording.events.append(0xc0)
        recording.times += varint(2)
        recording.paths += varint(1_000_000) + b"\2" * 1_000_000
    old, new = recording.save(tmp_path / "old.unspool"), tmp_path / "new.unspool"
    assert "--no-limits" in refusal("report", old)
    report(old, "--no-limits", "-o", new)
    assert report(new) == "app;a;a 1\napp;a;a" + ";a" * 1_000_000 + " 7\n"


def comb(depth, name):
    """A small file: every other sample is one frame deeper than any before, and the rest are at the root."""
    recording = Recording()
    thread = recording.thread("app", 1)
    recording.sample(0, thread, [name, name])
    recording.events += b"\xd0\xd0" * depth
    later = varint(20_000)
    recording.times += b"".join(later + varint(stack) + later + b"\1" for stack in range(2, depth + 2))
    recording.paths += b"\1\2\0" * depth
    return recording


@pytest.mark.parametrize("format, depth, name_length", [
    ("folded", 200, 60_000), ("folded", 40_000, 1), ("tree", 20_000, 60_000), ("svg", 20_000, 60_000),
    ("speedscope", 40_000, 1), ("pprof", 40_000, 1), ("trace", 200, 60_000)])
def test_output_past_the_limit_is_refused_before_it_is_written(format, depth, name_length, tmp_path):
    source = comb(depth, "f" * name_length).save(tmp_path / "comb.unspool")
    assert "limit of 1 GB" in refusal("report", source, "-f", format, prefix=CAPPED)
    if format in ("folded", "svg"):
        assert "limit of 1 GB" in refusal("diff", source, source, "-f", format, prefix=CAPPED)
    assert len(report(source, "-f", "html", prefix=CAPPED)) < 5e6
    assert flat_rows(report(source, "-f", "flat", prefix=CAPPED)) == {"f" * name_length: (2 * depth + 1,) * 2}


@pytest.mark.parametrize("format", ["flat", "html", "firefox", "source"])
def test_a_long_name_shared_by_many_threads_is_refused(format, tmp_path):
    recording = Recording()
    recording.thread("t" * 60_000, 1)
    # The name is the recording's fourth string.
    recording.events += b"".join(b"\3\1" + varint(id) + b"\0\4" for id in range(2, 20_000))
    for thread in range(1, 20_000):
        recording.sample(1, thread, ["f"])
    source = recording.save(tmp_path / "threads.unspool")
    assert "limit of 1 GB" in refusal("report", source, "-f", format, prefix=CAPPED)


def test_a_thousand_recordings_merge(phases):
    merged = [phases] * 1000
    few_descriptors = [*CAPPED, "--nofile=32"]
    assert report(*merged, prefix=few_descriptors) == TWO_PHASES.replace("\n", "000\n")
    data = page_data(report(*merged, "-f", "html", prefix=few_descriptors))
    assert len(data["threads"]) == 2 and sum(data["runs"][1::5]) == 250_000 and data["to"] == 2_000_000_001


@pytest.mark.parametrize("loader", ["/usr/lib/dyld", "/lib/ld-linux-x86-64.so.2"])
def test_pprof_names_the_program_and_not_its_loader(loader, tmp_path):
    recording = DescribedRecording()
    main = recording.thread("app", 100, main=True)
    recording.sample(1, main, [f"start|{loader}", "init|/usr/lib/libz.so"])
    recording.sample(2, main, [f"start|{loader}", "main|/opt/the-program"], 9)
    report(recording.save(tmp_path / "in.unspool"), "-o", tmp_path / "out.pb.gz")
    assert "File: the-program\n" in pprof("-top", "-symbolize=none", tmp_path / "out.pb.gz")


@pytest.mark.sanitized
def test_processes_runtime_thread_names_and_kernel_frames(tmp_path):
    recording = DescribedRecording()
    recording.process(100, "server")
    recording.process(200, "helper")
    main, pool = recording.thread("server", 100, main=True), recording.thread("Thread Pool Wor", 101)
    recording.name_thread(pool, "Thread Pool Worker 7")
    recording.sample(1, main, ["main", "write", "sys_write"], 3)
    recording.sample(2, pool, ["[unsampled]"], 2)
    recording.sample(3, recording.thread("io", 201, pid=200), ["run"])
    source = recording.save(tmp_path / "in.unspool")
    assert report(source, "--processes", "--annotate") == """helper (pid 200);io;run 1
server (pid 100);Thread Pool Worker 7;[unsampled] 2
server (pid 100);server;main;write;sys_write_[k] 3
"""
    assert report(source, "--processes", "--merge-threads", "-t", "*Worker 7") == \
        "server;Thread Pool Worker *;[unsampled] 2\n"
    assert flat_rows(report(source, "--processes", "-f", "flat"))["server (pid 100)"] == (0, 5)
    assert ("server (pid 100)", 5) in svg_boxes(report(source, "--processes", "-f", "svg"))
    assert "  server (pid 100)\n" in report(source, "--processes", "-f", "tree")
    profiles = json.loads(report(source, "--processes", "-f", "speedscope"))["profiles"]
    assert profiles[-1]["name"] == "helper (pid 200): io (thread 201)" and profiles[-1]["weights"] == [1]
    report(source, "--processes", "-o", tmp_path / "out.pb.gz")
    assert "helper (pid 200)" in pprof("-tags", tmp_path / "out.pb.gz")
    assert ">kernel<" in report(source, "-f", "svg")


@pytest.mark.sanitized
@pytest.mark.parametrize("unit, noun", [("bytes", "bytes"), ("count", "events")])
def test_the_weights_of_events_are_not_time(unit, noun, phases, tmp_path):
    recording = DescribedRecording()
    recording.count_events("alloc", unit)
    recording.sample(5, recording.thread("app", 100, main=True), ["App:Main ()", "new String"], 4096)
    source = recording.save(tmp_path / "alloc.unspool", 1000)
    for format in ("flat", "tree", "source", "svg", "html", "firefox", "trace"):
        text = report(source, "-f", format)
        assert f"4096 {noun} in 1.00 s, of alloc" in text and "CPU time at" not in text, format
    assert page_data(report(source, "-f", "html"))["period"] == 0
    assert json.loads(report(source, "-f", "speedscope"))["profiles"][0]["unit"] == unit.replace("count", "none")
    samples = json.loads(report(source, "-f", "firefox"))["threads"][0]["samples"]
    assert samples["weight"] == [4096] and samples["weightType"] == unit.replace("count", "samples")
    instant = json.loads(report(source, "-f", "trace"))["traceEvents"][-1]
    assert (instant["ph"], instant["ts"]) == ("I", 5000)
    assert instant["args"] == {noun: 4096, "stack": ["new String", "App:Main ()"]}
    report(source, "-o", tmp_path / "out.pb.gz")
    assert f"Samples:\nalloc/{unit}\n" in pprof("-raw", tmp_path / "out.pb.gz")
    assert "counts something else" in refusal("report", phases, source)
    assert "different things" in refusal("diff", phases, source)


def test_functions_of_one_name_in_two_libraries_stay_apart(tmp_path):
    recording = DescribedRecording()
    thread = recording.thread("app", 1)
    recording.sample(1, thread, ["main", "init|/lib/liba.so|a.c|1"], 3)
    recording.sample(2, thread, ["main", "init|/lib/libb.so|b.c|1"], 1)
    source = recording.save(tmp_path / "in.unspool")
    assert report(source) == "app;main;init 4\n"
    for format in ("flat", "tree"):
        assert re.findall(r"(\d+\.\d)%.* init  \(in (.*)\)", report(source, "-f", format)) == \
            [("75.0", "liba.so"), ("25.0", "libb.so")]
