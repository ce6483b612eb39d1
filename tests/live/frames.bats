#!/usr/bin/env bats
# Files and code that once gave a wrong name or a false caller, on x86-64.
# shellcheck disable=SC2016

load ../live

setup() {
	setup_live
	require_x86_64
}

# Leaves original/program, in which any wrong address has a name, and its patched copy.
patch_program() {
	mkdir original
	seq 400 | sed 's/.*/int never_&(int x) { volatile int a[&]; a[0] = x; return a[x]; }/' >fill.c
	compile original/program chain.c fill.c "$@"
	strip -o program original/program
	patchelf --set-rpath "$(printf '/a/long/folder%.0s' {1..400})" program
}

@test "a program that patchelf has rearranged is unwound with its original" {
	for kind in -no-pie -pie; do
		rm -rf original
		patch_program "$kind"
		record --embed none -- ./program
		rm program
		replay out.spool --binaries original
		assert_program stacks chain.c
	done
}

@test "a file with the right ID and other code is refused, and so is its debug file" {
	local id=-Wl,--build-id=0x0123456789abcdef
	patch_program "$id"
	compile program chain.c "$id" -s
	record -- ./program
	run -0 replay out.spool --binaries original
	assert_contains "$output" "laid out differently"
	assert_all stacks true 'call_path | contains("never_") | not'
}

@test "a symbol without a size doesn't name the code after its own" {
	cat >library.s <<-'END'
		.text
		.globl sizeless, entry
		.type sizeless, @function
		sizeless: mov $60000000, %eax
		1: dec %eax
		jnz 1b
		ret
		2: mov $60000000, %eax
		3: dec %eax
		jnz 3b
		ret
		.type entry, @function
		entry: call sizeless@PLT
		call 2b
		ret
		.size entry, . - entry
		.section .note.GNU-stack, "", @progbits
	END
	gcc -shared -s -o library.so library.s
	echo 'void entry(void); int main(void) { entry(); entry(); return 0; }' >main.c
	compile program ./main.c "$PWD/library.so"
	record -- ./program
	assert_equal "$(query stacks 'map(.frames[0] | select(.module | endswith("library.so")))
		| group_by(.function) | map(.[0].function)')" '[null,"sizeless"]'
	local last
	last=$(query stacks 'map(.frames[0] | select(.function == "sizeless").address) | max')
	((last - 0x$(nm -D library.so | sed -n 's/ T sizeless//p') < 10))
}

@test "the target of a retpoline is not taken for its caller" {
	echo '#include <string.h>
		char s[4] = "a";
		int main(void) { size_t (*volatile f)(const char *) = strlen; long x = 0;
			for (long i = 0; i < 6000000; i++) x += strlen(s) + f(s);
			return !x; }' >main.c
	for binding in lazy now; do
		compile program ./main.c -O0 -fno-builtin -fuse-ld=lld -Wl,-z,retpolineplt,-z,$binding \
			-mindirect-branch=thunk -fcf-protection=none
		record -F 10000 -- ./program
		assert_all stacks '(user_frames[0].module // "" | endswith("/program")) and
			(leaf // "" | test("^(main|_start|_init|_fini|__do_global|frame_dummy|.*_clones)") | not)' \
			'.stop == "root" and (user_frames[1].function | test("^(main|__do_global_dtors_aux)$"))'
	done
}

@test "an entry point that is written in C has no caller" {
	echo 'volatile long s;
		__attribute__((noipa)) void leaf(void) { for (long i = 0; i < 50000000; i++) s++; }
		void _start(void) { leaf(); __asm__ volatile("syscall" : : "a"(60), "D"(0)); }' >start.c
	for level in -O0 -O2; do
		compile program ./start.c $level -static -nostdlib
		record -- ./program one two
		for engine in native libunwind libdw; do
			replay out.spool --engine $engine
			assert_stacks stacks leaf '_start;leaf'
		done
	done
}

@test "a wait counts for the part of it that is in the range of time" {
	echo '#include <unistd.h>
		int main(void) { usleep(1000); return usleep(1000000); }' >main.c
	compile program ./main.c
	record -e offcpu -- ./program
	assert_equal "$("$UNSPOOL" unwind out.spool --time 0.3-0.9 -f folded | awk '{ print $NF }')" 600000
	assert_equal "$("$UNSPOOL" top out.spool --time 0.5-0.75 --json | jq '.events[0].sum')" 250000
	mkdir archive
	cp out.spool archive
	"$UNSPOOL" batch archive -o out --time 0.3-0.9
	assert_equal "$(awk '{ print $NF }' out/merged.folded)" 600000
	replay out.spool --time 0.1-0.2
	assert_equal "$(query stacks 'map(.weight)')" '[100000000]'
}
