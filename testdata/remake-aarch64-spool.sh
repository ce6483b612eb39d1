#!/usr/bin/env bash
# Remakes aarch64-spool/: a recording of programs/threads.c on a Cortex-A72, and the program.
set -euo pipefail

testdata=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cp "${BUILD:-$testdata/../build}/static-aarch64/unspool-record" "$work"
cd "$testdata/programs"
aarch64-linux-gnu-gcc -O2 -g -DROUNDS=20000000 "-ffile-prefix-map=$PWD=." -static -pthread -Wl,--gc-sections \
	-o "$work/threads" threads.c
echo 'env -i ./unspool-record --backend bpf -F 199 -o - -- ./threads >dump.spool' |
	"$testdata/../tests/vm/guest.sh" aarch64-no-pauth "$work" -
install -D -m 644 -t "$testdata/aarch64-spool" "$work"/{dump.spool,threads}
