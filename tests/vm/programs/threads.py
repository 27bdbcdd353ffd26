"""One thread is parked, and prints what `traceback` says of it. The other keeps changing its stack."""
import os
import sys
import threading
import traceback


def park():
    wait()


def wait():
    lines = [f"{frame.f_code.co_qualname}:{line}" for frame, line in traceback.walk_stack(sys._getframe(1))]
    print(*lines, "ready", sep="\n", flush=True)
    os.read(os.pipe()[0], 1)


def produce():
    yield sorted([1], key=lambda _: park())


def x_p():
    for i in range(5):
        yield x_p_leaf(i)


def x_p_leaf(i):
    return sum(range(i))


def x():
    while True:
        sum(x_p())


threading.Thread(target=lambda: next(produce()), name="the parked thread").start()
x()
