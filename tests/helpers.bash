# shellcheck shell=bash
# What the bats files share. Each starts with `load ../helpers`, or with `load ../live` if it records.
# A test runs in an empty folder, and must pass beside other tests and other recorders.
# In tests/cli, one that takes over half a second has the tag "slow", which `make test-quick` omits.

bats_require_minimum_version 1.5.0

ROOT=$(cd "${BASH_SOURCE[0]%/*}/.." && pwd)
UNSPOOL=${BUILD:-$ROOT/build}/unspool
RECORD=${BUILD:-$ROOT/build}/unspool-record
TESTDATA=$ROOT/testdata
export ROOT UNSPOOL RECORD TESTDATA
export XDG_CACHE_HOME=$BATS_RUN_TMPDIR/cache
unset DEBUGINFOD_URLS SUDO_UID SUDO_GID

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	end_background
}

# Ends the processes whose ids a test has put in these variables.
end_background() {
	local pid
	for pid in ${recorder:-} ${target:-}; do
		kill -9 "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	recorder='' target=''
}

# fail MESSAGE
fail() {
	echo "$*" >&2
	return 1
}

# unavailable REASON: skips the test. In CI that would hide it, so there it fails.
unavailable() {
	if [[ ${CI:-} == true ]]; then
		fail "cannot run: $*"
	else
		skip "$*"
	fi
}

require_root() {
	((EUID == 0)) || unavailable "recording needs root"
}

# require_program NAME
require_program() {
	command -v "$1" >/dev/null || unavailable "$1 is not installed"
}

require_x86_64() {
	[[ $(uname -m) == x86_64 ]] || skip "only for x86-64"
}

# skip_under_asan REASON: CI allows it, as it also runs the test without the sanitizer.
skip_under_asan() {
	if grep -q __asan_init "$RECORD"; then skip "AddressSanitizer $*"; fi
}

# eventually COMMAND...: waits up to a minute for it to succeed. With the next two, it also runs in
# busybox's shell.
eventually() {
	local deadline=$(($(date +%s) + 60))
	until "$@"; do
		[ "$(date +%s)" -lt $deadline ] || fail "never happened: $*" || return
		sleep 0.03
	done
}

# has_threads PID PATTERN COUNT: so many lines of the threads' stat files match.
has_threads() {
	[ "$(cat "/proc/$1"/task/*/stat | grep -cE "$2")" = "$3" ]
}

# is_asleep PID: its first thread is.
is_asleep() {
	grep -q '^State:.S' "/proc/$1/status"
}

# compile OUT SOURCE [FLAG]...: builds C or C++ with $TEST_CC or gcc, at -O2 -g unless told
# otherwise. A SOURCE without a slash that isn't in the current folder is in testdata/programs.
compile() {
	local out=$1 source=$2 libraries=()
	shift 2
	[[ $source == */* || $source == - || -e $source ]] || source=$TESTDATA/programs/$source
	[[ $source != *.cc ]] || libraries=(-lstdc++)
	"${TEST_CC:-gcc}" -O2 -g -pthread -o "$out" "$source" "$@" "${libraries[@]}"
}

# compile_32 OUT SOURCE [FLAG]...: for i386, against the cross compiler's C library.
compile_32() {
	local folder=/usr/i686-linux-gnu/lib
	TEST_CC=i686-linux-gnu-gcc compile "$@" "-Wl,--dynamic-linker=$folder/ld-linux.so.2,-rpath=$folder"
}

# Too long for the vector registers, which carry pieces of any string onto a program's own stack.
long_secret() {
	seq -s- 1000 1150
}

# build_id FILE
build_id() {
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
	[[ $1 == "$2" ]] || fail "expected: $2"$'\n'"  actual: $1"
}

# assert_contains TEXT PART
assert_contains() {
	[[ $1 == *"$2"* ]] || fail "expected to find: $2"$'\n'"in: $1"
}

# replay INPUT [OPTION]...: leaves the stacks in the file `stacks`. A file may set the array
# REPLAY_OPTIONS.
replay() {
	"$UNSPOOL" unwind -f jsonl -o stacks "${REPLAY_OPTIONS[@]}" "$@"
}

# sum [FILE]...: of the last word of each line.
sum() {
	awk '{ sum += $NF } END { printf "%.0f\n", sum }' "$@"
}

# query JSONL FILTER [JQ_OPTION]...: runs FILTER on the array of samples, with tests/stacks.jq.
query() {
	jq -L "$ROOT/tests" -rcs "${@:3}" "include \"stacks\"; $2" "$1"
}

# assert_stacks JSONL FUNCTION PATTERN [STOP]: some samples were taken in FUNCTION, and each of them
# ends with STOP (root by default) and has a path that the regular expression matches in full. A
# path is the names of the user frames, outermost first, joined by semicolons; "?" has no name.
assert_stacks() {
	local wrong
	# shellcheck disable=SC2016
	wrong=$(query "$1" 'map(select(leaf // "" | . == $function or startswith($function + "(")))
		| if length == 0 then "no sample in \($function)"
		  else map(select(.stop != $stop or (call_path | test("^(\($pattern))$") | not))
			| "\(.stop): \(call_path)") | unique[] end' \
		--arg function "$2" --arg pattern "$3" --arg stop "${4:-root}") || return
	[[ -z $wrong ]] || fail "expected ${4:-root}: $3"$'\n'"${wrong:0:4000}"
}

# The frames of the C library, whose names depend on its version and on its debug files.
# shellcheck disable=SC2034
{
	LIBC='(\?|_[^;]*)'
	MAIN="_start;($LIBC;){1,3}main"
	THREAD='(\?|_*clone3?|__GI_+clone3?|_*thread_start);(\?|start_thread)'
}

# assert_program JSONL SOURCE: checks the "expect:" lines of a file in testdata/programs. The last
# frame of each line picks the samples that it is about.
assert_program() {
	local patterns pattern leaf
	patterns=$(sed -n 's/^ \* expect: //p' "$TESTDATA/programs/$2")
	[[ -n $patterns ]] || fail "$2 expects nothing" || return
	while read -r pattern; do
		leaf=${pattern%'[^;]*'}
		leaf=${leaf##*[;\}]}
		pattern=${pattern//MAIN/"$MAIN"}
		pattern=${pattern//THREAD/"$THREAD"}
		assert_stacks "$1" "$leaf" "${pattern//LIBC/"$LIBC"}" || return
	done <<<"$patterns"
}

# assert_vdso JSONL: of vdso.c. On i386, the system calls before and after main are in the vDSO too.
assert_vdso() {
	local in_vdso='.comm == "vdso" and user_frames[0].module == "[vdso]"'
	assert_all "$1" "$in_vdso" '.stop == "root"' &&
		assert_all "$1" "$in_vdso"' and (leaf != "__kernel_vsyscall" or (call_path | contains(";main;")))' \
			'call_path | contains(";main;ask_time;")'
}

# assert_whole JSONL PERCENT: of the samples with a user stack, at least so many end in root.
assert_whole() {
	local counts
	counts=$(query "$1" 'map(select(.stop != "no_user_stack")) | "\(map(select(.stop == "root")) | length) \(length)"')
	echo "# $1: ${counts/ / of } stacks are whole" >&3
	awk -v least="$2" '{ exit !($2 && 100 * $1 / $2 >= least) }' <<<"$counts" ||
		fail "$(query "$1" 'map(select(.stop != "root") | "\(.stop): \(call_path)") | unique[]')"
}

# assert_all JSONL SELECTION CONDITION: jq filters. Some samples are selected, and all pass.
assert_all() {
	local wrong
	wrong=$(query "$1" "map(select($2))
		| if length == 0 then \"no such sample\" else map(select(($3) | not))[:1][] end") || return
	[[ -z $wrong ]] || fail "expected $3"$'\n'"${wrong:0:4000}"
}
