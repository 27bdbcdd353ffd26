"""What the tests do in a guest: build programs for it, start them, and profile them."""
import dataclasses
import functools
import hashlib
import pathlib
import re
import shlex
import shutil
import subprocess
import tempfile

from call_graph import CallGraph
from harness import Folded, in_time_order
from machine import BOARDS, HERE, Machine, root_folder
from policy import expect


@dataclasses.dataclass(frozen=True)
class Program:
    path: str  # In the guest.
    names: dict[str, str]  # A stripped program's functions, by what unspool should call them.
    debug_folder: pathlib.Path  # On the host. It has the program as it was before stripping.

    def name_of(self, frame: str) -> str:
        return self.names.get(frame, frame)


@dataclasses.dataclass(frozen=True)
class Process:
    pid: int
    output: str  # The file that it writes to.
    lines: list[str]  # What it printed before "ready".


def compile_program(source: pathlib.Path, output: pathlib.Path, flags: list[str], architecture: str) -> None:
    """The first flag may be `clang`."""
    triplet = BOARDS[architecture].triplet
    if source.suffix == ".cs":
        command = ["mcs", "-optimize+", f"-out:{output}", str(source)]
    else:
        compiler = ["clang", f"--target={triplet}"] if flags[:1] == ["clang"] else [f"{triplet}-gcc"]
        command = [*compiler, f"--sysroot={root_folder(architecture)}/tree", "-O2", "-D_GNU_SOURCE",
                   "-pthread", "-o", str(output), str(source), *(flag for flag in flags if flag != "clang")]
    subprocess.run(command, check=True)


def strip(program: pathlib.Path, triplet: str) -> dict[str, str]:
    listing = subprocess.check_output([f"{triplet}-nm", "--defined-only", program], text=True)
    subprocess.run([f"{triplet}-strip", program], check=True)
    return {f"{program.name}+{int(address, 16) & ~1:#x}": name
            for address, kind, name in map(str.split, listing.splitlines()) if kind in "tT"}


@functools.lru_cache(maxsize=None)
def install(machine: Machine, source: str, flags: str, architecture: str) -> Program:
    key = hashlib.sha1(repr((source, flags, architecture)).encode()).hexdigest()[:8]
    output = machine.scratch / key / pathlib.Path(source).name.replace(".cs", ".exe").removesuffix(".c")
    output.parent.mkdir()
    words = flags.split()
    kept = [word for word in words if word != "-s"]
    compile_program(HERE / "programs" / source, output, kept, architecture)
    debug_folder = machine.scratch / f"{key}-debug"
    shutil.copytree(output.parent, debug_folder)
    names = strip(output, BOARDS[architecture].triplet) if "-s" in words else {}
    machine.run(f"cp -r {machine.path_of(output.parent)} /tmp/").check_returncode()
    return Program(f"/tmp/{key}/{output.name}", names, debug_folder)


def unweighted(speedscope: str) -> str:
    """Folded text in which a walk counts once: a late one weighs more in a profile, but shows no more."""
    return "".join(f"{';'.join(stack)} 1\n" for stack, _ in in_time_order(speedscope))


def as_user(command: str) -> str:
    return f"su user -c {shlex.quote(f'PATH=/opt:$PATH exec {command}')}"


class Guest:
    """One test's use of the machine. Commands run without privileges, unless they need perf events."""

    def __init__(self, machine: Machine, scale: int) -> None:
        self.machine = machine
        self.architecture = machine.architecture
        self.scale = scale
        self.started: list[int] = []

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        if self.started:
            self.machine.run(f"kill -KILL {' '.join(map(str, self.started))}")

    def build(self, source: str, flags: str = "", architecture: str = "") -> Program:
        return install(self.machine, source, flags, architecture or self.architecture)

    def build_graph(self, graph: CallGraph) -> str:
        """Returns the generated program's path in the guest."""
        folder = pathlib.Path(tempfile.mkdtemp(dir=self.machine.scratch))
        program = graph.build(folder, f"--sysroot={root_folder(self.architecture)}/tree")
        self.shell(f"cp {self.machine.path_of(program)} /tmp/")
        return f"/tmp/{program.name}"

    def shell(self, script: str) -> "subprocess.CompletedProcess[str]":
        result = self.machine.run(script, timeout=300 * self.scale)
        assert result.returncode == 0, (script, result.stderr)
        return result

    def start(self, command: str, root: str = "") -> Process:
        """Starts a program, perhaps under another root folder, and waits until it prints "ready"."""
        pid, output, *lines = self.shell(f"""
            output=$(mktemp)
            {f'chroot {root} {command}' if root else as_user(command)} >$output 2>&1 &
            echo $!; echo $output
            until grep -qx ready $output; do kill -0 $! || {{ cat $output >&2; exit 1; }}; sleep 0.02; done
            cat $output""").stdout.splitlines()
        self.started.append(int(pid))
        return Process(int(pid), output, lines[:lines.index("ready")])

    def wait_until_still(self, process: Process) -> None:
        tasks = f"/proc/{process.pid}/task/*"
        self.shell(f"""until before=$(cat {tasks}/schedstat) && ! grep -q running {tasks}/syscall &&
                             [ "$before" = "$(cat {tasks}/schedstat)" ]; do sleep 0.1; done""")

    def stop(self, process: Process) -> list[str]:
        """Sends SIGTERM, and returns what the program printed after "ready"."""
        self.started.remove(process.pid)
        lines = self.shell(f"""
            kill {process.pid}
            while grep -qs '^State:.[^Z]' /proc/{process.pid}/status; do sleep 0.1; done
            cat {process.output}""").stdout.splitlines()
        return lines[lines.index("ready") + 1:]

    def unspool(self, arguments: str, privileged: bool = False) -> "subprocess.CompletedProcess[str]":
        command = f"unspool {arguments}"
        return self.shell(command if privileged or "--engine=perf" in arguments else as_user(command))

    def record(self, arguments: str, samples: int = 150, privileged: bool = False) -> Folded:
        """Records ever longer until it has this many samples, since a run's first walk can take all its time."""
        text = summary = ""
        for _ in range(60 * self.scale):
            result = self.unspool(f"record -f speedscope {arguments}", privileged)
            text, summary = text + unweighted(result.stdout), summary + result.stderr
            profile = Folded(text)
            if profile.total >= samples * self.scale:
                profile.summary = summary
                print(f"{profile.whole_share():.2%} of {profile.total} whole: {arguments}")
                return profile
            arguments = re.sub(r"-d ([\d.]+)", lambda old: f"-d {min(2 * float(old[1]), 2 * self.scale)}", arguments)
        raise AssertionError(f"too few samples: {summary}")

    def assert_whole(self, profile: Folded) -> None:
        cut = {stack: count for stack, count in profile.stacks.items() if "[truncated]" in stack}
        expect(profile.whole_share() >= (0.99 if self.architecture == "arm64" else 0.98), cut)
