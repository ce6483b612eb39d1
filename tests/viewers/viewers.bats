#!/usr/bin/env bats
# Other people's viewers read what we write. `make test-viewers` fetches them into $VIEWERS.

load ../helpers

speedscope() {
	local file=$PWD/$1
	cd "$ROOT" && timeout 120 python3 -B -m tests.viewers.speedscope \
		"$VIEWERS/lib/node_modules/speedscope/dist/release/index.html" "$file"
}

# total TABLE FUNCTION: over all tracks.
total() {
	awk -F'\t' -v name="$2" '$2 == name { sum += $3 } END { printf "%.6f\n", sum }' "$1"
}

# assert_near ACTUAL EXPECTED SHARE
assert_near() {
	jq -en "$2 > 0 and ($1 / $2 - 1 | fabs) <= $3" >/dev/null || fail "expected: $2; actual: $1"
}

@test "the page works in Firefox" {
	require_program firefox-esr
	cd "$ROOT"
	PAGE_BROWSER=firefox timeout 600 python3 -B -m unittest tests.page.page_test
}

@test "speedscope has the waits, calls and CPU time of a trace" {
	require_root
	"$RECORD" -o dump.spool -e cpu -e offcpu -e runqueue -e syscall:clock_nanosleep --returns -- python3 -c '
import time
for _ in range(50):
    sum(range(10**6))
    time.sleep(0.01)'
	"$UNSPOOL" unwind dump.spool -o out.trace
	"$UNSPOOL" unwind dump.spool -o out.jsonl
	(speedscope out.trace) >table
	assert_near "$(total table '[blocked]')" "$(query out.jsonl 'map(select(.event == "offcpu").weight) | add / 1e3')" 0.001
	grep $'clock_nanosleep.*\t_start\t' table >calls
	assert_near "$(total calls _start)" "$(query out.jsonl 'map(.duration_ns // 0) | add / 1e3')" 0.001
	assert_near "$(total calls _start)" 500000 0.2
	grep -v $'clock_nanosleep.*\t.*\t' table >own
	assert_near "$(total own _start)" "$(query out.jsonl 'map(select((.duration_ns | not) and .stop == "root").weight) | add / 1e3')" 0.05
}

@test "speedscope has the names of perf-script, those made of addresses too" {
	require_root
	compile program chain.c -s
	"$RECORD" -o dump.spool -- ./program
	"$UNSPOOL" unwind dump.spool -o out.perf
	(speedscope out.perf) >table
	diff <(cut -f2 table | sort -u) <("$UNSPOOL" top dump.spool --json | jq -r '.events[].rows[].name' | sort -u)
	grep -q 'program+0x' table
}

@test "Go's pprof has the totals of top, and its compiler optimizes by the profile" {
	require_root
	export PATH=$VIEWERS/bin:$PATH GOCACHE=$PWD/cache GOTOOLCHAIN=local GOFLAGS=-mod=mod GOPROXY=off
	unset GOROOT
	cp "$ROOT/tests/live/programs/busy.go" .
	go build -o program busy.go
	"$RECORD" -o dump.spool -- ./program
	"$UNSPOOL" unwind dump.spool -o out.pprof
	go tool pprof -top -sample_index=samples -nodefraction=0 out.pprof |
		awk '$6 ~ /^main\./ { print $6, $1, $4 }' | sort >theirs
	"$UNSPOOL" top dump.spool --json |
		jq -r '.events[].rows[] | select(.name | startswith("main.")) | "\(.name) \(.self) \(.total)"' | sort | diff - theirs
	go build -pgo out.pprof -gcflags=-d=pgodebug=1 -o optimized busy.go 2>decisions
	grep 'hot-node enabled' decisions
}
