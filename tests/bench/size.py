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
        "workload", "unspool", "perf -z, dwarf,65528", "ratio", "goal",
    )
    for name, command in workloads.select("g++", "python3").items():
        recording = tools.record(command, "--embed", "none", "-F", str(tools.FREQUENCY))
        ours = event_bytes(recording) / tools.info(recording)["samples"]
        if not tools.PERF:
            table.row(name, round(ours), None, None, None)
            continue
        recording = tools.perf_record(command, "-z", "--call-graph", "dwarf,65528")
        theirs = recording.stat().st_size / tools.perf_samples(recording)
        table.row(name, round(ours), round(theirs), f"{ours / theirs:.3f}", verdict(3 * ours <= theirs))
