#!/usr/bin/env bash
# remake-python.sh PYTHON...: records programs/calls.py under each, trimmed, with what it printed.
set -euo pipefail

testdata=$(cd "$(dirname "$0")" && pwd)
build=${BUILD:-$testdata/../build}

# The dumps name this folder, so it is the same for everyone.
work=/tmp/unspool-testdata
mkdir -m 700 "$work"
trap 'rm -rf "$work"' EXIT
mkdir -p "$testdata/python"
cp "$testdata/programs/calls.py" "$work"
cd "$work"

for python; do
	version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2] + sys.abiflags)')
	ln -sfn "${python%/bin/*}" home
	llvm-strip -o python "$python"
	env -i "$build/unspool-record" -o - -e syscall:getppid -- sh -c \
		"PYTHONHOME=$work/home exec ./python -S calls.py >truth" >dump
	mkdir -p nowhere
	"$build/unspool" trim dump --comm python --symfs nowhere -o - >"$testdata/python/$version.spool"
	cp truth "$testdata/python/$version.truth"
done
"$build/unspool" check --update "$testdata/python"
