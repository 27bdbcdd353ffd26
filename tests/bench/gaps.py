"""gaps.c's loop in the real interpreter, under callbacks from its C code."""
import json
import time


def watch_the_clock(_):
    while True:
        start = last = time.monotonic()
        missing = 0
        while last < start + 0.02:
            now = time.monotonic()
            if now - last > 1e-6:
                missing += now - last
            last = now
        print(start, missing / (last - start), flush=True)


json.dumps([[[{"a": [object()]}]]], default=lambda item: sorted([item], key=watch_the_clock))
