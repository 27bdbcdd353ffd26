"""Helpers for the tests of native programs."""
import pathlib
import shutil

from harness import UNSPOOL, build


def shapes(*flags):
    return build("native/shapes.c", *flags)


def plugins():
    return [build("native/plugin.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")
            for name in ("red", "blu")]


def foreign(program, path):
    """A copy of a 32-bit x86 program that claims to be for the Intel MCU, whose number Linux takes for the 486's."""
    image = bytearray(program.read_bytes())
    image[18] = 6  # e_machine
    path.write_bytes(image)
    path.chmod(0o755)
    return path


def thread_states(pid):
    states = []
    for task in pathlib.Path(f"/proc/{pid}/task").iterdir():
        states.append((task / "stat").read_bytes().rsplit(b")", 1)[1].split()[0].decode())
    return states


def is_sampling(profiler):
    return len(thread_states(profiler.pid)) > 1


def publish(folder, *files):
    """Copies unspool and these files to where another user can run them."""
    return [pathlib.Path(shutil.copy(file, folder)) for file in (UNSPOOL, *files)]
