"""How many bytes of the file a sample takes."""

import struct
from pathlib import Path

from . import tools
from .report import Table, verdict
from .workloads import Workloads


def event_bytes(recording: Path) -> int:
    """The size of a spool file without its attachments, which perf.data doesn't have either."""
    data = recording.read_bytes()
    at = total = 0
    while at < len(data):
        kind, frame_size = struct.unpack_from("<18xB5xI", data, at)
        at += 96 + frame_size
        total += 96 + frame_size if kind == 0 else 0
    return total


def run(workloads: Workloads) -> None:
    table = Table(
        "Bytes a sample (goal: a third of perf's)",
        "workload", "samples", "with modules", "without", "perf -z, dwarf,65528", "ratio", "goal",
    )
    for name, command in workloads.select("g++", "python3").items():
        recording = tools.record(command, "-F", str(tools.FREQUENCY))
        samples = tools.info(recording)["samples"]
        ours = event_bytes(recording) / samples
        cells = name, samples, round(recording.stat().st_size / samples), round(ours)
        if not tools.PERF:
            table.row(*cells, None, None, None)
            continue
        recording = tools.perf_record(command, "-z", "--call-graph", "dwarf,65528")
        theirs = recording.stat().st_size / tools.perf_samples(recording)
        table.row(*cells, round(theirs), f"{ours / theirs:.3f}", verdict(3 * ours <= theirs))
