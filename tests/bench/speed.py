"""CPU time to unwind and name a sample."""

from . import inputs, tools
from .report import Table, verdict
from .workloads import Workloads


def compare(table: Table, command: tools.Command, frequency: int) -> None:
    spool = tools.record(command, "-F", str(frequency))
    commands: list[tools.Command] = [[tools.UNSPOOL, "unwind", spool, "-f", "folded", "--no-inline"]]
    samples = [tools.info(spool)["samples"]]
    if tools.PERF:
        perf_data = tools.perf_record(command, "--call-graph", "dwarf", frequency=frequency)
        commands.append(["perf", "script", "-i", perf_data, "--no-inline"])
        samples.append(tools.perf_samples(perf_data))
    times = tools.least(tools.cpu_seconds, commands)
    ours, *peers = (seconds * 1e6 / count for seconds, count in zip(times, samples))
    cells = (f"{peers[0]:.1f}", f"{ours / peers[0]:.3f}", verdict(10 * ours <= peers[0])) if peers else (None,) * 3
    table.row(f"cc1plus, {samples[0]} samples", f"{ours:.1f}", *cells)


def run(workloads: Workloads) -> None:
    table = Table(
        "Microseconds of CPU a sample, without inlined calls (goal: a tenth of perf's)",
        "workload".ljust(22), "unspool -f folded", "perf script", "ratio", "goal",
    )
    for command in workloads.select("g++").values():
        compare(table, command, tools.FREQUENCY)
        compare(table, inputs.compilation("g++"), inputs.PERF_FREQUENCY)
