"""Prints a core with its PT_LOAD headers and NT_FILE entries in order of their size."""

import pathlib
import struct
import sys

PT_LOAD, PT_NOTE, NT_FILE = 1, 4, 0x46494C45
SEGMENT, RANGE = struct.Struct("<IIQQQQQQ"), struct.Struct("<QQQ")


def sort_files(core: bytearray, at: int, size: int) -> None:
    (count,) = struct.unpack_from("<Q", core, at)
    names = at + 16 + count * RANGE.size
    files = zip(RANGE.iter_unpack(core[at + 16 : names]), core[names : at + size].split(b"\0"))
    files = sorted(files, key=lambda file: (file[0][1] - file[0][0], -file[0][0]))
    listed = b"".join(RANGE.pack(*place) for place, _ in files)
    listed += b"".join(name + b"\0" for _, name in files)
    core[at + 16 : at + 16 + len(listed)] = listed


def sort_notes(core: bytearray, at: int, end: int) -> None:
    while at < end:
        owner_size, size, kind = struct.unpack_from("<III", core, at)
        at += 12 + (owner_size + 3 & ~3)
        if kind == NT_FILE:
            sort_files(core, at, size)
        at += size + 3 & ~3


def main() -> None:
    core = bytearray(pathlib.Path(sys.argv[1]).read_bytes())
    table, count = struct.unpack_from("<Q16xH", core, 32)
    place = slice(table, table + count * SEGMENT.size)
    segments = list(SEGMENT.iter_unpack(core[place]))
    segments.sort(key=lambda segment: (segment[0] == PT_LOAD, segment[5]))
    core[place] = b"".join(SEGMENT.pack(*segment) for segment in segments)
    for kind, _, offset, _, _, size, _, _ in segments:
        if kind == PT_NOTE:
            sort_notes(core, offset, offset + size)
    sys.stdout.buffer.write(core)


main()
