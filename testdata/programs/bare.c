/*
 * An x86-64 program without a C library, which makes a file of a few kilobytes.
 * expect: _start;begin;work
 */
#include "program.h"

FRAME static void work(void)
{
	BURN();
}

FRAME void begin(void)
{
	work();
	NO_TAIL_CALL();
}

__asm__(".text\n"
	".globl _start\n"
	".type _start, @function\n"
	"_start:\n"
	".cfi_startproc\n"
	".cfi_undefined rip\n"
	"call begin\n"
	"mov $60, %eax\n"
	"xor %edi, %edi\n"
	"syscall\n"
	".cfi_endproc\n"
	".size _start, . - _start\n");
