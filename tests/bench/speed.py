"""How much CPU time it takes to unwind and name a sample."""

from . import tools
from .report import Table, verdict
from .workloads import Workloads


def microseconds_each(command: tools.Command, samples: int) -> float:
    return min(tools.cpu_seconds(command) for _ in range(2)) * 1e6 / samples


def run(workloads: Workloads) -> None:
    table = Table(
        "Microseconds of CPU a sample, without inlined calls (goal: a tenth of perf's)",
        "workload", "unspool -f folded", "perf script", "ratio", "goal",
    )
    for command in workloads.select("g++").values():
        recording = tools.record(command, "-F", str(tools.FREQUENCY))
        ours = microseconds_each(
            [tools.UNSPOOL, "unwind", recording, "-f", "folded", "--no-inline"],
            tools.info(recording)["samples"],
        )
        if not tools.PERF:
            table.row("cc1plus", f"{ours:.1f}", None, None, None)
            continue
        recording = tools.perf_record(command, "--call-graph", "dwarf")
        theirs = microseconds_each(
            ["perf", "script", "-i", recording, "--no-inline"], tools.perf_samples(recording)
        )
        table.row(
            "cc1plus", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.3f}", verdict(10 * ours <= theirs)
        )
