"""Compiles ahead of time for a guest. Its own Mono does that on the host, where the cross assembler is."""
import pathlib
import shutil
import subprocess

from guest import Guest, compile_program
from machine import BOARDS, HERE, root_folder
from tools import cached_folder


def compile_ahead(assembly: pathlib.Path, architecture: str, library: pathlib.Path, options: str = "") -> None:
    tree, board = root_folder(architecture) / "tree", BOARDS[architecture]
    options += f"tool-prefix={board.triplet}-,ld-flags=--sysroot={tree}"
    subprocess.run([board.qemu.replace("-system", ""), "-L", tree, "-E", f"MONO_PATH={library}",
                    "-E", f"MONO_CFG_DIR={tree}/etc", tree / "usr/bin/mono-sgen", f"--aot={options}", assembly],
                   check=True, stdout=subprocess.DEVNULL)
    assert assembly.with_name(f"{assembly.name}.so").exists()


def install_aot(guest: Guest, source: str, pool: int = 0) -> str:
    """Returns the program's folder in the guest. With a pool, it is full AOT, and has mscorlib beside it."""
    folder = guest.machine.scratch / f"aot-{pool}"
    root = root_folder(guest.architecture)
    library, options = root / "tree/usr/lib/mono/4.5", f"full,ntrampolines={pool}," if pool else ""
    folder.mkdir()
    if pool:
        with cached_folder(f"full-aot-{root.name}-{pool}") as (cache, is_new):
            if is_new:
                cache.mkdir()
                shutil.copy(library / "mscorlib.dll", cache)
                compile_ahead(cache / "mscorlib.dll", guest.architecture, cache, options)
        shutil.copytree(cache, folder, dirs_exist_ok=True)
    program = folder / pathlib.Path(source).with_suffix(".exe").name
    compile_program(HERE / "programs" / source, program, [], guest.architecture)
    compile_ahead(program, guest.architecture, folder if pool else library, options)
    guest.shell(f"cp -r {guest.machine.path_of(folder)} /tmp/")
    return f"/tmp/{folder.name}"
