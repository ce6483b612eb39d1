#!/usr/bin/env bash
# Remakes the stored x86-64 dumps and their program. Needs root.
# format-v1 is made only if it is absent: it proves that old recordings stay readable.
set -euo pipefail

testdata=$(cd "$(dirname "$0")" && pwd)
recorder=${BUILD:-$testdata/../build}/unspool-record
cases=(chain threads signal vdso syscalls deep hole realigned noreturn paced forks)
flags=(-O2 -g "-ffile-prefix-map=$testdata/programs=.")

# The dumps name this folder, so it is the same for everyone.
work=/tmp/unspool-testdata
mkdir -m 700 "$work"
trap 'rm -rf "$work"' EXIT

# record CASE COMMAND...: with neither the caller's environment nor the machine's name.
record() {
	local dump=$testdata/$1/dump.spool
	shift
	mkdir -p "${dump%/*}"
	(cd "$work" && unshare --uts sh -c 'hostname testdata && exec env -i "$@"' sh \
		"$recorder" --embed none -F 299 -o - -- "$@") >"$work/dump"
	install -m 644 "$work/dump" "$dump"
}

cd "$testdata/programs"
for name in "${cases[@]}"; do
	gcc "${flags[@]}" "-Dmain=${name}_main" -c -o "$work/$name.o" "$name.c"
done
gcc "${flags[@]}" -static -pthread -Wl,--gc-sections -o "$work/cases" cases.c "$work"/*.o
install -D -m 644 "$work/cases" "$testdata/binaries/cases"

for name in "${cases[@]}"; do
	record "$name" ./cases "$name" ./cases chain
done

# record_perf FILE OPTION...
record_perf() {
	local dump=$testdata/perf/$1
	shift
	(cd "$work" && unshare --uts sh -c 'hostname testdata && exec env -i "$@"' sh \
		"$(command -v perf)" record -q -N -e cpu-clock:u -F 199 --call-graph dwarf,1024 \
		--no-bpf-event "$@" -o - -- ./cases threads) | cat >"$work/dump"
	install -D -m 644 "$work/dump" "$dump"
}

record_perf pipe.data -z --buildid-mmap

if [[ ! -e $testdata/format-v1 ]]; then
	gcc "${flags[@]}" -static -nostdlib -Wl,-z,noseparate-code -o "$work/bare" bare.c
	record format-v1 ./bare
	install -m 644 "$work/bare" "$testdata/format-v1/bare"
fi
