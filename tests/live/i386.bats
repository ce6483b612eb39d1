#!/usr/bin/env bats
# i386 programs under this machine's kernel, beside 64-bit ones.
# shellcheck disable=SC2154

load ../live
load ../exits

setup() {
	setup_live
	require_x86_64
	require_program i686-linux-gnu-gcc
}

# replay_alone [OPTION]...: takes nothing from this machine but what the options name.
replay_alone() {
	mkdir -p empty
	replay unspool.spool --symfs empty "$@"
}

@test "both kinds of process in one recording, by either backend" {
	local backend name
	for name in threads signal vdso realigned; do
		compile_32 $name $name.c -DROUNDS=30000000
	done
	compile chain chain.c
	for backend in bpf perf; do
		"$RECORD" --backend $backend -F 999 -- sh -ec './threads; ./signal; ./vdso; ./realigned; ./chain'
		replay_alone
		for name in threads signal realigned; do
			assert_program stacks $name.c
		done
		assert_stacks stacks inner "$MAIN;outer;inner"
		assert_vdso stacks
		"$UNSPOOL" crosscheck unspool.spool
		"$UNSPOOL" trim unspool.spool -o $backend.spool
		assert_equal "$("$UNSPOOL" unwind $backend.spool -f folded)" "$("$UNSPOOL" unwind unspool.spool -f folded)"
	done
}

@test "the perf backend keeps the environment out" {
	compile_32 chain chain.c
	SECRET=$(long_secret) "$RECORD" --backend perf -- ./chain
	run -1 grep -qF "$(long_secret)" <(zstd -dc unspool.spool)
}

@test "an alternate signal stack, and a coroutine" {
	compile_32 switched "$PROGRAMS/switched.c" -DROUNDS=30000000
	"$RECORD" --backend bpf -F 999 -- ./switched
	replay_alone
	assert_all stacks 'leaf == "handler"' '.stop == "root" and (call_path | test("^_start;.*;main;interrupted;.*;handler$"))'
	assert_stacks stacks in_coroutine '[^;]*;coroutine;in_coroutine'
}

@test "system calls go by their own numbers, and a probe finds its arguments on the stack" {
	cat >calls.c <<-'EOF'
		#include <sys/mman.h>
		#include <sys/sdt.h>
		#include <unistd.h>
		__attribute__((noipa)) int probed(int number, const char *text)
		{
			DTRACE_PROBE2(test, here, number, text);
			return access(text, F_OK) + number;
		}
		int main(void) { return probed(-7, "/nowhere") + 8 + !mmap(0, 12345, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
	EOF
	mkdir sys
	cp /usr/include/x86_64-linux-gnu/sys/sdt*.h sys
	compile_32 calls calls.c -I.
	"$RECORD" -e syscall:access -e syscall:mmap -e uprobe:./calls:probed -e usdt:./calls:test:here \
		--string 1@syscall:access --string '2@u*' -- ./calls
	replay_alone --args 2
	assert_all stacks '.event == "syscall:access" and (call_path | contains("probed"))' \
		'.stop == "root" and [.strings[]] == ["/nowhere"] and leaf == "__kernel_vsyscall"'
	assert_all stacks '.event == "syscall:mmap" and (call_path | contains("main;"))' '.args[1] == "0x3039"'
	assert_equal "$(query stacks 'map(select(leaf == "probed") | [.args[0], .strings[]])')" \
		'[["0xfffffff9","/nowhere"],["0xfffffffffffffff9","/nowhere"]]'
}

@test "a crash, and a snapshot by either means" {
	local backend
	compile_32 causes causes.c
	run "$RECORD" -e crash -- ./causes store
	replay_alone --vars --binaries .
	assert_equal "$(query stacks 'map([.signal_code, .stop]) | sort')" '[[null,"root"],[null,"root"],["SEGV_MAPERR","root"]]'
	assert_contains "$(query stacks '.[] | frame("store").variables[1].value')" '"on the heap"'

	compile_32 hung "$PROGRAMS/hung.c" -D_GNU_SOURCE
	start_hung 3
	for backend in bpf perf; do
		record -e snapshot --backend $backend -p "$target"
		assert_equal "$(query stacks 'map(select(.stop == "root").comm) | sort | join(" ")')" \
			"hung locker locker locker poller spinner"
		eventually has_threads "$target" '\) S' 5
	done
}

@test "the variables in a core are those that gdb finds" {
	local level
	for level in -O0 -O2; do
		compile_32 program "$ROOT/tests/cli/programs/variables.c" $level
		env -i "$(command -v gdb)" -q -batch -ex run -ex 'gcore core' ./program
		"$UNSPOOL" unwind core --vars -f jsonl -o stacks
		STACKS=stacks run -0 gdb -q -batch -x "$ROOT/tests/tools/gdb_variables.py" program core
		[[ ${lines[-1]} =~ ^[1-9][0-9]+\ same\ [0-9]+\ stale\ 0\ missing\ 0\ different$ ]]
	done
}

@test "Go" {
	local worker='runtime.goexit;(main.main.[a-z0-9]+;)?main.repeat'
	require_program go
	CGO_ENABLED=0 GOARCH=386 go build -ldflags='-s -w' -o busy "$PROGRAMS/busy.go"
	"$RECORD" --backend bpf -F 999 -- ./busy
	replay_alone
	assert_stacks stacks main.inner "$worker;main.compute;main.inlined;main.inner"
	assert_whole stacks 97
}

@test "code that can't be unwound is named while recording, and so is its function" {
	echo 'void spin(void) { for (int i = 0; i < 300000000; i++) __asm__ volatile(""); }' >spin.c
	gcc -mx32 -O2 -shared -nostdlib -Wl,-z,noseparate-code -o x32.so spin.c
	cat >host.c <<-'EOF'
		#include <fcntl.h>
		#include <stdlib.h>
		#include <sys/mman.h>
		int main(int count, char **words)
		{
			char *code = mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(words[1], O_RDONLY), 0);
			((void (*)(void))(code + strtol(words[2], 0, 16)))();
		}
	EOF
	compile host host.c
	run -0 "$RECORD" -- ./host "$PWD/x32.so" "$(nm x32.so | sed -n 's/ T spin//p')"
	assert_contains "$output" "runs code of an ABI that can't be unwound, in $PWD/x32.so"
	replay_alone
	assert_stacks stacks spin spin unsupported_abi
}

@test "calls are timed, however they are left" {
	compile_32 exits "$PROGRAMS/exits.c" -msse2
	"$RECORD" --returns -e 'uprobe:./exits:by_*' ./exits >truth
	replay_alone
	assert_every_exit truth
}
