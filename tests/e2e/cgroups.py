"""Control groups that a test makes for itself."""
import contextlib
import os
import pathlib

import pytest
from harness import wait_until


@contextlib.contextmanager
def own_cgroup():
    """A new cgroup of the unified hierarchy. What is left in it at the end is killed."""
    mounts = [line.split()[1] for line in open("/proc/mounts") if line.split()[2] == "cgroup2"]
    if not mounts or not os.access(mounts[0], os.W_OK):
        pytest.skip("needs a writable cgroup2 hierarchy")
    folder = pathlib.Path(mounts[0]) / f"unspool-test-{os.getpid()}"
    folder.mkdir()
    try:
        yield folder
    finally:
        (folder / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text())
        for inner in sorted(folder.rglob("cgroup.procs"), key=lambda path: -len(path.parts)):
            inner.parent.rmdir()


def joining(folder):
    """For Popen's preexec_fn."""
    return lambda: (folder / "cgroup.procs").write_text("0")
