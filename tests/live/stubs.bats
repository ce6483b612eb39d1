#!/usr/bin/env bats
# Each instruction of the PLTs and retpolines of x86-64 and i386, from cores that gdb writes.

load ../live
load ../travel

setup() {
	setup_live
	require_x86_64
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

# cores_whose_leaf TEST: the cores of those steps, in order.
cores_whose_leaf() {
	query stacks 'to_entries[] | select(.value | leaf // "" | '"$1"') | "core.\(.key + 1)"'
}

assert_steps_lead_to_main() {
	unwind_steps "$1"
	assert_all stacks true '.stop == "root" and user_frames[1].function == "main"'
	assert_all stacks true 'user_frames[1].method != "frame_pointer"'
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
		compile_32 program calls.c -O0 "$kind" -B. -fuse-ld=lld -Wl,-z,lazy,-z,retpolineplt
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
	for compiler in compile compile_32; do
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
	for compiler in compile compile_32; do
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
	local build core command
	# The assembler and the compiler encode the same CFI differently.
	for build in compile 'compile -fno-dwarf2-cfi-asm' compile_32; do
		# shellcheck disable=SC2086
		compile_dispatchers $build -DBULK
		unwind_steps 90
		rm -f all.*
		for core in $(cores_whose_leaf 'test("indirect_thunk")'); do
			assert_travels "$core"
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
	mapfile -t cores < <(cores_whose_leaf "$1")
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
	local core
	compile_dispatchers compile -DBULK -mfunction-return=thunk -mharden-sls=all
	unwind_steps 20
	assert_all stacks 'leaf == "__x86_return_thunk"' 'call_path | test(";main;middle;calls;[^;]*$")'
	for core in $(cores_whose_leaf '. == "__x86_return_thunk"'); do
		assert_travels "$core"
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
	for compiler in compile compile_32; do
		$compiler program interpreter.c "${flags[@]}" -fno-omit-frame-pointer
		unwind_steps 70
		assert_all stacks 'leaf // "" | test("indirect_thunk")' \
			'.stop == "root" and (call_path | test(";main;middle;interpret;[^;]*$"))'
		assert_steps_survive_strip 'test("indirect_thunk")'
	done
}
