"""The programs that are stepped, and how each is built."""

from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOUR = str(HERE / "programs/tour.c")
EXCEPTIONS = str(HERE / "programs/exceptions.cc")
SYSTEM_PACKAGES = ["coreutils", "grep", "gzip", "linux-perf", "sqlite3"]
# What the system programs read, in their working directory.
TEXT_NAME = "words.txt"
TEXT = "".join(f"line {n * 37 % 101} of the text\n" for n in range(20))


@dataclass(frozen=True)
class Machine:
    name: str  # as tests/vm/sysroot.sh has it, and the start of its targets' names
    triple: str
    cpu: str  # its file in step/cpus
    guest: str  # empty if it runs on the host


HOST = Machine("x86_64", "x86_64-linux-gnu", "x86", "")
MACHINES = [
    Machine("aarch64", "aarch64-linux-gnu", "aarch64", "aarch64"),
    Machine("arm", "arm-linux-gnueabihf", "arm", "aarch64-no-pauth"),
    Machine("armel", "arm-linux-gnueabi", "arm", "aarch64-no-pauth"),
    Machine("i386", "i686-linux-gnu", "x86", ""),
    Machine("riscv64", "riscv64-linux-gnu", "riscv64", "riscv64"),
]


@dataclass(frozen=True)
class Target:
    name: str
    command: list[str]
    build: list[str]  # lacks "-o NAME"; empty for a program that is installed
    known_misses: tuple[str, ...] = ()  # if any, these must be missed and nothing else

    @property
    def machine(self) -> Machine:
        return next((m for m in MACHINES if self.name.startswith(f"{m.name}-")), HOST)

    @property
    def lower_goal(self) -> float:
        """For stripped programs on the machines that have few or faulty tables; else 100."""
        is_stripped = not self.build or "-s" in self.build
        return 99.5 if is_stripped and self.machine.name not in ("x86_64", "aarch64") else 100

    @property
    def skips_loader(self) -> bool:
        """Starting up takes minutes of steps in a guest, so one program stands for each machine."""
        return self.machine.cpu in ("arm", "riscv64") and not self.name.endswith("-loader")


def built(name: str, compiler: str, *sources: str) -> Target:
    return Target(name, [f"./{name}"], [*compiler.split(), "-pthread", *(sources or [TOUR])])


def with_musl(name: str, flags: str) -> Target:
    """Between its pop and its push, sigsetjmp has the return address only in the jump buffer."""
    misses = tuple(f"sigsetjmp+{offset}" for offset in (7, 11, 14, 19))
    return replace(built(name, f"musl-gcc -O2 {flags}"), known_misses=misses)


def installed(name: str, *command: str) -> Target:
    return Target(name, list(command), [])


def system_programs(prefix: str) -> list[Target]:
    query = "create table t(a); insert into t values(2),(1); select a * 1.5 from t order by a"
    return [
        installed(f"{prefix}ls", "/bin/ls", "-l", TEXT_NAME),
        installed(f"{prefix}sort", "/usr/bin/sort", "-k2n", TEXT_NAME),
        installed(f"{prefix}grep", "/bin/grep", "-E", "[0-9]+7 (of|in)", TEXT_NAME),
        installed(f"{prefix}gzip", "/bin/gzip", "-c", TEXT_NAME),
        installed(f"{prefix}sqlite3", "/usr/bin/sqlite3", "-init", "/dev/null", ":memory:", query),
    ]


ARM_GCC = "aarch64-linux-gnu-gcc"
ARM_CLANG = "clang --target=aarch64-linux-gnu"
SIGNING = "-mbranch-protection=standard"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


def matrix(prefix: str, triple: str, flags: str = "") -> list[Target]:
    compilers = {"gcc": f"{triple}-gcc", "clang": f"clang --target={triple}"}
    return [
        built(f"{prefix}-{name}-O{level}{linking}", f"{compiler} -O{level} {linking} {flags}")
        for linking in ("-static", "")
        for level in (2, 0)
        for name, compiler in compilers.items()
    ]


TARGETS = [
    *(built(f"{cc}-O{level}", f"{cc} -O{level}") for cc in ("gcc", "clang") for level in range(4)),
    built("gcc-gold", "gcc -O2 -fuse-ld=gold"),
    built("clang-lld", "clang -O2 -fuse-ld=lld"),
    built("gcc-mold", "gcc -O2 -fuse-ld=mold"),
    built("gcc-no-pie-now", "gcc -O2 -fno-pie -no-pie -Wl,-z,now"),
    built("gcc-hardened", "gcc -O2 -fcf-protection -fstack-clash-protection -Wl,-z,ibtplt"),
    built("gcc-O0-static", "gcc -O0 -static"),
    built("gcc-static", "gcc -O2 -static"),
    built("gcc-static-pie-stripped", "gcc -O2 -static-pie -s"),
    built("clang-lld-static", "clang -O2 -static -fuse-ld=lld"),
    built("gcc-debug-frame", f"gcc -O2 -g {NO_TABLES}"),
    built("gcc-no-cfi-stripped", f"gcc -O2 -s {NO_TABLES}"),
    with_musl("musl", ""),
    with_musl("musl-stripped", "-s"),
    with_musl("musl-static", "-static"),
    with_musl("musl-static-stripped", "-static -s"),
    built("g++-O2-static-pie", "g++ -O2 -static-pie", EXCEPTIONS),
    built("g++-O0", "g++ -O0", EXCEPTIONS),
    built("clang++-O2", "clang++ -O2", EXCEPTIONS),
    *system_programs(""),
    installed("xz", "/usr/bin/xz", "-0", "-c", TEXT_NAME),
    installed("bash", "/bin/bash", "--norc", "-c", "f() { return $(($1 * 2)); }; f 0"),
    installed("openssl", "/usr/bin/openssl", "dgst", "-sha512", TEXT_NAME),
    installed("python3", "/usr/bin/python3", "-I", "-S", "-c", "print(sorted({2: 1.5, 1: 0}))"),
    built("aarch64-gcc-O0-static", f"{ARM_GCC} -O0 -static"),
    built("aarch64-gcc-O2-signed-static", f"{ARM_GCC} -O2 {SIGNING} -static"),
    built("aarch64-clang-O2-static", f"{ARM_CLANG} -O2 -static"),
    built("aarch64-clang-O0-signed-static", f"{ARM_CLANG} -O0 {SIGNING} -static"),
    built("aarch64-gcc-O2", f"{ARM_GCC} -O2"),
    built("aarch64-clang-O2-signed-lld", f"{ARM_CLANG} -O2 {SIGNING} -fuse-ld=lld"),
    built("aarch64-g++-O2-static-pie", "aarch64-linux-gnu-g++ -O2 -static-pie", EXCEPTIONS),
    *system_programs("aarch64-"),
    *matrix("arm-thumb", "arm-linux-gnueabihf", f"-mthumb {NO_TABLES}"),
    *matrix("arm-thumb-tables", "arm-linux-gnueabihf", "-mthumb -funwind-tables"),
    *matrix("arm-arm", "arm-linux-gnueabihf", f"-marm {NO_TABLES}"),
    *matrix("arm-arm-tables", "arm-linux-gnueabihf", "-marm -funwind-tables"),
    built("arm-gcc-static-stripped", "arm-linux-gnueabihf-gcc -O2 -static -s"),
    built("arm-gcc-debug-frame", "arm-linux-gnueabihf-gcc -O2 -g -static"),
    built("arm-clang-lld-stripped", "clang --target=arm-linux-gnueabihf -O2 -s -funwind-tables -fuse-ld=lld"),
    built("arm-g++-O2-static", "arm-linux-gnueabihf-g++ -O2 -static", EXCEPTIONS),
    built("arm-gcc-loader", "arm-linux-gnueabihf-gcc -O2"),
    *system_programs("arm-"),
    built("armel-gcc-O2", "arm-linux-gnueabi-gcc -O2"),
    built("armel-gcc-static-stripped", "arm-linux-gnueabi-gcc -O2 -static -s"),
    *system_programs("armel-"),
    *matrix("i386", "i686-linux-gnu"),
    built("i386-gcc-no-cfi-stripped", f"i686-linux-gnu-gcc -O2 -s {NO_TABLES}"),
    built("i386-g++-O2-static", "i686-linux-gnu-g++ -O2 -static", EXCEPTIONS),
    *system_programs("i386-"),
    *matrix("riscv64", "riscv64-linux-gnu"),
    built("riscv64-gcc-static-stripped", "riscv64-linux-gnu-gcc -O2 -static -s"),
    built("riscv64-g++-O2-static", "riscv64-linux-gnu-g++ -O2 -static", EXCEPTIONS),
    built("riscv64-gcc-loader", "riscv64-linux-gnu-gcc -O2"),
    *system_programs("riscv64-"),
]
