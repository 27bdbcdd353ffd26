"""The Mach-O reader against LLVM's tools, and its rules against the compiler's own CFI."""
import itertools
import os
import pathlib
import random
import re
import shutil
import struct
import subprocess

import pytest
from harness import ROOT
from macho import ARCHITECTURES, PROGRAMS, TOOLS, clang, link, llvm, output

X86_REGISTERS = {"%rbx": 3, "%rbp": 6, "%rsp": 7, "%r12": 12, "%r13": 13, "%r14": 14, "%r15": 15}


def show(*arguments):
    """Maps each kind of line to its (address, rest) pairs."""
    shown = {}
    for line in output(TOOLS / "show_macho", *arguments).splitlines():
        kind, address, rest = line.split(" ", 2)
        shown.setdefault(kind, []).append((int(address, 16), rest))
    return shown


def c_name(symbol):
    return symbol.removeprefix("_")


def llvm_symbols(path, *flags):
    lines = (line.split(" ", 2) for line in llvm("llvm-nm", "--defined-only", *flags, path).splitlines())
    return sorted((int(address, 16), c_name(name)) for address, kind, name in lines
                  if kind in "TtDdBbSs" and not name.startswith("ltmp"))


def llvm_unwind_entries(path):
    text = llvm("llvm-objdump", "--unwind-info", path)
    entries = re.findall(r"function offset=0x(\w+), encoding(?:\[\d+\])?=0x(\w+)", text)
    ends = re.findall(r"function offset=0x(\w+), 2nd level", text)[-1:]
    return [(int(offset, 16), f"{int(encoding, 16):x}")
            for offset, encoding in entries + [(e, "0") for e in ends]]


def uuid_of(path):
    return re.search(r"uuid (\S+)", llvm("llvm-objdump", "--macho", "-p", path))[1].replace("-", "").lower()


def check_against_llvm(path, shown):
    symbols = llvm_symbols(path)
    assert symbols and sorted(shown["symbol"]) == symbols
    assert sorted(shown["export"]) == llvm_symbols(path, "--extern-only")
    assert shown["uuid"] == [(0, uuid_of(path))]
    assert shown.get("unwind", []) == llvm_unwind_entries(path)
    starts = re.findall(r"^[0-9a-f]{16}$", llvm("llvm-objdump", "--macho", "--function-starts", path), re.M)
    functions = dict(shown["function"])
    assert starts and {int(start, 16) for start in starts} <= set(functions)
    names = {}
    for address, name in symbols:
        names.setdefault(address, []).append(name)
    assert set(functions) <= {int(start, 16) for start in starts} | set(names)
    assert all(name in names.get(address, [""]) for address, name in functions.items())


@pytest.fixture(scope="session")
def cross():
    made = subprocess.run([ROOT / "tests/macos/sdk"], capture_output=True, text=True)
    if made.returncode and not shutil.which("micromamba"):
        pytest.skip(made.stderr)
    assert made.returncode == 0, made.stderr
    return pathlib.Path(made.stdout.strip())


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_libraries_from_apples_linker_equal_llvm(cross, architecture):
    entries = 0
    for name in "zstd", "z", "ncursesw", "tinfow":
        path = cross / architecture / f"lib/lib{name}.dylib"
        shown = show(path)
        check_against_llvm(path, shown)
        entries += len(shown.get("unwind", []))
    assert entries > 500


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_unspool_itself_equals_llvm(cross, architecture):
    path = ROOT / f"build/macos-{architecture}/unspool"
    shown = show(path)
    check_against_llvm(path, shown)
    text = llvm("llvm-objdump", "--macho", "--indirect-symbols", path)
    stubs = re.findall(r"^0x(\w+)", text.split("__stubs)")[1].split("Indirect")[0], re.M)
    assert [address for address, _ in shown["stub"]] == [int(address, 16) for address in stubs]


def varied_functions(architecture):
    """C functions with every number of saved registers and every kind of frame."""
    chance = random.Random(1)
    saved = {"x86_64": "rbx r12 r13 r14 r15".split(), "arm64": [f"x{n}" for n in range(19, 29)]}[architecture]
    for index in range(400):
        clobbers = ", ".join(f'"{name}"' for name in chance.sample(saved, chance.randint(0, len(saved))))
        size = chance.choice([0, 0, 8, 100, 1000, 3000, 60000])
        local = f"char b[{size}]" if size else "long b = n"
        if chance.random() < 0.1:
            local = "char *b = __builtin_alloca(n)"
        call = chance.choice(["f();", "f();", ""])
        yield (f'void f{index}(void (*f)(void), long n) {{ {local}; {call} '
               f'__asm__ volatile("" : : "r"(b) : "memory"{", " * bool(clobbers)}{clobbers}); }}\n')


def pushing_functions():
    """x86-64 functions that save registers in every order, which no compiler does."""
    names = [name for name in X86_REGISTERS if name != "%rsp"]
    orders = [order for count in range(7) for order in itertools.permutations(names, count)]
    for index, order in enumerate(orders):
        yield f"_f{index}:\n\t.cfi_startproc\n"
        for depth, name in enumerate(order):
            yield f"\tpushq {name}\n\t.cfi_def_cfa_offset {16 + 8 * depth}\n"
        yield f"\tsubq $16, %rsp\n\t.cfi_def_cfa_offset {24 + 8 * len(order)}\n"
        for depth, name in reversed(list(enumerate(order))):
            yield f"\t.cfi_offset {name}, {-16 - 8 * depth}\n"
        yield "\tretq\n\t.cfi_endproc\n"
    yield ".subsections_via_symbols\n"


def rules_of_assembly(text, architecture):
    """What each function's CFI directives come to by its end."""
    def number(name):
        return X86_REGISTERS[name] if name[0] == "%" else int(name[1:]) if name[0] == "w" else None

    for name, body in re.findall(r"^_(f\d+):(.*?)\.cfi_endproc", text, re.M | re.S):
        base, offset, saved = (7, 8, {16: -8}) if architecture == "x86_64" else (31, 0, {})
        for directive, first, second in re.findall(r"\.cfi_(\w+) ([%\w]+)(?:, (-?\d+))?", body):
            if directive == "def_cfa":
                base, offset = number(first), int(second)
            elif directive == "def_cfa_offset":
                offset = int(first)
            elif directive == "def_cfa_register":
                base = number(first)
            elif number(first):
                saved[number(first)] = int(second)
        yield name, (base, offset, saved)


def check_rules(tmp_path, assembly, architecture):
    """Returns the modes that were compared."""
    (tmp_path / "f.s").write_text(assembly)
    path = link(tmp_path / "f.dylib", tmp_path / "f.s", architecture=architecture)
    shown = show(path)
    check_against_llvm(path, shown)
    addresses = {name: address for address, name in shown["function"]}
    rules, modes = dict(shown["rule"]), set()
    for name, expected in rules_of_assembly(assembly, architecture):
        encoding = [encoding for start, encoding in shown["unwind"] if start <= addresses[name]][-1]
        mode = int(encoding, 16) >> 24 & 15
        if mode in (0, 4 if architecture == "x86_64" else 3):
            assert addresses[name] not in rules
            continue
        base, offset, *saved = rules[addresses[name]].split()
        assert (int(base), int(offset), dict(map(int, pair.split(":")) for pair in saved)) == expected, name
        modes.add(mode)
    return modes


@pytest.mark.parametrize("architecture, flag, modes", [
    ("x86_64", "-fomit-frame-pointer", {1, 2, 3}), ("x86_64", "-fno-omit-frame-pointer", {1}),
    ("arm64", "-fomit-frame-pointer", {2, 4}), ("arm64", "-fno-omit-frame-pointer", {2, 4})])
def test_rules_equal_the_compilers_cfi(tmp_path, architecture, flag, modes):
    (tmp_path / "f.c").write_text("".join(varied_functions(architecture)))
    assembly = clang(architecture, flag, "-S", "-o", "-", tmp_path / "f.c")
    assert check_rules(tmp_path, assembly, architecture) == modes


def test_every_order_of_saved_registers(tmp_path):
    assert check_rules(tmp_path, ".globl _f0\n" + "".join(pushing_functions()), "x86_64") == {2}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_stripped_function_keeps_its_bounds_and_borrows_no_name(tmp_path, architecture):
    path = link(tmp_path / "app", PROGRAMS / "app.c", architecture=architecture, linker=["-execute"])
    whole = show(path)
    check_against_llvm(path, whole)
    llvm("llvm-strip", "-x", path)
    assert show(path)["function"] == [(start, name if name == "main" else "")
                                      for start, name in whole["function"]]


def test_without_starts_or_local_symbols_nothing_is_named(tmp_path):
    path = link(tmp_path / "app", PROGRAMS / "app.c", linker=["-execute", "-no_function_starts"])
    assert "busy" in dict(show(path)["function"]).values()
    llvm("llvm-strip", "-x", path)
    assert "function" not in show(path)


def widen(fat):
    """The same file with the 64-bit header, which llvm-lipo cannot write."""
    count, = struct.unpack_from(">I", fat, 4)
    slices = [struct.pack(">IIQQII", *struct.unpack_from(">5I", fat, 8 + 20 * i), 0) for i in range(count)]
    header = struct.pack(">II", 0xcafebabf, count) + b"".join(slices)
    return header + fat[len(header):]


@pytest.mark.parametrize("wide", [False, True])
def test_a_fat_file_gives_the_slice_with_the_uuid(tmp_path, wide):
    thin = [link(tmp_path / name, PROGRAMS / "app.c", architecture=name) for name in ARCHITECTURES]
    fat = tmp_path / "fat"
    llvm("llvm-lipo", "-create", *thin, "-output", fat)
    if wide:
        fat.write_bytes(widen(fat.read_bytes()))
    for path in thin:
        assert show(fat, uuid_of(path)) == show(path)
    assert subprocess.run([TOOLS / "show_macho", fat, "0" * 32]).returncode == 1


@pytest.mark.parametrize("place", ["A.app/Contents/MacOS/app.dSYM", "A.app.dSYM", "symbols/app.dSYM",
                                   "symbols/A.app.dSYM"])
def test_a_dsym_names_a_stripped_file_only_if_its_uuid_matches(tmp_path, place):
    path = tmp_path / "A.app/Contents/MacOS/app"
    path.parent.mkdir(parents=True)
    (tmp_path / "symbols").mkdir()

    def build_stripped(*flags, bundle):
        whole = show(link(path, PROGRAMS / "app.c", "-g", *flags))
        llvm("dsymutil", path, "-o", tmp_path / bundle)
        llvm("llvm-strip", "-x", path)
        return whole["function"]

    whole = build_stripped(bundle=place)
    assert show(path, uuid_of(path), tmp_path / "symbols")["function"] == whole
    build_stripped("-Dleaf=another", bundle="elsewhere")
    assert {name for _, name in show(path, uuid_of(path), tmp_path / "symbols")["function"]} == {"", "main"}


def test_a_fifo_in_place_of_a_dsym_does_not_block(tmp_path):
    path = link(tmp_path / "app", PROGRAMS / "app.c")
    folder = tmp_path / "app.dSYM/Contents/Resources/DWARF"
    folder.mkdir(parents=True)
    os.mkfifo(folder / "app")
    assert show(path, uuid_of(path)) == show(path)
