#!/usr/bin/env bash
# usage: run.sh BUILD CORPUS LIBFUZZER-OPTIONS [TARGET...]
# Fuzzes each target in turn, and adds a line for it to CORPUS/log. Fails if any has a finding.
set -euo pipefail

build=$1 corpus=$2
read -ra options <<<"$3"
shift 3
targets=("$@")
[[ $# -gt 0 ]] || mapfile -t targets < <(ls "$build/seeds")
status=0
TIMEFORMAT='%U %S'

for target in "${targets[@]}"; do
	mkdir -p "$corpus/$target"
	inputs=("$corpus/$target" "$build/seeds/$target")
	[[ ! -d tests/fuzz/found/$target ]] || inputs+=("tests/fuzz/found/$target")
	output=$corpus/$target.out
	result='no findings'
	times=$({ time FUZZ_TARGET=$target "$build/fuzzer" -timeout=10 -rss_limit_mb=1024 \
		-print_funcs=0 -print_final_stats=1 -artifact_prefix="$corpus/$target-" "${options[@]}" \
		"${inputs[@]}" >"$output" 2>&1; } 2>&1) || {
		status=1
		result="FAILED, see $output"
		tail -n 80 "$output" >&2
	}
	runs=$(sed -n 's/^stat::number_of_executed_units: *//p' "$output")
	printf '%-9s %5s CPU seconds %9s runs  %s\n' "$target" \
		"$(awk '{ printf "%.0f", $1 + $2 }' <<<"$times")" "$runs" "$result" | tee -a "$corpus/log"
done
exit $status
