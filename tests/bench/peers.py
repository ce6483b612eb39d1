"""CPU time on the same perf.data, beside the other programs that unwind it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from . import inputs, tools
from .report import Table, verdict
from .workloads import Workloads

NAMES = ("cc1plus", "clang", "python3", inputs.DEBUG_PROGRAM, "sh loop")
PLAIN = "-f folded --no-inline"


@dataclass(frozen=True)
class Peer:
    name: str
    program: str | Path | None
    arguments: str  # the recording's path follows them
    our_options: tuple[str, ...]  # the goal is for the first
    goal: int  # how many times as fast
    goal_inputs: tuple[str, ...]


PEERS = (
    Peer("perf script", tools.PERF, "script --no-inline -i", (PLAIN,), 20, ("cc1plus",)),
    Peer("samply", shutil.which("samply"), "import -s -o samply.json", (PLAIN,), 4, ("cc1plus",)),
    Peer(
        "hotspot-perfparser",
        next(Path("/usr/lib").glob("*/libexec/hotspot-perfparser"), None),
        "--input", ("-f pprof", "-f jsonl"), 8, ("cc1plus", inputs.DEBUG_PROGRAM),
    ),
)


def compare(table: Table, name: str, recording: Path) -> None:
    samples = tools.info(recording)["samples"]
    commands: dict[str, tools.Command] = {}
    for peer in PEERS:
        for options in peer.our_options:
            commands[options] = [tools.UNSPOOL, "unwind", recording, "-j1", *options.split()]
        if peer.program:
            commands[peer.name] = [peer.program, *peer.arguments.split(), recording]
    seconds = dict(zip(commands, tools.least(tools.cpu_seconds, list(commands.values()))))
    for peer in PEERS:
        theirs = seconds.get(peer.name)
        for options in peer.our_options:
            cells = name, samples, options, f"{seconds[options]:.3f} s", peer.name
            if not theirs:
                table.row(*cells, None, None, None)
                continue
            ratio = theirs / seconds[options]
            has_goal = name in peer.goal_inputs and options == peer.our_options[0]
            goal = f"{peer.goal}: {verdict(ratio >= peer.goal)}" if has_goal else None
            table.row(*cells, f"{theirs:.3f} s", f"{ratio:.1f}", goal)


def run(workloads: Workloads) -> None:
    if not tools.PERF:
        print("\npeers: skipped, as perf records its inputs")
        return
    for peer in PEERS:
        if not peer.program:
            print(f"\n{peer.name} is not installed: skipped")
    table = Table(
        "CPU time for one perf.data, on one thread, from a cold start",
        "input".ljust(11), "samples", "unspool's options".ljust(21), "unspool", "peer".ljust(18),
        "peer's time", "times as fast", "goal".ljust(10),
    )
    for name in NAMES:
        compare(table, name, inputs.perf_data(workloads, name))
