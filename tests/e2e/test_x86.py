"""32-bit x86 programs under the x86-64 kernel: their stacks, their safety, their cores and their Mono."""
# packages: gcc-i686-linux-gnu g++-i686-linux-gnu libc6-dev-i386-cross libc6-i386 lib32stdc++6 clang elfutils gdb
# packages: debian-archive-keyring mono-runtime mono-mcs libmonosgen-2.0-dev util-linux
import json
import os
import pathlib
import re
import shutil
import subprocess

import pytest
from call_graph import CallGraph
from hang_support import MONO, MONO_CYCLES, NATIVE, NATIVE_CYCLES, check_dump, without_file_locks
from harness import NOBODY, PROGRAMS, ROOT, build, has_chain, record, unspool, wait_until
from mono_support import (MAIN, assert_faults_lead_back, check_against_printed_statistics, check_calls,
                          check_kept_objects, is_whole_through_main, managed, real_programs, record_while_in_main,
                          sample_until, workloads)
from native import publish, thread_states
from policy import expect
from stepping import record_stepped
from test_core import crash, frames, names, start_parked, threads_of
from test_events import by_subject, watch
from test_hangs import dump_of, plant
from test_mono import FIB, PICKS, SHAPES, assert_whole, take_map
from test_safety import finish_race
from tools import cached_folder

COMPILER = "i686-linux-gnu-gcc"
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
# Two have no tables, one is C++, and two are clang's.
SEEDS = range(*map(int, os.environ.get("UNSPOOL_STACK_SEEDS", "1:4").split(":")))
# The class library is the host's. Mono's own native helper needs Kerberos.
MONO_PACKAGES = ["mono-runtime-sgen", "mono-runtime-common", "libmonosgen-2.0-1", "zlib1g", "libgssapi-krb5-2",
                 "libkrb5-3", "libk5crypto3", "libcom-err2", "libkrb5support0", "libkeyutils1"]


def build32(source, *flags):
    return build(f"native/{source}", *flags, compiler=COMPILER.replace("gcc", "g++" if "cpp" in source else "gcc"))


@pytest.fixture(scope="module", params=SEEDS)
def generated(request, tmp_path_factory):
    graph = CallGraph(request.param, "i386")
    return graph, graph.build(tmp_path_factory.mktemp("graph"))


@pytest.mark.parametrize("mode, arguments", [("cpu", (0, 300, 0, 3000)), ("wall", (0, 300, 1, 20000))])
def test_generated_programs_show_only_their_own_calls(generated, engine, mode, arguments, spawn):
    graph, program = generated
    profile = record(engine, "-m", mode, "-r4999", "-d0.25", "-p", spawn(program, *arguments, ready=True).pid)
    graph.assert_possible(profile)
    print(f"\n{profile.total - profile.count('[truncated]')} of {profile.total} whole: {mode} {engine} {graph}")
    expect(profile.total > 100 and profile.whole_share() >= 0.99, profile)


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [(), NO_TABLES, ("-fno-pie", "-static", *NO_TABLES)],
                         ids=["tables", "none", "static"])
def test_callees_that_pop_thunks_stubs_and_both_signal_frames(engine, flags, spawn):
    # With tables, every call into the C library goes through the lazy binder. Without, `div` must be found to be read.
    target = spawn(*["env", "LD_BIND_NOT=1"] * (not flags), build32("x86_frames.c", *flags), ready=True)
    profile = record(engine, "-r9999", "-d0.3", "-p", target.pid)
    callers = {"calls_poppers": {"main"}, "raises": {"main"}, "make_pair": {"calls_poppers"},
               "pop_four": {"calls_poppers"}, "div@plt": {"calls_poppers"}, "raise@plt": {"raises"},
               "leaf": {"calls_poppers", "make_pair", "pop_four", "plain_handler", "info_handler"},
               "plain_handler": {"__kernel_sigreturn"}, "info_handler": {"__kernel_rt_sigreturn"}}
    for stack in profile.stacks:
        for caller, callee in zip(stack, stack[1:]):
            assert caller == "[truncated]" or caller in callers.get(callee, {caller}), stack
        assert "[truncated]" in stack or (stack[1] == "_start" and stack.count("main") == 1), stack
        assert not any(frame.endswith("_handler") for frame in stack) or has_chain(stack, "main", "raises"), stack
    expect(profile.whole_share() >= 0.995, profile)
    expect(all(profile.count(name) for name in ("make_pair", "pop_four", "plain_handler", "info_handler")), profile)


@pytest.mark.parametrize("features", ["", "-Fast_Unaligned_Load", "-Fast_Unaligned_Load,-SSSE3"])
def test_hand_written_routines_whose_tables_miscount(spawn, features):
    """glibc picks its routines by the processor's features."""
    target = spawn("env", f"GLIBC_TUNABLES=glibc.cpu.hwcaps={features}", build32("copies.c", "-fno-builtin"),
                   ready=True)
    profile = record_stepped(target)
    assert profile.count(lambda stack: stack[-2] == "copies" and stack[-1].startswith("libc.so")), profile
    for stack in profile.stacks:
        assert stack[1] == "_start" and (stack[-1] == "main" or has_chain(stack, "main", "copies")), stack
        assert len(set(stack[1:])) == len(stack) - 1, stack


@pytest.mark.parametrize("shape, chain", [
    ("realigned", ("main", "realigned", "variable_frame", "leaf")),
    ("alternate_stack_in_thread", ("thread_start", "on_alternate_stack", "in_signal")),
    ("in_vdso", ("main", "in_vdso"))])
def test_an_ordinary_user_launches_a_program(engine, public_path, shape, chain):
    tool, program = publish(public_path, build32("shapes.c"))
    profile = record(engine, "-r999", "--", program, shape, 0.1, prefix=NOBODY, program=tool)
    assert profile.count(lambda stack: has_chain(stack, *chain) and "[truncated]" not in stack), profile
    assert all(has_chain(stack, *chain) and "[truncated]" not in stack for stack in profile.stacks if "leaf" in stack)


def test_blocked_threads_are_read_without_waking_and_as_eu_stack_reads_them(spawn):
    target = spawn("unshare", "--ipc", build32("blocked.c"), 20, ready=True)
    wait_until(lambda: (states := thread_states(target.pid)).count("S") == len(states) - 1 and "D" in states)

    def schedules():
        return {file: file.read_text() for file in pathlib.Path(f"/proc/{target.pid}/task").glob("*/schedstat")}

    before = wait_until(lambda: (first := schedules()) == schedules() and first)
    threads = {thread["name"]: thread for thread in dump_of(target)["threads"]}
    assert schedules() == before and all(thread["complete"] for thread in threads.values())
    # The first six are made through socketcall, and the next three through ipc.
    for name in "recv recvmsg recvmmsg send accept connect semtimedop semop msgrcv epoll_wait futex vfork".split():
        call = names(threads[name])[0]
        assert call == f"[{name}]" or (name, call) == ("semop", "[semtimedop]")
    # A stop ends some of these calls, so each thread is asked about once, and only now.
    for name in "variable_frame", "recv":
        listing = subprocess.run(["eu-stack", "-1", "-q", "-p", str(threads[name]["id"])],
                                 capture_output=True, text=True)
        expected = [int(address, 16) for address in re.findall(r"^#\d+ +(0x\w+)", listing.stdout, re.M)]
        # Ours are addresses in the file, and of the call and not the return. Modules lie at whole pages.
        found = [int(frame["address"], 16) + (index > 0) for index, frame in enumerate(threads[name]["frames"][1:])]
        assert len(expected) > 4 and [address % 4096 for address in found] == [address % 4096 for address in expected]


def test_blocked_calls_end_as_they_would_have(spawn):
    target = spawn("unshare", "--ipc", build32("blocked.c"), 0.7, ready=True)
    profile = record("--engine=ptrace", "-mwall", "-r999", "-p", target.pid)
    assert target.communicate(timeout=30)[0] == "" and target.returncode == 0
    assert profile.count("in_semtimedop") and profile.whole_share() > 0.999, profile


@pytest.mark.parametrize("flags", [(), ("-D_TIME_BITS=64", "-D_FILE_OFFSET_BITS=64")], ids=["time32", "time64"])
def test_no_eintr_where_the_stop_races_with_the_call(spawn, flags):
    target = spawn("unshare", "--ipc", build32("racing.c", *flags), "waits", ready=True)
    profile = record("--engine=ptrace", "-mwall", "-r9999", "-d0.7", "-p", target.pid)
    assert finish_race(target)[1] == 0 and profile.total
    expect("restarted" in profile.summary, profile.summary)


def test_no_signal_is_lost_doubled_or_reordered(spawn, engine):
    target = spawn(build32("racing.c"), "signals", ready=True)
    assert record(engine, "-r4999", "-d0.3", "-p", target.pid).count("receive_signals")
    assert finish_race(target)[1] == 0


@pytest.mark.parametrize("kind, seconds", [
    ("receive_batches", 0.4), ("send_batches", 0.4), ("low_water", 0.4), ("connects", 1), ("timeouts", 1)])
def test_socket_calls_keep_their_results_and_timeouts(spawn, kind, seconds):
    target = spawn(build32("fragile.c"), kind, ready=True)
    profile = record("--engine=ptrace", "-mwall", "-r9999", "-d", seconds, "-p", target.pid)
    calls, short, wrong, longest = map(int, target.communicate(timeout=30)[0].split())
    counted = re.search(r"(\d+) partial reads or writes", profile.summary)
    assert calls and profile.total and wrong == 0 and short <= (int(counted[1]) if counted else 0) <= 8
    # A timeout is 100 ms, and the rest is for a machine that keeps the thread from a core.
    assert longest < 700


def test_each_program_of_a_chain_of_execs_has_its_own_stacks(engine):
    wide, narrow = build("native/shapes.c"), build32("shapes.c")
    script = f"{narrow} plain 0.1; exec {build32('relay.c')} 0.1 {wide} called_back 0.1"
    profile = record(engine, "-r999", "--", build("native/relay.c"), 0.1, "/bin/sh", "-c", script)
    for chain in [("main", "plain", "local_function"), ("main", "before_exec_32"), ("main", "before_exec_64"),
                  ("compare",)]:
        stacks = [stack for stack in profile.stacks if chain[-1] in stack]
        assert stacks and all(stack[1] == "_start" and has_chain(stack, *chain) for stack in stacks), (chain, profile)


@pytest.mark.sanitized
def test_a_kernel_core_has_the_live_frames(spawn):
    process, live = start_parked(spawn, build32("crashing.c", "-g"))
    saved, warnings = threads_of("--core", crash(process))
    crashed, = (thread for thread in saved.values() if "signal" in thread)
    assert saved.keys() == live.keys() and not warnings and names(crashed)[:2] == ["fault", "run_crash"]
    for number, thread in saved.items():
        assert thread["complete"] and (thread is crashed or frames(thread) == frames(live[number]))


def test_lock_owners_live_and_in_gcores_file(spawn):
    target, waiters = plant(spawn, build32("hangs.c"))
    check_dump(dump_of(target), waiters, NATIVE, NATIVE_CYCLES)
    subprocess.run(["gdb", "-batch", "-nx", "--readnever", "-p", str(target.pid), "-ex", "gcore saved"],
                   check=True, capture_output=True, timeout=300)
    check_dump(json.loads(unspool("dump", "--json", "--core", "saved").stdout), *without_file_locks(waiters),
               NATIVE_CYCLES)


def test_the_owner_of_a_static_variable(spawn):
    target, waiters = plant(spawn, build32("guarded_static.cpp"))
    check_dump(dump_of(target), waiters, {"static": ("static-initializer", r"settings\(\)::instance")}, [])


def test_calls_of_a_function_are_counted(spawn):
    profile, _ = watch(spawn, spawn(build32("events.cpp"), ready=True), "-e", "counted")
    assert profile.total + profile.unsampled == 107 and profile.whole_share() == 1, profile
    expect(profile.count(lambda stack: stack[-3:] == ("in_thread", "repeat", "counted")) == 100, profile)


@pytest.fixture(scope="module")
def mono():
    """The command that runs Debian's 32-bit Mono, which is unpacked and not installed."""
    with cached_folder("mono-i386") as (folder, is_new):
        if is_new:
            root = subprocess.check_output([ROOT / "tests/vm/root", "i386", *MONO_PACKAGES], text=True, timeout=900)
            tree = pathlib.Path(root.strip()) / "tree"
            folder.mkdir()
            for path in [tree / "usr/bin/mono-sgen", *tree.rglob("lib*.so*")]:
                shutil.copy(path, folder)
            (folder / "config").write_text((tree / "etc/mono/config").read_text().replace("$mono_libdir", str(folder)))
    return ["env", f"LD_LIBRARY_PATH={folder}", f"MONO_CONFIG={folder}/config", folder / "mono-sgen"]


def compile_ahead(mono, program):
    subprocess.run([*mono, "--aot=nodebug,tool-prefix=i686-linux-gnu-", program], check=True, timeout=300,
                   stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("source", [pytest.param("read", marks=pytest.mark.sanitized), "map", "pmip", "aot"])
def test_every_source_gives_the_names_and_the_stack_that_mono_does(spawn, mono, source, tmp_path):
    program = shutil.copy(workloads(), tmp_path)
    if source == "aot":
        compile_ahead(mono, program)
    target = spawn(*mono, *["--jitmap"] * (source == "map"), program, "names", ready=True)
    assert ("Workloads.exe.so" in pathlib.Path(f"/proc/{target.pid}/maps").read_text()) == (source == "aot")
    profile = sample_until(target, 100, "--mono", source.replace("aot", "read"), duration=0.25)
    if source == "map":
        os.unlink(f"/tmp/perf-{target.pid}.map")
    assert_whole(profile, 0.97)
    for pick in PICKS:
        assert profile.count(lambda stack: has_chain(stack, MAIN, "Demo.Workloads:Names (int)", pick, SHAPES, FIB))
    stack = next(stack for stack in profile.stacks if FIB in stack and MAIN in stack)
    methods = [re.search(r":(\w+)", frame)[1] for frame in stack[stack.index(MAIN):stack.index(FIB)]]
    assert methods[::-1] == target.first_line.split()


def test_the_compiler_has_whole_stacks_with_the_names_of_monos_own_map(mono, tmp_path):
    command = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", *mono, "--jitmap", *real_programs(tmp_path)["mcs"]]
    profile, in_main = record_while_in_main("--mono", "read", "-r", 999, "--", *command, cwd=tmp_path, status=None)
    listed = take_map((tmp_path / "pid").read_text().strip())
    assert in_main.total - in_main.count(is_whole_through_main) <= 1 + in_main.total * 0.005, in_main
    shown = {frame for stack in profile.stacks for frame in managed(stack)}
    assert len(shown) > 5 and shown <= listed


@pytest.mark.parametrize("work, frame", [
    ("throw", "throw_exception"),
    ("callback", "(wrapper native-to-managed) Demo.Workloads:Compare (intptr,intptr)"),
    ("compile", "mini_method_compile"),
    ("domains", "generic_trampoline_jit")])
def test_stacks_are_whole_through_the_runtime(spawn, mono, work, frame):
    profile = sample_until(spawn(*mono, workloads(), work, ready=True), 200, duration=0.3)
    assert_whole(profile, 0.99)
    expect(profile.share(frame) > 0.1, profile)


def test_a_fault_leads_back_to_the_method_that_made_it(spawn, mono, engine):
    profile = sample_until(spawn(*mono, workloads(), "fault", ready=True), 400, engine, "-r2999", duration=0.3)
    assert_whole(profile, 0.99)
    assert_faults_lead_back(profile, is_whole_through_main)


@pytest.mark.parametrize("is_aot", [False, True], ids=["jit", "aot"])
def test_an_ordinary_user_gets_the_lines_that_mono_prints(spawn, mono, public_path, is_aot):
    program = public_path / "Lines.exe"
    subprocess.run(["mcs", "-debug", "-optimize+", f"-out:{program}", PROGRAMS / "mono/Lines.cs"], check=True)
    printed = subprocess.check_output([*mono, "--debug", program, "trace"], text=True, timeout=120)
    if is_aot:
        compile_ahead(mono, program)
    target = spawn(*NOBODY, *mono, program, "spin", ready=True)
    assert ("Lines.exe.so" in pathlib.Path(f"/proc/{target.pid}/maps").read_text()) == is_aot
    profile = sample_until(target, 5, "--lines", duration=0.1, prefix=NOBODY, program=publish(public_path)[0])
    check_calls(profile, [tuple(line.split()) for line in printed.splitlines()][::-1])


def test_a_host_that_embeds_mono_as_a_game_does(spawn, mono):
    folder = mono[-1].parent
    host = build("mono/host.c", "-I/usr/include/mono-2.0", folder / "libmonosgen-2.0.so.1",
                 f"-Wl,-rpath-link,{folder}", compiler=COMPILER)
    profile = sample_until(spawn(*mono[:-1], host, workloads(), "deep", ready=True), 100, duration=0.2)
    assert_whole(profile, 0.99)
    expect(profile.share(lambda stack: has_chain(stack, "main", "run_scripts", "mono_jit_exec") and
                         has_chain(stack, *["Demo.Workloads:Deep (int)"] * 101, FIB)) > 0.9, profile)


def test_monos_lock_owners(spawn, mono):
    target, waiters = plant(spawn, *mono, build("mono/Hangs.cs"))
    check_dump(dump_of(target), waiters, MONO, MONO_CYCLES)


def test_monos_statistics_and_heap(mono):
    result = unspool("mono-stats", "--json", "--", *mono, "--stats", workloads(), "dispatch", 0)
    check_against_printed_statistics(json.loads(result.stdout), result.stderr)
    result = unspool("mono-stats", "--heap", "--json", "--", *mono, build("mono/Heap.cs"), 1000)
    check_kept_objects(json.loads(result.stdout), 1000, word=4)


def test_exceptions_by_class(spawn, mono):
    target = spawn(*mono, build("mono/Events.cs"), "exceptions", ready=True)
    profile, counts = watch(spawn, target, "-e", "exceptions")
    assert profile.total + profile.unsampled == sum(counts.values()) and profile.whole_share() == 1
    assert by_subject(profile).keys() <= counts.keys()
    expect(by_subject(profile) == counts, profile)


@pytest.mark.parametrize("work, event, subject", [
    ("alloc", "alloc", "string"), ("gc", "gc", "major collection: user request"), ("link", "jit", "Events:Late ()"),
    ("link", "trampolines", "jit trampoline")])
def test_events_have_their_subjects_from_registers_or_from_the_stack(spawn, mono, work, event, subject):
    profile, _ = watch(spawn, spawn(*mono, build("mono/Events.cs"), work, ready=True), "-e", event)
    assert profile.whole_share() == 1 and "[unknown]" not in by_subject(profile), profile
    expect(subject in by_subject(profile), by_subject(profile))


def test_another_runtime_keeps_native_frames_and_says_so(spawn):
    target = spawn(build("python/impostor.c", "-rdynamic", "-DVERSION=0x030b02f0", "-DOFFSETS=0",
                         compiler=COMPILER), ready=True)
    profile = record("-mwall", "-d0.1", "-p", target.pid)
    assert profile.summary.count("only native frames for the Python") == 1 and "32-bit x86" in profile.summary
    assert profile.share("main") == 1
