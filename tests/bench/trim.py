"""How much of a recording's sample data is left after `unspool trim`."""

from pathlib import Path

from . import tools
from .report import Table, verdict
from .size import event_bytes
from .workloads import Workloads


def run(workloads: Workloads) -> None:
    table = Table(
        "Bytes a sample after trimming, without modules (goal: a tenth)",
        "workload", "recorded", "trimmed", "ratio", "goal",
    )
    trimmed = Path("trimmed.spool")
    for name, command in workloads.select("g++", "python3").items():
        recording = tools.record(command, "-F", str(tools.FREQUENCY))
        trimmed.unlink(missing_ok=True)
        tools.execute([tools.UNSPOOL, "trim", recording, "-o", trimmed])
        samples = tools.info(recording)["samples"]
        before, after = event_bytes(recording) / samples, event_bytes(trimmed) / samples
        table.row(name, round(before), round(after), f"{after / before:.3f}", verdict(10 * after <= before))
