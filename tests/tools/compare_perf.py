#!/usr/bin/env python3
"""Checks that unspool finds every frame that `perf script` finds, at the same address.

Usage: compare_perf.py UNSPOOL PERF_DATA

Prints each kind of difference and the totals. Exits with 1 if there is a difference.
"""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from functools import cache
from typing import Any, NamedTuple

Key = tuple[int, int]  # a sample's thread and time
HEADING = re.compile(r"\s*(-?\d+)\s+(\d+)\.(\d{9}):")
FRAME = re.compile(r"\s+([0-9a-f]+) \((.*)\)$")
NO_ADDRESS = (1 << 64) - 1


class Frame(NamedTuple):
    module: str
    address: int


def output_of(*command: str) -> list[str]:
    result = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="latin-1")
    return result.stdout.splitlines()


def perf_stacks(path: str) -> dict[Key, list[list[Frame]]]:
    stacks: dict[Key, list[list[Frame]]] = defaultdict(list)
    frames: list[Frame] = []
    options = ["--ns", "--no-inline", "--max-stack=65535", "-F", "tid,time,ip,dso"]
    for line in output_of("perf", "script", "-i", path, *options):
        if heading := HEADING.match(line):
            frames = []
            stacks[int(heading[1]), int(heading[2] + heading[3])].append(frames)
        elif frame := FRAME.match(line):
            frames.append(Frame(frame[2], int(frame[1], 16)))
    return stacks


@cache
def code_shift(module: str) -> int:
    """What to take from an ELF address in the module's code to get its offset in the file."""
    for line in output_of("readelf", "-lW", module) if module.startswith("/") else []:
        fields = line.split()
        if fields[:1] == ["LOAD"] and "E" in "".join(fields[6:-1]):
            return int(fields[2], 16) - int(fields[1], 16)
    return 0


def is_same(theirs: Frame, ours: dict[str, Any]) -> bool:
    """perf prints offsets in the file, and takes 1 from the return addresses that it unwinds."""
    places = [int(ours["pc"], 16)]
    if "address" in ours and ours["module"] == theirs.module:
        places.append(int(ours["address"], 16) - code_shift(ours["module"]))
    slack = ours["method"] not in ("regs", "kernel", "recorded")
    return any(theirs.address in (place, place - slack) for place in places)


def difference(theirs: list[Frame], sample: dict[str, Any]) -> str | None:
    ours = sample.get("frames", [])
    for depth, frame in enumerate(theirs):
        # perf ends some stacks with -1, and shows registers that point to nothing as a frame.
        if frame.address == NO_ADDRESS or (frame.module == "[unknown]" and depth == len(ours)):
            return None
        if depth == len(ours) or not is_same(frame, ours[depth]):
            callee = ours[depth - 1].get("function", "?") if depth else "the start"
            found = ours[depth].get("function", "?") if depth < len(ours) else "nothing"
            return (
                f"after {callee}, perf has {frame.module}+{frame.address:#x}"
                f" and unspool has {found} (stop: {sample['stop']})"
            )
    return None


def main(unspool: str, path: str) -> int:
    expected = perf_stacks(path)
    differences: Counter[str] = Counter()
    samples = their_frames = our_frames = 0
    for line in output_of(unspool, "unwind", path, "--no-inline", "-f", "jsonl"):
        sample = json.loads(line)
        candidates = expected[sample["tid"], sample["time_ns"]]
        if not candidates:
            differences["a sample that only unspool has"] += 1
            continue
        theirs = candidates.pop(0)
        samples += 1
        their_frames += len(theirs)
        our_frames += len(sample.get("frames", []))
        if found := difference(theirs, sample):
            differences[found] += 1
    differences["a sample that only perf has"] = sum(map(len, expected.values()))
    for text, count in (+differences).most_common():
        print(f"{count:6} {text}")
    print(
        f"{samples} samples, {differences.total()} differ;"
        f" perf has {their_frames} frames and unspool {our_frames}"
    )
    return int(differences.total() > 0 or their_frames == 0)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
