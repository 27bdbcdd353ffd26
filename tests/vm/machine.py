"""Boots an ARM guest under QEMU, with no network, and runs shell commands in it.

Usage: machine.py ARCHITECTURE COMMAND
"""
import dataclasses
import functools
import os
import pathlib
import select
import shutil
import subprocess
import sys
import tempfile
import time
from typing import BinaryIO, Sequence

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
NOT_FOR_GUESTS = ["*.a", "./usr/include", "./usr/share", "./usr/lib/gcc", "*/gconv", "*/perl*", "*san.so*",
                  "*/libdebuginfod*"]


@dataclasses.dataclass(frozen=True)
class Board:
    triplet: str
    qemu: str
    cpu: str
    kernel_from: str
    compat_from: str = ""  # Whose C library is in /compat, for 32-bit programs under a 64-bit kernel.


BOARDS = {
    "arm64": Board("aarch64-linux-gnu", "qemu-system-aarch64", "max,pauth-impdef=on,sve=off", "arm64",
                   "armhf"),
    "armhf": Board("arm-linux-gnueabihf", "qemu-system-arm", "cortex-a15", "armhf"),
    "armel": Board("arm-linux-gnueabi", "qemu-system-arm", "cortex-a15", "armhf"),
}


@functools.lru_cache(maxsize=None)
def root_folder(architecture: str) -> pathlib.Path:
    return pathlib.Path(subprocess.check_output([HERE / "root", architecture], text=True).strip())


def archive(folder: pathlib.Path, output: BinaryIO, left_out: Sequence[str] = ()) -> None:
    pruning = [word for pattern in left_out for word in ("-path", pattern, "-prune", "-o")]
    names = subprocess.check_output(["find", ".", *pruning, "-print"], cwd=folder)
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"], input=names, cwd=folder,
                   stdout=output, check=True)


def write_initramfs(architecture: str, output: pathlib.Path) -> None:
    """All that the guest runs is in its memory, so that it never waits for the host while it is measured."""
    board = BOARDS[architecture]
    with tempfile.TemporaryDirectory() as name, open(output, "wb") as file:
        archive(root_folder(architecture) / "tree", file, NOT_FOR_GUESTS)
        extras = pathlib.Path(name)
        extras.chmod(0o755)
        shutil.copy(HERE / "init", extras)
        shutil.copytree(root_folder(board.kernel_from) / "modules", extras / "modules")
        if board.compat_from:
            (extras / "compat/lib").mkdir(parents=True)
            libraries = root_folder(board.compat_from) / "tree/lib" / BOARDS[board.compat_from].triplet
            for library in ("ld-linux-armhf.so.3", "libc.so.6"):
                shutil.copy(libraries / library, extras / "compat/lib")
        archive(extras, file)


class Machine:
    """A running guest. It sees build/vm/ARCHITECTURE as /share, and has that build's unspool in its PATH."""

    def __init__(self, architecture: str, processors: int = 1) -> None:
        self.architecture = architecture
        self.board = BOARDS[architecture]
        self.share = ROOT / "build/vm" / architecture
        self.share.mkdir(parents=True, exist_ok=True)
        self.scratch = pathlib.Path(tempfile.mkdtemp(prefix="guest-", dir=self.share))
        self.console = b""
        write_initramfs(architecture, self.scratch / "initramfs")
        command = [
            self.board.qemu, "-M", "virt", "-cpu", self.board.cpu, "-smp", str(processors), "-m", "768",
            "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", str(root_folder(self.board.kernel_from) / "kernel"),
            "-initrd", str(self.scratch / "initramfs"),
            "-append", "console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests",
            "-fsdev", f"local,id=share,path={str(self.share).replace(',', ',,')},security_model=none",
            "-device", "virtio-9p-device,fsdev=share,mount_tag=share"]
        # The guest's clock counts instructions, 500 million a second, so a busy host changes no result.
        # The 32-bit kernel takes minutes to boot that way on two cores.
        if processors == 1 or architecture == "arm64":
            command += ["-icount", "shift=1"]
        self.qemu = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE, bufsize=0)
        self.wait_for("@ready", 300)

    def __enter__(self) -> "Machine":
        return self

    def __exit__(self, *_: object) -> None:
        self.qemu.kill()
        self.qemu.wait()
        shutil.rmtree(self.scratch)

    def wait_for(self, marker: str, timeout: float) -> str:
        """The rest of the console's next line with this marker. A guest that does not answer is ended."""
        deadline = time.monotonic() + timeout
        while b"\n" not in (rest := self.console.partition(marker.encode())[2]):
            ready, _, _ = select.select([self.qemu.stdout], [], [], max(0, deadline - time.monotonic()))
            piece = os.read(ready[0].fileno(), 65536) if ready else b""
            if not piece:
                self.qemu.kill()
                raise RuntimeError(f"the guest {'ended' if ready else 'did not finish'}:\n"
                                   + self.console.decode(errors="replace"))
            self.console += piece
        line, _, self.console = rest.partition(b"\n")
        return line.decode().strip()

    def path_of(self, file: pathlib.Path) -> str:
        """What the guest calls a file in the shared folder."""
        return f"/share/{file.relative_to(self.share)}"

    def run(self, script: str, timeout: float = 300) -> "subprocess.CompletedProcess[str]":
        """Runs a shell script as root, in /tmp. What it leaves in the background runs on."""
        job = pathlib.Path(tempfile.mkdtemp(dir=self.scratch))
        (job / "script").write_text(script)
        assert self.qemu.stdin
        self.qemu.stdin.write(f"{self.path_of(job)}\n".encode())
        status = int(self.wait_for("@done", timeout))
        stdout, stderr = ((job / name).read_text(errors="replace") for name in ("stdout", "stderr"))
        return subprocess.CompletedProcess(script, status, stdout, stderr)


if __name__ == "__main__":
    with Machine(sys.argv[1]) as machine:
        result = machine.run(sys.argv[2], timeout=1800)
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    sys.exit(result.returncode)
