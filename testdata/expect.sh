#!/usr/bin/env bash
# Lays each stored dump's binaries beside it and rewrites the expected stacks, for `unspool check`.
set -euo pipefail

cd "$(dirname "$0")"
unspool=${BUILD:-../build}/unspool
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for dump in */dump.spool perf/pipe.data; do
	[[ $dump == format-v1/* || $dump =~ ^(aarch64|arm|i386|riscv64) ]] || ln -sf ../binaries/cases "${dump%/*}"
done
ln -sf ../snapshot/crash core

for machine in aarch64 x86_64; do
	mkdir "$work/$machine"
	tar -xf "$machine/root.tar.zst" -C "$work/$machine"
	rm -rf "$machine/modules"
	for dump in "$machine"/*.{core,data}.zst; do
		[[ ! -e $dump ]] || DEBUGINFOD_URLS='' "$unspool" trim "$dump" --binaries "$work/$machine" \
			--store "$machine/modules" -o - >/dev/null
	done
	# One recording has no build ID for the C library.
	id=$(readelf -n "$work/$machine"/lib/*/libc.so.6 | sed -n 's/.*Build ID: //p')
	ln -s "$id.tables" "$machine/modules/libc.so.6"
	# These come from whatever debug packages this machine has.
	rm -f "$machine"/modules/*.debug-tables
done

"$unspool" check --update .
