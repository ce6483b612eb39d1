"""Calls getppid from many places, and prints the interpreter's own view of each stack first.

It imports nothing that isn't built in, and runs on CPython 3.9 and later.
"""

import _thread
import posix
import sys


def report(frame):
    names = []
    while frame:
        code = frame.f_code
        names.append(f"{getattr(code, 'co_qualname', code.co_name)}@{code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    posix.write(1, ";".join(reversed(names)).encode() + b"\n")


def here():
    return report(sys._getframe()), posix.getppid()


class Shape:
    def __init__(self):
        here()

    def __enter__(self):
        here()

    def __exit__(self, *details):
        here()
        return True

    @property
    def größe(self):
        return here()

    class Inner:
        def 函数(self):
            return [here() for _ in range(2)]


def inner_generator():
    try:
        yield here()
    except KeyError:
        yield here()


def outer_generator():
    yield from inner_generator()


class Pause:
    def __await__(self):
        yield here()
        here()


async def coroutine():
    await Pause()
    here()


def generators():
    generator = outer_generator()
    next(generator)
    generator.throw(KeyError())
    for _ in outer_generator():
        pass
    for _ in coroutine().__await__():
        pass


def recurse(depth):
    return recurse(depth - 1) if depth else here()


def sort_key(item):
    here()
    return item


def threaded(done):
    recurse(2)
    done.release()


def dropped_functions(count):
    """Each is freed before the next is made, and differs from the last in only one way."""
    for number in range(count):
        name, file, gap = (number + 2) // 3 % 10, (number + 1) // 3 % 10, number // 3 % 10
        scope = {"here": here}
        source = f"def made_{name}():\n" + "\n" * gap + f"    here()\nmade_{name}()\n"
        exec(compile(source, f"made-{file}-\U0001f40d.py", "exec"), scope)
        scope.clear()


def main():
    with Shape() as nothing:
        raise ValueError(nothing)
    Shape().größe
    Shape.Inner().函数()
    generators()
    recurse(20)
    sorted([1], key=sort_key)
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(threaded, (done,))
    done.acquire()
    dropped_functions(int(sys.argv[1]) if sys.argv[1:] else 6)


main()
