"""busy.py SECONDS LIBRARY | busy.py truth LIBRARY

Keeps three threads busy, and prints when that began and ended. With "truth" it prints every stack
that the interpreter reports for the same work instead. LIBRARY is built from callback.c.
"""

import ctypes
import json
import re
import sys
import threading
import time

LIBRARY = ctypes.CDLL(sys.argv[2])
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int)
WORD = re.compile(r"\w+")
running = True


def spin(count):
    total = 0
    for number in range(count):
        total += number * number
    return total


def recurse(depth):
    if depth:
        return recurse(depth - 1)
    return spin(300)


def squares(count):
    for _ in range(count):
        yield spin(30)


def delegate():
    yield from squares(10)


class Pause:
    def __await__(self):
        yield spin(50)


async def leaf_task():
    await Pause()
    return spin(100)


async def task():
    return await leaf_task()


def fail():
    raise ValueError(spin(100))


class Point:
    def __init__(self):
        self.size = spin(20)


def from_c():
    return spin(300) & 1


FROM_C = CALLBACK(from_c)


def through_c():
    return LIBRARY.call_back(FROM_C)


def sort_key(item):
    return spin(20) + item


def replace(match):
    return str(spin(20))


def one_round():
    recurse(12)
    sum(delegate())
    for _ in task().__await__():
        pass
    try:
        fail()
    except ValueError:
        Point()
    through_c()
    sorted(range(15), key=sort_key)
    WORD.sub(replace, "a few words to replace")
    json.dumps([object()] * 5, default=replace)


def work():
    while running:
        one_round()


def trace(frame, event, value):
    path = []
    while frame:
        path.append(f"{getattr(frame.f_code, 'co_qualname', frame.f_code.co_name)}:{frame.f_lineno or 0}")
        frame = frame.f_back
    seen.add(";".join(reversed(path)))
    return trace


def main():
    global running
    if sys.argv[1] == "truth":
        threading.settrace(trace)
    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    time.sleep(0.05)
    began = time.monotonic_ns()
    time.sleep(0.5 if sys.argv[1] == "truth" else float(sys.argv[1]))
    ended = time.monotonic_ns()
    running = False
    for thread in threads:
        thread.join()
    print(json.dumps(sorted(seen) or [began, ended]))


seen = set()
main()
