#!/usr/bin/env python3
"""Usage: core_to_snapshots.py CORE ROOT OUT [--zero-code]

Writes each thread of a core as an Android offline snapshot, OUT/0, OUT/1 and so on.
Mapped files come from ROOT. As on a device, the pointer authentication mask is not kept.
"""
import struct
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from elf_core import Core  # noqa: E402

SHF_EXECINSTR = 4


def without_code(image: bytes) -> bytes:
    result = bytearray(image)
    header, at, section = ("<Q10xHH", 40, "<8xQ8xQQ") if image[4] == 2 else ("<I10xHH", 32, "<8xI4xII")
    table, size, count = struct.unpack_from(header, image, at)
    for index in range(count):
        flags, offset, length = struct.unpack_from(section, image, table + index * size)
        if flags & SHF_EXECINSTR:
            result[offset : offset + length] = bytes(length)
    return bytes(result)


def main() -> None:
    core, out = Core(sys.argv[1], sys.argv[2]), Path(sys.argv[3])
    for index, registers in enumerate(core.threads):
        folder = out / str(index)
        folder.mkdir(parents=True)
        (folder / "regs.txt").write_text("".join(f"{n}: {v:x}\n" for n, v in registers.items()))
        sp, stack = core.stack_of(registers)
        (folder / "stack.data").write_bytes(struct.pack("<Q", sp) + stack)
        with (folder / "maps.txt").open("w") as maps:
            for start, (end, offset, name, image) in core.code.items():
                print(f"{start:x}-{end:x} r-xp {offset:x} 00:00 0 {name}", file=maps)
                (folder / name).write_bytes(
                    without_code(image) if "--zero-code" in sys.argv else image
                )


main()
