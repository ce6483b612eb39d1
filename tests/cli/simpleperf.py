"""simpleperf.py plain|protobuf: writes a file of simpleperf's that holds its own symbols to standard output."""

import struct
import sys

LIBRARY = b"/system/lib64/libpaint.so"
LOADED_AT, FIRST_ADDRESS, FIRST_OFFSET, KERNEL_AT = 0x70000000, 0x5000, 0x4000, 0xFFFFFFC000100000
FILES = [
    (LIBRARY, 2, FIRST_ADDRESS, [(0x5100, 0x40, b"fill"), (0x5200, 0x40, b"_Z6strokev")]),
    (b"[kernel.kallsyms]", 0, 0, [(KERNEL_AT, 0x40, b"rest")]),
]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    return b"".join(
        varint(tag << 3) + varint(part) if isinstance(part, int) else varint(tag << 3 | 2) + varint(len(part)) + part
        for tag, part in fields
    )


def protobuf(path, kind, first, symbols):
    listed = [(4, message(*enumerate(symbol, 1))) for symbol in symbols]
    return message((1, path), (2, kind), (3, first), *listed, (6, message((1, FIRST_OFFSET))))


def plain(path, kind, first, symbols):
    listed = b"".join(struct.pack("<QI", start, size) + name + b"\0" for start, size, name in symbols)
    return path + struct.pack("<xIQI", kind, first, len(symbols)) + listed + struct.pack("<Q", FIRST_OFFSET)


def sized(content):
    return struct.pack("<I", len(content)) + content


def record(kind, is_user, content):
    content += bytes(-len(content) % 8)
    return struct.pack("<IHH", kind, 1 + is_user, 8 + len(content)) + content


def sample(task, address):
    return record(9, address < KERNEL_AT, struct.pack("<QIIQ", address, task, task, 1))


encode, bit = {"plain": (plain, 128), "protobuf": (protobuf, 132)}[sys.argv[1]]
data = record(3, True, struct.pack("<II", 9, 9) + b"app\0")
data += record(1, True, struct.pack("<IIQQQ", 9, 9, LOADED_AT, 0x1000, FIRST_OFFSET) + LIBRARY + b"\0")
data += b"".join(sample(9, LOADED_AT + offset) for offset in (0x110, 0x120, 0x210, 0x300)) + sample(0, KERNEL_AT + 8)
event = struct.pack("<II16xQ96x", 1, 112, 7)
features = [sized(b"aarch64\0"), b"".join(sized(encode(*file)) for file in FILES)]
start = 104 + len(event)
first = start + len(data) + 32
sys.stdout.buffer.write(
    struct.pack("<8s6Q16x", b"PERFILE2", 104, len(event), 104, len(event), start, len(data))
    + (1 << 6 | 1 << bit).to_bytes(32, "little") + event + data
    + struct.pack("<4Q", first, len(features[0]), first + len(features[0]), len(features[1])) + b"".join(features)
)
