"""CPU time and memory on the same perf.data, beside the other programs that unwind it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from . import inputs, scale, tools
from .report import Table, verdict
from .workloads import Workloads

NAMES = ("cc1plus", inputs.LARGE_PROGRAM, "clang", "python3", inputs.DEBUG_PROGRAM, "sh loop")
PLAIN, LINES, FIRST_RUN = "names", "lines", ", first run"
OPTIONS = {PLAIN: "-f folded --no-inline", LINES: "-f pprof"}
PERFPARSER = next(Path("/usr/lib").glob("*/libexec/hotspot-perfparser"), None)


@dataclass(frozen=True)
class Peer:
    name: str
    program: str | Path | None
    arguments: str  # the recording's path follows them
    work: str
    goals: dict[str, float]  # by input: how many times as fast

    def command(self, recording: Path) -> tools.Command:
        return [self.program, *self.arguments.split(), recording]


SAMPLY = shutil.which("samply")
PEERS = (
    Peer("samply", SAMPLY, "import -s -o samply.json", PLAIN + FIRST_RUN, {}),
    Peer("samply", SAMPLY, "import -s -o samply.json", PLAIN, dict.fromkeys(NAMES, 3) | {"cc1plus": 7}),
    Peer("perf script", tools.PERF, "script --no-inline -i", PLAIN, {}),
    Peer("hotspot-perfparser", PERFPARSER, "--input", LINES + FIRST_RUN, {}),
    Peer("hotspot-perfparser", PERFPARSER, "--input", LINES, dict.fromkeys(NAMES, 12)),
)


def ours(recording: Path, work: str, threads: int = 1) -> tools.Command:
    kind, is_first, _ = work.partition(FIRST_RUN)
    afresh = ["sh", "-c", 'rm -rf .cache/unspool; exec "$@"', "sh"] if is_first else []
    return [*afresh, tools.UNSPOOL, "unwind", recording, f"-j{threads}", *OPTIONS[kind].split()]


def compare(table: Table, name: str, recording: Path) -> None:
    samples = tools.info(recording)["samples"]
    peers = [peer for peer in PEERS if peer.program and (FIRST_RUN not in peer.work or name == NAMES[0])]
    commands = {peer.work: ours(recording, peer.work) for peer in peers}
    commands |= {peer.name: peer.command(recording) for peer in peers}
    seconds = dict(zip(commands, tools.least(tools.cpu_seconds, list(commands.values()), 3)))
    for peer in peers:
        ratio, goal = seconds[peer.name] / seconds[peer.work], peer.goals.get(name)
        table.row(name, samples, peer.work, f"{seconds[peer.work]:.3f} s", peer.name, f"{seconds[peer.name]:.3f} s",
                  f"{ratio:.1f}", goal and f"{goal}: {verdict(ratio >= goal)}")


def memory(workloads: Workloads) -> None:
    peer = PEERS[-1]
    table = Table("Peak memory, with lines and inlined calls (target: no more)", "input".ljust(11), "unspool",
                  peer.name, "target")
    for name in peer.goals if peer.program else ():
        recording = inputs.perf_data(workloads, name)
        own, theirs = map(scale.peak_bytes, (ours(recording, LINES), peer.command(recording)))
        table.row(name, f"{own / 1e6:.0f} MB", f"{theirs / 1e6:.0f} MB", verdict(own <= theirs))


def options(workloads: Workloads) -> None:
    table = Table("What an option changes, in wall time", "comparison".ljust(40), "first", "second", "ratio", "goal")
    words = inputs.kept("words", inputs.debug_program)
    crash = ["sh", "-c", '"$0" 9999 & sleep 0.3; kill -SEGV $!; wait', words]
    for name, command, events, with_it, without in (
        ("Python: with its frames against without", workloads.commands["python3"], ["-F", "4999"],
         ["-f", "folded"], ["-f", "folded", "--frames", "native"]),
        ("A crash: --vars against none", crash, ["-e", "crash"], ["--vars"], []),
    ):
        unwind = [tools.UNSPOOL, "unwind", tools.record(command, *events), "-j1"]
        more, less = tools.least(tools.wall_seconds, [unwind + with_it, unwind + without])
        table.row(name, f"{more:.3f} s", f"{less:.3f} s", f"{more / less:.2f}",
                  f"at most 2: {verdict(more <= 2 * less)}")


def run(workloads: Workloads) -> None:
    if not tools.PERF:
        print("\npeers: skipped, as perf records its inputs")
        return
    for name in sorted({peer.name for peer in PEERS if not peer.program}):
        print(f"\n{name} is not installed: skipped")
    table = Table(
        "CPU time for one perf.data, on one thread",
        "input".ljust(11), "samples", "work".ljust(16), "unspool", "peer".ljust(18),
        "peer's time", "times as fast", "target".ljust(11),
    )
    for name in NAMES:
        compare(table, name, inputs.perf_data(workloads, name))
    memory(workloads)
    options(workloads)
