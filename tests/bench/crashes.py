"""Snapshots beside eu-stack, a crash's size beside its core's, and grouping beside gdb."""

import json
import shutil
import subprocess
from pathlib import Path

from . import inputs, tools
from .report import Table, verdict
from .size import event_bytes
from .workloads import Workloads

RECORD = tools.BUILD / "unspool-record"
CAUSES = "store", "library", "assert", "abort", "overflow"
BUILDS = "-O0", "-O2", "-Os"


def build(name: str, source: str, *flags: str) -> str:
    tools.execute(["gcc", "-g", "-pthread", "-D_GNU_SOURCE", *flags, "-o", name, tools.ROOT / source])
    return f"./{name}"


def take_core(path: str, *command: str) -> Path:
    tools.execute(["gdb", "-q", "-batch", "-ex", "run", "-ex", f"gcore {path}", "--args", *command])
    return Path(path)


def record_crash(path: str, *command: str) -> Path:
    subprocess.run([RECORD, "-e", "crash", "-o", path, "--", *command], capture_output=True, check=False)
    return Path(path)


def snapshot(table: Table) -> None:
    threads = max(round(1000 * inputs.SCALE), 1)
    program = build("hung", "tests/live/programs/hung.c", "-O2")
    # eu-stack makes epoll_wait fail.
    with subprocess.Popen([program, str(threads), "lenient"], stdout=subprocess.PIPE) as hung:
        assert hung.stdout and hung.stdout.readline()
        both = f"rm -f s.spool; {RECORD} -e snapshot -p {hung.pid} -o s.spool && {tools.UNSPOOL} unwind s.spool"
        (ours,) = tools.least(tools.wall_seconds, [["sh", "-c", both]])
        peer = [["eu-stack", "-p", str(hung.pid)]] if shutil.which("eu-stack") else []
        times = tools.least(tools.wall_seconds, peer)
        hung.kill()
    whole = list(tools.stops(Path("s.spool"))).count("root")
    table.row("whole stacks in a snapshot", whole, threads + 3, None, verdict(whole == threads + 3))
    for theirs in times:
        table.row("its seconds, with unwinding; eu-stack", f"{ours:.2f}", f"{theirs:.2f}",
                  f"{theirs / ours:.1f}", f"1: {verdict(ours <= theirs)}")


def size(table: Table) -> None:
    command = build("large", "testdata/programs/causes.c", "-O2"), "store", str(round(1024 * inputs.SCALE))
    core = take_core("large.core", *command)
    ours, theirs = event_bytes(record_crash("large.spool", *command)), core.stat().st_size
    core.unlink()
    table.row("bytes of a crash; its core", ours, theirs, theirs // ours, f"100: {verdict(100 * ours < theirs)}")


def grouping(table: Table) -> None:
    """Each distinct core is copied to make up the count. gdb's time is that of one round, scaled up."""
    Path("cores").mkdir()
    count, cores = max(round(1000 * inputs.SCALE), len(CAUSES) * len(BUILDS)), []
    for flags in BUILDS:
        program = build(f"causes{flags}", "testdata/programs/causes.c", flags)
        cores += [(program, take_core(f"{cause}{flags}.core", program, cause)) for cause in CAUSES]
    for number in range(count):
        Path(f"cores/{number}.core").hardlink_to(cores[number % len(cores)][1])
    ours = tools.wall_seconds([tools.UNSPOOL, "crashes", "cores", "-o", "groups.json"])
    theirs = sum(tools.wall_seconds(["gdb", "-q", "-batch", "-ex", "bt 30", *core]) for core in cores)
    theirs *= count / len(cores)
    groups = len(json.loads(Path("groups.json").read_text())["groups"])
    table.row(f"groups of {count} cores", groups, len(CAUSES), None, verdict(groups == len(CAUSES)))
    table.row("their seconds; gdb", f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.0f}",
              f"20: {verdict(theirs >= 20 * ours)}")


def run(_: Workloads) -> None:
    table = Table("Crashes and hangs", "measure", "unspool", "peer or truth", "ratio", "goal")
    snapshot(table)
    size(table)
    grouping(table)
