#!/usr/bin/env bash
# Remakes the stored x86-64 cores, the snapshot and their program. Needs gdb, and a
# kernel.core_pattern of "core".
set -euo pipefail

testdata=$(cd "$(dirname "$0")" && pwd)

# The dumps name this folder, so it is the same for everyone.
work=/tmp/unspool-testdata
mkdir -m 700 "$work"
trap 'rm -rf "$work"' EXIT

cd "$testdata/programs"
gcc -O2 -g "-ffile-prefix-map=$PWD=." -static -pthread -Wl,--gc-sections -o "$work/crash" crash.c
cd "$work"
mkdir -p "$testdata"/{core,snapshot}

(ulimit -c unlimited && exec env -i ./crash) || true
mv core* kernel
zstd -19 -qc kernel >"$testdata/core/kernel.zst"

env -i "$(command -v gdb)" -nx -batch -ex 'set startup-with-shell off' -ex 'unset environment' \
	-ex 'handle SIGUSR1 nostop noprint' -ex run -ex 'gcore gcore' ./crash
zstd -19 -qc gcore >"$testdata/core/gcore.zst"

# The snapshot is of the main thread, by gdb's reading of the kernel's core. Its folder holds the
# one copy of the program, which the cores use too.
cat >snapshot.py <<'PYTHON'
process = gdb.selected_inferior()
next(thread for thread in process.threads() if thread.ptid[1] == process.pid).switch()
frame = gdb.newest_frame()
value = lambda name: int(frame.read_register(name)) % 2**64
with open("regs.txt", "w") as out:
    for name in "rbx rbp r12 r13 r14 r15 rsp rip".split():
        print(f"{name}: {value(name):x}", file=out)
start, end = value("rsp"), int(gdb.parse_and_eval("*(unsigned long *)&__libc_stack_end"))
with open("stack.data", "wb") as out:
    out.write(start.to_bytes(8, "little") + bytes(process.read_memory(start, end - start)))
PYTHON
gdb -nx -batch -x snapshot.py crash kernel
readelf -lW crash | while read -r type offset address _ size _ flags; do
	[[ $type == LOAD ]] || continue
	[[ $flags == 'R E'* ]] && permissions=r-xp || permissions=r--p
	printf '%x-%x %s %x 00:00 0   crash\n' "$address" $((address + size)) "$permissions" "$offset"
done >maps.txt
install -m 644 crash regs.txt maps.txt stack.data "$testdata/snapshot"
