"""Usage: core_to_minidump.py CORE ROOT >MINIDUMP

Writes the threads of an Arm, i386 or riscv64 core in the layouts of Breakpad's minidump_format.h.
"""
import struct
import sys

from elf_core import EM_386, EM_ARM, EM_RISCV, REGISTERS, Core

THREADS, SYSTEM, LINUX_MAPS, LINUX = 3, 7, 0x47670009, 0x8201
# The processor's number, the bytes before the registers in a context, and their order.
CONTEXTS = {
    EM_386: (0, 140, "gs fs es ds edi esi ebx edx ecx eax ebp eip cs eflags esp".split()),
    EM_ARM: (5, 4, REGISTERS[EM_ARM]),
    EM_RISCV: (0x8006, 8, REGISTERS[EM_RISCV]),
}

core = Core(sys.argv[1], sys.argv[2])
processor, before, names = CONTEXTS[core.machine]
dump = bytearray(struct.pack("<4sIII16x", b"MDMP", 0xA793, 3, 32) + bytes(3 * 12))


def add(content):
    dump.extend(content)
    return struct.pack("<II", len(content), len(dump) - len(content))


threads = struct.pack("<I", len(core.threads))
for tid, registers in enumerate(core.threads, 1):
    sp, stack = core.stack_of(registers)
    context = bytes(before) + b"".join(struct.pack(f"<{core.word}", registers[name]) for name in names)
    threads += struct.pack("<I20xQ", tid, sp) + add(stack) + add(context)
maps = "".join(
    f"{start:x}-{end:x} r-xp {offset:x} 00:00 1 /{name}\n" for start, (end, offset, name, _) in core.code.items()
)
streams = {THREADS: threads, SYSTEM: struct.pack("<H18xI32x", processor, LINUX), LINUX_MAPS: maps.encode()}
for index, (kind, content) in enumerate(streams.items()):
    entry = struct.pack("<I", kind) + add(content)
    dump[32 + 12 * index : 44 + 12 * index] = entry
sys.stdout.buffer.write(dump)
