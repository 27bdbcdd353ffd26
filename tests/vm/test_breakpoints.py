"""Hardware breakpoints, as far as the guest's kernel offers them."""
import pytest

from harness import Folded, has_chain


@pytest.mark.only("arm64", "armhf")
def test_calls_are_counted(guest):
    program = guest.build("counted.c")
    result = guest.machine.run(f"unspool record -e counted -- {program.path}")
    print(result)
    profile = Folded(result.stdout)
    assert profile.count(lambda stack: has_chain(stack, "main", "repeat", "counted")) == profile.total == 25
