#!/usr/bin/env bash
# Records a Python program and a crash, and shows what is in them. Without BPF it shows stored dumps.
set -euo pipefail

testdata=$(dirname "$0")
build=${BUILD:-build}
out=$build/demo
unspool=$build/unspool

show() {
	printf '\n$ %s\n' "$*" >&2
	"$@"
}

rm -rf "$out"
mkdir -p "$out"
if show "$build/unspool-record" --backend bpf -o "$out/python.spool" -- \
	/usr/bin/python3 "$testdata/programs/orders.py"; then
	profile=$out/python.spool
	crash=("$out/crash.spool")
	show "${CC:-cc}" -O2 -g -pthread -o "$out/causes" "$testdata/programs/causes.c"
	# Its exit status is that of the crash.
	(ulimit -c 0 && show "$build/unspool-record" -e crash -o "$out/crash.spool" -- "$out/causes" store) || true
else
	echo "Could not record with BPF here, so these are stored dumps. To record, try: sudo make demo"
	profile=$testdata/python/3.11.spool
	crash=("$testdata/core/kernel.zst" --binaries "$testdata/core")
fi
show "$unspool" top "$profile" -n 12
show "$unspool" unwind "$profile" -o "$out/python.html"
show "$unspool" unwind "${crash[@]}" --signal any --no-kernel --vars
printf '\nOpen %s in a browser for the flame graph of Python and C together.\n' "$out/python.html"
