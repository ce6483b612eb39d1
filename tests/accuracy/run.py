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
from pathlib import Path

from compare import HEADING, PERF_SCRIPT, output_of, report, score
from targets import ARM_GCC, GUEST_PACKAGES, HERE, TARGETS, TEXT, TEXT_NAME, Target

ROOT = HERE.parent.parent
STEP_SOURCES = sorted(HERE.glob("step/*.c"))
STEP_LIMIT = "20000000"
GUEST_SECONDS = "3600"


def fingerprint(target: Target) -> str:
    words = target.build or ([] if target.in_guest else target.command[:1])
    sources = [*STEP_SOURCES, *(Path(word) for word in words if word.startswith("/"))]
    content = repr(target).encode() + b"".join(source.read_bytes() for source in sources)
    return hashlib.sha256(content).hexdigest()


def build_stepper(compiler: str, path: Path) -> None:
    if path.exists() and all(s.stat().st_mtime < path.stat().st_mtime for s in STEP_SOURCES):
        return
    output_of(compiler, "-O2", "-static", "-D_GNU_SOURCE", f"-I{ROOT}", "-o", path, *STEP_SOURCES)


def shell_lines(target: Target, stepper: str, with_perf: bool) -> str:
    """perf runs where the program did, as Debian's unwinds only its own architecture."""
    step = shlex.join([stepper, "-n", STEP_LIMIT, target.name, *target.command])
    perf = shlex.join(["perf", *PERF_SCRIPT, "-i", f"{target.name}.data"])
    return f"{step} >/dev/null\n" + (f"{perf} >{target.name}.perf\n" if with_perf else "")


def guest_sysroot() -> Path:
    return Path(output_of(ROOT / "tests/vm/sysroot.sh", "aarch64", *GUEST_PACKAGES).strip())


def guest_files(folder: Path) -> Path:
    """Gives a folder in which the guest's paths lead to the same files."""
    root, sysroot = folder / "guest", guest_sysroot()
    root.mkdir(exist_ok=True)
    links = {name: sysroot / name for name in ("bin", "lib", "usr")} | {"share": folder}
    for name, destination in links.items():
        (root / name).unlink(missing_ok=True)
        (root / name).symlink_to(destination)
    return root


def make_dumps(target: Target, folder: Path, with_perf: bool) -> None:
    stamp = folder / f"{target.name}.stamp"
    has_perf = (folder / f"{target.name}.perf").exists()
    if stamp.exists() and stamp.read_text() == fingerprint(target) and (has_perf or not with_perf):
        return
    stamp.unlink(missing_ok=True)
    (folder / f"{target.name}.perf").unlink(missing_ok=True)
    if target.build:
        output_of(*target.build, "-o", folder / target.name)
    if target.known_misses and "-s" in target.build:
        unstripped = [word for word in target.build if word != "-s"]
        output_of(*unstripped, "-o", folder / f"{target.name}.symbols")
    stepper = "./step-aarch64" if target.in_guest else "./step"
    build_stepper(ARM_GCC if target.in_guest else "gcc", folder / stepper)
    shell: list[str | Path] = ["sh", "-e"]
    if target.in_guest:
        guest = ROOT / "tests/vm/guest.sh"
        shell = [guest, "-t", GUEST_SECONDS, "-r", guest_sysroot(), "aarch64", folder, "-"]
    script = shell_lines(target, stepper, with_perf)
    if subprocess.run(shell, input=script, text=True, cwd=folder, check=False).returncode:
        sys.exit(f"cannot step {target.name}")
    stamp.write_text(fingerprint(target))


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
    for target in TARGETS:
        if any(fnmatch(target.name, pattern) for pattern in options.patterns):
            make_dumps(target, folder, options.perf)
            script = (folder / f"{target.name}.perf").read_text("latin-1") if options.perf else None
            symfs = guest_files(folder) if target.in_guest else None
            result = score(options.unspool, folder / target.name, symfs, script)
            result.known_misses = target.known_misses
            report(result, options.misses)
            passes &= result.passes
    return 0 if passes else 1


if __name__ == "__main__":
    sys.exit(main())
