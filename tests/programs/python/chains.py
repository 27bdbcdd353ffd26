"""Changes its stack every few microseconds. A function named `a_b` is only ever called by `a`."""
import asyncio
import sys
import time


def x():
    return x_p() + x_q()


def x_p():
    return sum(x_p_each())


def x_p_each():
    for i in range(3):
        yield x_p_each_leaf(i)


def x_p_each_leaf(i):
    return i * i


def x_q():
    return sorted(range(4), key=x_q_key)[0]


def x_q_key(i):
    return -i


async def y():
    while True:
        await y_p()
        await y_q()


async def y_p():
    for _ in range(20):
        await y_p_leaf()


async def y_p_leaf():
    return sum(range(10))


async def y_q():
    await asyncio.sleep(0)
    for _ in range(20):
        y_q_leaf()


def y_q_leaf():
    return sum(range(10))


def fresh(name):
    """Code that is freed at once, so that the next takes its addresses."""
    names = {}
    exec(f"def {name}():\n    for _ in range(500): pass", names)
    return names.pop(name)


def v():
    fresh("v_new")()


def w():
    fresh("w_new")()


async def main(end):
    task = asyncio.create_task(y())
    while time.monotonic() < end:
        for _ in range(10):
            x()
        v()
        w()
        await asyncio.sleep(0)
    task.cancel()


print("ready", flush=True)
asyncio.run(main(time.monotonic() + float(sys.argv[1])))
