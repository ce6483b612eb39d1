#!/usr/bin/env python3
"""Usage: core_to_snapshots.py CORE ROOT OUT [--zero-code]

Writes each thread of an aarch64 core as an Android offline snapshot, OUT/0, OUT/1 and so on.
Mapped files come from ROOT. As on a device, the pointer authentication mask is not kept.
"""
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

PT_LOAD, PT_NOTE, PF_X, SHF_EXECINSTR = 1, 4, 1, 4
NT_PRSTATUS, NT_FILE = 1, 0x46494C45
REGISTERS = [f"x{number}" for number in range(30)] + ["lr", "sp", "pc", "pst"]


def notes(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        owner_size, size, kind = struct.unpack_from("<III", data)
        start = 12 + (owner_size + 3 & ~3)
        yield kind, data[start : start + size]
        data = data[start + (size + 3 & ~3) :]


def without_code(image: bytes) -> bytes:
    result = bytearray(image)
    table, size, count = struct.unpack_from("<Q10xHH", image, 40)
    for index in range(count):
        flags, offset, length = struct.unpack_from("<8xQ8xQQ", image, table + index * size)
        if flags & SHF_EXECINSTR:
            result[offset : offset + length] = bytes(length)
    return bytes(result)


def main() -> None:
    core, root, out = Path(sys.argv[1]).read_bytes(), sys.argv[2], Path(sys.argv[3])
    table, size, count = struct.unpack_from("<Q14xHH", core, 32)
    memory, code = {}, {}
    all_notes: list[tuple[int, bytes]] = []
    for index in range(count):
        kind, flags, offset, start, stored, length = struct.unpack_from(
            "<IIQQ8xQQ", core, table + index * size
        )
        if kind == PT_NOTE:
            all_notes += notes(core[offset : offset + stored])
        elif kind == PT_LOAD:
            memory[start] = core[offset : offset + stored]
            if flags & PF_X:
                code[start] = (start + length, 0, "vdso.so", memory[start])

    listed = dict(all_notes)[NT_FILE]
    count, page_size = struct.unpack_from("<QQ", listed)
    for index, path in enumerate(listed[16 + 24 * count :].decode().split("\0")[:count]):
        start, end, page = struct.unpack_from("<QQQ", listed, 16 + 24 * index)
        if start in code:
            code[start] = (end, page * page_size, Path(path).name, Path(root + path).read_bytes())

    for index, status in enumerate(note for kind, note in all_notes if kind == NT_PRSTATUS):
        folder = out / str(index)
        folder.mkdir(parents=True)
        registers = dict(zip(REGISTERS, struct.unpack_from("<34Q", status, 112)))
        (folder / "regs.txt").write_text("".join(f"{n}: {v:x}\n" for n, v in registers.items()))
        sp = registers["sp"]
        base = max(start for start in memory if start <= sp)
        (folder / "stack.data").write_bytes(struct.pack("<Q", sp) + memory[base][sp - base :])
        with (folder / "maps.txt").open("w") as maps:
            for start, (end, offset, name, image) in code.items():
                print(f"{start:x}-{end:x} r-xp {offset:x} 00:00 0 {name}", file=maps)
                (folder / name).write_bytes(
                    without_code(image) if "--zero-code" in sys.argv else image
                )


main()
