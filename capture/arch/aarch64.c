/* The words of pt_regs are in the order of DWARF's numbers. */
#include "capture/arch/arch.h"
#include "formats/machine/numbers.h"

#include <sys/prctl.h>

/* Takes "SYMBOL+NUMBER" as the whole of an address. */
static bool take_symbol(struct operands *parser, struct wire_argument *argument)
{
	char symbol[256];
	int64_t distance;

	if (!operands_take_name(parser, symbol) ||
	    !parser->find(parser->context, symbol, &distance))
		return false;
	argument->base = PC;
	argument->offset = distance;
	operands_take_number(parser, &argument->offset);
	return true;
}

static bool take_register(struct operands *parser, uint8_t *number)
{
	__s64 value = 0;

	if (operands_take(parser, "sp"))
		*number = SP;
	else if (operands_take(parser, "xzr") || operands_take(parser, "wzr"))
		*number = WIRE_NO_REGISTER;
	else if ((operands_take(parser, "x") || operands_take(parser, "w")) &&
		 operands_take_number(parser, &value) && (uint64_t)value < SP)
		*number = (uint8_t)value;
	else
		return false;
	return true;
}

/* ":lo12:SYMBOL" completes an address whose page is in the base register. */
static bool take_low_bits(struct operands *parser, struct wire_argument *argument)
{
	const char *start = parser->at;

	if (operands_take(parser, ":lo12:") && take_symbol(parser, argument))
		return true;
	parser->at = start;
	return false;
}

static bool take_operand(struct operands *parser, struct wire_argument *argument)
{
	__s64 scale = 0;

	if (!operands_take(parser, "["))
		return operands_take_constant(parser, &argument->offset) ||
		       take_register(parser, &argument->base);
	argument->in_memory = true;
	if (!take_register(parser, &argument->base))
		return false;
	if (operands_take(parser, ", ") && !operands_take_constant(parser, &argument->offset) &&
	    !take_low_bits(parser, argument) && !take_register(parser, &argument->index))
		return false;
	if (operands_take(parser, ", lsl ") && operands_take_constant(parser, &scale))
		argument->scale = (uint8_t)(scale & 63);
	return operands_take(parser, "]");
}

/* By adr, or by the add that completes an adrp. */
static uint64_t address_taken(struct address_scan *scan, struct cursor code, uint64_t address)
{
	uint32_t word = address % 4 ? 0 : cursor_u32(&code);
	uint64_t distance = (uint64_t)((int32_t)(word << 8) >> 13) << 2 | (word >> 29 & 3);

	if ((word & 0x9f000000) == 0x10000000)
		return address + distance;
	if ((word & 0x9f000000) == 0x90000000)
		scan->partial[word & 31] = (address & ~UINT64_C(0xfff)) + (distance << 12);
	return (word & 0xffc00000) == 0x91000000
		       ? scan->partial[word >> 5 & 31] + (word >> 10 & 0xfff)
		       : 0;
}

static uint64_t signature_mask(void)
{
#ifdef __aarch64__
	/* Bit 55 is clear in a user address. xpaclri does nothing on a CPU that doesn't sign. */
	const uint64_t all = ~BIT(55);
	register uint64_t stripped __asm__("x30") = all;

	__asm__("hint #7" : "+r"(stripped));
	return all ^ stripped;
#else
	return 0;
#endif
}

static uint64_t vector_length(void)
{
	int state = prctl(PR_SVE_GET_VL);

	return state < 0 ? 0 : state & PR_SVE_VL_LEN_MASK;
}

const struct host_arch host_aarch64 = {
	.machine = &machine_aarch64,
	.take_operand = take_operand,
	.address_taken = address_taken,
	.signature_mask = signature_mask,
	.vector_length = vector_length,
};
