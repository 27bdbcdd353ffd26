"""What the tests of Python and Node share."""
import json
import re

from harness import Folded, unspool


def threads_of(*arguments, **options):
    document = json.loads(unspool("dump", "--json", *arguments, **options).stdout)
    return {thread["id"]: thread for thread in document["threads"]}


def record_many(target, *options, samples=2000):
    """A busy machine gives few samples a second, so this records until it has enough."""
    text = ""
    for _ in range(60):
        text += unspool("record", "-p", target.pid, "-d", 1.5, *options).stdout
        if Folded(text).total >= samples:
            break
    return Folded(text)


def frame_names(thread, kind=None):
    """Outermost first."""
    return [frame["name"] for frame in reversed(thread["frames"]) if kind in (None, frame["kind"])]


def is_possible(caller, callee):
    """In the programs named `chains`, `a_b` is called by `a` alone, and `fresh` by `v` and `w`."""
    return caller in ("v", "w") if callee == "fresh" else caller == callee.rpartition("_")[0]


def impossible_calls(profile):
    """The stacks that have one. What a marker hides may be any caller."""
    found = []
    for stack in profile.stacks:
        words = (frame.split(" ")[0] for frame in stack)
        own = [word for word in words if re.fullmatch(r"\[unknown]|\[truncated]|fresh|[v-y](_\w+)?", word)]
        if not all("[" in caller + callee or is_possible(caller, callee) for caller, callee in zip(["", *own], own)):
            found.append(stack)
    return found
