"""Writes a well-formed spool file that asks for too much.

usage: extreme_spool.py chunk|record|frames|attachment|paths >FILE
"""

import struct
import sys
import zlib

from damage import seal, stored_chunks
from spool_reader import EVENT_TYPE, HEADER, LABEL, MAGIC, MAP, NAME, SAMPLE, Body, Label, records

FILE_DATA = 12
EVENTS = Label(MAGIC, 1, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, b"", b"")
CODE, STACK, ID = 0x10000, 0x7000000000, b"../../../escaped"


def leb(number: int) -> bytes:
    """Reads the same as a uleb and as an sleb, unless it is negative."""
    if -64 <= number < 64:
        return bytes([number & 0x7F])
    return bytes([number & 0x7F | 0x80]) + leb(number >> 7)


def record(kind: int, *fields: int | bytes) -> bytes:
    body = b"".join(leb(field) if isinstance(field, int) else field for field in fields)
    return struct.pack("<BI", kind, len(body)) + body


def words(*values: int) -> bytes:
    return leb(len(values)) + struct.pack(f"<{len(values)}Q", *values)


def code_map(start: int, path: bytes = b"", build_id: bytes = b"") -> bytes:
    return record(MAP, 0, 1, 1, start, 4096, 0, 0, 1, len(build_id), build_id, path + b"\0")


def sample(stack: bytes = bytes(16)) -> bytes:
    rbp_rsp_rip = 1 << 6 | 1 << 7 | 1 << 16
    return record(SAMPLE, 0, 1, 1, 0, 1, 0, 0, 3, rbp_rsp_rip, words(STACK, STACK, CODE + 8),
                  words(), words(), words(), 0, 1, -STACK, len(stack), stack)


def events(*content: bytes, sequence: int = 0) -> bytes:
    start = record(HEADER, 1, 62, 4096, 0, 0, 0, b"\0\0\0") + record(EVENT_TYPE, 0, b"cpu\0")
    return seal(EVENTS._replace(sequence=sequence), start + b"".join(content))


def large_chunk() -> bytes:
    chunk = events(sample())
    head = LABEL.pack(*Label._make(LABEL.unpack_from(chunk))._replace(content_size=2**26 + 1))
    return head + struct.pack("<I", zlib.crc32(head)) + chunk[LABEL.size + 4 :]


def large_attachment() -> bytes:
    label = EVENTS._replace(kind=1, flags=3, sample_count=0, id_size=len(ID), id=ID)
    return seal(label, record(FILE_DATA, 2**34 + 1, 0, 4, b"\x7fELF")) + events(
        code_map(CODE, b"/huge", ID), sample(), sequence=1
    )


def escaping_paths() -> bytes:
    """A stored dump, with its modules, whose paths and thread names climb out of any folder."""
    return b"".join(
        seal(label, b"".join(record(kind, climb(kind, body)) for kind, body in records(content)))
        for label, content in stored_chunks("chain")
    )


def climb(kind: int, body: Body) -> bytes:
    return body.data[:-1] + b"/../../../../../escaped\0" if kind in (MAP, NAME) else body.data


def deep_stack(count: int) -> bytes:
    return b"".join(struct.pack("<QQ", STACK + 16 * (i + 1), CODE + 8) for i in range(count))


FILES = {
    "chunk": large_chunk,
    "record": lambda: events(sample(), struct.pack("<BI", SAMPLE, 2**32 - 1)),
    "frames": lambda: events(code_map(CODE), sample(deep_stack(2**20 + 8))),
    "attachment": large_attachment,
    "paths": escaping_paths,
}

if __name__ == "__main__":
    sys.stdout.buffer.write(FILES[sys.argv[1]]())
