"""Whole and true stacks of native code."""
import pytest

from call_graph import CallGraph
from harness import Folded, has_chain, unspool
from policy import expect
from tools import ALL_VERSIONS

ARM64, ARMHF = pytest.mark.only("arm64"), pytest.mark.only("armhf")
SIGNED = "-mbranch-protection=standard"
BUILDS = [
    "", "-s", pytest.param("clang", marks=pytest.mark.only("arm64", "armel")),
    pytest.param(SIGNED, marks=ARM64),
    pytest.param(f"{SIGNED} -fno-asynchronous-unwind-tables -fno-unwind-tables", marks=ARM64),
    pytest.param("-fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables -s", marks=ARM64),
    pytest.param("-g", marks=ARMHF),
    pytest.param("-funwind-tables", marks=ARMHF),
    pytest.param("-marm -Os", marks=ARMHF),
    pytest.param("clang -mthumb -fno-omit-frame-pointer -s", marks=ARMHF),
]


def check_chains(profile, program, process):
    """Every stack is a chain that the program printed, with library frames only where it calls one."""
    chains = {tuple(line.split(";")) for line in process.lines}
    own_names = {name for chain in chains for name in chain}
    library_callers = {"through_library", "through_signal", "through_escape", "never_returns",
                       "with_floating_point"}
    seen = set()
    for stack in profile.stacks:
        frames = [program.name_of(frame).split(".part")[0] for frame in stack[1:]]
        own = tuple(frame for frame in frames if frame in own_names)
        if "[truncated]" in stack:
            assert not own or any(chain[-len(own):] == own for chain in chains), frames
            continue
        assert own in chains, frames
        for caller, callee in zip(frames, frames[1:]):
            assert caller not in own_names or callee in own_names or caller in library_callers, frames
        seen.update(own)
    assert seen
    expect({"leaf", "with_alloca", "compare", "recursive"} <= seen and any("on_signal" in name for name in seen), seen)


@pytest.mark.parametrize("flags", BUILDS)
def test_stacks_are_the_programs_own_chains(guest, flags):
    program = guest.build("known_chain.c", flags)
    process = guest.start(program.path)
    profile = guest.record(f"--engine=ptrace -r 1499 -d 0.2 -p {process.pid}")
    guest.assert_whole(profile)
    check_chains(profile, program, process)


@pytest.mark.parametrize("flags", ["-s", pytest.param(SIGNED, marks=ARM64), pytest.param("-marm -Os", marks=ARMHF)])
def test_perf_engine(guest, flags):
    program = guest.build("known_chain.c", flags)
    process = guest.start(program.path)
    profile = guest.record(f"--engine=perf -r 1499 -d 0.2 -p {process.pid}")
    guest.assert_whole(profile)
    check_chains(profile, program, process)


@pytest.mark.parametrize("seed", range(12) if ALL_VERSIONS else [5])
def test_generated_programs_show_only_their_own_calls(guest, seed):
    graph = CallGraph(seed, guest.architecture)
    path = guest.build_graph(graph)
    for mode, arguments in (("cpu", "0 300 0 3000"), ("wall", "0 300 1 20000")):
        process = guest.start(f"{path} {arguments}")
        for engine in ("ptrace", "perf"):
            graph.assert_possible(guest.record(f"--engine={engine} --mode={mode} -r 1499 -d 0.15 -p {process.pid}"))
        guest.stop(process)


@ARMHF
def test_hand_written_assembly_that_aligns_its_stack(guest, engine):
    process = guest.start(guest.build("digest.c", "-l:libcrypto.so.3").path)
    profile = guest.record(f"{engine} -r 1499 -d 0.15 -p {process.pid}")
    guest.assert_whole(profile)
    for stack in profile.stacks:
        assert "[truncated]" in stack or "SHA256" not in stack or has_chain(stack, "main", "hash_once", "SHA256"), stack
    assert profile.count("SHA256")


@ARM64
def test_stripped_static_program_skips_no_frame(guest):
    """Its functions have no tables, and many never set x29. All the loop's stacks go through one chain of them."""
    process = guest.start("""/bin/busybox awk 'BEGIN {print "ready"; fflush(); for (;;) s = sprintf("%d", i++)}'""")
    profile = guest.record(f"--engine=ptrace -r 1499 -d 0.2 -p {process.pid}")
    guest.assert_whole(profile)
    assert len({stack[:8] for stack in profile.stacks if "[truncated]" not in stack}) == 1, profile


@ARMHF
@pytest.mark.parametrize("flags", ["-mthumb", pytest.param("-marm", marks=pytest.mark.long_on("armhf"))])
def test_a_sample_in_the_floating_point_trap_skips_no_frame(guest, flags):
    process = guest.start(guest.build("float_trap.c", flags).path)
    profile = guest.record(f"--engine=perf -r 4999 -d 0.2 -p {process.pid}", samples=600)
    assert profile.count("handler")
    assert [s for s in profile.stacks if "scale" in s and not has_chain(s, "handler", "middle", "scale")] == []
    # Within sigreturn, sp may be the interrupted code's already. What lies there is no context.
    assert [s for s in profile.stacks if "[truncated]" in s and "restorer" in s[-1] and s[-2] != "[truncated]"] == []


@pytest.mark.only("armel")
def test_a_call_in_the_midst_of_a_prologue_skips_no_frame(guest):
    process = guest.start(guest.build("prologue_call.c", "-funwind-tables").path)
    profile = guest.record(f"--engine=ptrace -r 1499 -d 0.1 -p {process.pid}", samples=100)
    guest.assert_whole(profile)
    assert profile.count(lambda stack: "early" in stack[:-1]), profile
    assert all(has_chain(stack, "outer", "middle", "early") for stack in profile.stacks if "early" in stack), profile


@ARM64
def test_return_addresses_are_really_signed(guest):
    assert "paca" in guest.shell("grep Features /proc/cpuinfo").stdout.split()


@ARM64
def test_32_bit_target_under_64_bit_unspool(guest, engine):
    program = guest.build("known_chain.c", "-s", architecture="armhf")
    process = guest.start(program.path, root="/compat")
    profile = guest.record(f"{engine} -r 1499 -d 0.2 -p {process.pid}", privileged=True)
    expect(profile.whole_share() >= 0.98, profile)
    check_chains(profile, program, process)


@pytest.mark.parametrize("flags", [
    "-fno-omit-frame-pointer", "clang -fno-omit-frame-pointer", pytest.param(SIGNED, marks=ARM64),
    pytest.param("clang -mthumb -fno-omit-frame-pointer", marks=ARMHF)])
@pytest.mark.only("arm64", "armhf")
@pytest.mark.long_on("arm64")
def test_frame_pointer_layouts(guest, flags):
    arm = " -marm" if guest.architecture == "armhf" and "-mthumb" not in flags else ""
    process = guest.start(guest.build("known_chain.c", flags + arm).path)
    profile = guest.record(f"--engine=ptrace --unwind=fp -r 1499 -d 0.05 -p {process.pid}", samples=50)
    expect(profile.share(lambda stack: "worker;run_rounds;with_switch" in ";".join(stack)) > 0.4, profile)


@pytest.mark.parametrize("command", [
    "/usr/bin/xz -T1 -1 -t /tmp/input.xz",
    "/usr/bin/sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i + 1 from n limit 20000) "
    "select count(distinct hex(i * 7919)) from n'"], ids=["xz", "sqlite3"])
def test_stripped_debian_program_from_its_start(guest, command):
    guest.shell("[ -e input.xz ] || head -c 400000 /bin/busybox | /usr/bin/xz -0 >input.xz")
    command = command.replace("/tmp/input.xz", " ".join(["/tmp/input.xz"] * 2))
    profile = guest.record(f"--engine=ptrace -r 999 -- {command}", samples=100)
    guest.assert_whole(profile)
    expect(profile.share(lambda stack: "lzma_code" in stack or "sqlite3_step" in stack) > 0.3, profile)


def test_plt_entries_bear_the_name_of_what_they_call(guest):
    program = guest.build("../../programs/native/stubs.c", "-fno-builtin")
    profile = guest.record(f"--engine=ptrace -r 1499 -- {program.path} 0.1", samples=100)
    stubs = {stack[-2:] for stack in profile.stacks if stack[-2].startswith("calls_") and "@" in stack[-1]}
    assert stubs == {("calls_strlen", "strlen@plt"), ("calls_labs", "labs@plt")}, profile


def test_a_boards_recording_is_read_and_named_on_the_host(guest):
    program, shared = guest.build("known_chain.c", "-g -s"), guest.machine.scratch
    process = guest.start(program.path)
    guest.unspool(f"record --engine=ptrace -r 1499 -d 0.1 -p {process.pid} -o board.unspool")
    guest.shell(f"cp board.unspool {guest.machine.path_of(shared)}")
    assert unspool("report", shared / "board.unspool").stdout == guest.unspool("report board.unspool").stdout
    named = Folded(unspool("report", "--symbols", program.debug_folder, shared / "board.unspool").stdout)
    expect(named.share(lambda stack: has_chain(stack, "worker", "run_rounds", "with_switch")) > 0.9, named)
