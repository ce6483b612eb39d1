"""How time and file size follow the number of maps."""

import os
import subprocess
from pathlib import Path

from . import inputs, tools
from .report import Table, verdict
from .workloads import Workloads

GOAL = 13
WAYS = {
    "up": "kept, from the bottom up",
    "keep": "kept, from the top down",
    "scatter": "kept, in no order",
    "drop": "each unmapped at once",
}


def recorder_seconds(way: str, count: int) -> float:
    """The recorder's own CPU time. The program is no child of it, so its time is not counted."""
    Path("maps.spool").unlink(missing_ok=True)
    with subprocess.Popen(
        ["sh", "-c", f"read go; exec ./mapper {way} {count}"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as program, subprocess.Popen(
        [tools.BUILD / "unspool-record", "-o", "maps.spool", "--embed", "none", "-e", "syscall:getppid"]
        + ["-p", str(program.pid)],
        stderr=subprocess.PIPE,
    ) as recorder:
        assert recorder.stderr
        recorder.stderr.readline()
        program.communicate(b"\n")
        usage = os.wait4(recorder.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def measure(way: str, count: int) -> tuple[float, float, float]:
    recording = min(recorder_seconds(way, count) for _ in range(3))
    (unwinding,) = tools.least(tools.cpu_seconds, [[tools.UNSPOOL, "unwind", "maps.spool", "-j1", "-f", "folded"]])
    return recording, unwinding, Path("maps.spool").stat().st_size / 1e6


def run(_: Workloads) -> None:
    source = tools.ROOT / "tests/live/programs/mapper.c"
    tools.execute(["gcc", "-O2", "-fno-omit-frame-pointer", f"-I{tools.ROOT}", "-o", "mapper", source])
    few = inputs.scaled(5000)
    table = Table(
        f"{few} maps against {10 * few} (goal: at most {GOAL} times)",
        "maps".ljust(24), "recorder, CPU s".ljust(20), "unspool, CPU s".ljust(20), "file, MB".ljust(20), "goal",
    )
    for way, title in WAYS.items():
        pairs = list(zip(measure(way, few), measure(way, 10 * few)))
        cells = (f"{small:.2f} to {large:.2f}: {large / small:.1f}" for small, large in pairs)
        table.row(title, *cells, verdict(all(large <= GOAL * small for small, large in pairs)))
