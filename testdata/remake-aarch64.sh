#!/usr/bin/env bash
# Remakes the dumps that come from QEMU guests. Needs no privileges.
#
#   aarch64/VARIANT.perf.data.zst   perf's recording of programs/tour.c
#   aarch64/VARIANT.core.zst        the kernel's core of programs/parked.c
#   aarch64/root.tar.zst            their programs, and the tables of their libraries and vDSO
#   x86_64/                         one such core and its files
set -euo pipefail

testdata=$(cd "$(dirname "$0")" && pwd)
vm=$testdata/../tests/vm
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

stops=(chain threads signal vdso realigned noreturn)
flags=(-O2 -g -pthread -DROUNDS=20000000 "-ffile-prefix-map=$testdata/programs=.")
sign=-mbranch-protection=standard

# build_aarch64 VARIANT COMPILER...
build_aarch64() {
	local out=$work/aarch64/root/opt/$1 name
	shift
	mkdir -p "$out"
	for name in "${stops[@]}"; do
		"$@" "${flags[@]}" "-Dmain=${name}_main" -c -o "$work/$name.o" "$name.c"
	done
	"$@" "${flags[@]}" -o "$out/tour" tour.c "$work"/*.o
	"$@" "${flags[@]}" -o "$out/parked" parked.c
}

# in_guest MACHINE SYSROOT COMMANDS: the commands may use the functions below.
in_guest() {
	cat - <(echo "$3") <<'GUEST' | "$vm/guest.sh" -r "$2" "$1" "$work/${1%%-*}" -
cp -r root/opt /
cd /tmp
ulimit -c unlimited

# record PROGRAM_VARIANT NAME
record() {
	env -i /usr/bin/perf record --quiet --no-buildid-cache --no-bpf-event -e cpu-clock:u -F 199 \
		--call-graph dwarf -o perf.data -- "/opt/$1/tour"
	mv perf.data "/share/$2.perf.data"
}

# dump_core PROGRAM_VARIANT NAME
dump_core() {
	(env -i "/opt/$1/parked" || true) 2>/dev/null
	mv core "/share/$2.core"
}

save_vdso() {
	range=$(awk '/\[vdso\]/ { print $1 }' /proc/$$/maps)
	start=$((0x${range%-*} / 4096)) end=$((0x${range#*-} / 4096))
	dd if=/proc/$$/mem of=/share/root/vdso.so bs=4096 skip=$start count=$((end - start)) status=none
}
GUEST
}

# store MACHINE SYSROOT LOADER: adds the C library's tables to what the guest left, and compresses it all.
store() {
	local from=$work/$1 to=$testdata/$1 libraries=lib/$1-linux-gnu dump
	install -D -t "$from/root/$libraries" "$2/$libraries"/{libc.so.6,"${3##*/}"}
	mkdir -p "$from/root/${3%/*}"
	ln -sr "$from/root/$libraries/${3##*/}" "$from/root/$3"
	"$testdata/reduce-libraries.sh" "$from/root" "$from"/*.*
	rm -rf "$to"
	mkdir "$to"
	tar -c -C "$from/root" --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 . |
		zstd -q -19 -o "$to/root.tar.zst"
	rm -r "$from/root"
	for dump in "$from"/*; do
		zstd -q -15 <"$dump" >"$to/${dump##*/}.zst"
	done
}

cd "$testdata/programs"
gcc=(aarch64-linux-gnu-gcc -z max-page-size=4096)
build_aarch64 plain "${gcc[@]}" -mbranch-protection=none
build_aarch64 signed "${gcc[@]}" "$sign"
build_aarch64 64k "${gcc[0]}" "$sign" -z max-page-size=65536 -z common-page-size=65536 -z separate-code
build_aarch64 lld clang --target=aarch64-linux-gnu "$sign" -fuse-ld=lld -Qunused-arguments

sysroot=$("$vm/sysroot.sh" aarch64 linux-perf)
# shellcheck disable=SC2016 # the guest expands it
in_guest aarch64 "$sysroot" 'save_vdso
	for variant in plain signed 64k lld; do record $variant $variant; dump_core $variant $variant; done'
in_guest aarch64-no-pauth "$sysroot" 'record signed no-pauth; dump_core signed no-pauth'
store aarch64 "$sysroot" lib/ld-linux-aarch64.so.1

mkdir -p "$work/x86_64/root/opt/plain"
x86_64-linux-gnu-gcc "${flags[@]}" -o "$work/x86_64/root/opt/plain/parked" parked.c
sysroot=$("$vm/sysroot.sh" x86_64 libc6)
in_guest x86_64 "$sysroot" 'dump_core plain plain'
store x86_64 "$sysroot" lib64/ld-linux-x86-64.so.2
