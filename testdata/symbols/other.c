#include "chain.h"

#include <stdint.h>
#include <stdio.h>

extern const char __ehdr_start[];

#define PRINT_CALLER() \
	printf("%lx\n", (uintptr_t)__builtin_return_address(0) - 1 - (uintptr_t)__ehdr_start)

__attribute__((noinline)) void report(void)
{
	PRINT_CALLER();
}

__attribute__((noinline)) void report_rarely(void)
{
	PRINT_CALLER();
	fflush(stdout);
}

__attribute__((noinline)) void other_unit(void)
{
	inner(); /* [other_unit] */
}

/* Once the linker discards this, its DWARF lies at address 0 and reaches over all real code. */
void unused(void);
void unused(void)
{
	__asm__ volatile(".skip 0x8000");
	inner();
}
