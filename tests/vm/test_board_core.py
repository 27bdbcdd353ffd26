"""A board's core, read on the host."""
import json

import pytest

from harness import unspool
from machine import root_folder


def frames_by_thread(dump):
    return {thread["id"]: [frame["name"] for frame in thread["frames"]] for thread in json.loads(dump)["threads"]}


@pytest.mark.parametrize("source, runner, own", [
    ("native/crashing.c", "", "wait_deep"),
    pytest.param("mono/Parked.cs", "mono", "Parked:Compare (int,int)", marks=pytest.mark.long_on("arm64", "armel"))],
    ids=["native", "mono"])
def test_a_core_has_the_live_frames_on_the_host(guest, source, runner, own):
    program, shared = guest.build(f"../../programs/{source}"), guest.machine.scratch
    process = guest.start(f"sh -c 'cd $(mktemp -d); mkfifo input; ulimit -c unlimited; "
                          f"exec {runner} {program.path} <>input'")
    guest.wait_until_still(process)
    live = frames_by_thread(guest.unspool(f"dump --json -p {process.pid}").stdout)
    # Mono has no handler for this signal.
    guest.shell(f"""folder=$(readlink /proc/{process.pid}/cwd); kill -XCPU {process.pid}
        while grep -qs '^State:.[^Z]' /proc/{process.pid}/status; do sleep 0.1; done
        mv $folder/core* {guest.machine.path_of(shared)}/core""")
    result = unspool("dump", "--json", "--core", shared / "core", "--symbols", program.debug_folder,
                     "--symbols", root_folder(guest.architecture) / "tree")
    (shared / "core").unlink()
    saved = frames_by_thread(result.stdout)
    assert saved.keys() == live.keys() and any(own in frames for frames in saved.values()), result.stderr
    for number, frames in saved.items():
        # An interrupted call's name is lost where the kernel has rewound it.
        assert [name for name in frames if name[0] != "["] == [name for name in live[number] if name[0] != "["]
        assert "[truncated]" not in frames
