"""Usage: cases.py FUNCTION. Each prints a line once it is ready."""
import ctypes
import gc
import os
import sys
import threading
import time


def ready(*words):
    print("ready", *words, flush=True)


def gil():
    def wants_the_gil():
        while True:
            time.sleep(0.001)

    waiter = threading.Thread(target=wants_the_gil, name="waiter", daemon=True)
    waiter.start()
    ready(waiter.native_id)
    ctypes.PyDLL(None).pause()  # This kind of library is called with the GIL held.


def collect():
    kept = [[] for _ in range(200_000)]
    ready(len(kept))
    while True:
        gc.collect()


def spin():
    while True:
        pass


def busy():
    ready()
    spin()


def fork():
    parent_lives, _ = os.pipe()
    if os.fork() == 0:
        os.close(_)
        ready(os.getpid())
        os.read(parent_lives, 1)
    else:
        os.wait()


def crowd():
    """The busy thread is the oldest of many, and so the last in Python's list."""
    go = threading.Event()
    threading.Thread(target=lambda: go.wait() and spin(), daemon=True).start()
    for _ in range(200):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    go.set()
    ready()
    sys.stdin.read()


def endless():
    def recurse(depth):
        return recurse(depth - 1) if depth else ready() or sys.stdin.read()

    sys.setrecursionlimit(200_000)
    recurse(100_000)


def subinterpreter():
    code = "def inside():\n    import os\n    os.write(1, b'ready\\n')\n    os.read(0, 1)\ninside()"
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    interpreters.run_string(interpreters.create(), code)


def event_loop():
    import asyncio

    def blocks_the_loop():
        time.sleep(0.5)

    async def serve():
        ready()
        while True:
            for _ in range(100):
                await asyncio.sleep(0.01)
            blocks_the_loop()

    asyncio.run(serve())


globals()[sys.argv[1]]()
