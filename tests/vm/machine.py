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

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]


@dataclasses.dataclass(frozen=True)
class Board:
    triplet: str
    qemu: str
    cpu: str
    kernel_from: str
    compat_from: str = ""  # The root mounted at /compat, for 32-bit programs under a 64-bit kernel.


BOARDS = {
    "arm64": Board("aarch64-linux-gnu", "qemu-system-aarch64", "max,pauth-impdef=on,sve=off", "arm64", "armhf"),
    "armhf": Board("arm-linux-gnueabihf", "qemu-system-arm", "cortex-a15", "armhf"),
    "armel": Board("arm-linux-gnueabi", "qemu-system-arm", "cortex-a15", "armhf"),
}


@functools.lru_cache(maxsize=None)
def root_folder(architecture: str) -> pathlib.Path:
    return pathlib.Path(subprocess.check_output([HERE / "root", architecture], text=True).strip())


def write_initramfs(architecture: str, output: pathlib.Path) -> None:
    with tempfile.TemporaryDirectory() as name, open(output, "wb") as archive:
        folder = pathlib.Path(name)
        folder.chmod(0o755)
        (folder / "bin").mkdir()
        shutil.copy(root_folder(architecture) / "tree/bin/busybox", folder / "bin")
        shutil.copy(HERE / "init", folder)
        shutil.copytree(root_folder(BOARDS[architecture].kernel_from) / "modules", folder / "modules")
        subprocess.run("find . | cpio --quiet -o -H newc -R 0:0", shell=True, cwd=folder, stdout=archive,
                       check=True)


def folder_options(tag: str, path: pathlib.Path, writable: bool = False) -> list[str]:
    escaped = str(path).replace(",", ",,")
    return ["-fsdev", f"local,id={tag},path={escaped},security_model=none,readonly={'off' if writable else 'on'}",
            "-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]


class Machine:
    """A running guest. It sees build/vm/ARCHITECTURE as /share, and has that build's unspool in its PATH."""

    def __init__(self, architecture: str) -> None:
        self.architecture = architecture
        self.board = BOARDS[architecture]
        self.share = ROOT / "build/vm" / architecture
        self.share.mkdir(parents=True, exist_ok=True)
        self.scratch = pathlib.Path(tempfile.mkdtemp(prefix="guest-", dir=self.share))
        self.console = b""
        write_initramfs(architecture, self.scratch / "initramfs")
        command = [
            self.board.qemu, "-M", "virt", "-cpu", self.board.cpu, "-smp", "2", "-m", "768", "-nic", "none",
            "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", str(root_folder(self.board.kernel_from) / "kernel"),
            "-initrd", str(self.scratch / "initramfs"),
            "-append", "console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests",
            *folder_options("root", root_folder(architecture) / "tree"),
            *folder_options("share", self.share, writable=True)]
        if self.board.compat_from:
            command += folder_options("compat", root_folder(self.board.compat_from) / "tree")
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
                raise RuntimeError(f"the {self.architecture} guest {'ended' if ready else 'did not finish'}:\n"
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
