#!/usr/bin/env python3
"""Compares the stacks of unspool and of perf with those that `step` saw."""

import argparse
import json
import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

Stack = list[int]
Sample = dict[str, Any]
Miss = tuple[Sample, Stack]

GOALS = {"x86_64": 99.95, "aarch64": 99.9, "armv7l": 99.9, "i686": 99.9, "riscv64": 99.9}
HEADING = f"{'program':34} instructions  left out  lost    unspool  no red zone  false roots       perf"
PERF_SCRIPT = ["script", "--ns", "--no-inline", "--max-stack=4096", "-F", "time,ip,dso"]
PERF_NO_ADDRESS = (1 << 64) - 1
RECORD_SAMPLE = 9
RECORD_MMAP2 = 10
MISSES_SHOWN = 30
UNSAVING = ("escaping_handler", "jump_out")  # in programs/tour.c, as clang compiles it


@dataclass
class Score:
    name: str
    goal: float
    counted: int
    left_out: int
    lost: int
    perf_exact: int | None
    misses: list[Miss]
    misses_without_red_zone: list[Miss]
    known_misses: tuple[str, ...] = ()

    def share(self, misses: list[Miss]) -> float:
        return 100 - 100 * (len(misses) + self.lost) / self.counted

    @property
    def false_roots(self) -> int:
        misses = self.misses + self.misses_without_red_zone
        return len({sample["time_ns"] for sample, _ in misses if sample["stop"] == "root"})

    @property
    def passes(self) -> bool:
        """Without the red zone, a stack may also end by saying that it needs more memory.
        What is lost counts against the shares, but is no fault of the unwinder's."""
        if self.known_misses:
            return not self.false_roots and all(
                sorted(place_of(sample["frames"][0]) for sample, _ in misses)
                == sorted(self.known_misses)
                for misses in (self.misses, self.misses_without_red_zone)
            )
        unexplained = [m for m in self.misses_without_red_zone if m[0]["stop"] != "memory_missing"]
        faults = max(len(self.misses), len(unexplained))
        return 100 - 100 * faults / self.counted >= self.goal and not self.false_roots

    def __str__(self) -> str:
        perf = "-" if self.perf_exact is None else f"{100 * self.perf_exact / self.counted:.3f}%"
        return (
            f"{self.name:34} {self.counted + self.left_out:12} {self.left_out:9} {self.lost:5} "
            f"{self.share(self.misses):9.3f}% {self.share(self.misses_without_red_zone):11.3f}% "
            f"{self.false_roots:12} {perf:>10}{'' if self.passes else '  FAILS'}"
        )


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, encoding="latin-1", check=False)
    if result.returncode:
        sys.exit(f"{command[0]} failed: {result.stderr}")
    return result.stdout


@cache
def read_functions(module: str) -> list[tuple[int, str]]:
    """Asks llvm-nm. The symbols of a stripped program may lie beside it, in NAME.symbols."""
    for path in filter(Path.is_file, (Path(f"{module}.symbols"), Path(module))):
        if text := output_of("llvm-nm", "--defined-only", path) or output_of("llvm-nm", "-D", path):
            return [(int(at, 16), name) for at, name in re.findall(r"(\w+) [TtWi] (\S+)", text)]
    return []


def place_of(frame: dict[str, Any]) -> str:
    """As FUNCTION+OFFSET, by the shortest name of the nearest function."""
    address = int(frame.get("address", frame["pc"]), 16)
    functions = read_functions(frame.get("module", ""))
    before = [(address - at, len(name), name) for at, name in functions if at <= address]
    offset, _, name = min(before, default=(address, 0, "?"))
    return f"{name}+{offset}"


def read_truth(path: Path) -> tuple[dict[int, Stack], int]:
    """Gives the stacks that count, by sample, and the number of those that don't."""
    stacks: dict[int, Stack] = {}
    left_out = 0
    for kind, number, *addresses in map(str.split, path.read_text().splitlines()):
        if kind == "stack":
            stacks[int(number)] = [int(address, 16) for address in addresses]
        else:
            del stacks[int(number)]
            left_out += 1
    return stacks, left_out


def read_records(data: bytes, wanted: int) -> Iterator[bytes]:
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == wanted:
            yield data[at : at + size]
        at += size


def read_code_maps(data: bytes) -> Iterator[tuple[range, int, str]]:
    """Gives the addresses, file offset and path of each executable map in a perf.data file."""
    for record in read_records(data, RECORD_MMAP2):
        start, length, offset, protection = struct.unpack_from("<QQQ24xI", record, 16)
        if protection & 4:
            yield range(start, start + length), offset, record[72:].split(b"\0")[0].decode("latin-1")


def find_lost(data: bytes, misses: list[Miss]) -> set[int]:
    """The samples whose stacks are right as far as they go, and say that they go no further, where the
    next return address is in no register and nowhere on the stack. Or it is there by chance, under a
    call from one of the UNSAVING functions, which never return and so don't keep it."""
    records = list(read_records(data, RECORD_SAMPLE)) if misses else []
    lost = set()
    for sample, truth in misses:
        ours, number = stack_of(sample), sample["time_ns"]
        if sample["stop"] != "root" and len(ours) < len(truth) and ours == truth[: len(ours)]:
            forms = [struct.pack("<I", truth[len(ours)] % 2**32 | thumb) for thumb in (0, 1)]
            is_dropped = len(ours) > 1 and place_of(sample["frames"][-1]).split("+")[0] in UNSAVING
            if is_dropped or not any(form in records[number - 1] for form in forms):
                lost.add(number)
    return lost


def count_perf_exact(script: str, data: bytes, truth: dict[int, Stack]) -> int:
    """perf prints offsets in files, takes 1 from return addresses, and may add a frame of -1."""
    maps = list(read_code_maps(data))

    def is_same(address: int, printed: int, module: str) -> bool:
        return address - printed in (0, 1) or any(
            address in span and address - span.start + offset - printed in (0, 1)
            for span, offset, path in maps
            if module.endswith(path)
        )

    exact = 0
    for number, lines in re.findall(r"^ *0\.(\d{9}): *\n((?:\t.*\n)*)", script, re.MULTILINE):
        frames = [(int(pc, 16), module) for pc, module in re.findall(r"(\w+) \((.*)\)", lines)]
        frames = [frame for frame in frames if frame[0] != PERF_NO_ADDRESS]
        stack = truth.get(int(number))
        if stack and len(stack) == len(frames):
            exact += all(is_same(address, *frame) for address, frame in zip(stack, frames))
    return exact


def stack_of(sample: Sample) -> Stack:
    return [int(frame["pc"], 16) for frame in sample["frames"]]


def find_misses(unspool: Path, dumps: str, symfs: Path | None, truth: dict[int, Stack]) -> list[Miss]:
    """A stack is exact if it has the true addresses and no others, and is said to end in root."""
    options = ["-f", "jsonl", "--no-symbols", *(["--symfs", str(symfs)] if symfs else [])]
    lines = output_of(unspool, "unwind", *options, dumps).splitlines()
    samples = {sample["time_ns"]: sample for sample in map(json.loads, lines)}
    for frame in (frame for sample in samples.values() for frame in sample["frames"]) if symfs else ():
        frame["module"] = f"{symfs}{frame.get('module', '')}"
    return [
        (samples[number], stack)
        for number, stack in truth.items()
        if samples[number]["stop"] != "root" or stack_of(samples[number]) != stack
    ]


def score(unspool: Path, prefix: Path, symfs: Path | None, perf_script: str | None) -> Score:
    perf_data, spool = f"{prefix}.data", f"{prefix}.spool"
    with open(spool, "wb") as output:
        join = unspool.parent / "tests/tools/add_red_zones"
        subprocess.run([join, perf_data, f"{prefix}.zones"], stdout=output, check=True)
    data = Path(perf_data).read_bytes()
    truth, left_out = read_truth(Path(f"{prefix}.truth"))
    misses = [find_misses(unspool, dumps, symfs, truth) for dumps in (spool, perf_data)]
    lost = find_lost(data, misses[0]) if data[-60:].startswith((b"arm", b"riscv")) else set()
    misses = [[miss for miss in some if miss[0]["time_ns"] not in lost] for some in misses]
    goal = GOALS[data[-60:].rstrip(b"\0").decode()]
    perf_exact = None if perf_script is None else count_perf_exact(perf_script, data, truth)
    return Score(prefix.name, goal, len(truth), left_out, len(lost), perf_exact, *misses)


def describe_miss(sample: Sample, truth: Stack) -> str:
    """Names the last frame that is right, whose rule is the likely culprit."""
    ours = stack_of(sample)
    right = next((i for i, (a, b) in enumerate(zip(ours, truth)) if a != b), None)
    right = min(len(ours), len(truth)) if right is None else right
    frame = sample["frames"][max(right - 1, 0)]
    return (
        f"  sample {sample['time_ns'] - 1}: after frame {right - 1}, "
        f"{frame.get('module', '?')}+{frame.get('address', frame['pc'])} ({place_of(frame)}): "
        f"{len(ours)} frames for {len(truth)}, {sample['stop']}"
    )


def report(result: Score, show_misses: bool) -> None:
    print(result, flush=True)
    for miss in result.misses[:MISSES_SHOWN] if show_misses else []:
        print(describe_miss(*miss))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="list the wrong stacks")
    parser.add_argument("--perf", action="store_true", help="score this machine's perf too")
    parser.add_argument("--symfs", type=Path, help="a folder with the guest's files")
    parser.add_argument("unspool", type=Path)
    parser.add_argument("prefixes", type=Path, nargs="+", metavar="prefix")
    options = parser.parse_args()
    passes = True
    print(HEADING)
    for prefix in options.prefixes:
        script = output_of("perf", *PERF_SCRIPT, "-i", f"{prefix}.data") if options.perf else None
        result = score(options.unspool, prefix, options.symfs, script)
        report(result, options.misses)
        passes &= result.passes
    return 0 if passes else 1


if __name__ == "__main__":
    sys.exit(main())
