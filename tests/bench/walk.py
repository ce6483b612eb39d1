"""What a frame costs when its rule and its stack bytes are in cache."""

from . import inputs, tools
from .report import Table, verdict
from .workloads import Workloads

ROUNDS = 3


def run(workloads: Workloads) -> None:
    if not tools.PERF:
        print("\nwalk: skipped, as perf records its input")
        return
    command = [tools.BUILD / "tests/bench/walk", inputs.perf_data(workloads, "cc1plus")]
    lines = [line.split() for _ in range(ROUNDS) for line in tools.execute(command, keep_output=True).splitlines()]
    ours, theirs = (
        min(int(nanoseconds) / int(frames) for name, frames, nanoseconds in lines if name == engine)
        for engine in ("native", "libunwind")
    )
    table = Table(
        "Nanoseconds a frame of the warm walk (goals: 15, and 20 times as fast as libunwind)",
        "input", "native", "goal", "libunwind", "times as fast", "goal",
    )
    table.row(
        "cc1plus", f"{ours:.1f}", verdict(ours <= 15),
        f"{theirs:.1f}", f"{theirs / ours:.1f}", verdict(20 * ours <= theirs),
    )
