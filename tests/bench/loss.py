"""How many samples are lost at a high rate."""

import re

from . import tools
from .report import Table, share, verdict
from .workloads import Workloads

FREQUENCY = 10000


def perf_share(command: tools.Command) -> str:
    recording = tools.perf_record(command, "-z", "--call-graph", "dwarf,65528", frequency=FREQUENCY)
    script = tools.perf_script(recording, "-G", "-F", "tid", "--show-lost-events")
    losses = [int(count) for count in re.findall(r"PERF_RECORD_LOST lost (\d+)", script)]
    return share(sum(losses), sum(losses) + len(script.splitlines()) - len(losses))


def run(workloads: Workloads) -> None:
    table = Table(
        "Samples lost at 10 kHz (goal: none)",
        "workload", "unspool".ljust(16), "perf -z, dwarf,65528", "goal",
    )
    for name, command in workloads.select("g++", "python3").items():
        info = tools.info(tools.record(command, "-F", str(FREQUENCY)))
        table.row(
            name,
            share(info["lost"], info["lost"] + info["samples"]),
            perf_share(command) if tools.PERF else None,
            verdict(info["lost"] == 0),
        )
