"""Stacks from an unmodified Mono, by reading its tables."""
# packages: gendarme monodoc-base strace binutils pkg-config
import json
import os
import pathlib
import re
import shutil
import subprocess

import pytest

from harness import Folded, build, has_chain, record, unspool
from mono_support import (FIRST_SANITIZED, MAIN, VERSIONS, is_whole, is_whole_through_main, managed, real_programs,
                          record_while_in_main, runtime, with_debians_libraries, workloads)

FIB = "Demo.Workloads:Fib (int)"
SHAPES = "Demo.Workloads:Shapes (int[,],char,byte*)"
PICKS = [
    "Demo.Outer`1/Inner<int>:Pick<double> (int,double[],long&,"
    "System.Collections.Generic.Dictionary`2<string, System.Collections.Generic.List`1<double>>)",
    "Demo.Outer`1/Inner<T_REF>:Pick<U_REF> (T_REF,U_REF[],long&,"
    "System.Collections.Generic.Dictionary`2<string, System.Collections.Generic.List`1<U_REF>>)",
]


def sample(spawn, work, *options, version="6.8", samples=300, mono=None, program=None):
    """Attaches to a workload until it has given that many samples, however busy the machine is."""
    target = spawn(*(mono or [runtime(version)]), program or workloads(), work, ready=True)
    text = summary = ""
    while Folded(text).total < samples:
        result = unspool("record", "-p", target.pid, "-t", "main", "-r", 999, "-d", 0.5, *options)
        text += result.stdout
        summary += result.stderr
    assert target.poll() is None
    if "--jitmap" in target.args:
        os.unlink(f"/tmp/perf-{target.pid}.map")
    profile = Folded(text)
    profile.summary, profile.first_line = summary, target.first_line
    return profile


def assert_whole(profile, share):
    assert profile.share(is_whole_through_main) >= share, \
        [stack for stack in profile.stacks if not is_whole(stack)][:5]


@pytest.mark.parametrize("version", FIRST_SANITIZED)
@pytest.mark.parametrize("source", ["read", "map", "pmip"])
def test_every_source_gives_the_names_and_the_stack_that_mono_does(spawn, version, source):
    mono = [runtime(version), *(["--jitmap"] if source == "map" else [])]
    profile = sample(spawn, "names", "--mono", source, mono=mono, samples=100)
    assert_whole(profile, 0.97)
    for pick in PICKS:
        chain = [MAIN, "Demo.Workloads:Names (int)", pick, SHAPES, FIB]
        assert profile.count(lambda stack: has_chain(stack, *chain))
    stack = next(stack for stack in profile.stacks if FIB in stack and MAIN in stack)
    methods = [re.search(r":(\w+)", frame)[1] for frame in stack[stack.index(MAIN):stack.index(FIB)]]
    assert methods[::-1] == profile.first_line.split()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["mcs", "ikdasm", "gendarme", "mdoc"])
def test_real_programs_have_whole_stacks_with_the_names_of_monos_own_map(tmp_path, version, name):
    command = [runtime(version), "--jitmap", *real_programs(tmp_path)[name]]
    script = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh"]
    profile, in_main = record_while_in_main("--mono", "read", "-r", 499, "--", *script, *command, cwd=tmp_path,
                                            status=None, env=with_debians_libraries())
    map_path = pathlib.Path(f"/tmp/perf-{(tmp_path / 'pid').read_text().strip()}.map")
    listed = {line.split(" ", 2)[2].replace(";", ":") for line in map_path.read_text().splitlines()}
    map_path.unlink()
    assert in_main.total > max(100, profile.total * 0.7)
    assert in_main.total - in_main.count(is_whole_through_main) <= 1 + in_main.total * 0.005, in_main
    assert profile.count("[truncated]") <= 1 + profile.total * 0.005, profile
    names = {frame for stack in profile.stacks for frame in managed(stack)}
    assert len(names) > 5 and names <= listed


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("work, frame", [
    ("throw", "throw_exception"),
    ("callback", "(wrapper native-to-managed) Demo.Workloads:Compare (intptr,intptr)"),
    ("compile", "mini_method_compile"),
    ("collect", "sgen_perform_collection_inner"),
])
def test_stacks_are_whole_through_the_runtime(spawn, version, work, frame):
    profile = sample(spawn, work, version=version)
    assert_whole(profile, 0.99)
    assert profile.share(frame) > 0.1


@pytest.mark.parametrize("version", VERSIONS)
def test_a_fault_leads_back_to_the_method_that_made_it(spawn, engine, version):
    profile = sample(spawn, "fault", engine, version=version, samples=500)
    assert_whole(profile, 0.99)
    for method in ["Dereference (Demo.Node)", "DereferenceResult ()", "Divide (int)"]:
        frame = f"Demo.Workloads:{method}"
        led_back = profile.count(lambda stack: has_chain(stack, MAIN, "Demo.Workloads:Fault (int)", frame))
        assert led_back == profile.count(lambda stack: frame in stack and is_whole(stack))
        assert led_back > profile.total / 20


@pytest.mark.parametrize("work, options", [("emit", ["--engine=ptrace"]), ("emit", ["--engine=perf"]),
                                           ("domains", [])])
def test_code_at_a_reused_address_has_the_name_that_it_had_then(spawn, work, options):
    profile = sample(spawn, work, *options, samples=500)
    assert_whole(profile, 0.99)
    calls = {match.groups() for stack in profile.stacks
             if (match := re.search(r"Calls(\w+) \(int\);Demo.Workloads:(\w+) ", ";".join(stack)))}
    assert all(name == callee for name, callee in calls)
    if work == "emit":
        assert len(calls) == 3
    else:
        assert profile.count(lambda stack: any("(wrapper xdomain-dispatch)" in frame for frame in stack))


def test_trampolines_are_named_by_their_kind(spawn):
    profile = sample(spawn, "dispatch", samples=1000)
    assert_whole(profile, 0.995)
    assert {"imt_trampoline", "unbox_trampoline"} <= {stack[-1] for stack in profile.stacks}


@pytest.mark.parametrize("version", VERSIONS)
def test_aot_images_are_named_from_their_symbols(spawn, version):
    profile = sample(spawn, "library", "--annotate", version=version, samples=500)
    assert profile.whole_share() >= 0.995
    chain = ["Demo.Workloads:Library (int)_[j]", "string_Format_string_object_object_[j]"]
    assert profile.share(lambda stack: has_chain(stack, *chain)) > 0.3


def test_an_aot_image_without_symbols_borrows_no_name(spawn, tmp_path):
    program = shutil.copy(workloads(), tmp_path)
    subprocess.run(["mono", "--aot=nodebug,no-write-symbols", program], check=True, stdout=subprocess.DEVNULL)
    profile = sample(spawn, "deep", program=program, samples=50)
    assert profile.share(is_whole) > 0.95
    in_image = [[frame for frame in stack if "Workloads.exe.so+0x" in frame] for stack in profile.stacks]
    # Main, its lambda unless that jumps on, Deep and Fib.
    assert any(len(frames) > 103 and len(set(frames)) in (3, 4) for frames in in_image)
    assert not profile.count("jit_code_start")


def test_a_host_that_embeds_mono(spawn):
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "monosgen-2"], text=True).split()
    profile = sample(spawn, "deep", mono=[build("mono/host.c", *flags)], samples=100)
    assert_whole(profile, 0.99)
    assert profile.share(lambda stack: has_chain(stack, "main", "run_scripts", "mono_jit_exec") and
                         stack.count("Demo.Workloads:Deep (int)") == 101) > 0.9


def test_a_program_that_exits_at_once_has_its_names(engine):
    def sees_main():
        profile = record(engine, "-r", 999, "-t", "main", "--", "mono", workloads(), "names", 0)
        assert not profile.count(lambda stack: "[unknown]" in stack and "mono_jit_exec" in stack), profile
        return profile.count(MAIN)

    # On a busy machine a run may end before it is sampled.
    assert any(sees_main() for _ in range(20))


def test_dump_shows_a_sleeping_threads_managed_frames(spawn):
    target = spawn("mono", workloads(), "sleep", ready=True)
    threads = json.loads(unspool("dump", "--json", "-p", target.pid).stdout)["threads"]
    assert len(threads) >= 3 and all(thread["complete"] for thread in threads)
    assert MAIN in [frame["name"] for frame in threads[0]["frames"] if frame["kind"] == "managed"]


@pytest.mark.parametrize("work, activity", [("deep", "managed code"), ("compile", "JIT compilation"),
                                            ("collect", "GC"), ("throw", "other native code")])
def test_the_summary_says_how_the_time_divides(spawn, work, activity):
    summary = sample(spawn, work, samples=50).summary
    shares = re.findall(r"([\d.]+)% ([\w ]+)", re.findall(r"Mono's time: (.*)", summary)[-1])
    assert max(shares, key=lambda share: float(share[0]))[1] == activity


def test_a_deep_stack_costs_no_read_for_each_frame(spawn, tmp_path):
    target = spawn("mono", workloads(), "deep", ready=True)
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "process_vm_readv,ptrace", "-o", tmp_path / "calls"]
    profile = record("--engine=ptrace", "-t", "main", "-p", target.pid, "-d", 2, prefix=strace)
    samples = (tmp_path / "calls").read_text().split("PTRACE_SEIZE")
    reads = sorted(calls.count("process_vm_readv(") for calls in samples[len(samples) // 2:])
    assert profile.share(lambda stack: len(stack) > 100) > 0.9 and len(reads) > 5
    assert reads[len(reads) // 2] < 20


def altered_runtime(folder, function, old, new):
    """Debian's Mono with one accessor changed, as a fork with another layout would have it."""
    path = pathlib.Path(shutil.copy("/usr/bin/mono-sgen", folder))
    symbols = subprocess.check_output(["nm", "-D", path], text=True)
    start = int(re.search(rf"(\w+) T {function}$", symbols, re.M)[1], 16)
    image = bytearray(path.read_bytes())
    at = image.index(bytes.fromhex(old), start, start + 128)
    image[at:at + len(old) // 2] = bytes.fromhex(new)
    path.write_bytes(image)
    return path


@pytest.mark.sanitized
@pytest.mark.parametrize("change", [
    ("mono_jit_info_get_code_size", "8b471c", "8b4718"),
    ("mono_class_get_name", "488b6d40", "488b6d48"),
    ("mono_class_get_type", "488d87b0", "488d87a0"),
], ids=lambda change: change[0])
def test_an_unknown_layout_is_reported_and_gives_no_wrong_name(spawn, tmp_path, change):
    profile = sample(spawn, "deep", mono=[altered_runtime(tmp_path, *change)], samples=20)
    assert "cannot read the tables" in profile.summary and "--mono pmip" in profile.summary
    assert not any(managed(stack) for stack in profile.stacks)


@pytest.mark.parametrize("source", ["auto", "pmip"])
def test_an_unknown_layout_falls_back_on_the_map_or_pmip(spawn, tmp_path, source):
    mono = altered_runtime(tmp_path, "mono_jit_info_get_code_size", "8b471c", "8b4718")
    flags = ["--jitmap"] if source == "auto" else []
    profile = sample(spawn, "deep", "--mono", source, mono=[mono, *flags], samples=50)
    assert_whole(profile, 0.95)


def test_map_sets_its_flags_beside_the_users_and_removes_its_file():
    script = 'echo "$$ $MONO_ENV_OPTIONS $MONO_DEBUG" >&2; exec mono "$@"'
    environment = {**os.environ, "MONO_ENV_OPTIONS": "-O=-inline", "MONO_DEBUG": "casts"}
    profile = record("--mono", "map", "--", "sh", "-c", script, "sh", workloads(), "deep", 0.3,
                     env=environment)
    pid, flags = profile.summary.splitlines()[0].split(" ", 1)
    assert flags == "-O=-inline --jitmap casts,disable_omit_fp"
    assert profile.count(MAIN) and not os.path.exists(f"/tmp/perf-{pid}.map")


def test_map_leaves_a_file_that_the_user_asked_for():
    profile = record("--mono", "map", "--", "sh", "-c", 'echo $$ >&2; exec mono "$@"', "sh", workloads(),
                     "deep", 0, env={**os.environ, "MONO_ENV_OPTIONS": "--jitmap"})
    os.unlink(f"/tmp/perf-{profile.summary.split()[0]}.map")


@pytest.mark.parametrize("options", [[], ["--mono", "map", "--no-runtime-flags"]])
def test_otherwise_monos_settings_are_left_alone(options):
    result = unspool("record", *options, "--", "sh", "-c", 'echo "[$MONO_ENV_OPTIONS$MONO_DEBUG]"')
    assert "[]" in result.stderr


def test_map_without_a_map_says_what_it_needs(spawn):
    assert "--jitmap" in sample(spawn, "deep", "--mono", "map", samples=10).summary
