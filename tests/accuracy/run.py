#!/usr/bin/env python3
"""Builds and steps programs, and scores the unwinder on them. Exits with 1 if one misses its goal.

Dumps and perf's stacks are kept in the folder, and remade when what they come from has changed.
"""

import argparse
import hashlib
import shlex
import subprocess
import sys
from fnmatch import fnmatch
from functools import cache
from itertools import groupby
from pathlib import Path

from compare import HEADING, PERF_SCRIPT, output_of, report, score
from targets import HERE, HOST, SYSTEM_PACKAGES, TARGETS, TEXT, TEXT_NAME, Machine, Target

ROOT = HERE.parent.parent
STEP_LIMIT = "20000000"
GUEST_SECONDS = "36000"


def step_sources(machine: Machine) -> list[Path]:
    return [*sorted(HERE.glob("step/*.c")), HERE / f"step/cpus/{machine.cpu}.c"]


def fingerprint(target: Target) -> str:
    words = target.build or (target.command[:1] if target.machine == HOST else [])
    sources = [*step_sources(target.machine), *(Path(word) for word in words if word.startswith("/"))]
    content = repr(target).encode() + b"".join(source.read_bytes() for source in sources)
    return hashlib.sha256(content).hexdigest()


def build_stepper(machine: Machine, folder: Path) -> None:
    path, sources = folder / f"step-{machine.name}", step_sources(machine)
    if not path.exists() or any(source.stat().st_mtime > path.stat().st_mtime for source in sources):
        output_of(f"{machine.triple}-gcc", "-O2", "-static", "-D_GNU_SOURCE", f"-I{ROOT}", "-o", path, *sources)


@cache
def sysroot_of(machine: Machine) -> Path:
    return Path(output_of(ROOT / "tests/vm/sysroot.sh", machine.name, *SYSTEM_PACKAGES).strip())


def command_of(target: Target) -> list[str]:
    """On the host, another machine's dynamic program is started by that machine's loader."""
    if target.machine == HOST or target.machine.guest or "-static" in target.build:
        return target.command
    root, (program, *arguments) = sysroot_of(target.machine), target.command
    libraries = ":".join(map(str, root.glob("**/lib/*-linux-gnu")))
    program = program if target.build else f"{root}{program}"
    return [str(next(root.glob("lib/ld-*"))), "--library-path", libraries, program, *arguments]


def shell_lines(target: Target, with_perf: bool) -> str:
    """perf runs where the program did, as Debian's unwinds only its own architecture."""
    stepper, name = [f"./step-{target.machine.name}", *(["-e"] if target.skips_loader else [])], target.name
    lines = [f"{shlex.join([*stepper, '-n', STEP_LIMIT, name, *command_of(target)])} >/dev/null"]
    if with_perf:
        perf = Target(name, ["/usr/bin/perf", *PERF_SCRIPT, "-i", f"{name}.data"], [])
        lines.append(f"{shlex.join(command_of(perf))} >{name}.perf || :")
    return "\n".join([*lines, f"echo {fingerprint(target)} >{name}.stamp\n"])


def guest_files(machine: Machine, folder: Path) -> Path:
    """Gives a folder in which the guest's paths lead to the same files."""
    root = folder / f"guest-{machine.name}"
    root.mkdir(exist_ok=True)
    links = {name: sysroot_of(machine) / name for name in ("bin", "lib", "usr")} | {"share": folder}
    for name, destination in links.items():
        (root / name).unlink(missing_ok=True)
        (root / name).symlink_to(destination)
    return root


def has_dumps(target: Target, folder: Path, with_perf: bool) -> bool:
    stamp = folder / f"{target.name}.stamp"
    has_perf = (folder / f"{target.name}.perf").exists()
    return stamp.exists() and stamp.read_text().strip() == fingerprint(target) and (has_perf or not with_perf)


def build(target: Target, folder: Path) -> None:
    for suffix in ("stamp", "perf"):
        (folder / f"{target.name}.{suffix}").unlink(missing_ok=True)
    if target.build:
        output_of(*target.build, "-o", folder / target.name)
    if "-s" in target.build:
        unstripped = [word for word in target.build if word != "-s"]
        output_of(*unstripped, "-o", folder / f"{target.name}.symbols")


def make_dumps(machine: Machine, targets: list[Target], folder: Path, with_perf: bool) -> None:
    for target in targets:
        build(target, folder)
    build_stepper(machine, folder)
    shell: list[str | Path] = ["sh", "-e"]
    if machine.guest:
        guest = ROOT / "tests/vm/guest.sh"
        shell = [guest, "-c1", "-t", GUEST_SECONDS, "-r", sysroot_of(machine), machine.guest, folder, "-"]
    script = "".join(shell_lines(target, with_perf) for target in targets)
    if subprocess.run(shell, input=script, text=True, cwd=folder, check=False).returncode:
        sys.exit(f"cannot step the programs of {machine.name}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="list the wrong stacks")
    parser.add_argument("--no-perf", dest="perf", action="store_false", help="don't score perf")
    parser.add_argument("unspool", type=Path)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as gcc-O2 or 'musl*'")
    options = parser.parse_args()
    for pattern in options.patterns:
        if not any(fnmatch(target.name, pattern) for target in TARGETS):
            parser.error(f"{pattern} is none of: {' '.join(target.name for target in TARGETS)}")
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TEXT_NAME).write_text(TEXT)
    passes = True
    print(HEADING, flush=True)
    chosen = [t for t in TARGETS if any(fnmatch(t.name, pattern) for pattern in options.patterns)]
    for machine, group in groupby(chosen, lambda target: target.machine):
        targets = list(group)
        if stale := [target for target in targets if not has_dumps(target, folder, options.perf)]:
            make_dumps(machine, stale, folder, options.perf)
        symfs = guest_files(machine, folder) if machine.guest else None
        for target in targets:
            script = (folder / f"{target.name}.perf").read_text("latin-1") if options.perf else None
            result = score(options.unspool, folder / target.name, symfs, script or None)
            result.known_misses = target.known_misses
            result.goal = min(result.goal, target.lower_goal)
            report(result, options.misses)
            passes &= result.passes
    return 0 if passes else 1


if __name__ == "__main__":
    sys.exit(main())
