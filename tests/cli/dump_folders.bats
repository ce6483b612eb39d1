#!/usr/bin/env bats
# Android offline snapshots, as tools write them and as people type them.

load ../helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp -r "$TESTDATA/snapshot" shot
}

# whole [INPUT] [OPTION]...: the snapshot gives the main thread of crash.c.
whole() {
	"$UNSPOOL" unwind "${@:-shot}" -f jsonl -o stacks
	assert_stacks stacks park "$MAIN;park"
}

# stops REASON
stops() {
	run -0 "$UNSPOOL" unwind shot -f jsonl -o stacks
	assert_equal "$(query stacks 'map(.stop)[]')" "$1"
}

# refused MESSAGE
refused() {
	run -1 "$UNSPOOL" unwind shot
	assert_contains "$output" "$1"
}

@test "the folder, or a file in it" {
	whole shot/
	whole shot/stack.data
	cd shot
	whole regs.txt
}

@test "a byte order mark, CRLF, capitals, blank lines, comments and a title" {
	sed -i 's/: \(.*\)/ = 0x\1 # noted/; s/.*/\U&\r\n/; 1s/^/\xef\xbb\xbf/' shot/regs.txt
	sed -i 's/ 00:00 0 //; s/$/\r/; 1i Maps of the crash\n# a comment\n1000-2000 ---p 0 00:00 0' shot/maps.txt
	run -0 whole
	assert_contains "$output" "maps.txt:1: skipped"
}

@test "registers pasted from gdb or from a tombstone" {
	local name value
	while IFS=': ' read -r name value; do
		printf '%-15s0x%s  %d\n' "$name" "$value" "0x$value"
	done <"$TESTDATA/snapshot/regs.txt" >shot/regs.txt
	echo 'eflags 0x246 [ PF ZF IF ]' >>shot/regs.txt
	whole
	tr -d : <"$TESTDATA/snapshot/regs.txt" | paste - - - - >shot/regs.txt
	whole
}

@test "mistakes are named with their file and line" {
	printf 'rsp: 10\r\n\r\nrip: 40g0\r\n' >shot/regs.txt
	refused 'shot: regs.txt:3: "40g0" is not a hexadecimal number'
	echo 'rip: 40 1728' >shot/regs.txt
	refused 'regs.txt:1: "1728" follows the value of rip'
	printf 'rip: 1\nrip: 2\n' >shot/regs.txt
	refused 'regs.txt:2: rip already has another value'
	printf 'rip: 1\nx0: 2\n' >shot/regs.txt
	refused 'regs.txt:2: x0 is of another architecture'
	echo 'rsp: 10' >shot/regs.txt
	refused 'regs.txt has no program counter'
	iconv -t UTF-16 "$TESTDATA/snapshot/regs.txt" >shot/regs.txt
	refused 'save it as UTF-8'
	cp "$TESTDATA/snapshot/regs.txt" shot
	echo '9000-7000 r-xp 0 libc.so' >>shot/maps.txt
	refused 'maps.txt:5: "9000-7000 r-xp 0 libc.so" is not a map'
	rm shot/maps.txt
	refused 'maps.txt is missing'
}

@test "registers of another machine than the code's are not unwound" {
	local registers
	for registers in 'eip: 401728' $'r7: 1\npc: 401728' $'pc: 401728\nra: 1'; do
		echo "$registers" >shot/regs.txt
		stops unsupported_abi
	done
}

@test "several stack files, in any order and overlapping" {
	local sp
	sp=$(sed -n 's/^rsp: //p' shot/regs.txt)
	head -c 40 shot/stack.data >shot/stack2.data
	python3 -c "import sys; sys.stdout.buffer.write((0x$sp + 20).to_bytes(8, 'little'))" >shot/stack0.data
	tail -c +29 shot/stack.data >>shot/stack0.data
	rm shot/stack.data
	whole
}

@test "a stack file without its address" {
	tail -c +9 "$TESTDATA/snapshot/stack.data" >shot/stack.data
	run -0 "$UNSPOOL" unwind shot
	assert_contains "$output" "no stack file holds the stack pointer"
	printf abc >shot/stack.data
	refused "stack.data must start with the address"
}

@test "a file that is compressed, linked, or mapped by its path on the device" {
	sed -i 's|crash|/system/bin/crash|' shot/maps.txt
	whole
	gzip shot/crash
	whole
	mkdir shot/common
	mv shot/crash.gz shot/common/stored.gz
	stops module_missing
	echo 'common/stored /system/bin/crash' >shot/links.txt
	whole
}

@test "a file inside another" {
	{ head -c 16384 /dev/zero && cat shot/crash; } >shot/base.apk
	sed -i 's/r-xp 1000 \(.*\)crash/r-xp 5000 \1base.apk/' shot/maps.txt
	whole
	gzip shot/base.apk
	whole
}

@test "libraries may be shared between snapshots, but an absolute path is not this machine's" {
	local path
	mkdir shot-common
	mv shot/crash shot-common
	ln -s ../shot-common/crash shot/symbolic
	echo '../shot-common/crash listed' >shot/links.txt
	for path in symbolic listed ../shot-common/crash; do
		sed "s|crash|$path|" "$TESTDATA/snapshot/maps.txt" >shot/maps.txt
		whole
	done
	sed "s|crash|$PWD/shot-common/crash|" "$TESTDATA/snapshot/maps.txt" >shot/maps.txt
	stops module_missing
	whole shot --binaries shot-common
}
