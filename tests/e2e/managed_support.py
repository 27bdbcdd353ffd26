"""What the tests of Java and Go share."""
import random

from harness import Folded, record, wait_until


def random_calls(seed, count=60):
    """The callees of each of m0, m1 and so on. No chain has a loop."""
    rng = random.Random(seed)
    later = [range(i + 1, min(i + 12, count)) for i in range(count)]
    return {f"m{i}": [f"m{j}" for j in rng.sample(later[i], min(3, len(later[i])))] for i in range(count)}


def assert_possible_chains(profile, prefix, calls):
    """Of the frames PREFIXmain and PREFIXm0..., each calls the next, and a whole stack has them from main on."""
    edges = {prefix + caller: [prefix + callee for callee in callees]
             for caller, callees in {**calls, "main": ["m0"]}.items()}
    for stack in profile.stacks:
        chain = [frame for frame in stack if frame in edges]
        assert all(callee in edges[caller] for caller, callee in zip(chain, chain[1:])), stack
        assert not chain or chain[0] == prefix + "main" or "[truncated]" in stack, stack


def is_whole_and_named(stack):
    return "[truncated]" not in stack and "[unknown]" not in stack


def sample_until(enough, process, *options, **keywords):
    """A busy machine gives the program less time, and so fewer samples. The summary is the last run's."""
    total = Folded("")

    def add():
        profile = record("-p", process.pid, "-d", 1, "-r", 997, *options, **keywords)
        total.stacks.update(profile.stacks)
        total.total += profile.total
        total.summary = profile.summary
        return enough(total)

    wait_until(add, timeout=240)
    return total
