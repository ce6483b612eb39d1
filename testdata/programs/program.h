/*
 * What the test programs share. Each program lists the stacks that its structure implies in
 * "expect:" lines, outermost frame first, which assert_program in tests/helpers.bash checks.
 */
#ifndef TESTDATA_PROGRAM_H
#define TESTDATA_PROGRAM_H

#ifndef ROUNDS
#define ROUNDS 100000000
#endif

/* A function that keeps its own frame and its plain name. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* Uses some tens of milliseconds of CPU time without calling anything. */
#define BURN()                                       \
	for (long turn = 0; turn < (ROUNDS); turn++) \
	__asm__ volatile("" ::: "memory")

/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("")

/*
 * For a forked child less than a page deep. Some arm64 CPUs hide from BPF the inherited pages that
 * a child has not touched.
 */
#define TOUCH_STACK_TOP() (void)*(char *volatile *)__environ

/* Makes the compiler keep a local in memory, without touching it. */
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#endif
