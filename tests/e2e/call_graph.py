"""
Makes a program from a seed: a random graph of functions with every kind of frame and call, and a random way
to build it. Its call edges are known, so a stack can be checked frame by frame.
"""
import bisect
import collections
import pathlib
import random
import re
import subprocess

PARTS = pathlib.Path(__file__).resolve().parents[1] / "programs/generated"
TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu", "armhf": "arm-linux-gnueabihf",
            "armel": "arm-linux-gnueabi", "i386": "i686-linux-gnu"}
EXTRA_FLAGS = {
    "amd64": ["", "", "-fcf-protection", "-fno-plt", "-fstack-clash-protection"],
    "arm64": ["", "", "-mbranch-protection=standard"],
    "armhf": ["-mthumb", "-mthumb", "-marm"],
    "armel": [""],
    "i386": ["", "", "-fno-pie -no-pie", "-fcf-protection", "-fno-plt"],
}
# What a function begins with. Buffers are never written, so they keep the frames of earlier calls.
FRAMES = [
    "", "", "GUARD();",
    "char buffer[{size}]; KEEP(buffer);",
    "char buffer[{size}]; KEEP(buffer); GUARD();",
    "char buffer[{size} + 5000]; KEEP(buffer);",
    "char buffer[8 + RANDOM(4) * RANDOM(512)]; KEEP(buffer);",
    "KEEP(alloca(8 + RANDOM(4) * RANDOM(512)));",
    "if (RANDOM(2)) KEEP(alloca(8 + RANDOM(1024)));",
    "char buffer[{size}] __attribute__((aligned(64))); KEEP(buffer);",
]
# The ways to a callee, with their weights.
CALLS = {"sum += {}(fuel - 1);": 8, "sum += pointer_to_{}(fuel - 1);": 1, "return {}(fuel - 1);": 2}
GUARDED_CALLS = {"CATCH(sum += {}(fuel - 1));": 1, "PASS_ON(sum += {}(fuel - 1));": 1}
WAITS = ["SLEEP();", "POLL();", "READ();", "EPOLL();"]
CHOICES = 4


class CallGraph:
    """Functions f0 and up run in rounds; g0 and up run in a signal handler, which may come at any time."""

    def __init__(self, seed, architecture="amd64", size=14):
        self.random = random.Random(f"{seed} {architecture}")
        self.name, self.architecture = f"graph{seed}", architecture
        # Consecutive seeds go through these choices in turn, so that a few cover them all.
        self.is_cxx, self.is_clang = seed % 3 == 2, seed % 4 >= 2
        self.is_stripped, self.has_tables = seed % 2 == 1, self.is_cxx or seed % 5 in (0, 4)
        self.flags = self.choose_flags()
        self.calls, self.tail_calls = collections.defaultdict(set), collections.defaultdict(set)
        self.calls.update(main={"run_rounds"}, run_rounds={"f0"}, compare={"f1"}, on_signal={"g0"})
        self.actions = collections.defaultdict(str, main="library", run_rounds="CATCH", compare="CATCH")
        groups = [[f"f{i}" for i in range(size)], [f"g{i}" for i in range(4)]]
        bodies = [self.write_function(name, group) for group in groups for name in group]
        heads = [f"FUNCTION {name}(int fuel);" for group in groups for name in group]
        pointers = [f"static int (*volatile pointer_to_{name})(int) = {name};"
                    for name in sorted(set(re.findall(r"pointer_to_(\w+)", "".join(bodies))))]
        self.source = "\n".join(['#include "frames.h"', "LINKAGE int compare(const void *, const void *);",
                                 *heads, *pointers, *bodies, '#include "driver.h"\n'])
        self.starts, self.names = [], []

    def __repr__(self):
        return " ".join([self.name, self.architecture, "clang" if self.is_clang else "gcc",
                         "C++" if self.is_cxx else "C", *self.flags, *["stripped"] * self.is_stripped])

    def choose_flags(self):
        choose = self.random.choice
        tables = "-funwind-tables" if self.has_tables else "-fno-asynchronous-unwind-tables -fno-unwind-tables"
        return " ".join([choose(["-O0", "-O1", "-O2", "-O2", "-O3", "-Os", "-Os"]), tables,
                         choose(["-fomit-frame-pointer", "-fno-omit-frame-pointer"]),
                         choose(["", "", "-fstack-protector-all"]), choose(EXTRA_FLAGS[self.architecture])]).split()

    def write_action(self, name, callee):
        in_handler = name[0] == "g"
        if callee:
            ways = CALLS if in_handler else CALLS | GUARDED_CALLS
            way, = self.random.choices(list(ways), list(ways.values()))
            (self.tail_calls if way.startswith("return") else self.calls)[name].add(callee)
            return f"if (fuel > 0) {{ {way.format(callee)} }}"
        others = [] if in_handler else [*WAITS, "if (fuel > 0) SORT();", "if (!RANDOM(8)) ESCAPE();"]
        return self.random.choice(["SPIN();", "DIVIDE();", *others])

    def write_function(self, name, group):
        index = group.index(name)
        is_leaf = index >= len(group) - 2
        # The first two callees make sure that every function is reached.
        callees = [group[min(index + step, len(group) - 1)] for step in (1, 2)]
        callees += [self.random.choice([None, self.random.choice(group)]), None]
        cases = [f"case {i}: {self.write_action(name, None if is_leaf else callee)} break;"
                 for i, callee in enumerate(callees)]
        frame = self.random.choice(FRAMES[:2] if index == len(group) - 1 else FRAMES)
        frame = frame.format(size=self.random.randrange(1, 400)).replace("GUARD();" * (name[0] == "g"), "")
        self.actions[name] = " ".join([frame, *cases])
        return "\n".join([f"FUNCTION {name}(int fuel)\n{{", f"    {frame}", "    volatile int sum = 0;"
                          if "CATCH" in self.actions[name] else "    int sum = 0;",
                          f"    for (int turn = 0; turn < 2; turn++) switch (RANDOM({CHOICES})) {{",
                          *(f"        {case}" for case in cases), "    }", "    SPIN();",
                          f"    return sum + {self.random.randrange(1000)} * {index + 1};", "}"])

    def build(self, folder, *flags):
        """Returns the program. NAME.full beside it keeps its symbols."""
        triplet, program = TRIPLETS[self.architecture], folder / self.name
        source, full = program.with_suffix(".cpp" if self.is_cxx else ".c"), program.with_suffix(".full")
        source.write_text(self.source)
        compiler = (["clang++" if self.is_cxx else "clang", f"--target={triplet}"] if self.is_clang
                    else [f"{triplet}-{'g++' if self.is_cxx else 'gcc'}"])
        subprocess.run([*compiler, "-w", "-pthread", f"-I{PARTS}", *self.flags, *flags, "-o", full, source], check=True)
        subprocess.run([f"{triplet}-objcopy", *["--strip-all"] * self.is_stripped, full, program], check=True)
        listing = subprocess.check_output([f"{triplet}-nm", "-n", "--defined-only", full], text=True)
        for address, kind, name in (line.split(" ", 2) for line in listing.splitlines()):
            if kind in "tTwWi" and name[:1] not in "$":
                self.starts.append(int(address, 16) & ~self.architecture.startswith(("armhf", "armel")))
                self.names.append(name)
        return program

    def name_of(self, frame):
        module, _, offset = frame.partition("+0x")
        if module == self.name and offset:
            frame = self.names[bisect.bisect_right(self.starts, int(offset, 16)) - 1]
        return re.sub(r"\.(cold|part).*| \[clone .*", "", frame)

    def replacements(self, name):
        """The function, and those that may have taken its frame by tail calls."""
        found, fresh = set(), {name}
        while fresh:
            found |= fresh
            fresh = {callee for caller in fresh for callee in self.tail_calls.get(caller, ())} - found
        return found

    def callees(self, name):
        return {found for callee in self.calls[name] | self.tail_calls[name] for found in self.replacements(callee)}

    def may_enter_library(self, caller, frames):
        actions = self.actions[caller]
        delivery = [frame for frame in frames if re.match("_Unwind_(RaiseException|Resume)$", frame)]
        if delivery[:1] == ["_Unwind_RaiseException"]:
            return bool(re.match("__cxa_(re)?throw", frames[0]) and re.search("ESCAPE|PASS_ON", actions))
        if delivery:
            return bool(re.search("GUARD|PASS_ON|CATCH|buffer", actions))
        # The division and thread-local variables of ARMv5, and a signal's first moments, may be anywhere.
        return self.architecture == "armel" or bool(re.search("sigreturn|restore|sigpage|libc.so.6\\+", frames[0])) or \
            bool(re.search("library|SLEEP|POLL|READ|SORT|ESCAPE|CATCH|PASS_ON|GUARD|DIVIDE", actions))

    def find_fault(self, stack):
        """What makes this stack, without its thread's name, impossible; or None."""
        is_cut = stack[0] == "[truncated]"
        caller, library = None, []
        # Any position-independent function of 32-bit x86 may call one of these for its own address.
        stack = stack[:-1] if self.name_of(stack[-1]).startswith("__x86.get_pc_thunk") else stack
        for frame in map(self.name_of, stack[is_cut:]):
            if frame not in self.actions and frame != "on_signal":
                library.append(frame)
                continue
            if caller is None:
                is_possible = is_cut or (library and frame in ("main", "run_rounds", "on_signal"))
            elif not library:
                is_possible = frame in self.callees(caller)
            else:
                is_possible = frame == "on_signal" or (frame == "compare" and "SORT" in self.actions[caller])
            if not is_possible:
                return f"{caller} does not call {[*library, frame]}"
            caller, library = frame, []
        if caller and library and not self.may_enter_library(caller, library):
            return f"{caller} does not call {library}"
        return None

    def assert_possible(self, profile):
        faults = {stack: fault for stack in profile.stacks if (fault := self.find_fault(stack[1:]))}
        assert not faults, (self, list(faults.items())[:5])
        assert profile.share(lambda stack: "run_rounds" in map(self.name_of, stack)) > 0.5, (self, profile)
