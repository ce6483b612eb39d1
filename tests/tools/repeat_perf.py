"""Usage: repeat_perf.py PERF_DATA COUNT. Repeats the samples of `perf record -z -o -`."""

import itertools
import struct
import subprocess
import sys
from pathlib import Path

PIPE_HEADER_SIZE = 16
RECORD_SAMPLE = 9
RECORD_COMPRESSED = 81


def records(data: bytes) -> list[tuple[int, bytes]]:
    found = []
    at = 0
    while at < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        found.append((kind, data[at : at + size]))
        at += size
    return found


def moved(sample: bytes, distance: int) -> bytes:
    """Every other sample gets a pc of its own, so that the caches fill."""
    (pc,) = struct.unpack_from("<Q", sample, 8)
    return sample if distance % 2 else sample.replace(sample[8:16], struct.pack("<Q", pc + distance))


def main() -> None:
    data = Path(sys.argv[1]).read_bytes()
    outer = records(data[PIPE_HEADER_SIZE:])
    packed = b"".join(record[8:] for kind, record in outer if kind == RECORD_COMPRESSED)
    # perf never ends its zstd frame, so zstd fails after it has written everything.
    inner = subprocess.run(["zstd", "-dc"], input=packed, capture_output=True, check=False).stdout
    found = [pair for pair in outer if pair[0] != RECORD_COMPRESSED] + records(inner)
    times = int(sys.argv[2]) // sum(kind == RECORD_SAMPLE for kind, _ in found) + 1
    sys.stdout.buffer.write(data[:PIPE_HEADER_SIZE])
    distances = itertools.count(step=13)
    for kind, record in found:
        for _ in range(times if kind == RECORD_SAMPLE else 1):
            sys.stdout.buffer.write(moved(record, next(distances)) if kind == RECORD_SAMPLE else record)


main()
