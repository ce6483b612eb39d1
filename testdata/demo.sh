#!/usr/bin/env bash
# Records a small program and prints its stacks. If it may not use BPF, it replays a stored dump.
set -euo pipefail

testdata=$(dirname "$0")
build=${BUILD:-build}
dump=$build/demo/chain.spool

show() {
	printf '\n$ %s\n' "$*" >&2
	"$@"
}

mkdir -p "$build/demo"
rm -f "$dump"
show "${CC:-cc}" -O2 -g -o "$build/demo/chain" "$testdata/programs/chain.c"
if show "$build/unspool-record" --backend bpf -o "$dump" -- "$build/demo/chain"; then
	input=("$dump")
else
	echo "Could not record with BPF here, so this replays a stored dump of the same program." \
		"To record, try: sudo make demo"
	input=("$testdata/chain/dump.spool" --binaries "$testdata/binaries")
fi
show "$build/unspool" unwind "${input[@]}" -o "$build/demo/chain.txt"
show head -n 20 "$build/demo/chain.txt"
show "$build/unspool" unwind "${input[@]}" -f folded
show "$build/unspool" unwind "${input[@]}" -o "$build/demo/chain.html"
echo "Open $build/demo/chain.html in a browser to see the flame graph."
