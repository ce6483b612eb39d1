/* The words of pt_regs are in the order of DWARF's numbers. */
#include "formats/machine/arm.h"
#include "capture/arch/arch.h"
#include "capture/arch/syscalls.h"

#define STATUS_WORD 16
#define STATUS_THUMB 0x20

static bool take_operand(struct operands *parser, struct wire_argument *argument)
{
	if (*parser->at == '#')
		return operands_take_constant(parser, &argument->offset);
	argument->in_memory = operands_take(parser, "[");
	if (!operands_take_register(parser, &machine_arm, &argument->base))
		return false;
	return !argument->in_memory || ((!operands_take(parser, ", ") ||
					 operands_take_constant(parser, &argument->offset)) &&
					operands_take(parser, "]"));
}

static bool restart_call(uint64_t *registers, struct blocked_call call)
{
	return restart_by_rewinding(&registers[0], &registers[ARM_PC],
				    registers[STATUS_WORD] & STATUS_THUMB ? 2 : 4, call);
}

const struct host_arch host_arm = {
	.machine = &machine_arm,
	.take_operand = take_operand,
	.restart_call = restart_call,
	.syscall_names = arm_syscalls,
};
