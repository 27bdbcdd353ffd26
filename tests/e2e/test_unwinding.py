"""Whole stacks, on programs that know their own call chains and on Debian's."""
# packages: clang lld binutils elfutils xz-utils zstd sqlite3 perl python3 gdb git
import json
import os
import re
import signal
import subprocess

import pytest
from harness import ROOT, build, has_chain, record, unspool, wait_until
from native import shapes, thread_states
from policy import expect

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def in_leaf(profile):
    stacks = [stack for stack in profile.stacks.elements() if "leaf" in stack]
    assert stacks, profile
    expect(len(stacks) > profile.total / 2, profile)
    return stacks


def assert_whole(profile, *chain, root="_start"):
    for stack in set(in_leaf(profile)):
        assert stack[1] == root and has_chain(stack, *chain), stack[:50]


@pytest.mark.sanitized
@pytest.mark.parametrize("shape, chain", [
    ("plain", ("main", "plain", "local_function", "leaf")),
    ("realigned", ("main", "realigned", "variable_frame", "leaf")),
    ("called_back", ("compare", "leaf")),
    ("in_signal", ("main", "in_signal")),
    ("on_alternate_stack", ("main", "on_alternate_stack", "in_signal")),
])
def test_chains_are_whole(engine, shape, chain):
    assert_whole(record(engine, "-r999", "--", shapes(), shape, 0.15), *chain)


def test_alternate_stack_of_a_second_thread(engine):
    profile = record(engine, "-r999", "--", shapes(), "alternate_stack_in_thread", 0.15)
    for stack in set(in_leaf(profile)):
        assert stack[0] == "second" and "[truncated]" not in stack
        assert has_chain(stack, "thread_start", "on_alternate_stack", "in_signal")


def test_vdso(engine):
    profile = record(engine, "-r999", "--", shapes(), "in_vdso", 0.15)
    inside = [stack for stack in profile.stacks if re.search(r"^\[vdso\]|^__vdso|^clock_gettime", stack[-1])]
    assert inside and all(stack[1] == "_start" for stack in inside if "in_vdso" in stack)
    expect(profile.share(lambda stack: stack[1] == "_start" and "in_vdso" in stack[:-1]) > 0.5, profile)


def test_a_coroutine_ends_at_its_own_first_frame():
    for stack in set(in_leaf(record("-r999", "--", shapes(), "in_coroutine", 0.1))):
        assert stack[2:5] == ("plain", "local_function", "leaf") and stack[1] != "[truncated]"


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ("-no-pie", "-fno-pie")), ("gcc", ("-static",)), ("gcc", ("-static-pie",)), ("gcc", ("-fuse-ld=gold",)),
    ("clang", ("-fuse-ld=lld",)), ("clang", ("-fuse-ld=lld", "-no-pie", "-Wl,--no-rosegment")),
    ("gcc", ("-Wl,-z,noseparate-code",)), ("gcc", NO_TABLES), ("clang", NO_TABLES), ("gcc", ("-O0", *NO_TABLES)),
])
def test_layouts_and_missing_tables(compiler, flags):
    program = build("native/shapes.c", *flags, compiler=compiler)
    assert_whole(record("-r999", "--", program, "realigned", 0.1), "main", "realigned", "variable_frame", "leaf")


def test_stripped_program_with_no_tables_at_all(tmp_path):
    program = tmp_path / "bare"
    subprocess.run(["strip", "-R.eh_frame", "-R.eh_frame_hdr", "-o", program, shapes(*NO_TABLES)], check=True)
    profile = record("-r999", "--", program, "deep", 0.3, 20)
    expect(profile.whole_share() >= 0.999, profile)
    expect(profile.share(lambda stack: sum(frame.startswith("bare+") for frame in stack) == 24) > 0.9, profile)


def test_debug_frame_alone():
    program = shapes("-g", *NO_TABLES)
    assert_whole(record("-r999", "--unwind=dwarf", "--", program, "realigned", 0.1), "main", "realigned")
    without = record("-r999", "--unwind=dwarf", "--", shapes(*NO_TABLES), "realigned", 0.1)
    assert all(stack[1] == "[truncated]" for stack in in_leaf(without))


@pytest.mark.parametrize("method", ["fp", "libunwind"])
def test_forced_methods(method):
    profile = record("-r999", f"--unwind={method}", "--", shapes("-O0"), "deep", 0.15, 3)
    chain = ("main", "deep", "recurse", "recurse", "recurse", "leaf")
    expect(profile.share(lambda stack: has_chain(stack, *chain)) > 0.8, profile)
    # libunwind fails in the vDSO, whose share depends on the machine.
    cut = profile.share(lambda stack: "[truncated]" in stack and stack[-1] != "clock_gettime")
    expect(method == "fp" or cut < 0.05, profile)


@pytest.mark.sanitized
def test_100000_frames(engine):
    profile = record(engine, "--", shapes(), "deep", 0.4, 100000)
    for stack in set(in_leaf(profile)):
        assert stack[1] == "_start" and stack.count("recurse") == 100000


def test_deep_stacks_keep_their_own_outer_frames(engine):
    profile = record(engine, "-r499", "--", shapes(), "deep_by_turns", 1.2, 10000)
    expect(profile.whole_share() >= 0.999, profile)
    expect(profile.share("deep_right") == pytest.approx(0.75, abs=0.08), profile.share("deep_right"))
    expect(profile.share("deep_left") == pytest.approx(0.25, abs=0.08), profile.share("deep_left"))


@pytest.mark.sanitized
@pytest.mark.parametrize("seed", range(4))
def test_a_garbage_stack_is_marked(seed):
    for stack in set(in_leaf(record("-r999", "--", shapes(), "smashed", 0.05, seed))):
        assert stack[1:4] == ("[truncated]", "smashed", "leaf")


def debian_programs(folder):
    text = folder / "text"
    text.write_bytes(b"".join(path.read_bytes() for path in sorted(ROOT.glob("lib/*/*.c"))) * 8)
    rows = "with recursive n(i) as (select 1 union all select i + 1 from n limit 400000) "
    return {
        "python3": ["/usr/bin/python3", "-c",
                    "import json, re\nfor i in range(100000): re.sub('1', 'x', json.dumps([i]))"],
        "perl": ["perl", "-e", "my %h; $h{$_ % 50000} .= sprintf('%x', $_) for 1..2000000; print scalar sort keys %h"],
        "xz": ["xz", "-T3", "--block-size=300k", "-9ek", text],
        "sqlite3": ["sqlite3", ":memory:", rows + "select count(distinct hex(i * 7919 % 100003)) from n"],
        "g++": ["g++", "-O2", "-S", "-o", os.devnull, "-include", "regex", ROOT / "tests/programs/native/mangled.cpp"],
        "gdb": ["gdb", "-nx", "-batch", "-ex", "info functions ^PyUnicode", "-ex", "disassemble Py_Main,+150000",
                "/usr/bin/python3"],
        "clang": ["clang++", "-O2", "-S", "-o", os.devnull, "-include", "regex",
                  ROOT / "tests/programs/native/mangled.cpp"],
    }


@pytest.mark.parametrize("name", ["python3", "perl", "xz", "sqlite3", "g++", "gdb", "clang"])
def test_debian_programs(engine, name, tmp_path):
    command, whole, total = debian_programs(tmp_path)[name], 0, 0
    while total < 1000:
        unspool("record", engine, "--runtimes=none", "-r2999", "-o", tmp_path / "out.folded", "--", *command,
                stdout=subprocess.DEVNULL)
        (tmp_path / "text.xz").unlink(missing_ok=True)
        for line in (tmp_path / "out.folded").read_text().splitlines():
            count = int(line.rsplit(" ", 1)[1]) * ("[unsampled]" not in line)
            total += count
            whole += count * ("[truncated]" not in line)
    print(name, engine, whole, total)
    expect(whole / total >= 0.999, f"{whole} of {total} whole")


def load_biases(pid):
    """Each module's lowest address, less the lowest that its file names."""
    biases = {}
    for line in open(f"/proc/{pid}/maps"):
        fields = line.split()
        if len(fields) == 6 and fields[5] not in biases:
            with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                start = int(fields[0].split("-")[0], 16)
                is_code = fields[5].startswith("/") and fields[1][0] == "r" or fields[5] == "[vdso]"
                is_fixed = is_code and os.pread(memory.fileno(), 18, start)[16] == 2
            biases[fields[5]] = 0 if is_fixed else start
    return biases


@pytest.mark.parametrize("command", [
    lambda: [shapes(), "on_alternate_stack", 100],
    lambda: [shapes(), "in_vdso", 100],
    lambda: ["/usr/bin/python3", "-uc", "import json, threading, time\n"
             "threading.Thread(target=time.sleep, args=[100]).start()\nprint()\nwhile 1: json.dumps([1.5, {}])"],
], ids=["signal", "vdso", "python3"])
def test_addresses_equal_libunwinds_and_eu_stacks(spawn, command):
    oracle = build("native/libunwind_oracle.c", "-lunwind-ptrace", "-lunwind-generic")
    target = spawn(*command(), ready=True)
    for _ in range(4):
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: set(thread_states(target.pid)) == {"T"})
        biases = load_biases(target.pid)
        dump = json.loads(unspool("dump", "--json", "--runtimes=none", "-p", target.pid).stdout)
        ours = {thread["id"]: [int(frame["address"], 16) + biases[frame["module"]] for frame in thread["frames"]
                               if "module" in frame and not frame["inlined"]]
                for thread in dump["threads"]}
        lines = subprocess.check_output([oracle, *map(str, ours)], text=True).splitlines()
        libunwind = {int(line.split()[0]): [int(word, 16) for word in line.split()[1:]] for line in lines}
        wait_until(lambda: set(thread_states(target.pid)) == {"T"})
        text = subprocess.check_output(["eu-stack", "-qa", "-n0", "-p", str(target.pid)], text=True)
        for tid, frames in re.findall(r"TID (\d+):\n((?:#.*\n)+)", text):
            # eu-stack marks the return addresses, which unspool gives less one.
            found = [(int(pc, 16), bool(mark)) for pc, mark in re.findall(r"0x(\w+)( - 1)?", frames)]
            # libunwind 1.6 finds no table for the vDSO.
            in_vdso = 0 <= found[0][0] - biases["[vdso]"] < 0x4000
            assert [pc for pc, _ in found] == libunwind.pop(int(tid)) or in_vdso
            assert ours[int(tid)] == [pc - is_return for pc, is_return in found]
        assert not libunwind
        target.send_signal(signal.SIGCONT)
        record("-d50ms", "-p", target.pid)
