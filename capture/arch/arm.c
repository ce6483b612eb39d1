/* The words of pt_regs are in the order of DWARF's numbers. */
#include "capture/arch/arch.h"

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

const struct host_arch host_arm = {
	.machine = &machine_arm,
	.take_operand = take_operand,
	.syscall_names = arm_syscalls,
};
