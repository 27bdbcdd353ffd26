"""Hardware breakpoints, as far as the guest's kernel offers them."""
import pytest

from harness import Folded, has_chain


@pytest.mark.only("arm64")
def test_calls_are_counted(guest):
    profile = Folded(guest.unspool(f"record -e counted -- {guest.build('counted.c').path}", privileged=True).stdout)
    assert profile.count(lambda stack: has_chain(stack, "main", "repeat", "counted")) == profile.total == 25


@pytest.mark.only("armhf")
def test_breakpoints_that_fire_only_once_are_refused(guest):
    """QEMU lacks the address-mismatch breakpoints with which the 32-bit kernel steps."""
    result = guest.machine.run(f"unspool record -e counted -- {guest.build('counted.c').path}")
    assert result.returncode == 1 and "breakpoints do not work here" in result.stderr and not result.stdout
