"""Parks threads in stacks of many kinds. Prints what `traceback` says of each, once all are there."""
import asyncio
import ctypes
import json
import os
import sys
import threading
import traceback

arrived = threading.Semaphore(0)
never, _ = os.pipe()


def park():
    arrived.release()
    os.read(never, 1)


class Outer:
    class Inner:
        def __init__(self):
            self.value

        @property
        def value(self):
            def nested():
                return [park() for _ in range(1)]
            return nested()


def produce():
    yield from (park() for _ in range(1))


def in_generators():
    for _ in produce():
        pass


def catch():
    try:
        yield
    except KeyError:
        park()


def delegate():
    yield from catch()


def in_throw():
    generator = delegate()
    next(generator)
    generator.throw(KeyError())


async def inner_coroutine():
    await asyncio.sleep(0)
    park()


async def outer_coroutine():
    await inner_coroutine()


def größe_函数_𠀀():
    sorted(
        [1, 2],
        key=lambda _: park(),
    )


def compare(left, right):
    park()


def through_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def recurse(depth):
    return recurse(depth - 1) if depth else park()


def far_lines():
    source = "def far():\n" + "    x = 1\n" * 300 + "\n" * 5000 + "    park()\nfar()"
    exec(compile(source, "made up é", "exec"), {"park": park})


class Renamed(threading.Thread):
    def run(self):
        vars(self)["added"] = True  # Its attributes move into a dictionary.
        self.name = "a name that is longer than the kernel's, für 线程"
        park()


def describe(thread):
    stack = traceback.walk_stack(sys._current_frames()[thread.ident])
    return {"id": thread.native_id, "name": thread.name,
            "frames": [[frame.f_code.co_qualname, frame.f_code.co_filename, line] for frame, line in stack]}


def is_parked(thread):
    frame = sys._current_frames()[thread.ident]
    return frame.f_code is park.__code__ and frame.f_lineno == park.__code__.co_firstlineno + 2


def main():
    sys.setrecursionlimit(5000)
    targets = [Outer.Inner, in_generators, in_throw, lambda: asyncio.run(outer_coroutine()), größe_函数_𠀀,
               through_c, lambda: recurse(3000), far_lines]
    threads = [threading.Thread(target=target, daemon=True) for target in targets] + [Renamed(daemon=True)]
    for thread in threads:
        thread.start()
        arrived.acquire()
    while not all(map(is_parked, threads)):
        os.sched_yield()
    print(json.dumps([describe(thread) for thread in threads]), flush=True)
    sys.stdin.read()


main()
