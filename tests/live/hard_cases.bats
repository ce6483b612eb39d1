#!/usr/bin/env bats
# Code and files of the kinds that break unwinders, on x86-64.

load ../live
load ../travel

setup() {
	setup_live
	require_x86_64
}

# awkward PLACE [COMPILER_FLAG]...
awkward() {
	compile program "$PROGRAMS/awkward.c" -I"$ROOT" "${@:2}"
	record -- ./program "$1"
}

# The chain is whole, and by call frame information alone.
check_chain() {
	record -- ./program
	assert_program stacks chain.c
	assert_all stacks 'leaf == "inner"' 'all(user_frames[1:][]; .method == "cfi")'
	"$UNSPOOL" crosscheck out.spool
	replay out.spool --engine libdw
	assert_program stacks chain.c
}

@test "only .debug_frame, plain and compressed" {
	local method
	for method in none zlib zlib-gnu zstd; do
		compile program chain.c -fno-asynchronous-unwind-tables
		objcopy --compress-debug-sections="$method" program
		check_chain
	done
}

@test "only .debug_frame, in a debug file" {
	compile program chain.c -fno-asynchronous-unwind-tables
	objcopy --only-keep-debug program program.debug
	objcopy --strip-all --add-gnu-debuglink=program.debug program
	check_chain
}

@test "only .debug_frame, in .gnu_debugdata" {
	compile program chain.c -fno-asynchronous-unwind-tables
	objcopy --only-keep-debug program mini
	objcopy --strip-debug --keep-section=.debug_frame mini
	xz mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz program
	record -- ./program
	assert_stacks stacks inner "$MAIN;outer;inner"
	assert_all stacks 'leaf == "inner"' 'all(user_frames[1:][]; .method == "cfi")'
}

@test "the segment layouts of each linker" {
	local linker
	for linker in bfd lld mold; do
		compile program chain.c -fuse-ld="$linker" -Wl,-z,max-page-size=65536
		check_chain
	done
}

# unwind_steps COUNT: each of the instructions after the program's int3, from its call on.
unwind_steps() {
	local step commands=(-ex run) cores=()
	for step in $(seq "$1"); do
		commands+=(-ex stepi -ex "gcore core.$step")
		cores+=("core.$step")
	done
	gdb -nx -batch -iex 'set debuginfod enabled off' "${commands[@]}" ./program >gdb.log 2>&1
	"$UNSPOOL" unwind "${cores[@]}" -f jsonl -o stacks 2>log
}

assert_steps_lead_to_main() {
	unwind_steps "$1"
	assert_all stacks true '.stop == "root" and user_frames[1].function == "main"'
	assert_all stacks true 'user_frames[1].method != "frame_pointer"'
}

compile_i386() {
	local libraries=/usr/i686-linux-gnu/lib
	TEST_CC=i686-linux-gnu-gcc compile "$@" -Wl,-rpath,$libraries,--dynamic-linker,$libraries/ld-linux.so.2
}

@test "each instruction of each linker's lazy PLT" {
	require_program gdb
	local linker
	echo 'int main(void) { __asm__ volatile("int3; call getpid@PLT"); }' >calls.c
	for linker in {bfd,lld,mold}:lazy lld:retpolineplt; do
		compile program calls.c -O0 -fuse-ld="${linker%:*}" -Wl,-z,lazy,-z,"${linker#*:}"
		assert_steps_lead_to_main 12
	done
}

@test "each instruction of i386's lazy PLT with retpolines" {
	require_program gdb
	require_program i686-linux-gnu-gcc
	local kind
	# The call in C has the compiler point ebx at the GOT, and aligns the stack.
	echo 'int getppid(void); int main(void) { getppid(); __asm__ volatile("int3; call getpid@PLT"); }' >calls.c
	ln -s "$(command -v ld.lld)" .
	for kind in -pie -no-pie; do
		compile_i386 program calls.c -O0 "$kind" -B. -fuse-ld=lld -Wl,-z,lazy,-z,retpolineplt
		assert_steps_lead_to_main 22
	done
}

@test "gcc's retpoline for a call or a goto leads to no stale return address" {
	require_program gdb
	require_program i686-linux-gnu-gcc
	local compiler flags=(-O2 -fno-pie -no-pie -fcf-protection=none) tables
	cat >jumps.c <<-'EOF'
		#define APART __attribute__((noinline))
		int one = 1, seen;
		APART int leaf(int x) { return (seen = x) + 1; }
		int (*pointer)(int) = leaf;
		APART int earlier(void) { volatile int local[1] = {1}; return leaf(one) + local[0]; }
		APART int caller(void) { return pointer(one) + 1; }
		APART int jumper(int i) { static void *labels[] = {&&a, &&b}; volatile int local[3];
			local[0] = leaf(i); goto *labels[i];
			a: return local[0] + 2; b: return local[0] + seen; }
		APART int middle(void) { int sum = earlier(); return sum + CALL; }
		int main(void) { __asm__ volatile("int3; call middle" : : : "eax", "ecx", "edx", "memory"); }
	EOF
	for compiler in compile compile_i386; do
		for tables in -f{,no-}asynchronous-unwind-tables; do
			$compiler program jumps.c "${flags[@]}" -g0 "$tables" -mindirect-branch=thunk '-DCALL=jumper(one)'
			unwind_steps 40
			assert_stacks stacks jumper "$MAIN;middle;jumper"
			assert_all stacks 'leaf // "" | test("indirect_thunk")' 'call_path | test(";main;middle;jumper;[^;]*$")'
			$compiler program jumps.c "${flags[@]}" -g0 "$tables" -mindirect-branch=thunk '-DCALL=caller()'
			unwind_steps 30
			assert_all stacks 'leaf // "" | test("indirect_thunk")' 'call_path | test(";main;middle;caller;[^;]*$")'
		done
		# gcc's own CFI is wrong in an inlined one, and its call of that is a frame.
		$compiler program jumps.c "${flags[@]}" -g0 "$tables" -mindirect-branch=thunk-inline '-DCALL=caller()'
		unwind_steps 30
		assert_stacks stacks caller "$MAIN;middle(;caller){1,2}"
	done
}

# compile_dispatchers COMPILER [FLAG]...: they use a retpoline for a call, a tail call, and a goto
# with a frame and without.
compile_dispatchers() {
	cat >dispatch.c <<-'EOF'
		#define APART __attribute__((noipa))
		#define JUMP(i) static void *labels[] = {&&a, &&b}; goto *labels[i]; a: seen++; b:
		#ifndef PADDING
		#define PADDING ""
		#endif
		int seen;
		APART int nothing(int x) { return x; }
		int (*pointer)(int) = nothing;
		APART int tail(int x) { return pointer(x); }
		APART int calls(int x) { return tail(pointer(x)) + 1; }
		APART int framed(int i) { volatile int local[3]; local[0] = nothing(i); JUMP(i) return local[0]; }
		APART int frameless(int i) { JUMP(i) __asm__ volatile(PADDING); return i; }
		APART int middle(void) { return frameless(framed(calls(0))) + 1; }
		int main(void) { __asm__ volatile("int3"); return middle() + 1; }
		#ifdef BULK
		void bulk(void) { __asm__(".fill 5000000, 1, 0x90"); }
		#endif
	EOF
	"$1" program dispatch.c -g0 -fno-pie -no-pie -fcf-protection=none -mindirect-branch=thunk "${@:2}"
}

# Each of a retpoline's three instructions, in the order in which the program comes to them.
assert_dispatchers_are_callers() {
	assert_equal "$(query "$1" 'map(select(leaf // "" | test("indirect_thunk"))
		| "\(.stop) \(call_path | sub(".*;main;"; "") | sub(";[^;]*$"; ""))")[]')" \
		"$(printf 'root middle;%s\n' calls{,,,,,} framed{,,} frameless{,,})"
}

@test "gcc's retpoline has the function that jumps by it for its caller, and not one that it calls" {
	require_program gdb
	require_program i686-linux-gnu-gcc
	local compiler flag
	for compiler in compile compile_i386; do
		for flag in -O2 -fno-asynchronous-unwind-tables -fno-omit-frame-pointer; do
			compile_dispatchers $compiler $flag
			unwind_steps 90
			assert_dispatchers_are_callers stacks
		done
	done
}

@test "the retpolines of a large program travel with its recording" {
	require_program gdb
	require_program i686-linux-gnu-gcc
	local build step command
	# The assembler and the compiler encode the same CFI differently.
	for build in compile 'compile -fno-dwarf2-cfi-asm' compile_i386; do
		# shellcheck disable=SC2086
		compile_dispatchers $build -DBULK
		unwind_steps 90
		rm -f all.*
		for step in $(query stacks 'to_entries[] | select(.value | leaf // "" | test("indirect_thunk")).key + 1'); do
			assert_travels "core.$step"
			for command in pack trim; do
				cat $command.jsonl >>"all.$command"
			done
		done
		assert_dispatchers_are_callers all.pack
		assert_dispatchers_are_callers all.trim
	done
}

# assert_steps_survive_strip TEST: the steps whose leaf passes it keep the addresses in their stacks.
assert_steps_survive_strip() {
	local cores addresses='.[] | [.stop, (user_frames[] | .pc)] | join(" ")'
	mapfile -t cores < <(query stacks 'to_entries[] | select(.value | leaf // "" | '"$1"') | "core.\(.key + 1)"')
	((${#cores[@]}))
	"$UNSPOOL" unwind "${cores[@]}" -f jsonl -o named 2>log
	strip program
	"$UNSPOOL" unwind "${cores[@]}" -f jsonl -o stripped 2>log
	assert_equal "$(query stripped "$addresses")" "$(query named "$addresses")"
}

@test "retpolines need no symbols: in a huge function, inlined, or with an unaligned stack" {
	require_program gdb
	local bare=(-fno-asynchronous-unwind-tables -fno-omit-frame-pointer)
	compile_dispatchers compile '-DPADDING="jmp 1f; .fill 140000, 1, 0x90; 1:"'
	unwind_steps 90
	assert_dispatchers_are_callers stacks
	assert_steps_survive_strip 'test("indirect_thunk")'
	compile_dispatchers compile "${bare[@]}" -mindirect-branch=thunk-inline
	unwind_steps 90
	assert_stacks stacks framed "$MAIN;middle;framed"
	assert_steps_survive_strip '. == "framed"'
	compile_dispatchers compile -fno-asynchronous-unwind-tables -mpreferred-stack-boundary=3
	unwind_steps 30
	assert_all stacks 'leaf // "" | test("indirect_thunk")' 'call_path | test(";main;middle;calls;[^;]*$")'
	assert_steps_survive_strip 'test("indirect_thunk")'
}

@test "the retpoline for returns travels with a large program" {
	require_program gdb
	local step
	compile_dispatchers compile -DBULK -mfunction-return=thunk -mharden-sls=all
	unwind_steps 20
	assert_all stacks 'leaf == "__x86_return_thunk"' 'call_path | test(";main;middle;calls;[^;]*$")'
	for step in $(query stacks 'to_entries[] | select(.value | leaf == "__x86_return_thunk").key + 1'); do
		assert_travels "core.$step"
	done
}

@test "a call by retpoline to a second entry under the same CFI is no goto" {
	require_program gdb
	cat >entries.c <<-'EOF'
		__asm__(".text; first: .cfi_startproc; inc %edi; .globl second; second: mov %edi, %eax; ret; .cfi_endproc");
		int second(int), (*pointer)(int) = second;
		__attribute__((noipa)) int middle(void) { return pointer(1) + 1; }
		int main(void) { __asm__ volatile("int3"); return middle() + 1; }
	EOF
	compile program entries.c -g0 -fno-pie -no-pie -fcf-protection=none -mindirect-branch=thunk
	unwind_steps 12
	assert_all stacks 'leaf // "" | test("indirect_thunk")' 'call_path | test(";main;middle;[^;]*$")'
	assert_steps_survive_strip 'test("indirect_thunk")'
}

@test "an interpreter without CFI that dispatches by retpoline keeps its callers" {
	require_program gdb
	require_program i686-linux-gnu-gcc
	local compiler flags=(-g0 -fno-pie -no-pie -fcf-protection=none -mindirect-branch=thunk -fno-asynchronous-unwind-tables)
	cat >interpreter.c <<-'EOF'
		#define APART __attribute__((noipa))
		#define NEXT goto *labels[*code++]
		APART int work(int x) { return x + 1; }
		APART int interpret(const char *code) {
			static void *labels[] = {&&end, &&call, &&twice};
			volatile int sum[3] = {0};
			NEXT;
			call: sum[0] = work(sum[0]); NEXT;
			twice: sum[1] = 2 * sum[0]; NEXT;
			end: return sum[1];
		}
		APART int middle(void) { return interpret("\1\2\1") + 1; }
		int main(void) { __asm__ volatile("int3"); return middle() + 1; }
	EOF
	compile program interpreter.c "${flags[@]}"
	unwind_steps 70
	assert_stacks stacks work "$MAIN;middle;interpret;work"
	for compiler in compile compile_i386; do
		$compiler program interpreter.c "${flags[@]}" -fno-omit-frame-pointer
		unwind_steps 70
		assert_all stacks 'leaf // "" | test("indirect_thunk")' \
			'.stop == "root" and (call_path | test(";main;middle;interpret;[^;]*$"))'
		assert_steps_survive_strip 'test("indirect_thunk")'
	done
}

@test "assembly without CFI" {
	awkward bare
	assert_stacks stacks work "$MAIN;enter;bare;work"
	assert_all stacks 'leaf == "work"' 'frame("enter").method == "code"'
}

@test "a frame that only the frame pointer describes" {
	awkward framed
	assert_stacks stacks work "$MAIN;enter;framed;work"
}

@test "the CFA in rbx and in r11" {
	awkward rbx
	assert_stacks stacks work "$MAIN;enter;cfa_in_rbx;work"
	record -- ./program r11
	assert_stacks stacks cfa_in_r11 "$MAIN;enter;cfa_in_r11"
}

@test "a call through a null pointer" {
	awkward null
	assert_stacks stacks work "$MAIN;enter;\\?;$LIBC;handler;work"
}

@test "a function that clears the frame pointer but returns is not the root" {
	awkward careless
	assert_stacks stacks work "$MAIN;enter;careless;work"
}

@test "musl, whose code and signal trampoline have no CFI" {
	require_program musl-gcc
	TEST_CC=musl-gcc awkward trap -static
	assert_stacks stacks work "_start;([^;]*;){1,3}main;enter;[^;]*;handler;work"
	assert_all stacks 'leaf == "work"' 'frame("enter").method == "signal"'
}

@test "the stack is searched only on request, and such a frame is marked" {
	awkward opaque
	assert_stacks stacks work 'opaque;work' no_rule
	replay out.spool --scan
	assert_all stacks 'leaf == "work"' 'frame("enter").method == "scan"'
}

@test "a 32-bit process beside a 64-bit one" {
	compile program chain.c
	gcc -m32 -nostdlib -static -o narrow -x assembler - <<-'EOF'
		.globl _start
		_start: mov $200000000, %ecx
		1: dec %ecx; jnz 1b
		mov $1, %eax; xor %ebx, %ebx; int $0x80
	EOF
	./narrow || skip "this kernel runs no 32-bit programs"
	record -- sh -c './narrow; ./program'
	assert_program stacks chain.c
	assert_all stacks '.comm == "narrow" and .frames[0].method != "kernel"' \
		'.stop == "root" and call_path == "_start"'
}

@test "text that was moved to anonymous pages: launched, attached and in a core" {
	compile program "$PROGRAMS/moved.c" -D_GNU_SOURCE
	record -- ./program 3
	assert_stacks stacks spin "$MAIN;spin"
	gdb -nx -batch -ex 'catch syscall getppid' -ex 'run 1' -ex 'gcore core' ./program >gdb.log 2>&1
	"$UNSPOOL" unwind core -f jsonl -o stacks
	assert_all stacks true '.stop == "root" and (call_path | test(";main;"))'
	./program 50 >ready 3>&- &
	target=$!
	eventually test -s ready
	record -p $target -d 0.2
	end_background
	assert_stacks stacks spin "$MAIN;spin"
	assert_travels out.spool
}

@test "a tick in what the kernel puts in the place of a probed instruction" {
	cat >probed.c <<-'EOF'
		__attribute__((noinline)) void site(void) { __asm__ volatile(".byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0"); }
		int main(void) { for (int i = 0; i < 300000; i++) site(); }
	EOF
	compile program probed.c
	"$RECORD" -o out.spool -F 4999 -e cpu -e uprobe:./program:site --rate-limit 10 -- ./program
	replay out.spool --event cpu
	assert_whole stacks 98
}

@test "LuaJIT's helpers and traces" {
	require_program luajit
	echo 'local sum = 0
while os.clock() < 0.3 do for i = 1, 1e5 do sum = math.floor(sum + i / 7) % 997 end end' >sum.lua
	for mode in off on; do
		record -- luajit -j$mode sum.lua
		assert_whole stacks 95
		assert_equal "$(query stacks '(map(select(call_path | test(";lua_pcall;"))) | length) >= 0.9 * length')" true
	done
}
