"""Recordings of version 2, whose frames have modules and lines, and the profiles that several tests share."""
from recording_file import MANAGED, MARKER, NATIVE, WAIT, Recording, signed, varint

KERNEL, SUBJECT = 4, 5
STYLE, THREAD, PROCESS, LOCK, WAITS_FOR, EVENT_KIND = range(1, 7)
HAS_STYLE, IS_INLINED, HAS_NAME, HAS_FILE, HAS_MODULE = 0x01, 0x04, 0x10, 0x20, 0x40


def kind_of(name):
    if name.startswith("["):
        return MARKER if name in ("[truncated]", "[unknown]", "[unsampled]") else WAIT
    if name.startswith(("sys_", "new ")):
        return KERNEL if name.startswith("sys_") else SUBJECT
    return MANAGED if ":" in name.replace("::", "") else NATIVE


def texts(*strings):
    return b"".join(string.encode() + b"\0" for string in strings)


class DescribedRecording(Recording):
    """A frame is "NAME|MODULE|FILE|LINE", or the start of that. The name's shape gives its kind."""

    def __init__(self, **settings):
        super().__init__(version=2, **settings)
        self.modules, self.lines, self.last_line = {"": 0}, {}, 0
        for kind in range(SUBJECT + 1):
            self.record(STYLE, bytes([kind, 0, 0]) + texts("Runtime" * (kind == MANAGED)))

    def record(self, type, body):
        self.events += b"\6" + varint(type) + varint(len(body)) + body

    def process(self, pid, name):
        self.record(PROCESS, varint(pid) + texts(name, name, "x86-64"))

    def name_thread(self, thread, full_name):
        self.record(THREAD, varint(thread) + b"\0" + texts(full_name))

    def count_events(self, event, unit):
        self.record(EVENT_KIND, b"\0" + texts(event, unit))

    def wait_for_new_lock(self, thread, kind, name, owner):
        self.record(LOCK, varint(100) + varint(0x1000) + texts(kind, name))
        self.record(WAITS_FOR, varint(thread) + b"\1" + signed(owner) + b"\0")

    def step(self, frame):
        if frame in self.frame_numbers:
            return super().step(frame)
        name, module, file, line = (frame + "|||").split("|")[:4]
        self.frame_numbers[frame] = len(self.frame_numbers) + 1
        self.paths.append(0)
        self.frames.append(HAS_STYLE | HAS_NAME | HAS_FILE | HAS_MODULE | IS_INLINED * name.startswith("inlined"))
        self.frames += self.string(name) + varint(kind_of(name) + 1) + self.string(file)
        if file:
            self.frames += signed(int(line) - self.lines.get(name, self.last_line))
        self.lines[name] = self.last_line = int(line or 0)
        is_new = module not in self.modules
        self.frames += varint(self.modules.setdefault(module, len(self.modules)))
        self.frames += (self.string(module) + self.string("") if is_new else b"") + signed(0)


def before_and_after_a_fix(folder):
    """8 s become 4 s, and the second run is sampled twice as often. `parse` takes 2 s in both."""
    paths = []
    for name, period, seconds in (("before", 10, {"hash": 4, "parse": 2, "emit": 2}),
                                  ("after", 5, {"cache": 1, "parse": 2, "emit": 1})):
        recording = Recording(period=period * 10**6)
        thread = recording.thread("app", 100 + len(paths), main=True)
        for function, time in seconds.items():
            recording.sample(1, thread, ["main", function], time * 1000 // period)
        paths.append(recording.save(folder / f"{name}.unspool", 1000 * sum(seconds.values())))
    return paths


def with_stalls(path, loader="App:Load ()"):
    """Four seconds. The loop is busy from 1 s to 1.6 s, and waits for a lock from 3.6 s to the end."""
    recording = DescribedRecording(wall=True)
    main, other = recording.thread("app", 100, main=True), recording.thread("auditor", 101)
    for tick in range(400):
        work = ["App:Tick ()"] if tick % 20 == 10 else ["poll", "[poll]"]
        if 100 <= tick < 160:
            work = [loader, f"Reader:Step{tick % 5} ()"]
        if tick == 360:
            recording.wait_for_new_lock(main, "monitor", "Bank.Account", owner=101)
        if tick >= 360:
            work = ["Bank:Pay ()", "[futex]"]
        recording.sample(tick * 10 + 5, main, ["main", "App:Main ()", *work])
        recording.sample(tick * 10 + 5, other, ["start", "Bank:Audit ()", "[nanosleep]"])
    return recording.save(path, 4000)


# Each frame, whose code it is, and its short name.
FRAMES = {
    "main|/opt/app": ("native", "main"),
    "app::Table<int>::grow(unsigned long)|/opt/app": ("native", "Table::grow"),
    "inlined_hash|/opt/app": ("native", "inlined_hash"),
    "qsort|/usr/lib/libc.so.6": ("system", "qsort"),
    "sys_write": ("system", "sys_write"),
    "Shop.Web.Cart:Total (int)|/opt/Shop.dll": ("mine", "Cart:Total"),
    "System.Collections.Generic.List`1<T>:Add (T)|/opt/mscorlib.dll": ("library", "List:Add"),
    "(wrapper alloc) object:AllocSmall (intptr)": ("library", "(wrapper alloc) object:AllocSmall"),
    "[truncated]": ("note", "[truncated]"),
    "[futex]": ("note", "[futex]"),
}


def random_recording(path, generator):
    """Returns the path, and each sample's frames and weight."""
    recording = DescribedRecording()
    thread = recording.thread("app", 100, main=True)
    samples = [(generator.choices(list(FRAMES), k=generator.randint(1, 6)), generator.randint(1, 3))
               for _ in range(200)]
    for index, (frames, weight) in enumerate(samples):
        recording.sample(index * 30 + 30, thread, frames, weight)
    return recording.save(path, 6030), samples
