#!/usr/bin/env bash
# usage: remake-devices.sh [arm|i386|riscv64]...
# Remakes the dumps of these machines in QEMU guests. Needs `make static` for arm, riscv64 and x86_64.
#
# Run expect.sh afterwards.
#
#   MACHINE/dump.spool        a recording of programs/tour.c, trimmed
#   MACHINE/.others.tar.zst   perf's recording of that, and the kernel's core of it running parked.c
#
# The others need the modules in the first, so they have a name that `unspool check` passes over.
set -euo pipefail

testdata=$(cd "$(dirname "$0")" && pwd)
build=${BUILD:-$testdata/../build}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# remake MACHINE GUEST COMPILER
remake() {
	local root=$work/$1 name
	local compile=("$3" -O2 -g -static -pthread '-Wl,--gc-sections' -DROUNDS=5000000 "-ffile-prefix-map=$PWD=.")
	mkdir -p "$root/opt" "$testdata/$1"
	for name in chain threads signal vdso realigned noreturn parked; do
		"${compile[@]}" "-Dmain=${name}_main" -c -o "$work/$name.o" "$name.c"
	done
	"${compile[@]}" -o "$root/opt/tour" tour.c "$work"/*.o
	cp "$build/static-$2/unspool-record" "$root"
	"$testdata/../tests/vm/guest.sh" -r "$("$testdata/../tests/vm/sysroot.sh" "$2" linux-perf)" \
		"$2" "$root" - <<-'GUEST'
		cp -r opt /
		cd /tmp
		env -i /share/unspool-record -F 199 -- /opt/tour
		env -i /usr/bin/perf record --quiet --no-buildid-cache --no-bpf-event -e cpu-clock:u -F 199 \
			--call-graph dwarf,4096 -- /opt/tour
		ulimit -c unlimited
		env -i /opt/tour parked || true
		mv core perf.data unspool.spool /share
	GUEST
	rm -f "$testdata/$1/dump.spool"
	"$build/unspool" trim "$root/unspool.spool" -o "$testdata/$1/dump.spool"
	chmod 644 "$testdata/$1/dump.spool"
	tar -c -C "$root" --owner=0 --group=0 --numeric-owner --mtime=@0 core perf.data |
		zstd -qf -17 -o "$testdata/$1/.others.tar.zst"
}

cd "$testdata/programs"
(($#)) || set -- arm i386 riscv64
for machine; do
	case $machine in
	arm) remake arm arm arm-linux-gnueabihf-gcc ;;
	i386) remake i386 x86_64 i686-linux-gnu-gcc ;;
	riscv64) remake riscv64 riscv64 riscv64-linux-gnu-gcc ;;
	esac
done
