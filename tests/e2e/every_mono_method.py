"""Every method of an AOT mscorlib has the name that Mono gives it. `tests/run mono` runs this."""
import os
import pathlib
import re
import shutil
import subprocess

import pytest

from harness import build
from mono_support import aot_folder, plain, runtime
from tools import cached_folder

VERSIONS = ["6.8", "6.12", "5.14", "4.8"]


def library_of(version):
    return pathlib.Path(runtime(version)).parents[1] / "lib/mono/4.5/mscorlib.dll"


def compiled_in_full(version):
    """A folder with a full-AOT mscorlib, and the names that the compiler printed."""
    with cached_folder(f"mono-names-{version}") as (folder, is_new):
        options = {"env": {**os.environ, "MONO_PATH": str(folder)}, "cwd": folder, "check": True}
        if is_new:
            folder.mkdir()
            shutil.copy(library_of(version), folder)
            with open(folder / "log", "w") as log:
                subprocess.run([runtime(version), "-v", "--aot=full", "mscorlib.dll"], stdout=log, **options)
    printed = re.findall(r"^Method (.*) emitted at ", (folder / "log").read_text(errors="replace"), re.M)
    return folder, printed


def list_methods(target, image):
    """Each method's symbol, IL offset, line and name."""
    with subprocess.Popen(["nm", image], stdout=subprocess.PIPE, text=True) as nm:
        symbols = [line.split(maxsplit=2) for line in nm.stdout]
    names = {}
    for address, _, symbol in (fields for fields in symbols if len(fields) == 3):
        names.setdefault(int(address, 16), []).append(symbol)
    listed = subprocess.check_output([os.environ["LIST_AOT_METHODS"], str(target.pid), image.name], text=True)
    rows = [line.split(" ", 3) for line in listed.splitlines()]
    return [(names[int(address, 16)], int(offset), int(line), name) for address, offset, line, name in rows]


def fits(symbols, name):
    """Only the runtime knows most wrappers' names, once it has loaded them."""
    prefix = {"?": "wrapper_", "unbox_trampoline": "ut_"}.get(name)
    return any(symbol.startswith(prefix) if prefix else plain(symbol) == plain(name) for symbol in symbols)


def check_against_symbols(methods):
    assert len(methods) > 20000
    wrong = [(symbols, name) for symbols, _, _, name in methods if not fits(symbols, name)]
    assert not wrong, f"{len(wrong)}, such as {wrong[::len(wrong) // 8 + 1]}"


@pytest.mark.parametrize("version", VERSIONS)
def test_the_installed_image_agrees_with_its_symbols(spawn, version):
    target = spawn(runtime(version), build("mono/Chains.cs"), "deep", 0, ready=True)
    methods = list_methods(target, aot_folder(version) / "mscorlib.dll.so")
    print(f"{len(methods)} methods, {sum(offset >= 0 for _, offset, _, _ in methods)} with an IL offset, "
          f"{sum(line > 0 for _, _, line, _ in methods)} with a line")
    check_against_symbols(methods)
    # An empty method has no sequence point.
    assert sum(offset >= 0 for _, offset, _, _ in methods) > 0.97 * len(methods)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_full_image_agrees_with_the_compiler(spawn, tmp_path, version):
    folder, printed = compiled_in_full(version)
    environment = {**os.environ, "MONO_PATH": str(folder)}
    program = shutil.copy(build("mono/Chains.cs"), tmp_path)
    subprocess.run([runtime(version), "--aot=full", program], env=environment, check=True, stdout=subprocess.DEVNULL)
    target = spawn(runtime(version), "--full-aot", program, "deep", 0, ready=True, env=environment)
    methods = list_methods(target, folder / "mscorlib.dll.so")
    named = [method for method in methods if method[3] not in ("?", "unbox_trampoline")]
    assert sum(name == "unbox_trampoline" for *_, name in methods) > 1000
    print(f"{len(named)} methods named, {sum('(wrapper' in name for *_, name in named)} of them wrappers; "
          f"{sum(name == '?' for *_, name in methods)} wrappers not loaded")
    check_against_symbols(methods)
    # The compiler prints each method's result before its name.
    known = {re.sub(r" mod(req|opt)\([^)]*\)", "", name) for name in printed}
    endings = {name[match.end():] for name in known for match in re.finditer("^| ", name)}
    unknown = [name for *_, name in named if re.sub(r"^\(wrapper \S+\) ", "", name) not in endings]
    assert not unknown, f"{len(unknown)}, such as {unknown[::len(unknown) // 8 + 1]}"
