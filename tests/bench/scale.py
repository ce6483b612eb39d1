"""How time and memory follow more threads, more samples and more files."""

import shutil
from pathlib import Path

from . import inputs, tools
from .report import Table, verdict
from .workloads import Workloads

MEMORY_GOAL = 100_000_000


def unwind(recording: Path, threads: int, output_format: str = "folded") -> tools.Command:
    return [tools.UNSPOOL, "unwind", recording, f"-j{threads}", "-f", output_format]


def time_long_spool(table: Table, short: Path, long: Path, samples: int) -> None:
    tenth, one, two = tools.least(tools.wall_seconds, [unwind(short, 1), unwind(long, 1), unwind(long, 2)])
    table.row(
        f"-j1 against -j2, {samples} samples", f"{one:.2f} s", f"{two:.2f} s",
        f"{one / two:.2f}", f"at least 1.7: {verdict(one >= 1.7 * two)}",
    )
    table.row(
        f"{samples} samples against {samples // 10}", f"{one:.2f} s", f"{tenth:.2f} s",
        f"{one / tenth:.2f}", f"at most 11: {verdict(one <= 11 * tenth)}",
    )


def time_archive(table: Table) -> None:
    count, distinct, timed = map(inputs.scaled, (1000, 20, 100))
    archive = inputs.archive(count, distinct)

    def afresh(command: tools.Command) -> float:
        shutil.rmtree("results", ignore_errors=True)
        return tools.wall_seconds(command)

    (batch,) = tools.least(afresh, [[tools.UNSPOOL, "batch", archive, "-j1", "-f", "folded", "-o", "results"]], 2)
    separate = count / timed * sum(
        tools.wall_seconds([*unwind(path, 1), "-o", f"results/{path.stem}.alone"])
        for path in sorted(archive.iterdir())[:timed]
    )
    table.row(
        f"{count} runs (from {timed} timed) against a batch", f"{separate:.2f} s", f"{batch:.2f} s",
        f"{separate / batch:.2f}", f"at least 10: {verdict(separate >= 10 * batch)}",
    )


def peak_bytes(command: tools.Command) -> int:
    """A child of Python would start with Python's own peak, so GNU time is put between."""
    tools.execute(["time", "-f", "%M", "-o", "peak", *command])
    return 1024 * int(Path("peak").read_text(encoding="utf-8"))


def run(_: Workloads) -> None:
    short, tenth = inputs.long_spool(inputs.scaled(100_000))
    long, samples = inputs.long_spool(10 * tenth)
    table = Table("Wall time, with -f folded", "comparison".ljust(42), "first", "second", "ratio", "goal".ljust(20))
    time_long_spool(table, short, long, samples)
    time_archive(table)
    table = Table(
        "Peak resident memory of streaming outputs, with -j2 (goal: under 100 MB)",
        "format", f"{tenth} samples", f"{samples} samples", "goal",
    )
    for output_format in ("text", "jsonl"):
        peaks = [peak_bytes(unwind(recording, 2, output_format)) for recording in (short, long)]
        table.row(output_format, *(f"{peak / 1e6:.1f} MB" for peak in peaks), verdict(max(peaks) < MEMORY_GOAL))
