"""How many stacks reach their thread's first frame."""

import re
from collections import Counter
from pathlib import Path

from . import tools
from .report import Table, share, verdict
from .workloads import Workloads

FIRST_FRAME = re.compile(r"_start|_dl_start_user|(__GI_)?_*clone3?|runtime\.(goexit|mstart|mcall|rt0_go)(\.abi0)?")
KERNEL_START = 0xFFFF800000000000


def is_first_frame(address: int, symbol: str, module: str) -> bool:
    """A stripped file has no name for its entry point, so its ELF header is asked too."""
    if FIRST_FRAME.fullmatch(symbol):
        return True
    if not Path(module).is_file():
        return False
    with open(module, "rb") as file:
        header = file.read(32)
    entry = int.from_bytes(header[24:], "little")
    # perf prints file offsets, and x86-64 programs that aren't position-independent start here.
    base = 0x400000 if header[16] == 2 else 0
    return 0 <= address + base - entry < 64


def user_stacks(script: str) -> list[list[tuple[int, str, str]]]:
    """The address, name and file of each user frame of each sample that perf script printed."""
    samples = [re.findall(r"^\t *([0-9a-f]+) (.*) \((.*)\)$", sample, re.MULTILINE)
               for sample in script.split("\n\n") if sample.strip()]
    return [[(int(pc, 16), name, file) for pc, name, file in frames if int(pc, 16) < KERNEL_START]
            for frames in samples]


def perf_share(command: tools.Command) -> str:
    recording = tools.perf_record(command, "--call-graph", "dwarf")
    script = tools.perf_script(recording, "--max-stack", "4096", "-F", "tid,ip,sym,dso")
    stacks = user_stacks(script)
    return share(sum(bool(stack) and is_first_frame(*stack[-1]) for stack in stacks), len(stacks))


def run(workloads: Workloads) -> None:
    table = Table(
        "Whole stacks, with default options (goal: 99.5%)",
        "workload", "unspool".ljust(16), "perf, dwarf".ljust(16), "goal", "unspool's other stops",
    )
    for name, command in workloads.select().items():
        stops = Counter(tools.stops(tools.record(command)))
        del stops["no_user_stack"]
        total, whole = stops.total(), stops.pop("root", 0)
        table.row(
            name,
            share(whole, total),
            perf_share(command) if tools.PERF else None,
            verdict(whole >= 0.995 * total > 0),
            ", ".join(f"{count} {stop}" for stop, count in stops.most_common()),
        )
