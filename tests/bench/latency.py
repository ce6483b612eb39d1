"""Timed calls beside strace, allocations beside heaptrack, and how often the regression check is right."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from . import inputs, tools
from .crashes import RECORD, build
from .report import Table, verdict
from .workloads import Workloads

CALLER = "#include <stdlib.h>\n#include <unistd.h>\n" \
    "int main(int n, char **v) { for (long i = atol(v[1]); i > 0; i--) getppid(); }"
# A chain of multiplications takes the same time in every run; a loop through memory does not.
WORKER = "#include <stdlib.h>\nint main(int n, char **v)" \
    "{ unsigned long x = 1; for (long i = atol(v[1]); i; i--) x = x * x + 3; return !x; }"
STEPS = 300
STEPPER = "#include <stdlib.h>\n" \
    + "".join(f"__attribute__((noipa)) long step_{i}(long x) {{ return x + {i}; }}\n" for i in range(STEPS)) \
    + "int main(int n, char **v) { for (long i = atol(v[1]); i > 0; i--) step_1(i); }"
TRIALS = 20
RUNS = 3


def from_text(name: str, text: str) -> str:
    Path(f"{name}.c").write_text(text)
    return build(name, str(Path(f"{name}.c").resolve()), "-O2")


def top_rows(recording: Path, *options: str) -> list[dict[str, Any]]:
    text = tools.execute([tools.UNSPOOL, "top", recording, "--json", *options], keep_output=True)
    rows: list[dict[str, Any]] = json.loads(text)["events"][0]["rows"]
    return rows


def durations(table: Table) -> None:
    program = build("timed", "tests/live/programs/timed.c", "-O2")
    command = [RECORD, "--returns", "-e", f"uprobe:{program}:work", "-o", "timed.spool", program]
    truths = [int(line.split()[1]) for line in tools.execute(command, keep_output=True).splitlines()]
    lines = tools.execute([tools.UNSPOOL, "unwind", "timed.spool", "-f", "jsonl"], keep_output=True).splitlines()
    errors = [json.loads(line)["duration_ns"] - truth for line, truth in zip(lines, truths)]
    near = sum(abs(error) <= max(20000, truth / 20) for error, truth in zip(errors, truths))
    table.row("durations within 5% or 20 us", near, len(truths), None, verdict(near == len(truths)))


def added_cost(command: list[str], count: int, *tracers: list[str]) -> list[float]:
    """Microseconds for each of `count` turns, beyond what the command and the tracer take anyway."""
    runs = [[*tracer, *command, str(turns)] for tracer in ([], *tracers) for turns in (count, 0)]
    times = tools.least(tools.wall_seconds, runs)
    plain, *traced = (1e6 * (full - empty) / count for full, empty in zip(times[::2], times[1::2]))
    return [cost - plain for cost in traced]


def compare_costs(table: Table, title: str, costs: list[float]) -> None:
    ours, *theirs = costs
    table.row(title, f"{ours:.2f}", *((f"{theirs[0]:.2f}", f"{theirs[0] / ours:.2f}") if theirs else (None, None)))


def call_cost(table: Table) -> None:
    ours = [str(RECORD), "--returns", "-e", "syscall:getppid", "--buffer-size", "1G", "-o", "/dev/null"]
    peer = [["strace", "-k", "-T", "-e", "getppid", "-o", "/dev/null"]] if shutil.which("strace") else []
    costs = added_cost([from_text("caller", CALLER)], max(round(30000 * inputs.SCALE), 1), ours, *peer)
    compare_costs(table, "added us a timed system call; strace -k -T", costs)


def probe_cost(table: Table) -> None:
    program = from_text("stepper", STEPPER)
    ours = [str(RECORD), "--returns", "-e", f"uprobe:{program}:step_*", "--buffer-size", "256M", "-o", "/dev/null"]
    compare_costs(table, "added us a timed function", added_cost([program], max(round(20000 * inputs.SCALE), 1), ours))
    seconds, = tools.least(tools.wall_seconds, [[*ours, program, "0"]])
    table.row(f"s to attach to {STEPS} functions and detach", f"{seconds:.2f}", None, None,
              f"1: {verdict(seconds <= 1)}")


def leak(table: Table) -> None:
    program, rounds = build("leaky", "tests/live/programs/leaky.c", "-O2"), max(round(12800 * inputs.SCALE), 1)
    first = top_rows(tools.record([program, str(rounds)], "-e", "alloc"), "--unfreed")[0]
    ratio = first["own"] / (4096 * rounds)
    table.row("bytes of the first leak", first["own"], 4096 * rounds, f"{ratio:.3f}",
              f"10%: {verdict(first['name'] == 'leak' and abs(ratio - 1) <= 0.1)}")
    peer = [["heaptrack", "-o", "heap"]] if shutil.which("heaptrack") else []
    costs = added_cost([program], max(rounds // 4, 1), [str(RECORD), "-e", "alloc", "-o", "/dev/null"], *peer)
    compare_costs(table, "added us a malloc and its free; heaptrack", [cost / 101 for cost in costs])


def regression_check(table: Table) -> None:
    program, turns = from_text("worker", WORKER), round(2e8 * inputs.SCALE)
    failures = {"same": 0, "slower": 0}
    for _ in range(max(round(TRIALS * inputs.SCALE), 1)):
        for side in "base", *failures:
            shutil.rmtree(side, ignore_errors=True)
            Path(side).mkdir()
        for number in range(RUNS):
            for side, work in ("base", turns), ("same", turns), ("slower", turns * 6 // 5):
                tools.record([program, str(work)], "-F", "4999").rename(f"{side}/{number}.spool")
        for side in failures:
            command = [tools.UNSPOOL, "diff", "--absolute", "--threshold", "8", "base", side]
            failures[side] += subprocess.run(command, capture_output=True, check=False).returncode == 4
    table.row("failed checks with 20% more work", failures["slower"], TRIALS, None,
              f"19: {verdict(failures['slower'] >= 19)}")
    table.row("failed checks with the same work", failures["same"], 0, None, f"1: {verdict(failures['same'] <= 1)}")


def run(_: Workloads) -> None:
    table = Table("Latency, leaks and the regression check", "measure", "unspool", "peer or truth", "ratio", "goal")
    durations(table)
    call_cost(table)
    probe_cost(table)
    leak(table)
    regression_check(table)
