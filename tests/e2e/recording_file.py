"""Writes recordings from the description in docs/recording.md, for profiles whose every sample is known."""
import struct
import subprocess
import zlib

MAGIC = b"\x89UNSPOOL"
NATIVE, MANAGED, WAIT, MARKER, INLINED = 0, 1, 2, 3, 4


def varint(number):
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(encoded + bytes([number]))


def signed(number):
    return varint(number * 2 if number >= 0 else -number * 2 - 1)


def pack_chunk(unpacked):
    stored = subprocess.run(["zstd", "-qc"], input=unpacked, stdout=subprocess.PIPE, check=True).stdout
    sizes = struct.pack("<II", len(stored), len(unpacked))
    return sizes + struct.pack("<I", zlib.crc32(sizes + stored)) + stored


def flags_for(name):
    """A name's shape says what kind of frame it is."""
    if name.startswith("["):
        return MARKER if name in ("[truncated]", "[unknown]") else WAIT
    return INLINED if name.startswith("inlined") else MANAGED if ":" in name else NATIVE


class Recording:
    def __init__(self, command="app", wall=False, period=10_000_000, version=1):
        self.data = MAGIC + struct.pack("<I", version)
        self.sections = [bytearray() for _ in range(5)]
        self.strings, self.frames, self.paths, self.times, self.events = self.sections
        self.frame_numbers, self.stack_numbers = {}, {}
        self.thread_count = self.time = 0
        self.events += b"\1" + self.string(command) + self.string("ptrace") + self.string("x86-64")
        self.events += varint(wall) + varint(period) + varint(1_700_000_000 * 10**9) + varint(1000)

    def string(self, text):
        self.strings += text.encode("utf-8", "surrogateescape") + b"\0"
        return b"\0"

    def thread(self, name, id, main=False, pid=100):
        self.events += b"\3" + varint(pid) + varint(id) + varint(main) + self.string(name)
        self.thread_count += 1
        return self.thread_count

    def rename(self, thread, name):
        self.events += b"\4" + varint(thread) + self.string(name)

    def step(self, name):
        if name in self.frame_numbers:
            self.paths.append(1)
            self.frames += varint(self.frame_numbers[name])
        else:
            self.frame_numbers[name] = len(self.frame_numbers) + 1
            self.paths.append(0)
            self.frames += bytes([0x10 | flags_for(name)]) + self.string(name) + signed(0)

    def sample(self, milliseconds, thread, names, weight=1):
        waits = bool(names) and flags_for(names[-1]) == WAIT
        self.events += bytes([0xf8 | waits]) + varint(thread) + varint(weight)
        stack = known = 0
        while known < len(names) and (stack, names[known]) in self.stack_numbers:
            stack = self.stack_numbers[stack, names[known]]
            known += 1
        self.times += signed(round(milliseconds * 1000) - self.time) + varint(stack)
        self.time = round(milliseconds * 1000)
        self.paths += varint(len(names) - known)
        for name in names[known:]:
            self.step(name)
            self.stack_numbers[stack, name] = len(self.stack_numbers) + 1
            stack = len(self.stack_numbers)

    def end_chunk(self):
        sizes = b"".join(varint(len(section)) for section in self.sections)
        self.data += pack_chunk(sizes + b"".join(self.sections))
        for section in self.sections:
            section.clear()

    def save(self, path, milliseconds=0):
        self.events += b"\2" + varint(milliseconds * 1000) + b"\0"
        self.end_chunk()
        path.write_bytes(self.data)
        return path


def two_phases(path):
    """Two seconds. The main thread parses, then emits; a worker hashes in the first half second."""
    recording = Recording("app --build")
    main, worker = recording.thread("app", 100, main=True), recording.thread("app", 101)
    for tick in range(200):
        first = ["parse", "Lexer:Next ()"] if tick % 4 else ["parse"]
        recording.sample(tick * 10 + 5, main, ["main", *(first if tick < 100 else ["emit", "inlined_put"])])
        if tick < 50:
            recording.sample(tick * 10 + 5, worker, ["start", "hash"])
    recording.rename(worker, "worker")
    return recording.save(path, 2000)


TWO_PHASES = """app;main;emit;inlined_put 100
app;main;parse 25
app;main;parse;Lexer:Next () 75
worker;start;hash 50
"""
