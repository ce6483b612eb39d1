"""Copies a minidump from standard input with one change: crashpad, windows or mips."""
import struct
import sys

MODULES, SYSTEM, EXCEPTION, LINUX_MAPS = 4, 7, 6, 0x47670009

dump = bytearray(sys.stdin.buffer.read())
count, directory = struct.unpack_from("<II", dump, 8)
for entry in range(directory, directory + 12 * count, 12):
    kind, _, at = struct.unpack_from("<III", dump, entry)
    change = sys.argv[1], kind
    if change == ("windows", SYSTEM):
        struct.pack_into("<I", dump, at + 20, 2)
    elif change == ("mips", SYSTEM):
        struct.pack_into("<H", dump, at, 1)
    elif change == ("crashpad", LINUX_MAPS):
        struct.pack_into("<I", dump, entry, 0)
    elif change == ("crashpad", EXCEPTION):
        struct.pack_into("<IQQ", dump, at + 12, 1, 0, 0x18)
    elif change == ("crashpad", MODULES):
        # lldb counts only a module's first segment; here each reaches the next, within 4 MiB.
        modules = [at + 4 + 108 * i for i in range(struct.unpack_from("<I", dump, at)[0])]
        starts = [struct.unpack_from("<Q", dump, module)[0] for module in modules]
        for module, start in zip(modules, starts):
            struct.pack_into("<I", dump, module + 8, min([s - start for s in starts if s > start] + [4 << 20]))
sys.stdout.buffer.write(dump)
