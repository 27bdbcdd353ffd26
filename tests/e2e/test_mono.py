"""Stacks from an unmodified Mono, by reading its tables."""
# packages: gendarme monodoc-base strace binutils pkg-config mono-runtime-boehm libmonoboehm-2.0-1
import functools
import os
import pathlib
import re
import shutil
import subprocess

import pytest

from harness import PROGRAMS, build, has_chain, record, unspool
from mono_support import (FIRST_SANITIZED, MAIN, OLD_VERSIONS, VERSIONS, aot_folder, assert_faults_lead_back,
                          compile_ahead, dumped_threads, is_whole, is_whole_through_main, managed, plain,
                          real_programs, record_while_in_main, runtime, sample_until, shares_of_time,
                          with_debians_libraries, workloads)
from policy import expect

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
    profile = sample_until(target, samples, *options)
    if "--jitmap" in target.args:
        os.unlink(f"/tmp/perf-{target.pid}.map")
    profile.first_line = target.first_line
    return profile


def take_map(pid):
    """The names in a perf map, which is then removed."""
    path = pathlib.Path(f"/tmp/perf-{pid}.map")
    listed = {line.split(" ", 2)[2].replace(";", ":") for line in path.read_text().splitlines()}
    path.unlink()
    return listed


@functools.cache
def aot_symbols(version):
    images = [path for name in ("mscorlib.dll.so", "mcs.exe.so") for path in aot_folder(version).glob(name)]
    listing = subprocess.check_output(["nm", *images], text=True)
    return {plain(line.split()[-1]) for line in listing.splitlines() if line}


def embedding_flags():
    return subprocess.check_output(["pkg-config", "--cflags", "--libs", "monosgen-2"], text=True).split()


def assert_whole(profile, share):
    assert profile.share(is_whole_through_main) >= share, \
        [stack for stack in profile.stacks if not is_whole(stack)][:5]


@pytest.mark.parametrize("version", FIRST_SANITIZED + OLD_VERSIONS)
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
    profile, in_main = record_while_in_main("--mono", "read", "-r", 999, "--", *script, *command, cwd=tmp_path,
                                            status=None, env=with_debians_libraries())
    listed = take_map((tmp_path / "pid").read_text().strip())
    expect(in_main.total > max(100, profile.total * 0.7), f"{in_main.total} of {profile.total} samples in Main")
    assert in_main.total - in_main.count(is_whole_through_main) <= 1 + in_main.total * 0.005, in_main
    assert profile.count("[truncated]") <= 1 + profile.total * 0.005, profile
    names = {frame for stack in profile.stacks for frame in managed(stack)}
    # The map lacks AOT methods.
    symbols = aot_symbols(version)
    assert len(names & listed) > 5 and [name for name in names - listed if plain(name) not in symbols] == []


@pytest.mark.parametrize("version", VERSIONS + OLD_VERSIONS)
@pytest.mark.parametrize("work, frame", [
    ("throw", "throw_exception"),
    ("callback", "(wrapper native-to-managed) Demo.Workloads:Compare (intptr,intptr)"),
    ("compile", "mini_method_compile"),
    ("collect", "sgen_perform_collection"),
])
def test_stacks_are_whole_through_the_runtime(spawn, version, work, frame):
    profile = sample(spawn, work, version=version)
    assert_whole(profile, 0.99)
    expect(profile.share(lambda stack: frame in stack or f"{frame}_inner" in stack) > 0.1, profile)


@pytest.mark.parametrize("version", VERSIONS + OLD_VERSIONS)
def test_a_fault_leads_back_to_the_method_that_made_it(spawn, engine, version):
    profile = sample(spawn, "fault", engine, version=version, samples=500)
    assert_whole(profile, 0.99)
    assert_faults_lead_back(profile, is_whole)


@pytest.mark.parametrize("work, options", [("emit", ["--engine=ptrace"]), ("emit", ["--engine=perf"]),
                                           ("domains", [])])
def test_code_at_a_reused_address_has_the_name_that_it_had_then(spawn, work, options):
    profile = sample(spawn, work, *options, samples=500)
    assert_whole(profile, 0.99)
    calls = {match.groups() for stack in profile.stacks
             if (match := re.search(r"Calls(\w+) \(int\);Demo.Workloads:(\w+) ", ";".join(stack)))}
    assert all(name == callee for name, callee in calls)
    if work == "emit":
        expect(len(calls) == 3, calls)
    else:
        expect(profile.count(lambda stack: any("(wrapper xdomain-dispatch)" in frame for frame in stack)), profile)


def test_trampolines_are_named_by_their_kind(spawn):
    profile = sample(spawn, "dispatch", samples=1000)
    assert_whole(profile, 0.995)
    expect({"imt_trampoline", "unbox_trampoline"} <= {stack[-1] for stack in profile.stacks}, profile)


@pytest.mark.parametrize("version", FIRST_SANITIZED + OLD_VERSIONS)
def test_aot_frames_have_the_names_that_the_jit_gives_the_same_methods(spawn, version):
    compiled = spawn(runtime(version), "--jitmap", "-O=-aot,-inline", workloads(), "library", 0)
    assert compiled.wait(timeout=120) == 0
    listed = take_map(compiled.pid)
    profile = sample(spawn, "library", version=version, samples=150)
    assert_whole(profile, 0.99)
    formatting = "string:Format (string,object,object)"
    expect(profile.share(lambda stack: has_chain(stack, "Demo.Workloads:Library (int)", formatting)) > 0.3, profile)
    # Loading AOT code runs static constructors that the JIT would leave for later.
    stacks = [stack for stack in profile.stacks if formatting in stack and ":.cctor (" not in ";".join(stack)]
    names = {frame for stack in stacks for frame in managed(stack) if not frame.startswith("(wrapper")}
    assert names - listed == set()
    expect(len(names) > 10 and any("<T_REF>:" in frame for stack in profile.stacks for frame in stack), profile)


def is_deep(stack):
    return MAIN in stack and has_chain(stack, *["Demo.Workloads:Deep (int)"] * 101, FIB)


@pytest.mark.parametrize("source", ["read", "pmip"])
def test_a_stripped_aot_image_has_its_names(spawn, tmp_path, source):
    program = shutil.copy(workloads(), tmp_path)
    compile_ahead(program, options="nodebug,no-write-symbols")
    subprocess.run(["strip", f"{program}.so"], check=True)
    target = spawn("mono", program, "deep", ready=True)
    assert "Workloads.exe.so" in pathlib.Path(f"/proc/{target.pid}/maps").read_text()
    profile = sample_until(target, 50, "--mono", source)
    assert_whole(profile, 0.95)
    expect(profile.share(is_deep) > 0.9, profile)


def test_aot_code_that_is_linked_into_a_stripped_host_has_its_names(spawn, tmp_path):
    program, host = shutil.copy(workloads(), tmp_path), tmp_path / "host"
    compile_ahead(program, options=f"static,outfile={tmp_path}/aot.o")
    subprocess.run(["gcc", "-s", "-DLINKED=mono_aot_module_Workloads_info", "-o", host, PROGRAMS / "mono/host.c",
                    tmp_path / "aot.o", *embedding_flags()], check=True)
    profile = sample(spawn, "deep", mono=[host], program=program, samples=50)
    assert profile.whole_share() >= 0.95, profile
    expect(profile.share(is_deep) > 0.9, profile)
    # Without the runtime, those frames are the host's own.
    native = sample(spawn, "deep", "--runtimes", "none", mono=[host], program=program, samples=10)
    expect(native.share(lambda stack: stack[-1].startswith("host+0x")) > 0.5, native)


def test_a_host_that_embeds_mono(spawn):
    profile = sample(spawn, "deep", mono=[build("mono/host.c", *embedding_flags())], samples=100)
    assert_whole(profile, 0.99)
    expect(profile.share(lambda stack: has_chain(stack, "main", "run_scripts", "mono_jit_exec") and
                         is_deep(stack)) > 0.9, profile)


def test_a_host_that_embeds_mono_with_boehms_collector_as_unity_does(spawn, tmp_path):
    library = shutil.copy("/usr/lib/libmonoboehm-2.0.so.1", tmp_path / "libmonobdwgc-2.0.so")
    (tmp_path / "libmonoboehm-2.0.so.1").symlink_to(library)
    includes = [flag for flag in embedding_flags() if flag.startswith("-I")]
    subprocess.run(["gcc", "-o", tmp_path / "host", PROGRAMS / "mono/host.c", library, f"-Wl,-rpath,{tmp_path}",
                    *includes], check=True)
    profile = sample(spawn, "collect", mono=[tmp_path / "host"], samples=100)
    assert_whole(profile, 0.99)
    collecting = profile.share(lambda stack: any(frame.startswith("GC_") for frame in stack))
    expect(collecting > 0.5 and shares_of_time(profile.summary)["GC"] > 50, (collecting, profile.summary))


@pytest.mark.parametrize("version", VERSIONS + OLD_VERSIONS)
@pytest.mark.parametrize("source", ["read", "pmip"] if OLD_VERSIONS else ["read"])
def test_boehms_collector_changes_no_name(spawn, version, source):
    profile = sample(spawn, "deep", "--mono", source, mono=[f"{runtime(version)}-boehm"], samples=50)
    assert_whole(profile, 0.95)
    expect(profile.share(is_deep) > 0.9, profile)


def test_a_program_that_exits_at_once_has_its_names(engine):
    def sees_main(seconds):
        profile = record(engine, "-r", 999, "-t", "main", "--", "mono", workloads(), "names", seconds)
        assert not profile.count(lambda stack: "[unknown]" in stack and "mono_jit_exec" in stack), profile
        return profile.count(MAIN)

    # The first walk reads Mono's files, and on a quick machine Main is over by then.
    assert any(sees_main(milliseconds / 1000) for milliseconds in range(0, 200, 4))


def test_dump_shows_a_sleeping_threads_managed_frames(spawn):
    target = spawn("mono", workloads(), "sleep", ready=True)
    threads = dumped_threads(target)
    assert len(threads) >= 3 and all(thread["complete"] for thread in threads)
    assert MAIN in [frame["name"] for frame in threads[0]["frames"] if frame["kind"] == "managed"]


@pytest.mark.parametrize("work, activity", [("deep", "managed code"), ("compile", "JIT compilation"),
                                            ("collect", "GC"), ("throw", "other native code")])
def test_the_summary_says_how_the_time_divides(spawn, work, activity):
    summary = sample(spawn, work, samples=50).summary
    shares = shares_of_time(summary)
    expect(max(shares, key=shares.get) == activity, summary)


def test_a_deep_stack_costs_no_read_for_each_frame(spawn, tmp_path):
    target = spawn("mono", workloads(), "deep", ready=True)
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "process_vm_readv,ptrace", "-o", tmp_path / "calls"]
    profile = record("--engine=ptrace", "-t", "main", "-p", target.pid, "-d", 2, prefix=strace)
    samples = (tmp_path / "calls").read_text().split("PTRACE_SEIZE")
    reads = sorted(calls.count("process_vm_readv(") for calls in samples[len(samples) // 2:])
    expect(profile.share(lambda stack: len(stack) > 100) > 0.9 and len(reads) > 5, profile)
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
    assert not any("Demo." in frame for stack in profile.stacks for frame in stack)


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
