/*
 * Code that invites a probe on data, or a wrong pairing. Each function whose name starts with
 * `odd_' is called with 1 and then 2. It never returns from the first, and gives 102 for the
 * second. Each whose name starts with `all_' gives 0xc3, the byte of a return on x86.
 */
#include <setjmp.h>
#include <stdio.h>

#define CALLED __attribute__((noinline, used, weak))

static jmp_buf way_out;
static volatile long nothing;

CALLED long check(long number)
{
	if (number % 2)
		longjmp(way_out, 1);
	return 100 + number;
}

CALLED long odd_in_tail_call(long number)
{
	return check(number);
}

CALLED long odd_after_loop(long number)
{
	while (nothing)
		;
	return check(number) + nothing;
}

CALLED long odd_in_table(long number)
{
	return check(number);
}

CALLED long unprobed(long number)
{
	return number + nothing;
}

long (*volatile handlers[])(long) = {odd_in_table, unprobed};

/* The way out leads to where the call returns to. */
CALLED void try_tail_call(long number)
{
	if (!setjmp(way_out))
		odd_in_tail_call(number);
	nothing = 0;
}

CALLED void try_loop(long number)
{
	if (!setjmp(way_out))
		nothing = odd_after_loop(number) - 102;
}

CALLED void try_handler(int index, long number)
{
	if (!setjmp(way_out))
		nothing = handlers[index](number) & 0;
}

__attribute__((cold)) CALLED long seldom(long number)
{
	return number + 0xc0;
}

CALLED long all_in_cold_case(long number)
{
	const long other = unprobed(number);

	switch (number) {
	case 0:
		return unprobed(other) + 1;
	case 1:
		return unprobed(other + number) + 2;
	case 2:
		return other - number;
	case 3:
		return seldom(other + number - 3);
	case 4:
		return other ^ number;
	case 5:
		return unprobed(number) * other;
	default:
		return 0;
	}
}

#ifdef __x86_64__
#define FUNCTION(name, body)                                                                      \
	long name(long number);                                                                   \
	__asm__(".pushsection .text; .type " #name ", @function; " #name ": .cfi_startproc;" body \
		"; .cfi_endproc; .size " #name ", . - " #name "; .popsection")

FUNCTION(all_after_call, "call 1f; .byte 0xc3; 1: pop %rax; movzbl (%rax), %eax; ret");
FUNCTION(all_after_return,
	 "push %rbx; .cfi_def_cfa_offset 16; call unprobed; movzbl 2f - 3(%rax), %eax;"
	 "pop %rbx; .cfi_def_cfa_offset 8; ret; 2: .byte 0xc3, 0x50");
FUNCTION(all_in_vector_loop,
	 "1: vaddps %xmm1, %xmm0, %xmm0; dec %rdi; jnz 1b; mov $0xc3, %eax; ret");
/* It pops its argument, as V8's builtins do. */
__asm__(".pushsection .text; .type all_popping, @function; all_popping: pop %rcx; pop %rax;"
	"push %rcx; ret; .size all_popping, . - all_popping; .popsection");
FUNCTION(call_popping,
	 "push $0xc3; .cfi_def_cfa_offset 16; call all_popping; .cfi_def_cfa_offset 8; ret");
FUNCTION(keep_flags, "pushf; pop %rax; push %rax; popf; mov $0xc3, %eax; ret");
#else
#define all_after_call all_in_cold_case
#define all_after_return all_in_cold_case
#define all_in_vector_loop all_in_cold_case
#define call_popping all_in_cold_case
#define keep_flags(number) 0xc3
#endif

int main(void)
{
	for (long number = 1; number <= 2; number++) {
		try_tail_call(number);
		try_loop(number);
		try_handler(0, number);
		try_handler(1, number);
	}
	printf("%lx %lx %lx %lx %lx %lx\n", all_in_cold_case(3), all_after_call(3),
	       all_after_return(3), all_in_vector_loop(3), call_popping(3), (long)keep_flags(3));
	return 0;
}
