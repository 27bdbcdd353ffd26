"""What the end-to-end tests share: building programs, running unspool, reading folded text."""
import collections
import hashlib
import json
import os
import pathlib
import shutil
import subprocess
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
UNSPOOL = os.environ.get("UNSPOOL", str(ROOT / "build/unspool"))
BUILT = ROOT / "build/test-programs"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def build(source, *flags, compiler=None, name=None):
    """Compiles a file of tests/programs (C, C++ or C#), once for each content and set of flags."""
    source = PROGRAMS / source
    headers = b"".join(path.read_bytes() for path in sorted(source.parent.glob("*.h")))
    key = hashlib.sha1(repr((flags, compiler, name)).encode() + source.read_bytes() + headers).hexdigest()
    output = BUILT / key[:12] / (name or source.stem + (".exe" if source.suffix == ".cs" else ""))
    if not output.exists():
        scratch = output.parent / str(os.getpid()) / output.name
        scratch.parent.mkdir(parents=True, exist_ok=True)
        if source.suffix == ".cs":
            command = ["mcs", "-optimize+", f"-out:{scratch}", source, *flags]
        else:
            compiler = compiler or ("g++" if source.suffix == ".cpp" else "gcc")
            command = [compiler, "-O2", "-D_GNU_SOURCE", "-pthread", "-o", scratch, source, *flags]
        subprocess.run(list(map(str, command)), check=True)
        scratch.replace(output)
        shutil.rmtree(scratch.parent)
    return output


def unspool(*arguments, status=0, timeout=120, prefix=(), program=UNSPOOL, **options):
    """Runs unspool to its end, and checks the exit status unless that is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    command = list(map(str, [*prefix, program, *arguments]))
    result = subprocess.run(command, encoding="utf-8", errors="surrogateescape", timeout=timeout, **options)
    assert "Sanitizer" not in (result.stderr or "") and "runtime error:" not in (result.stderr or ""), \
        result.stderr
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


class Folded:
    """Folded text: `stacks` counts tuples of frames, the thread's name first. Time that has no stack is
    in `unsampled` alone."""

    def __init__(self, text):
        self.stacks = collections.Counter()
        self.unsampled = 0
        for line in text.split("\n")[:-1]:
            frames, count = line.rsplit(" ", 1)
            if frames.endswith(";[unsampled]"):
                self.unsampled += int(count)
            else:
                self.stacks[tuple(frames.split(";"))] += int(count)
        self.total = sum(self.stacks.values())

    def count(self, test):
        """Samples whose stack has the named frame, or passes the test."""
        passes = test if callable(test) else lambda stack: test in stack
        return sum(count for stack, count in self.stacks.items() if passes(stack))

    def share(self, test):
        assert self.total, "no samples"
        return self.count(test) / self.total

    def whole_share(self):
        return 1 - self.share("[truncated]")

    def __repr__(self):
        return "\n".join(f"{';'.join(stack)[-600:]} {count}" for stack, count in self.stacks.most_common(12))


def record(*arguments, **options):
    """Runs `unspool record`, and returns its profile with `summary` set to its stderr."""
    result = unspool("record", *arguments, **options)
    profile = Folded(result.stdout)
    profile.summary = result.stderr
    return profile


def in_time_order(speedscope):
    """Each sample's stack and weight, thread after thread."""
    document = json.loads(speedscope)
    names = [frame["name"].replace(";", ":") for frame in document["shared"]["frames"]]
    return [((thread["name"].rpartition(" (")[0], *(names[i] for i in stack)), weight)
            for thread in document["profiles"] for stack, weight in zip(thread["samples"], thread["weights"])]


def folded_from(samples):
    return Folded("".join(f"{';'.join(stack)} {weight}\n" for stack, weight in samples))


def has_chain(stack, *chain):
    """Whether these frames stand next to each other, in this order."""
    return any(tuple(stack[i:i + len(chain)]) == chain for i in range(len(stack)))


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return result
