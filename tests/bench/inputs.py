"""The recordings that the offline tool is timed on. Each is made once, when first asked for."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from . import tools
from .workloads import Workloads

SCALE = float(os.environ.get("BENCH_SCALE") or 1)
KEPT = os.environ.get("BENCH_INPUTS")
# Without BENCH_INPUTS this stays relative, and so lies in the run's temporary folder.
FOLDER = (Path(KEPT).resolve() if KEPT else Path("inputs")) / f"scale-{SCALE:g}"
PERF_FREQUENCY = 4999
SPOOL_SAMPLES = 30_000
DEBUG_PROGRAM = "C++ with -g"
LARGE_PROGRAM = "large C++"
LARGE_DWARF_BYTES = 520_000_000

LARGE_SOURCE = """
#include <bits/stdc++.h>
int main() {
    std::regex pattern("a+b");
    std::map<std::string, std::vector<int>> lists;
    return std::regex_match("aab", pattern) + lists.size();
}
"""

SMALL_SOURCE = """
#include <vector>
int last(std::vector<int> values) { values.push_back(1); return values.back(); }
"""

DEBUG_SOURCE = """
#include <bits/stdc++.h>
int main(int, char **argv) {
    std::mt19937 random;
    std::regex word("[0-9]+[a-f]");
    std::map<std::string, std::vector<int>> seen;
    for (int round = std::stoi(argv[1]); round > 0; round--) {
        std::ostringstream stream;
        for (int i = 0; i < 2000; i++)
            stream << std::hex << random() % 65536 << ' ';
        std::string text = stream.str();
        for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
            seen[at->str()].push_back(at->position());
        if (round % 16 == 0)
            for (auto &entry : seen)
                std::stable_sort(entry.second.begin(), entry.second.end());
    }
}
"""


def scaled(count: int) -> int:
    return max(round(count * SCALE), 1)


def kept(name: str, make: Callable[[], Path]) -> Path:
    """An input gets its name only when it is whole, so an interrupted run leaves no short one."""
    path = FOLDER.resolve() / name
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        Path(shutil.move(make(), path.with_suffix(".part"))).rename(path)
    return path


def compile_text(source: str, compiler: str, *options: str) -> tools.Command:
    Path("input.cc").write_text(source, encoding="utf-8")
    return [compiler, "-O2", *options, "input.cc"]


def compilation(compiler: str) -> tools.Command:
    return compile_text(LARGE_SOURCE if SCALE >= 1 else SMALL_SOURCE, compiler, "-c")


def debug_program() -> Path:
    tools.execute(compile_text(DEBUG_SOURCE, "g++", "-g", "-o", "words"))
    return Path("words")


def large_program() -> Path:
    """Many copies of one unit, each with symbols of its own. A quarter of them run."""
    unit = DEBUG_SOURCE.replace("int main(int, char **argv)", 'extern "C" void work(char **argv)')
    tools.execute(compile_text(unit, "g++", "-g", "-fno-gnu-unique", "-c", "-o", "unit.o"))
    tools.execute(["ld", "-r", "--force-group-allocation", "-o", "whole.o", "unit.o"])
    sections = [line.split() for line in tools.execute(["size", "-A", "whole.o"], keep_output=True).splitlines()]
    # The linker keeps one copy of the strings.
    each = sum(int(row[1]) for row in sections if row and row[0].startswith(".debug_") and "_str" not in row[0])
    names = [f"work{i}" for i in range(scaled(LARGE_DWARF_BYTES) // each + 1)]
    for name in names:
        tools.execute(["objcopy", "--redefine-sym", f"work={name}", "-G", name, "whole.o", f"{name}.o"])
    calls = "".join(f"void {name}(char **); {name}(argv);" for name in names[::4])
    Path("large.c").write_text(f"int main(int argc, char **argv) {{ {calls} }}", encoding="utf-8")
    tools.execute(["gcc", "-g", "-fuse-ld=lld", "-o", "large", "large.c", *(f"{name}.o" for name in names), "-lstdc++"])
    for name in names:
        Path(f"{name}.o").unlink()
    return Path("large")


def perf_data(workloads: Workloads, name: str) -> Path:
    commands: dict[str, Callable[[], tools.Command]] = {
        "cc1plus": lambda: compilation("g++"),
        "clang": lambda: compilation("clang"),
        "python3": lambda: workloads.commands["python3"],
        DEBUG_PROGRAM: lambda: [kept("words", debug_program), str(scaled(1500))],
        LARGE_PROGRAM: lambda: [kept("large", large_program), "10"],
        "sh loop": lambda: ["sh", "-c", f"for i in $(seq {scaled(100)}); do ls /usr | sort | wc; done"],
    }
    return kept(
        f"{name.split()[0]}.data",
        lambda: tools.perf_record(commands[name](), "--call-graph", "dwarf,16384", frequency=PERF_FREQUENCY),
    )


def spool(name: str, command: tools.Command, frequency: int) -> Path:
    return kept(name, lambda: tools.record(command, "--embed", "none", "-F", str(frequency)))


def compiler_spool() -> Path:
    """Start-up and first visits weigh less in a longer one, so every machine gets about as many samples."""
    trial = tools.info(spool("cc1plus-trial.spool", compilation("g++"), 999))["samples"]
    return spool("cc1plus.spool", compilation("g++"), min(999 * scaled(SPOOL_SAMPLES) // trial + 1, 20_000))


def lengthened(minutes: int, per_piece: int) -> Path:
    """A folder of pieces. Each minute has the samples of one run of cc1plus, about 100 a second."""

    def fill() -> Path:
        minute = spool("minute.spool", compilation("g++"), tools.FREQUENCY)
        folder = Path("pieces")
        folder.mkdir()
        tools.execute([tools.BUILD / "tests/bench/lengthen", minute, str(minutes), str(per_piece), folder])
        return folder

    return kept(f"{minutes}-minutes-by-{per_piece}", fill)


def long_spool(samples: int) -> tuple[Path, int]:
    """One recording of cc1plus, repeated to hold at least that many samples; and how many it does."""
    piece = compiler_spool()
    each = tools.info(piece)["samples"]
    copies = -(-samples // each)

    def concatenate() -> Path:
        content = piece.read_bytes()
        with open("long.spool", "wb") as file:
            file.writelines([content] * copies)
        return Path("long.spool")

    return kept(f"cc1plus-{copies}-times.spool", concatenate), copies * each


def archive(count: int, distinct: int) -> Path:
    """A folder of short recordings of g++, in which the distinct ones take turns."""

    def fill() -> Path:
        command = compile_text(SMALL_SOURCE, "g++", "-c")
        pieces = [spool(f"short-{i}.spool", command, tools.FREQUENCY) for i in range(distinct)]
        folder = Path("archive")
        folder.mkdir()
        for i in range(count):
            shutil.copy(pieces[i % distinct], folder / f"{i:04}.spool")
        return folder

    return kept("archive", fill)
