#include "capture/arch/arch.h"
#include "formats/machine/numbers.h"

#include <sys/auxv.h>

/* A register, a number, or "NUMBER(REGISTER)". */
static bool take_operand(struct operands *parser, struct wire_argument *argument)
{
	if (operands_take(parser, "zero"))
		return true;
	if (!operands_take_number(parser, &argument->offset))
		return operands_take_register(parser, &machine_riscv64, &argument->base);
	argument->in_memory = operands_take(parser, "(");
	return !argument->in_memory ||
	       (operands_take_register(parser, &machine_riscv64, &argument->base) &&
		operands_take(parser, ")"));
}

/* By the addi that completes an auipc. */
static uint64_t address_taken(struct address_scan *scan, struct cursor code, uint64_t address)
{
	uint32_t word = address % 2 ? 0 : cursor_u32(&code);

	if ((word & 0x7f) == 0x17)
		scan->partial[word >> 7 & 31] = address + (uint64_t)(int32_t)(word & ~0xfffU);
	return (word & 0x707f) == 0x13
		       ? scan->partial[word >> 15 & 31] + (uint64_t)((int32_t)word >> 20)
		       : 0;
}

static uint64_t vector_length(void)
{
	unsigned long bytes = 0;

#ifdef __riscv
	if (getauxval(AT_HWCAP) & BIT('V' - 'A'))
		__asm__ volatile("csrr %0, 0xc22" : "=r"(bytes));
#endif
	return bytes;
}

const struct host_arch host_riscv64 = {
	.machine = &machine_riscv64,
	.take_operand = take_operand,
	.address_taken = address_taken,
	.vector_length = vector_length,
	.first_argument_word = 35, /* orig_a0 */
};
