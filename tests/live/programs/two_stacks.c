/* Runs on a stack from the heap, and calls from there onto its own, as OCaml 5 does to reach C. */
#include <stdlib.h>
#include <time.h>

#define STACK_SIZE 0x100000

void call_on(void (*function)(void), void *stack);

/* No frame pointer links the stacks: the old stack pointer is a word on the new one. */
__asm__(".text\n.type call_on, @function\ncall_on: .cfi_startproc\n"
	"mov %rsp, -16(%rsi)\nlea -16(%rsi), %rsp\n"
	".cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8\n"
	"call *%rdi\nmov (%rsp), %rsp\n.cfi_def_cfa %rsp, 8\nret\n"
	".cfi_endproc\n.size call_on, . - call_on");

static char *own_stack;

static __attribute__((noinline)) void on_heap(void)
{
	for (volatile int i = 0; i < 300000; i++)
		;
}

static void on_own(void)
{
	for (volatile int i = 0; i < 300001; i++)
		;
}

static void body(void)
{
	while (clock() < CLOCKS_PER_SEC / 3) {
		on_heap();
		call_on(on_own, own_stack);
	}
}

int main(void)
{
	char *stack = malloc(STACK_SIZE);

	own_stack = (char *)__builtin_frame_address(0) - 256;
	call_on(body, stack + STACK_SIZE);
	free(stack);
	return 0;
}
