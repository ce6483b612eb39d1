/*
 * Spends its time below an awkward frame, which its argument names.
 * Every path starts main;enter. For x86-64.
 */
#include "testdata/programs/program.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void bare(void (*callee)(void));
void framed(void (*callee)(void));
void careless(void (*callee)(void));
void opaque(void (*callee)(void));
void cfa_in_rbx(void (*callee)(void));
void cfa_in_r11(void);

#define FUNCTION(name, body)                                                       \
	__asm__(".pushsection .text; .type " #name ", @function; " #name ": " body \
		"; .size " #name ", . - " #name "; .popsection")

/* No CFI, and no frame pointer. */
FUNCTION(bare, "push %rbx; sub $32, %rsp; call *%rdi; add $32, %rsp; pop %rbx; ret");

/* No CFI, and a frame whose size only the frame pointer knows. */
FUNCTION(framed, "push %rbp; mov %rsp, %rbp; sub %rsi, %rsi; sub %rsi, %rsp; and $-64, %rsp;"
		 "call *%rdi; leave; ret");

/* No CFI, and clears the frame pointer as only a thread's first function should. */
FUNCTION(careless, "xor %ebp, %ebp; push %rax; call *%rdi; pop %rax; ret");

/* Nothing says where its frame ends, as it never returns. */
FUNCTION(opaque, "mov $1, %ebp; mov %rdi, %rax; shr $63, %rax; sub %rax, %rsp; and $-64, %rsp;"
		 "call *%rdi; ud2");

FUNCTION(cfa_in_rbx, ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16;"
		     "mov %rsp, %rbx; .cfi_def_cfa_register rbx; and $-256, %rsp; call *%rdi;"
		     "mov %rbx, %rsp; .cfi_def_cfa_register rsp; pop %rbx; .cfi_def_cfa_offset 8;"
		     "ret; .cfi_endproc");

FUNCTION(cfa_in_r11, ".cfi_startproc; mov %rsp, %r11; .cfi_def_cfa_register r11; and $-256, %rsp;"
		     "mov $100000000, %ecx; 1: dec %ecx; jnz 1b;"
		     "mov %r11, %rsp; .cfi_def_cfa_register rsp; ret; .cfi_endproc");

static FRAME void work(void)
{
	BURN();
	_exit(0);
}

static FRAME void handler(int number)
{
	(void)number;
	work();
	NO_TAIL_CALL();
}

static FRAME void enter(const char *place)
{
	void (*volatile nowhere)(void) = NULL;

	if (strcmp(place, "bare") == 0)
		bare(work);
	else if (strcmp(place, "framed") == 0)
		framed(work);
	else if (strcmp(place, "careless") == 0)
		careless(work);
	else if (strcmp(place, "opaque") == 0)
		opaque(work);
	else if (strcmp(place, "rbx") == 0)
		cfa_in_rbx(work);
	else if (strcmp(place, "r11") == 0)
		cfa_in_r11();
	else if (strcmp(place, "trap") == 0)
		__asm__ volatile("int3");
	else
		nowhere(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	signal(SIGSEGV, handler);
	signal(SIGTRAP, handler);
	if (argc == 2)
		enter(argv[1]);
	return EXIT_SUCCESS;
}
