"""Every command and format: beside zstd on a spool file, and the slowest on each input."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

from . import inputs, peers, tools
from .report import Table, verdict
from .workloads import Workloads

FOLDED, VARIABLES = "unwind -f folded", "unwind --vars"
FORMATS = ("text", "jsonl", "perf-script", "pprof", "html", "trace")
COMMANDS = (
    FOLDED, *(f"unwind -f {name}" for name in FORMATS), "top", "info", "crashes",
    "pack -o -", "trim -o -",
)
TARGETS = dict.fromkeys(COMMANDS, 3.0) | {FOLDED: 1.25, f"{FOLDED} --no-inline": 1.25, VARIABLES: 6}
THREADS_TARGET = 1.5
MINUTE_TARGET = 2


def ours(words: str, *recordings: Path, threads: int = 1) -> tools.Command:
    return [tools.UNSPOOL, *words.split(), f"-j{threads}", *recordings]


def beside_zstd(spool: Path) -> None:
    table = Table(
        f"CPU time for a spool of {tools.info(spool)['samples']} samples, on one thread",
        "command".ljust(28), "unspool", "zstd -t", "ratio", "target".ljust(20),
    )
    commands = [["zstd", "-tq", spool], *(ours(words, spool) for words in TARGETS), ours("diff", spool, spool)]
    floor, *times, diff = tools.least(tools.cpu_seconds, commands, 3)
    rows = [*zip(TARGETS, times, TARGETS.values()), ("diff, for each side", diff / 2, 3)]
    for words, seconds, target in rows:
        table.row(words.partition(" -o")[0], f"{seconds:.3f} s", f"{floor:.3f} s", f"{seconds / floor:.2f}",
                  f"at most {target:g}: {verdict(seconds <= target * floor)}")
    table = Table("Wall time for that file, with -f folded", "-j1", "-j2", "ratio", "target".ljust(20))
    one, two = tools.least(tools.wall_seconds, [ours(FOLDED, spool, threads=count) for count in (1, 2)])
    table.row(f"{one:.3f} s", f"{two:.3f} s", f"{one / two:.2f}",
              f"at least {THREADS_TARGET}: {verdict(one >= THREADS_TARGET * two)}")


def one_minute() -> None:
    minutes = max(inputs.scaled(120), 2)
    alone = inputs.lengthened(1, 1)
    table = Table(
        f"CPU time for one minute out of {minutes}, with -f folded",
        "recording".ljust(20), "that minute", "all", "a file of one minute", "ratio", "target".ljust(17),
    )
    first = minutes // 2
    for name, per_piece in (("one file, --time", minutes), ("pieces, --since", 5)):
        folder = inputs.lengthened(minutes, per_piece)
        if per_piece == minutes:
            window = [f"--time={first * 60}-{first * 60 + 60}"]
        else:
            start = datetime.fromisoformat(tools.info(min(folder.iterdir()))["start"]) + timedelta(minutes=first)
            window = [f"--since={start:%FT%TZ}", f"--until={start + timedelta(minutes=1):%FT%TZ}"]
        commands = [[*ours(FOLDED, folder), *window], ours(FOLDED, folder), ours(FOLDED, alone)]
        part, whole, floor = tools.least(tools.cpu_seconds, commands, 2)
        table.row(name, f"{part:.3f} s", f"{whole:.3f} s", f"{floor:.3f} s", f"{part / floor:.2f}",
                  f"at most {MINUTE_TARGET}: {verdict(part <= MINUTE_TARGET * floor)}")


def slowest(recordings: dict[str, Path]) -> None:
    table = Table(
        "The slowest command for each input, in CPU time on one thread",
        "input".ljust(14), "command".ljust(21), "its time", "-f folded", "ratio",
    )
    for name, recording in recordings.items():
        times = tools.least(tools.cpu_seconds, [ours(words, recording) for words in COMMANDS], 0.4)
        seconds, words = max(zip(times, COMMANDS))
        table.row(name, words.partition(" -o")[0], f"{seconds:.3f} s", f"{times[0]:.3f} s", f"{seconds / times[0]:.1f}")


def run(workloads: Workloads) -> None:
    spool = inputs.compiler_spool()
    if shutil.which("zstd"):
        beside_zstd(spool)
    else:
        print("\nzstd is not installed: skipped")
    one_minute()
    names = peers.NAMES if tools.PERF else ()
    slowest({"cc1plus, spool": spool} | {name: inputs.perf_data(workloads, name) for name in names})
