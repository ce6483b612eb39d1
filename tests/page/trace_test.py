"""Replays -f trace as a viewer does. Needs $UNSPOOL."""

import collections
import json
import os
import subprocess
import unittest
from pathlib import Path

from .samples import LIVES, MS, SECOND, sample

MAKE_PAGE = Path(os.environ["UNSPOOL"]).parent / "tests/tools/make_page"


def slices(trace):
    """For each track's ID and name, its slices as (stack, start, length) in microseconds."""
    names, stacks, times, found = {}, collections.defaultdict(list), {}, collections.defaultdict(list)
    for event in json.loads(trace)["traceEvents"]:
        track = event["pid"], event["tid"]
        if event["name"] == "thread_name" and event["ph"] == "M":
            names[track] = event["args"]["name"]
        if event["ph"] == "M":
            continue
        assert event["ts"] >= times.get(track, 0)
        times[track] = event["ts"]
        if event["ph"] == "B":
            stacks[track].append((event["name"], event["ts"]))
        else:
            path = ";".join(name for name, _ in stacks[track])
            name, start = stacks[track].pop()
            assert name == event["name"]
            found[track[1], names[track]].append((path, round(start), round(event["ts"] - start)))
    assert not any(stacks.values())
    return found


def trace_of(samples):
    return slices(subprocess.check_output([MAKE_PAGE, "-f", "trace", "/dev/stdin"], input=samples))


class TraceTest(unittest.TestCase):
    def test_waits_have_their_true_length(self):
        tracks = trace_of(LIVES)
        self.assertEqual(tracks[2, "app"], [("start;spin", 1_499_000, 500_000), ("start", 1_499_000, 500_000)])
        self.assertCountEqual(tracks[1, "app"], [
            ("main;work", 999_000, 100_000), ("main", 999_000, 100_000), ("main;sleep;[blocked]", 1_100_000, 800_000),
            ("main;sleep;[runnable]", 1_900_000, 100_000), ("main;sleep", 1_100_000, 900_000),
            ("main", 1_100_000, 900_000)])

    def test_a_tick_covers_the_runs_between_waits(self):
        waits = b"".join(sample("nwait", time=SECOND + i * MS, event="offcpu", weight=MS * 4 // 5) for i in range(9))
        found = trace_of(waits + sample("nwork", time=SECOND + 8 * MS + MS // 5))[1, "app"]
        self.assertEqual([entry[1:] for entry in found if entry[0] == "work"],
                         [(1_000_000 + i * 1000, 200) for i in range(4, 9)])
        self.assertEqual([length for path, _, length in found if path == "wait"], [800] * 9)

    def test_uneven_ticks_join(self):
        tracks = trace_of(b"".join(sample("nwork", time=SECOND + i * MS + i % 2 * 300_000) for i in range(11)))
        self.assertEqual(tracks[1, "app"], [("work", 999_000, 11_000)])

    def test_what_overlaps_gets_another_track(self):
        tracks = trace_of(sample("nwork", time=SECOND)
                          + sample("nwait", time=SECOND + MS, event="offcpu", weight=9 * MS)
                          + sample("nnew", time=SECOND + MS, event="alloc", stop=1))
        self.assertEqual({name: found[0] for (_, name), found in tracks.items()}, {
            "app": ("work", 999_000, 1000), "app 1: offcpu": ("wait;[blocked]", 992_000, 9000),
            "app 1: alloc (1 us each)": ("[stack_cut];new", 1_001_000, 1)})

    def test_dates_keep_their_precision(self):
        tracks = trace_of(b"".join(sample(f"nf{i}", time=1_700_000_000 * SECOND + i * 7000, weight=7000)
                                   for i in range(9)))
        self.assertEqual([length for _, _, length in tracks[1, "app"]], [7] * 9)

    def test_names_stay_text(self):
        name = '"},\n\\'
        self.assertEqual(trace_of(sample("n" + name, time=SECOND, comm=name))[1, name], [(name, 999_000, 1000)])
        self.assertEqual(trace_of(b""), {})
