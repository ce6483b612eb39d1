/*
 * Spends its time where a machine has code or frames of its own kind: above the kernel's signal
 * return, in Arm's helpers, and under a frame that is sized by the length of vectors.
 */
#include "../../../testdata/programs/program.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

FRAME static void in_bare_handler(int number)
{
	(void)number;
	BURN();
}

/* Without the C library's restorer, a handler returns to the kernel's. */
FRAME static void signal_self(unsigned long flags)
{
	unsigned long action[6] = {(unsigned long)in_bare_handler, flags};

	if (syscall(SYS_rt_sigaction, SIGUSR1, action, 0, 8) == 0)
		syscall(SYS_kill, getpid(), SIGUSR1);
	NO_TAIL_CALL();
}

#ifdef __arm__

FRAME static void use_helpers(void)
{
	int (*const exchange)(int, int, int *) = (void *)0xffff0fc0;
	int word = 0;

	for (int i = 0; i < ROUNDS / 4; i++)
		exchange(i, i + 1, &word);
}

#else

__attribute__((used)) FRAME static void under_vectors(void)
{
	BURN();
}

/* The frame holds two vectors. The escapes give the CFA as SP + 16 + twice their length. */
void keep_vectors(void);
#ifdef __riscv
__asm__(".type keep_vectors, @function; keep_vectors: .cfi_startproc\n"
	"addi sp, sp, -16; .cfi_def_cfa_offset 16; sd ra, 8(sp); .cfi_offset ra, -8\n"
	"csrr t0, 0xc22; slli t0, t0, 1; sub sp, sp, t0\n"
	".cfi_escape 0x0f, 9, 0x72, 16, 0x92, 0xa2, 0x38, 0, 0x32, 0x1e, 0x22\n"
	"call under_vectors\n"
	"csrr t0, 0xc22; slli t0, t0, 1; add sp, sp, t0; .cfi_def_cfa sp, 16\n"
	"ld ra, 8(sp); .cfi_restore ra; addi sp, sp, 16; .cfi_def_cfa_offset 0; ret\n"
	".cfi_endproc; .size keep_vectors, . - keep_vectors");
#elif defined(__aarch64__)
__asm__(".arch armv8-a+sve; .type keep_vectors, %function; keep_vectors: .cfi_startproc\n"
	"str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16\n"
	"addvl sp, sp, -2\n"
	".cfi_escape 0x0f, 8, 0x8f, 16, 0x92, 46, 0, 0x40, 0x1e, 0x22\n"
	"bl under_vectors\n"
	"addvl sp, sp, 2; .cfi_def_cfa sp, 16\n"
	"ldr x30, [sp], 16; .cfi_restore x30; .cfi_def_cfa_offset 0; ret\n"
	".cfi_endproc; .size keep_vectors, . - keep_vectors");
#endif

#endif

int main(void)
{
	signal_self(0);
	signal_self(SA_SIGINFO);
#ifdef __arm__
	use_helpers();
#else
	keep_vectors();
#endif
	return 0;
}
