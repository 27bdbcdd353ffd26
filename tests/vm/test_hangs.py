"""The hangs of the tests on the host, where mutexes, threads and objects have other layouts."""
import json

from hang_support import MONO, MONO_CYCLES, NATIVE, NATIVE_CYCLES, PREFIX, check_dump, parse_waiters


def plant_and_dump(guest, command):
    process = guest.start(f"sh -c 'cd $(mktemp -d); mkfifo input; exec {command} <>input'")
    guest.wait_until_still(process)
    return json.loads(guest.unspool(f"dump --json -p {process.pid}").stdout), parse_waiters(process.lines)


def test_native_owners(guest):
    dump, waiters = plant_and_dump(guest, guest.build("../../programs/native/hangs.c").path)
    check_dump(dump, waiters, NATIVE, NATIVE_CYCLES)


def test_mono_owners_and_names(guest):
    dump, waiters = plant_and_dump(guest, f"mono {guest.build('../../programs/mono/Hangs.cs').path}")
    check_dump(dump, waiters, MONO, MONO_CYCLES)
    assert {PREFIX + name for name in MONO} <= {thread.get("full_name") for thread in dump["threads"]}
