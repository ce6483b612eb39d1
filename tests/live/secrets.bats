#!/usr/bin/env bats
# Arguments and the environment stay out of recordings, and a program's data out of others' reach.

load ../live

setup() {
	setup_live
	umask 022
	PASSWORDS=(-pSECRET1 --password SECRET2 postgres://bob:SECRET3@db/x -u bob:SECRET4 --token=SECRET5)
}

command_of() {
	"$UNSPOOL" info "$1" --json | jq -r .command
}

# assert_mode MODE FILE...
assert_mode() {
	assert_equal "$(stat -c '%n %a' "${@:2}")" "$(printf "%s $1\n" "${@:2}")"
}

# pieces: counts the runs of long_secret in the input that are longer than a vector register holds.
pieces() {
	LC_ALL=C grep -aoE '(1[01][0-9]{2}-){14,}' | wc -l
}

# assert_discreet SPOOL
assert_discreet() {
	zstd -dc "$1" >content
	assert_equal "$1: $(pieces <content)" "$1: 0"
}

compile_crasher() {
	compile crasher "$PROGRAMS/environment.c" -D_GNU_SOURCE "$@"
	CRASHER=(env -i "SECRET=$(long_secret)" ./crasher)
}

@test "a recording and its page have arguments only if they were asked for" {
	echo 'sleep 0.05' >run.sh
	"$RECORD" -o names.spool -- env KEY=SECRET0 sh -e run.sh "${PASSWORDS[@]}"
	assert_equal "$(command_of names.spool)" "env sh run.sh"
	"$UNSPOOL" unwind names.spool -o names.html
	run -1 grep -c SECRET names.html
	assert_mode 644 names.html

	"$RECORD" -o whole.spool --keep-arguments -- sh run.sh 'two words' "${PASSWORDS[@]}"
	"$UNSPOOL" pack whole.spool -o packed.spool
	assert_equal "$(command_of packed.spool)" "sh run.sh 'two words' ${PASSWORDS[*]}"
	"$UNSPOOL" unwind whole.spool -o whole.html
	grep -q SECRET3 whole.html
	assert_mode 600 whole.html
}

@test "what info writes is private if it shows arguments" {
	"$RECORD" -o names.spool -- true SECRET
	"$RECORD" -o whole.spool --keep-arguments -- true SECRET
	"$UNSPOOL" info names.spool >names.txt
	"$UNSPOOL" info whole.spool >whole.txt
	"$UNSPOOL" info whole.spool --json >whole.json
	assert_mode 644 names.txt
	assert_mode 600 whole.txt whole.json
}

@test "names are read as they were recorded, even one that looks like a wrapper's number" {
	ln -s "$(type -P sleep)" 7z
	PATH=$PWD:$PATH "$RECORD" -o out.spool -- timeout 5 7z 0
	"$UNSPOOL" pack out.spool -o packed.spool
	assert_equal "$(command_of out.spool), $(command_of packed.spool)" "timeout 7z, timeout 7z"
}

@test "a process with a title is named by its file" {
	local title
	for title in 'worker --password SECRET' worker-SECRET; do
		(exec -a "$title" sleep 60) 3>&- &
		target=$!
		eventually grep -qx sleep /proc/$target/comm
		"$RECORD" -o out.spool -e snapshot -p $target
		assert_equal "$(command_of out.spool)" "$(readlink /proc/$target/exe)"
		"$RECORD" -o out.spool -e snapshot -p $target --keep-arguments
		assert_contains "$(command_of out.spool)" "$title"
		kill $target
		target=
	done
}

@test "perf.data shows no arguments, and is packed without them or the environment" {
	require_program perf
	compile chain chain.c
	# A random gap below the text may be an absent page, at which the kernel's copy would end.
	setarch -R env -i "PATH=$PATH" "SECRET=$(long_secret)" perf record -qN -e cpu-clock -F 500 \
		--call-graph dwarf,32768 -o perf.data ./chain "$(long_secret)" "${PASSWORDS[@]}"
	(($(pieces <perf.data) > 4))
	[[ $(command_of perf.data) == *perf*" record ./chain" ]]
	"$UNSPOOL" pack perf.data -o packed.spool
	assert_discreet packed.spool
	run -1 grep -ac SECRET3 content
	assert_equal "$("$UNSPOOL" unwind packed.spool -f folded)" "$("$UNSPOOL" unwind perf.data -f folded)"
}

@test "a core and a minidump are packed without the arguments and the environment" {
	local dump
	require_program gdb
	require_program lldb-19
	compile_crasher
	gdb -batch -nx -ex run -ex 'gcore core' --args "${CRASHER[@]}" plain "$(long_secret)" >log 2>&1
	env -i "SECRET=$(long_secret)" "$(command -v lldb-19)" -b -o run \
		-k 'process save-core --plugin-name=minidump --style=stack minidump' -k quit \
		./crasher plain "$(long_secret)" >log 2>&1 || true
	for dump in core minidump; do
		(($(pieces <$dump)))
		"$UNSPOOL" pack $dump -o $dump.spool
		assert_discreet $dump.spool
		"$UNSPOOL" unwind $dump.spool -o stacks.jsonl
		assert_stacks stacks.jsonl crash "$MAIN;crash"
	done
}

@test "a crash keeps the environment out, on any stack and wherever the program has moved it" {
	local way libraries=/usr/i686-linux-gnu/lib
	compile_crasher
	for way in thread handler coroutine setenv title prctl 32-bit; do
		if [[ $way == 32-bit ]]; then
			[[ $(uname -m) == x86_64 ]] || break
			TEST_CC=i686-linux-gnu-gcc compile_crasher "-Wl,--dynamic-linker=$libraries/ld-linux.so.2,-rpath=$libraries"
		fi
		run -139 "$RECORD" -e crash --embed none -o $way.spool -- "${CRASHER[@]}" ${way/32-bit/title} "$(long_secret)"
		assert_discreet $way.spool
		grep -aq "the program's own" content
	done
}

@test "variables, registers and the words that explain reads are their owner's alone" {
	local option
	compile_crasher
	run -139 "$RECORD" -e crash -o crash.spool -- "${CRASHER[@]}" plain
	for option in --vars --registers --args=1; do
		rm -f new.txt
		install -m 666 /dev/null old.jsonl
		install -m 666 /dev/null redirected
		"$UNSPOOL" unwind crash.spool $option -o new.txt
		"$UNSPOOL" unwind crash.spool $option -o old.jsonl
		"$UNSPOOL" unwind crash.spool $option >redirected
		assert_mode 600 new.txt old.jsonl redirected
	done
	"$UNSPOOL" explain crash.spool >explained
	assert_mode 600 explained

	echo earlier >log
	"$UNSPOOL" unwind crash.spool --vars >>log
	"$UNSPOOL" unwind crash.spool -o plain.txt
	"$UNSPOOL" unwind crash.spool >plain
	"$UNSPOOL" crashes crash.spool -o crashes.txt
	"$UNSPOOL" trim crash.spool -o trimmed.spool
	assert_mode 644 log plain.txt plain crashes.txt trimmed.spool
	(umask 027 && "$UNSPOOL" unwind crash.spool -o group.txt)
	assert_mode 640 group.txt
}

@test "so are strings and returned values, in the outputs that show them" {
	local by format
	mkdir in
	"$RECORD" -o in/strings.spool -e syscall:openat --string 2 -- cat /dev/null
	"$RECORD" -o in/values.spool -e syscall:openat --returns -- cat /dev/null
	"$RECORD" -o in/plain.spool -e syscall:openat -- cat /dev/null
	for format in text jsonl; do
		"$UNSPOOL" batch in -o $format -f $format
		grep -q /dev/null $format/results/strings.*
		assert_mode 600 $format/results/{strings,values}.*
		assert_mode 644 $format/results/plain.* $format/m*
	done
	"$UNSPOOL" unwind in/plain.spool in/strings.spool -o late.txt
	"$UNSPOOL" trim in/values.spool -o trimmed.spool
	assert_mode 600 late.txt trimmed.spool
	for by in string arg:1 returned; do
		"$UNSPOOL" top in/strings.spool --by $by -o top-$by.txt
		"$UNSPOOL" diff in/strings.spool in/values.spool --by $by -o diff-$by.json
		assert_mode 600 top-$by.txt diff-$by.json
	done

	"$UNSPOOL" top in/strings.spool --by process -o shared.top
	for format in folded html pprof trace perf-script; do
		"$UNSPOOL" unwind in/strings.spool -f $format -o shared.$format
		[[ $(gzip -dcf shared.$format | grep -ac /dev/null) == 0 ]]
	done
	assert_mode 644 shared.*
}

@test "an output is private while it is being written" {
	"$RECORD" -o dump.spool -e syscall:openat -- cat /dev/null
	mkfifo input
	"$UNSPOOL" unwind input -o out.txt 3>&- &
	eventually eval 'assert_mode 600 .unspool-*'
	cat dump.spool >input
	wait $!
	assert_mode 644 out.txt
}
