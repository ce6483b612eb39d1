"""What recording at a high rate costs, in CPU time and in memory."""

import re
from collections.abc import Callable
from pathlib import Path

from . import tools
from .report import Table, verdict
from .workloads import Workloads

FREQUENCY = 10000
ROUNDS = 5
MEMORY_GOAL = 64_000_000

# Runs a command in some way, and gives the CPU seconds of all involved and the samples kept.
Runner = Callable[[tools.Command], tuple[float, int]]


def alone(command: tools.Command) -> tuple[float, int]:
    return tools.cpu_seconds(command), 0


def with_unspool(command: tools.Command) -> tuple[float, int]:
    before = tools.children_seconds()
    recording = tools.record(command, "--backend", "bpf", "-F", str(FREQUENCY))
    return tools.children_seconds() - before, tools.info(recording)["samples"]


def with_perf(command: tools.Command) -> tuple[float, int]:
    before = tools.children_seconds()
    recording = tools.perf_record(command, "-z", "--call-graph", "dwarf,65528", frequency=FREQUENCY)
    return tools.children_seconds() - before, tools.perf_samples(recording)


def with_timer(command: tools.Command) -> tuple[float, int]:
    """The least that any sampler adds: perf, with no stack at all."""
    before = tools.children_seconds()
    recording = tools.perf_record(command, frequency=FREQUENCY)
    return tools.children_seconds() - before, tools.perf_samples(recording)


def added(command: tools.Command, runners: list[Runner]) -> list[tuple[float, float]]:
    """The seconds that each runner adds, in all and for each sample that it keeps.

    Other load only ever adds time, and comes in bursts: so runs take turns, and the least counts.
    """
    rounds = [[runner(command) for runner in (alone, *runners)] for _ in range(ROUNDS)]
    bare, *recorded = zip(*rounds)
    base = min(seconds for seconds, _ in bare)
    return [
        (
            min(seconds - base for seconds, _ in runs),
            min((seconds - base) / max(samples, 1) for seconds, samples in runs),
        )
        for runs in recorded
    ]


def memory(command: tools.Command, backend: str) -> int:
    """The recorder's peak resident bytes, with each kernel buffer, map and program counted once."""
    script = '"$@"; cd /proc/$PPID; cat status smaps fdinfo/* >"$HOME/memory" || true'
    tools.record(["sh", "-c", script, "sh", *command], "--backend", backend, "-F", str(FREQUENCY))
    text = Path("memory").read_text(encoding="utf-8")
    total = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", text)[0])
    total += sum(map(int, re.findall(r"memlock:\s*(\d+)", text)))
    # Some kernels leave a BPF ring's pages out of its memlock.
    for size, locked in re.findall(r"(?s)map_type:\s*27\n.*?max_entries:\s*(\d+).*?memlock:\s*(\d+)", text):
        total += max(int(size) - int(locked), 0)
    for name, size, resident in re.findall(r"(?s)anon_inode:(\S+)\nSize:\s*(\d+).*?Rss:\s*(\d+)", text):
        total += 1024 * ((int(size) if "perf_event" in name else 0) - int(resident))
    return total


def run(workloads: Workloads) -> None:
    commands = workloads.select("g++", "python3")
    table = Table(
        "CPU time added at 10 kHz, kernel and recorder, with start-up (goal: a third of perf's)",
        "workload", "unspool", "perf -z, dwarf,65528", "unspool a sample", "perf a sample",
        "ratio a sample", "goal", "no stack, a sample",
    )
    for name, command in commands.items():
        ours, *peers = added(command, [with_unspool, with_perf, with_timer] if tools.PERF else [with_unspool])
        if not peers:
            table.row(name, f"{ours[0]:.2f} s", None, f"{ours[1] * 1e6:.1f} us", None, None, None, None)
            continue
        theirs, timer = peers
        table.row(
            name,
            *(f"{total:.2f} s" for total, _ in (ours, theirs)),
            *(f"{each * 1e6:.1f} us" for _, each in (ours, theirs)),
            f"{ours[1] / theirs[1]:.2f}",
            verdict(3 * ours[1] <= theirs[1]),
            f"{timer[1] * 1e6:.1f} us",
        )
    table = Table(
        "The recorder's memory at 10 kHz, buffers included (goal: under 64 MB)",
        "workload", "bpf", "perf backend", "goal",
    )
    for name, command in {**commands, **workloads.select("170 KiB")}.items():
        sizes = [memory(command, backend) for backend in ("bpf", "perf")]
        table.row(name, *(f"{size / 1e6:.1f} MB" for size in sizes), verdict(max(sizes) < MEMORY_GOAL))
