#!/usr/bin/env python3
"""score_python.py STACKS TRUTH WINDOW: scores a recording of busy.py, given its two outputs."""

import json
import sys
from collections import Counter


def callback_is_in_place(names):
    """Innermost first: the library's frame lies between the Python function and its caller."""
    return "call_back" in names[names.index("from_c") : names.index("through_c")]


def score(samples, truth, window, show=lambda path: None):
    counts = Counter(dict.fromkeys(["samples", "exact", "marked", "wrong", "callbacks", "placed"], 0))
    # The interpreter doesn't report the few instructions that belong to no line.
    truth = set(truth) | {path.rpartition(":")[0] + ":0" for path in truth}
    for sample in samples:
        if sample["tid"] == sample["pid"] or not window[0] <= sample["time_ns"] <= window[1]:
            continue
        frames = [frame for frame in sample["frames"] if frame.get("runtime") == "python"]
        path = ";".join(f"{frame['function']}:{frame.get('line', 0)}" for frame in reversed(frames))
        verdict = "exact" if path in truth else "marked" if "[python: " in path else "wrong"
        counts.update(["samples", verdict])
        if verdict != "exact":
            show(f"{verdict}: {path}")
        names = [frame.get("function") for frame in sample["frames"]]
        if "from_c" in names:
            counts["callbacks"] += 1
            counts["placed"] += "through_c" in names and callback_is_in_place(names)
    return counts


if __name__ == "__main__":
    with open(sys.argv[1]) as stacks, open(sys.argv[2]) as paths, open(sys.argv[3]) as times:
        result = score(map(json.loads, stacks), json.load(paths), json.load(times), lambda t: print(t, file=sys.stderr))
    print(json.dumps(result))
