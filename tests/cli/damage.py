"""Runs unspool on damaged copies of the stored dumps, each under a cap of 1 GiB and 10 seconds.

A case depends only on its number, so `--first N --count 1` repeats it. The files of a case that
crashes, hangs or leaves half an output are kept.
"""

import argparse
import collections
import os
import random
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import spool_reader

TESTDATA = Path(__file__).resolve().parents[2] / "testdata"
MEBIBYTES, SECONDS = 1024, 10
EDGES = [0, 1, 0x7F, 0x80, 0xFF, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63 - 1, 2**63, 2**64 - 1]
SPOOLS = ["chain", "paced", "forks", "signal", "hole", "vdso", "threads", "realigned", "aarch64-spool"]
COMMANDS = [
    *(f"unwind -o out -f {name}" for name in ["text", "jsonl", "folded", "html", "pprof", "perf-script"]),
    "unwind -o out --scan", "pack -o out", "trim -o out", "top", "info", "explain",
    "unwind -o out --engine libdw",
]


@cache
def stored(name: str) -> bytes:
    data = (TESTDATA / name).read_bytes()
    return spool_reader.zstd(data, "-d") if name.endswith(".zst") else data


@cache
def stored_chunks(name: str) -> list[tuple[spool_reader.Label, bytes]]:
    return [(label, content) for _, label, content in spool_reader.chunks(stored(f"{name}/dump.spool"))]


def spoil(rng: random.Random, original: bytes, start: int = 0, size: int = 0) -> bytes:
    """Damages a range, or anywhere. Small offsets are favoured, since headers come first."""
    data = bytearray(original)
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        at = start + int((size or len(data)) * rng.random() ** rng.choice([1, 1, 4]))
        how, width = rng.randrange(20), rng.choice([1, 2, 4, 8])
        if at >= len(data):
            continue
        if how < 6:
            data[at] ^= 1 << rng.randrange(8)
        elif how < 13:
            at -= at % width
            data[at : at + width] = struct.pack("<Q", rng.choice(EDGES))[:width]
        elif how < 17 or size:
            data[at : at + width] = rng.randbytes(width)
        elif how == 17:
            del data[at : at + rng.randrange(1, 200)]
        elif how == 18:
            data[at:at] = data[at : at + rng.randrange(1, 200)]
        else:
            del data[at:]
    return bytes(data)


def spoil_elf(rng: random.Random, data: bytes) -> bytes:
    """Damages the headers or one section, so that small tables are hit as often as the code."""
    (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    sections = [struct.unpack_from("<QQ", data, table + 64 * i + 24) for i in range(count)]
    return spoil(rng, data, *rng.choice([*sections, *[(0, 700), (table, 64 * count)] * 4]))


def seal(label: spool_reader.Label, content: bytes) -> bytes:
    """A chunk with valid checksums. Its zstd frame is of raw blocks, which needs no compressor."""
    frame = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(content))
    for at in range(0, len(content) or 1, 65536):
        block = content[at : at + 65536]
        frame += (len(block) << 3 | (at + 65536 >= len(content))).to_bytes(3, "little") + block
    head = spool_reader.LABEL.pack(
        *label._replace(frame_size=len(frame), content_size=len(content), frame_crc=zlib.crc32(frame))
    )
    return head + struct.pack("<I", zlib.crc32(head)) + frame


# Each kind of damage gives the files of a case. The recording is `in`.
Files = dict[str, bytes]


def spool_bytes(rng: random.Random) -> Files:
    return {"in": spoil(rng, stored(f"{rng.choice(SPOOLS)}/dump.spool"))}


def spool_content(rng: random.Random) -> Files:
    chunks = list(stored_chunks(rng.choice(SPOOLS)))
    (victim,) = rng.choices(range(len(chunks)), [1 + label.sample_count for label, _ in chunks])
    label, content = chunks[victim]
    chunks[victim] = label, spoil(rng, content)
    return {"in": b"".join(seal(*chunk) for chunk in chunks)}


def spool_label(rng: random.Random) -> Files:
    chunks = [seal(*chunk) for chunk in stored_chunks(rng.choice(SPOOLS))]
    victim, size = rng.randrange(len(chunks)), spool_reader.LABEL.size
    head = spoil(rng, chunks[victim][:size], 18, 42)[:size]
    chunks[victim] = head + struct.pack("<I", zlib.crc32(head)) + chunks[victim][size + 4 :]
    return {"in": b"".join(chunks)}


def perf_data(rng: random.Random) -> Files:
    return {"in": spoil(rng, stored(rng.choice(["perf/pipe.data", "aarch64/signed.perf.data.zst"])))}


def core(rng: random.Random) -> Files:
    data = stored(rng.choice(["core/kernel.zst", "x86_64/plain.core.zst", "aarch64/signed.core.zst"]))
    return {"in": spoil(rng, data, 0, rng.choice([0, 2048, 16384]))}


def compressed(rng: random.Random) -> Files:
    return {"in": spoil(rng, (TESTDATA / "aarch64/plain.perf.data.zst").read_bytes())}


def snapshot(rng: random.Random) -> Files:
    files = {f"in/{name}": stored(f"snapshot/{name}") for name in ["regs.txt", "maps.txt", "stack.data", "crash"]}
    victim = rng.choice(list(files))
    return files | {victim: (spoil_elf if victim == "in/crash" else spoil)(rng, files[victim])}


def binary(rng: random.Random) -> Files:
    dump = stored(f"{rng.choice(SPOOLS[:-1])}/dump.spool")
    return {"in": dump, "modules/cases": spoil_elf(rng, stored("binaries/cases"))}


KINDS: list[Callable[[random.Random], Files]] = [
    spool_bytes, spool_content, spool_content, spool_content, spool_label,
    perf_data, perf_data, core, core, compressed, snapshot, binary, binary,
]


def capped(unspool: Path) -> list[str]:
    # AddressSanitizer reserves terabytes of addresses, and has a cap of its own.
    if b"__asan_init" in unspool.read_bytes():
        os.environ["ASAN_OPTIONS"] = f"exitcode=99:hard_rss_limit_mb={MEBIBYTES}"
        os.environ["UBSAN_OPTIONS"] = "exitcode=99"
        return [str(unspool)]
    return ["prlimit", f"--as={MEBIBYTES << 20}", "--core=0", str(unspool)]


def find_fault(command: list[str], folder: Path) -> tuple[int, str]:
    before = set(folder.iterdir())
    try:
        run = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        return -1, "hang"
    status, left = run.returncode, {path.name for path in set(folder.iterdir()) - before}
    if status not in (0, 1, 2, 3):
        return status, f"status {status}: {run.stderr[-2000:].decode(errors='replace')}"
    if status and not run.stderr:
        return status, "no message"
    if left != ({"out"} if "out" in command and status in (0, 3) else set()):
        return status, f"status {status} with the outputs {sorted(left)}"
    return status, ""


def run_case(unspool: list[str], number: int) -> str:
    rng, kind = random.Random(number), KINDS[number % len(KINDS)]
    folder = Path(tempfile.mkdtemp(prefix=f"damage-{number}-"))
    for name, data in kind(rng).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    command = [*unspool, *rng.choice(COMMANDS).split(), "in"]
    for place in ["binaries", "snapshot", "aarch64-spool", "aarch64/modules", "x86_64/modules"]:
        command += ["--binaries", "modules" if kind in (binary, snapshot) else str(TESTDATA / place)]
    (folder / "modules").mkdir(exist_ok=True)
    status, fault = find_fault(command, folder)
    if fault:
        print(f"case {number}, {kind.__name__}: {fault}\n  cd {folder} && {' '.join(command)}", flush=True)
        return "faults"
    shutil.rmtree(folder)
    return {0: "read", 3: "read in part"}.get(status, "refused")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unspool", type=Path)
    parser.add_argument("--count", type=int, default=10000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    unspool = capped(options.unspool.resolve())
    os.environ.pop("DEBUGINFOD_URLS", None)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        numbers = range(options.first, options.first + options.count)
        outcomes = collections.Counter(pool.map(lambda number: run_case(unspool, number), numbers))
    names = ["read", "read in part", "refused", "faults"]
    print(f"{options.count} damaged inputs:", ", ".join(f"{outcomes[name]} {name}" for name in names))
    return outcomes["faults"] > 0


if __name__ == "__main__":
    sys.exit(main())
