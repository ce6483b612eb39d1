"""Python's frames: how exact they are, and what they cost, beside py-spy."""

import json
import os
import re
import shutil
import statistics
from pathlib import Path

from ..tools.score_python import score
from . import tools
from .report import Table, share, verdict

PROGRAMS = tools.ROOT / "tests/live/programs"
BUSY = PROGRAMS / "busy.py"
HOMES = Path(os.environ.get("PYTHON_HOMES", tools.BUILD / "pythons"))
DEBIAN = "/usr/bin/python3"
SPY = shutil.which("py-spy") or shutil.which("py-spy", path=HOMES / "spy/bin")
SECONDS = "3"
HITS = 50000

# Every one of these system calls is a sample.
CALLER = f"""
import os
def call_0():
    for _ in range({HITS}):
        os.getppid()
for depth in range(1, 9):
    exec(f"def call_{{depth}}(): call_{{depth - 1}}()")
call_8()
"""
NATIVE_CALLER = f"int getppid(void); int main(void) {{ for (int i = 0; i < {HITS}; i++) getppid(); }}"


def interpreters():
    others = sorted(HOMES.glob("3*/bin/python"), key=lambda path: (int(re.findall(r"\d+", path.parts[-3])[1]), path))
    return {"Debian's": DEBIAN, **{path.parts[-3]: path for path in others}}


def stacks(recording):
    tools.execute([tools.UNSPOOL, "unwind", recording, "-f", "jsonl", "-o", "bench.jsonl"])
    with open("bench.jsonl", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def record_output(command, *options):
    Path("bench.spool").unlink(missing_ok=True)
    recorder = [tools.BUILD / "unspool-record", "-o", "bench.spool", *options, "--"]
    return tools.execute([*recorder, *command], keep_output=True)


def spy_share(python, truth, *options):
    """py-spy prints plain names, so only their last parts are compared."""
    Path("spy.folded").unlink(missing_ok=True)
    command = [SPY, "record", "-o", "spy.folded", "-f", "raw", "-r", "999", *options, "--"]
    try:
        tools.execute(["timeout", "30", *command, python, BUSY, SECONDS, "./callback.so"])
    except SystemExit:
        if not Path("spy.folded").exists():
            return "fails"
    plain = {re.sub(r"[^;]*\.", "", path) for path in truth}
    plain |= {path.rpartition(":")[0] + ":0" for path in plain}
    exact = total = 0
    for line in Path("spy.folded").read_text(encoding="utf-8", errors="replace").splitlines():
        path, _, count = line.rpartition(" ")
        path = re.sub(r" \([^;]*?(?::(\d+))?\)(?=;|$)", lambda place: f":{place[1] or 0}", path)
        if path.startswith("_bootstrap:"):
            total += int(count)
            exact += int(count) * (path in plain)
    return share(exact, total)


def exactness():
    table = Table(
        "Three busy threads, against the interpreter's own tracing (goals: 99.9%, and none wrong)",
        "Python", "exact", "marked", "wrong", "callbacks in place", "goal", "py-spy", "py-spy --nonblocking",
    )
    tools.execute(["cc", "-O2", "-shared", "-fPIC", "-o", "callback.so", PROGRAMS / "callback.c"])
    for name, python in interpreters().items():
        truth = json.loads(tools.execute([python, BUSY, "truth", "./callback.so"], keep_output=True))
        window = json.loads(record_output([python, BUSY, SECONDS, "./callback.so"], "-F", "4999"))
        got = score(stacks("bench.spool"), truth, window)
        met = got["exact"] >= 0.999 * got["samples"] and got["placed"] >= 0.999 * got["callbacks"] > 0
        table.row(
            name, share(got["exact"], got["samples"]), got["marked"], got["wrong"],
            share(got["placed"], got["callbacks"]), verdict(met and not got["wrong"]),
            *(spy_share(python, truth, *options) if SPY else None for options in ([], ["--nonblocking"])),
        )


def stale_names():
    table = Table("Functions that are compiled, called and dropped (goal: no wrong name)",
                  "Python", "samples", "wrong", "goal")
    for name, python in interpreters().items():
        command = [python, "-S", tools.ROOT / "testdata/programs/calls.py", "10000"]
        truth = record_output(command, "-e", "syscall:getppid").splitlines()
        found = [
            ";".join(f"{frame['function']}@{frame.get('file')}:{frame.get('line')}"
                     for frame in reversed(sample["frames"]) if "runtime" in frame and "file" in frame)
            for sample in stacks("bench.spool")
        ]
        wrong = sum(map(str.__ne__, found, truth)) + abs(len(found) - len(truth))
        table.row(name, len(truth), wrong, verdict(not wrong))


def cost_of(command, runtimes):
    """Microseconds of CPU for each sample, in the program and the recorder together."""
    before = tools.children_seconds()
    options = ["-e", "syscall:getppid", "--embed", "none", "--buffer-size", "64M", "--runtimes", runtimes]
    recording = tools.record(command, *options)
    seconds = tools.children_seconds() - before
    return seconds / tools.info(recording)["samples"] * 1e6


def bytes_of(runtimes):
    record_output([DEBIAN, BUSY, SECONDS, "./callback.so"], "--embed", "none", "--runtimes", runtimes)
    return Path("bench.spool").stat().st_size / tools.info(Path("bench.spool"))["samples"]


def cost():
    table = Table("What following interpreters adds to a sample", "measure", "without", "with", "added", "goal")
    commands = {f"ten frames of {name}": ([python, "-c", CALLER], 10) for name, python in interpreters().items()}
    # A run varies by more than this.
    Path("caller.c").write_text(NATIVE_CALLER)
    tools.execute(["cc", "-o", "caller", "caller.c"])
    commands["no interpreter"] = (["./caller"], 0.5)
    for name, (command, limit) in commands.items():
        rounds = [[cost_of(command, runtimes) for runtimes in ("none", "python")] for _ in range(5)]
        without, with_them = map(min, zip(*rounds))
        table.row(name, *(f"{each:.1f} us" for each in (without, with_them, with_them - without)),
                  f"{limit} us: {verdict(with_them - without <= limit)}")
    without, with_them = (statistics.median(bytes_of(runtimes) for _ in range(3)) for runtimes in ("none", "python"))
    table.row("file bytes, three busy threads", *(f"{each:.0f}" for each in (without, with_them, with_them - without)),
              f"100: {verdict(with_them - without <= 100)}")


def run(_):
    exactness()
    stale_names()
    cost()
