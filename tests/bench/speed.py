"""How much CPU time it takes to unwind and name a sample."""

from . import tools
from .report import Table, verdict
from .workloads import Workloads


def run(workloads: Workloads) -> None:
    table = Table(
        "Microseconds of CPU a sample, without inlined calls (goal: a tenth of perf's)",
        "workload", "unspool -f folded", "perf script", "ratio", "goal",
    )
    for command in workloads.select("g++").values():
        spool = tools.record(command, "-F", str(tools.FREQUENCY))
        commands: list[tools.Command] = [[tools.UNSPOOL, "unwind", spool, "-f", "folded", "--no-inline"]]
        samples = [tools.info(spool)["samples"]]
        if tools.PERF:
            perf_data = tools.perf_record(command, "--call-graph", "dwarf")
            commands.append(["perf", "script", "-i", perf_data, "--no-inline"])
            samples.append(tools.perf_samples(perf_data))
        times = tools.least(tools.cpu_seconds, commands)
        ours, *peers = (seconds * 1e6 / count for seconds, count in zip(times, samples))
        if not peers:
            table.row("cc1plus", f"{ours:.1f}", None, None, None)
            continue
        theirs = peers[0]
        table.row(
            "cc1plus", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.3f}", verdict(10 * ours <= theirs)
        )
