"""Debian's CPython, unmodified."""
import json
import shutil
import subprocess

import pytest

from machine import HERE
from policy import expect
from scripting_support import frame_names, impossible_calls

PACKAGES = ["python3.11-minimal", "libpython3.11-minimal", "libexpat1"]


@pytest.mark.only("arm64", "armhf")
@pytest.mark.long_on("armhf")
def test_frames_and_thread_names(guest):
    root = subprocess.check_output([HERE / "root", guest.architecture, *PACKAGES], text=True).strip()
    folder = shutil.copytree(f"{root}/tree", guest.machine.scratch / "python", symlinks=True, dirs_exist_ok=True)
    shutil.copy(HERE / "programs/threads.py", folder)
    guest.shell(f"cp -r {guest.machine.path_of(folder)} /tmp/")
    target = guest.start("env LD_LIBRARY_PATH=$(echo /tmp/python/lib/*) /tmp/python/usr/bin/python3.11 -BS "
                         "/tmp/python/threads.py")

    profile = guest.record(f"-r 499 -d {0.5 * guest.scale} -t main -p {target.pid}", 100)
    assert not impossible_calls(profile)
    expect(profile.share(lambda stack: "x" in stack and "[truncated]" not in stack) >= 0.97, profile)

    threads = json.loads(guest.unspool(f"dump --json -p {target.pid}").stdout)["threads"]
    parked, = (thread for thread in threads if thread.get("full_name") == "the parked thread")
    frames = [f"{frame['name']}:{frame['line']}" for frame in parked["frames"] if frame["kind"] == "managed"]
    assert parked["complete"] and frames[1:] == target.lines, frame_names(parked)
