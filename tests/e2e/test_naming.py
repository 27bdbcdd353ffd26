"""Names from every kind of symbol table and debug file, and none that is wrong."""
# packages: binutils xz-utils clang lld dwz libdebuginfod1 libdevel-nytprof-perl rustc time
import os
import random
import re
import shutil
import signal
import subprocess
import time

import pytest
from harness import PROGRAMS, UNSPOOL, Folded, build, has_chain, record, unspool, wait_until
from native import is_sampling, plugins, shapes
from policy import expect
from stepping import record_stepped

INLINE_CHAIN = ("plain", "local_function", "inlined_outer", "inlined_inner", "leaf")


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, **options).stdout


def profile_of(program, *options, **settings):
    return record("-r999", *options, "--", program, "plain", 0.06, **settings)


def has_inlines(profile):
    return profile.share(lambda stack: has_chain(stack, *INLINE_CHAIN)) > 0.5


def build_id(program):
    return re.search(rb"Build ID: (\w+)", run("readelf", "-n", program))[1].decode()


def split_debug(folder, debug_path, *flags, link=False):
    """Returns a stripped program whose debug file is at that path."""
    original, program = shapes("-g", *flags), folder / "app"
    debug = folder / debug_path
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", original, debug)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if link else []), original, program)
    return program


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler, flags", [("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("clang", "-g")])
def test_inlined_frames_and_lines(compiler, flags):
    source = (PROGRAMS / "native/shapes.c").read_text().splitlines()
    line = {text.split("call of ")[1][:-3]: number for number, text in enumerate(source, 1) if "LINE:" in text}
    profile = profile_of(build("native/shapes.c", flags, compiler=compiler), "--lines", "--annotate")
    stack = ";".join(profile.stacks.most_common(1)[0][0])
    assert re.search(rf"local_function\W+[^;]*shapes.c:{line['inlined_outer']}\)?;"
                     rf"inlined_outer\W+[^;]*shapes.c:{line['inlined_inner']}\)?_\[i\];"
                     rf"inlined_inner\W+[^;]*shapes.c:{line['leaf']}\)?_\[i\];leaf", stack), stack


@pytest.mark.sanitized
@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(tmp_path, method):
    run("objcopy", f"--compress-debug-sections={method}", shapes("-g"), tmp_path / "app")
    assert (tmp_path / "app").stat().st_size < shapes("-g").stat().st_size
    assert has_inlines(profile_of(tmp_path / "app"))


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build-id", "checksum"])
@pytest.mark.parametrize("place", ["names.dbg", ".debug/names.dbg"])
def test_debuglink(tmp_path, place, flags):
    program = split_debug(tmp_path, place, *flags, link=True)
    assert has_inlines(profile_of(program))
    run("objcopy", "--only-keep-debug", shapes("-g", "-O1", *flags), tmp_path / place)
    assert not profile_of(program).count("leaf"), "another build's debug file was believed"


@pytest.mark.parametrize("place", [".build-id/{head}/{tail}.debug", "app.debug", "app", "{folder}/app.debug",
                                   "usr/lib/debug/.build-id/{head}/{tail}.debug"])
def test_symbols_folder(tmp_path, place):
    digits = build_id(shapes("-g"))
    program = split_debug(tmp_path, "store/" + place.format(head=digits[:2], tail=digits[2:], folder=tmp_path))
    assert not profile_of(program).count("leaf")
    assert has_inlines(profile_of(program, "--symbols", tmp_path / "store"))


def test_debuginfod_only_where_it_is_set(tmp_path):
    program = split_debug(tmp_path, f"server/buildid/{build_id(shapes('-g'))}/debuginfo")
    environment = {**os.environ, "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
    assert has_inlines(profile_of(program, env={**environment, "DEBUGINFOD_URLS": f"file://{tmp_path}/server"}))
    assert not profile_of(program, env=environment).count("leaf")


def test_dwarf_shared_by_dwz(tmp_path):
    for name in ("app", "twin"):
        shutil.copy(shapes("-g"), tmp_path / name)
    run("dwz", "-m", tmp_path / "shared.debug", tmp_path / "app", tmp_path / "twin")
    assert has_inlines(profile_of(tmp_path / "app"))
    (tmp_path / "shared.debug").unlink()
    os.mkfifo(tmp_path / "shared.debug")
    assert profile_of(tmp_path / "app").count("local_function")


@pytest.mark.sanitized
def test_mini_debug_info(tmp_path):
    program = split_debug(tmp_path, "mini")
    run("strip", "--strip-debug", tmp_path / "mini")
    run("xz", tmp_path / "mini")
    run("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    assert profile_of(program).share(lambda stack: has_chain(stack, "plain", "local_function", "leaf")) > 0.5


def test_a_nameless_function_is_its_start_and_never_its_neighbour(tmp_path):
    original = shapes("-rdynamic")
    start = int(re.search(rb"(\w+) t local_function", run("nm", original))[1], 16)
    run("strip", "-o", tmp_path / "app", original)
    profile = profile_of(tmp_path / "app")
    assert profile.share(lambda stack: has_chain(stack, "plain", f"app+{start:#x}", "leaf")) > 0.5


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-Wl,-z,ibtplt", "-fuse-ld=lld", "-static"])
def test_plt_entries_bear_the_name_of_what_they_call(flags, spawn):
    profile = record_stepped(spawn(build("native/stubs.c", "-fno-builtin", flags), 600, ready=True))
    stubs = {stack[-2:] for stack in profile.stacks if re.search(r";calls_\w+;(stubs\+|.*@)", ";".join(stack))}
    assert ("calls_strlen", "strlen@plt") in stubs, profile
    assert stubs <= {("calls_strlen", "strlen@plt"), ("calls_labs", "labs@plt")}


def test_cpp():
    profile = record("-r999", "--", build("native/mangled.cpp"))
    assert profile.count("geometry::Mesh<float>::refine(std::vector<float, std::allocator<float> > const&, int) const")
    assert profile.count(lambda stack: has_chain(stack, "main", "thrower()", "__cxa_throw"))


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)], ids=["legacy", "v0"])
def test_rust(tmp_path, flags):
    run("/usr/bin/rustc", "-O", *flags, "-o", tmp_path / "app", PROGRAMS / "native/mangled.rs")
    profile = record("-r999", "--", tmp_path / "app")
    assert profile.share(lambda stack: re.search(r";<?mangled::geometry::Mesh>?::refine(;|$)", ";".join(stack))) > 0.5


def test_flamegraph_pl_takes_any_name(tmp_path):
    names = {"odd_1": b"worker 1", "odd_2": b"semi;colon and space", "odd_3": b"bad\xff\x1b[31m<b>"}
    renames = [b"--redefine-sym=" + old.encode() + b"=" + new for old, new in names.items()]
    subprocess.run(["objcopy", *renames, build("native/odd_names.c"), tmp_path / "app"], check=True)
    result = unspool("record", "-r999", "--", tmp_path / "app")
    folded = result.stdout.encode()
    assert "output of the command" in result.stderr and b"output" not in folded and b"\x1b" not in folded
    assert ";bad\ufffd\ufffd[31m<b>;semi:colon and space;worker_1 " in result.stdout
    assert all(line.startswith("a) R (b:\ufffd\ufffd 7;") for line in result.stdout.splitlines())
    script = re.search(rb".*/flamegraph\.pl", run("dpkg", "-L", "libdevel-nytprof-perl"))
    graph = subprocess.run(["perl", script[0]], input=folded, capture_output=True, check=True)
    total = sum(int(line.rsplit(b" ", 1)[1]) for line in folded.splitlines())
    assert not graph.stderr and f"all ({total} samples".encode() in graph.stdout


@pytest.mark.sanitized
@pytest.mark.parametrize("duration", [0.02, 0.0003])
def test_libraries_that_take_turns_at_one_address(engine, duration):
    profile = record(engine, "-r999", "--", build("native/plugin_host.c"), int(0.3 / duration), duration, *plugins())
    for own, other in (("red", "blu"), ("blu", "red")):
        right = profile.share(lambda stack: has_chain(stack, f"call_{own}", f"work_{own}", f"hidden_{own}"))
        wrong = profile.share(lambda stack: f"call_{own}" in stack and f"hidden_{other}" in stack)
        # Two swaps between a stop and its walk go unnoticed until the first swap has been seen.
        assert not wrong if duration > 0.01 else wrong < 0.03, profile
        expect(right > (0.2 if duration > 0.01 else 0), profile)


@pytest.mark.sanitized
@pytest.mark.parametrize("duration", [0.03, 0.4], ids=["late", "ring full"])
def test_a_late_walk_does_not_take_a_library_for_its_successor(spawn, duration):
    target = spawn(build("native/plugin_host.c"), 3 if duration < 0.1 else 1, duration, *plugins(), "wait")
    profiler = spawn(UNSPOOL, "record", "-q", "--engine=perf", "-r999", "-p", target.pid)
    wait_until(lambda: is_sampling(profiler))
    time.sleep(0.3)
    profiler.send_signal(signal.SIGSTOP)
    print(file=target.stdin, flush=True)
    wait_until(lambda: "blu.so" in open(f"/proc/{target.pid}/maps").read())
    profiler.send_signal(signal.SIGCONT)
    profile = Folded(profiler.communicate()[0])
    assert profile.count(lambda stack: has_chain(stack, "call_blu", "work_blu", "hidden_blu")), profile
    assert not profile.count(lambda stack: "call_red" in stack and "hidden_blu" in stack), profile


@pytest.mark.sanitized
@pytest.mark.parametrize("seed", range(6))
def test_a_corrupt_file_costs_at_most_its_stacks(tmp_path, seed):
    generator, original = random.Random(seed), shapes("-g")
    image = bytearray(original.read_bytes())
    sections = re.findall(rb"\] (\S+) +\S+ +\w{16} (\w+) (\w+)", run("readelf", "-SW", original))
    spans = [(int(offset, 16), int(size, 16)) for name, offset, size in sections
             if re.match(rb"\.(eh_frame|debug|symtab|strtab|shstrtab)", name)]
    table = int.from_bytes(image[0x28:0x30], "little")
    for offset, size in generator.sample(spans + [(table, len(image) - table)] * 2, 5):
        for _ in range(size // 12 + 1):
            image[offset + generator.randrange(size)] = generator.choice([0, 0xff, generator.randrange(256)])
    (tmp_path / "app").write_bytes(image)
    (tmp_path / "app").chmod(0o755)
    # elfutils leaks on some corrupt files.
    assert profile_of(tmp_path / "app", "--lines", env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}).total > 30


@pytest.mark.sanitized
@pytest.mark.parametrize("section", [".debug_str", ".debug_line_str"])
def test_strings_that_never_end(tmp_path, section):
    run("objcopy", f"--dump-section={section}={tmp_path}/strings", shapes("-g"), tmp_path / "app")
    (tmp_path / "strings").write_bytes(b"x" * (tmp_path / "strings").stat().st_size)
    run("objcopy", f"--update-section={section}={tmp_path}/strings", tmp_path / "app")
    assert profile_of(tmp_path / "app", "--lines").share(lambda stack: ";leaf" in ";".join(stack)) > 0.5


@pytest.mark.parametrize("instructions", ["0x07,0x80,0x80,0x80,0x38", "0x07,0xff,0x07" + ",0x0a" * 60000],
                         ids=["huge register", "endless remembering"])
@pytest.mark.parametrize("section", [".eh_frame", ".debug_frame"])
def test_an_unwind_entry_cannot_take_gigabytes(tmp_path, section, instructions):
    assembly = run("gcc", "-O2", "-D_GNU_SOURCE", "-S", "-o-", PROGRAMS / "native/shapes.c").decode()
    assembly = re.sub(r"(?s)(\nleaf:.*?\.cfi_startproc)", rf"\1\n.cfi_escape {instructions}", assembly, count=1)
    run("gcc", "-xassembler", "-o", tmp_path / "app", "-", input=f".cfi_sections {section}\n{assembly}".encode())
    profile = record("-q", "-r999", "--", tmp_path / "app", "plain", 0.1,
                     prefix=["/usr/bin/time", "-okilobytes", "-f%M"])
    assert int(open("kilobytes").read()) < 200 * 1024
    assert profile.whole_share() > 0.9
    assert profile.share(lambda stack: has_chain(stack, "plain", "local_function", "leaf")) > 0.5


def test_a_large_debug_file_that_is_cut_short_while_in_use(spawn, tmp_path):
    program = split_debug(tmp_path, "app.debug")
    os.truncate(tmp_path / "app.debug", 8 << 20)
    target = spawn(program, "deep_by_turns", 0.04 * 10000, 3, ready=True)
    profiler = spawn(UNSPOOL, "record", "-q", "-r999", "-p", target.pid)
    wait_until(lambda: "app.debug" in open(f"/proc/{profiler.pid}/maps").read())
    os.truncate(tmp_path / "app.debug", 0)
    time.sleep(0.3)
    profiler.terminate()
    assert Folded(profiler.communicate()[0]).whole_share() == 1 and profiler.returncode == 0
