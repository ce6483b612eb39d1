"""Reads the threads, memory and code of a Linux core, for the tools that reshape one."""
import struct
from pathlib import Path

PT_LOAD, PT_NOTE, PF_X = 1, 4, 1
NT_PRSTATUS, NT_FILE = 1, 0x46494C45
EM_386, EM_ARM, EM_AARCH64, EM_RISCV = 3, 40, 183, 243
# In the order of NT_PRSTATUS, by the names that Android gives them.
REGISTERS = {
    EM_AARCH64: [f"x{number}" for number in range(30)] + ["lr", "sp", "pc", "pst"],
    EM_ARM: [f"r{number}" for number in range(16)],
    EM_386: "ebx ecx edx esi edi ebp eax ds es fs gs orig_eax eip cs eflags esp".split(),
    EM_RISCV: "pc ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 "
    "s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6".split(),
}


def notes(data):
    while data:
        owner_size, size, kind = struct.unpack_from("<III", data)
        start = 12 + (owner_size + 3 & ~3)
        yield kind, data[start : start + size]
        data = data[start + (size + 3 & ~3) :]


def segments(image):
    """Gives the type, flags, offset, address, stored size and size of each."""
    if image[4] == 2:
        table, size, count = struct.unpack_from("<Q14xHH", image, 32)
        return [struct.unpack_from("<IIQQ8xQQ", image, table + index * size) for index in range(count)]
    table, size, count = struct.unpack_from("<I10xHH", image, 28)
    headers = [struct.unpack_from("<III4xIII", image, table + index * size) for index in range(count)]
    return [(kind, flags, *rest) for kind, *rest, flags in headers]


class Core:
    """`code` has the end, file offset, name and file of each executable map, by its start."""

    def __init__(self, path, root):
        data = Path(path).read_bytes()
        self.machine = struct.unpack_from("<H", data, 18)[0]
        self.word = word = "Q" if data[4] == 2 else "I"
        self.memory, self.code, all_notes = {}, {}, []
        for kind, flags, offset, start, stored, length in segments(data):
            if kind == PT_NOTE:
                all_notes += notes(data[offset : offset + stored])
            elif kind == PT_LOAD:
                self.memory[start] = data[offset : offset + stored]
                if flags & PF_X and self.memory[start].startswith(b"\x7fELF"):
                    self.code[start] = (start + length, 0, "vdso.so", self.memory[start])
                elif flags & PF_X:
                    self.code[start] = None

        listed, size = dict(all_notes)[NT_FILE], struct.calcsize(word)
        count, page_size = struct.unpack_from(f"<2{word}", listed)
        for index, name in enumerate(listed[size * (2 + 3 * count) :].decode().split("\0")[:count]):
            start, end, page = struct.unpack_from(f"<3{word}", listed, size * (2 + 3 * index))
            if start in self.code:
                self.code[start] = (end, page * page_size, Path(name).name, Path(root + name).read_bytes())
        self.code = {start: entry for start, entry in self.code.items() if entry}

        names = REGISTERS[self.machine]
        self.threads = [
            dict(zip(names, struct.unpack_from(f"<{len(names)}{word}", note, 112 if word == "Q" else 72)))
            for kind, note in all_notes
            if kind == NT_PRSTATUS
        ]

    def stack_of(self, registers):
        sp = next(registers[name] for name in ("sp", "esp", "r13") if name in registers)
        base = max(start for start in self.memory if start <= sp)
        return sp, self.memory[base][sp - base :]
