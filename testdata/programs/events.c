/*
 * Causes every kind of event, on x86-64 and without a C library. Each has a function of its own.
 * With an argument, it first waits for standard input.
 */
#include <sys/syscall.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static inline long call(long number, long first, long second, long third)
{
	long result;

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(number), "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return result;
}

FRAME void *malloc(unsigned long size)
{
	static char heap[1 << 20];
	static unsigned long used;

	used += size;
	return heap + used - size;
}

FRAME void free(void *block)
{
	__asm__ volatile("" : : "r"(block));
}

FRAME static void allocate(void)
{
	free(malloc(300000));
	malloc(200000);
}

FRAME static void spin(void)
{
	for (volatile long i = 0; i < 30000000; i++)
		;
}

FRAME static void nap(void)
{
	call(SYS_nanosleep, (long)(long[]){0, 20000000}, 0, 0);
}

FRAME static void wait_for_input(void)
{
	call(SYS_read, 0, (long)&(char){0}, 1);
}

FRAME static void wake_child(void)
{
	int ends[2] = {0};
	char byte = 0;

	call(SYS_pipe, (long)ends, 0, 0);
	if (!call(SYS_fork, 0, 0, 0)) {
		call(SYS_read, ends[0], (long)&byte, 1);
		call(SYS_exit, 0, 0, 0);
	}
	nap();
	call(SYS_write, ends[1], (long)&byte, 1);
}

FRAME long greet(const char *name)
{
	return call(SYS_access, (long)name, 0, 0) + 44;
}

/* The USDT marker events:mark, with the argument 7. */
FRAME static void mark(void)
{
	__asm__ volatile("1: nop\n"
			 ".pushsection .note.stapsdt, \"\", @note\n"
			 ".balign 4\n"
			 ".long 8, 3f - 2f, 3\n"
			 ".asciz \"stapsdt\"\n"
			 "2: .quad 1b, 0, 0\n"
			 ".asciz \"events\", \"mark\", \"8@$7\"\n"
			 "3: .balign 4\n"
			 ".popsection");
}

FRAME static void crash(void)
{
	*(volatile long *)16 = 0;
}

FRAME void begin(long count)
{
	if (count > 1)
		wait_for_input();
	spin();
	wake_child();
	allocate();
	greet("/no/such/file");
	mark();
	crash();
	__asm__ volatile("");
}

__asm__(".text\n"
	".globl _start\n"
	".type _start, @function\n"
	"_start:\n"
	".cfi_startproc\n"
	".cfi_undefined rip\n"
	"mov (%rsp), %rdi\n"
	"call begin\n"
	"hlt\n"
	".cfi_endproc\n"
	".size _start, . - _start\n");
