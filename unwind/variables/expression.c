#include "unwind/variables/expression.h"

#include "unwind/variables/call_site.h"
#include "unwind/variables/operand.h"

#define STACK_LIMIT 64
#define DEPTH_LIMIT 16

struct run {
	const struct expression *expression;
	struct activation *activation;
	const struct live_thread *thread;
	struct operand stack[STACK_LIMIT];
	size_t height;
};

static enum absence push(struct run *run, struct operand operand)
{
	if (run->height == STACK_LIMIT)
		return UNSUPPORTED;
	operand.bits = bits_cut(operand.bits, 8 * operand.size);
	run->stack[run->height++] = operand;
	return PRESENT;
}

static struct operand word(const struct run *run, uint64_t bits)
{
	return (struct operand){bits, run->thread->machine->word_size, OPERAND_GENERIC};
}

static enum absence pop(struct run *run, struct operand *operand)
{
	if (!run->height)
		return UNSUPPORTED;
	*operand = run->stack[--run->height];
	return PRESENT;
}

/* The type that an operation names. */
static enum absence set_type(Dwarf_Attribute *attribute, const Dwarf_Op *step,
			     struct operand *operand)
{
	Dwarf_Die type;

	return libdw.dwarf_getlocation_die(attribute, step, &type)
		       ? UNSUPPORTED
		       : operand_set_type(operand, &type);
}

static enum absence read_register(const struct run *run, uint64_t number, uint64_t *bits)
{
	uint8_t bytes[VECTOR_SIZE] = {0};
	size_t size;

	NEED(live_thread_register(run->thread, run->activation->index, number, bytes, &size));
	*bits = load_u64(bytes);
	return PRESENT;
}

static enum absence push_register(struct run *run, uint64_t number, uint64_t offset,
				  struct operand as)
{
	NEED(read_register(run, number, &as.bits));
	as.bits += offset;
	return push(run, as);
}

static enum absence push_memory(struct run *run, uint64_t size, struct operand as)
{
	struct operand address;

	NEED(pop(run, &address));
	if (size > as.size)
		return UNSUPPORTED;
	return live_thread_read(run->thread, address.bits, size, &as.bits) == size ? push(run, as)
										   : NOT_RECORDED;
}

static enum absence push_frame_base(struct run *run, uint64_t offset)
{
	Dwarf_Attribute attribute;
	uint64_t base;

	NEED(expression_number(
		run->activation,
		die_expression(&run->activation->function, DW_AT_frame_base, &attribute),
		run->expression->depth + 1, &base));
	return push(run, word(run, base + offset));
}

static enum absence read_passed(struct run *run, uint64_t number, Dwarf_Die *parameter,
				uint64_t *bits)
{
	struct activation *callee = run->activation;
	int depth = run->expression->depth + 1;
	Dwarf_Attribute attribute;
	struct call_site site;
	uint64_t target;

	if (!parameter && activation_is_at_entry(callee))
		return read_register(run, number, bits);
	if (!call_site_find(callee, &site))
		return OPTIMIZED_OUT;
	if (!call_site_names(&site, callee)) {
		NEED(expression_number(&site.caller, call_site_target(&site, &attribute), depth,
				       &target));
		if (target != callee->entry + callee->bias)
			return OPTIMIZED_OUT;
	}
	return expression_number(
		&site.caller, call_site_value(&site, number, parameter, &attribute), depth, bits);
}

static enum absence push_entry_value(struct run *run, const Dwarf_Op *step)
{
	struct operand operand = word(run, 0);
	Dwarf_Attribute block;
	Dwarf_Op *inner;
	size_t count;

	if (libdw.dwarf_getlocation_attr(run->expression->attribute, step, &block) ||
	    libdw.dwarf_getlocation(&block, &inner, &count) || count != 1)
		return UNSUPPORTED;

	uint64_t number = register_named(inner);

	if (inner->atom == DW_OP_regval_type || inner->atom == DW_OP_GNU_regval_type) {
		NEED(set_type(run->expression->attribute, inner, &operand));
		number = inner->number;
	}
	NEED(read_passed(run, number, NULL, &operand.bits));
	return push(run, operand);
}

static enum absence push_parameter(struct run *run, const Dwarf_Op *step)
{
	Dwarf_Die parameter;
	uint64_t bits;

	if (libdw.dwarf_getlocation_die(run->expression->attribute, step, &parameter))
		return UNSUPPORTED;
	NEED(read_passed(run, 0, &parameter, &bits));
	return push(run, word(run, bits));
}

/* A constant that lies outside the operation. */
static enum absence push_stored(struct run *run, const Dwarf_Op *step)
{
	struct operand operand = word(run, 0);
	Dwarf_Attribute stored;
	Dwarf_Block block;

	if (libdw.dwarf_getlocation_attr(run->expression->attribute, step, &stored))
		return UNSUPPORTED;
	if (step->atom == DW_OP_addrx || step->atom == DW_OP_GNU_addr_index)
		return libdw.dwarf_formaddr(&stored, &operand.bits) ? UNSUPPORTED
		       : operand.bits ? push(run, word(run, operand.bits + run->activation->bias))
				      : OPTIMIZED_OUT;
	NEED(set_type(run->expression->attribute, step, &operand));
	if (libdw.dwarf_formblock(&stored, &block) || block.length != operand.size)
		return UNSUPPORTED;
	memcpy(&operand.bits, block.data, operand.size);
	return push(run, operand);
}

static enum absence convert(struct run *run, const Dwarf_Op *step, bool keeps_bits)
{
	struct operand from, to = word(run, 0);

	NEED(pop(run, &from));
	if (step->number)
		NEED(set_type(run->expression->attribute, step, &to));
	to.bits = from.bits;
	if (!keeps_bits)
		NEED(operand_convert(from, &to));
	return push(run, to);
}

static enum absence pick(struct run *run, uint64_t depth)
{
	return depth < run->height ? push(run, run->stack[run->height - 1 - depth]) : UNSUPPORTED;
}

/* Moves the top operand below the next `count`. */
static enum absence bury(struct run *run, size_t count)
{
	if (run->height <= count)
		return UNSUPPORTED;

	struct operand top = run->stack[run->height - 1],
		       *place = &run->stack[run->height - 1 - count];

	memmove(place + 1, place, count * sizeof(*place));
	*place = top;
	return PRESENT;
}

static enum absence calculate(struct run *run, const Dwarf_Op *step)
{
	uint8_t operation = step->atom == DW_OP_plus_uconst ? DW_OP_plus : step->atom;
	struct operand a, b = word(run, step->number);

	if (step->atom != DW_OP_plus_uconst && operation != DW_OP_neg && operation != DW_OP_not &&
	    operation != DW_OP_abs)
		NEED(pop(run, &b));
	NEED(pop(run, &a));
	NEED(operand_calculate(operation, &a, b));
	return push(run, a);
}

static enum absence run_step(struct run *run, const Dwarf_Op *step)
{
	const struct activation *activation = run->activation;
	struct operand operand = word(run, 0);

	switch (step->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(run, word(run, step->atom - DW_OP_lit0));
	case DW_OP_const1u ... DW_OP_consts:
		return push(run, word(run, step->number));
	case DW_OP_addr: /* 0 for what the linker has dropped */
		return step->number ? push(run, word(run, step->number + activation->bias))
				    : OPTIMIZED_OUT;
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
	case DW_OP_const_type:
	case DW_OP_GNU_const_type:
		return push_stored(run, step);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(run, step->atom - DW_OP_breg0, step->number, operand);
	case DW_OP_bregx:
		return push_register(run, step->number, step->number2, operand);
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		NEED(set_type(run->expression->attribute, step, &operand));
		return push_register(run, step->number, 0, operand);
	case DW_OP_fbreg:
		return push_frame_base(run, step->number);
	case DW_OP_call_frame_cfa:
		return activation->frame->cfa ? push(run, word(run, activation->frame->cfa))
					      : NOT_RECORDED;
	case DW_OP_deref:
		return push_memory(run, operand.size, operand);
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		NEED(set_type(run->expression->attribute, step, &operand));
		return push_memory(run, step->number, operand);
	case DW_OP_deref_size:
		return push_memory(run, step->number, operand);
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return push_entry_value(run, step);
	case DW_OP_GNU_parameter_ref:
		return push_parameter(run, step);
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		return convert(run, step, false);
	case DW_OP_reinterpret:
	case DW_OP_GNU_reinterpret:
		return convert(run, step, true);
	case DW_OP_implicit_pointer:
	case DW_OP_GNU_implicit_pointer:
		return OPTIMIZED_OUT;
	case DW_OP_dup:
		return pick(run, 0);
	case DW_OP_over:
		return pick(run, 1);
	case DW_OP_pick:
		return pick(run, step->number);
	case DW_OP_drop:
		return pop(run, &operand);
	case DW_OP_swap:
		return bury(run, 1);
	case DW_OP_rot:
		return bury(run, 2);
	case DW_OP_nop:
		return PRESENT;
	default:
		return calculate(run, step);
	}
}

/* The index of the step that a branch leads to, or their count. */
static size_t branch_target(const struct expression *expression, const Dwarf_Op *step)
{
	const uint64_t step_size = 3, offset = step->offset + step_size + step->number;
	size_t index = 0;

	while (index < expression->count && expression->steps[index].offset < offset)
		index++;
	return index;
}

static enum absence run_steps(struct run *run, size_t count)
{
	for (size_t i = 0; i < count;) {
		const Dwarf_Op *step = &run->expression->steps[i++];
		struct operand condition = word(run, step->atom == DW_OP_skip);

		if (!inspector_step(run->activation->inspector))
			return UNSUPPORTED;
		if (step->atom == DW_OP_bra)
			NEED(pop(run, &condition));
		else if (step->atom != DW_OP_skip)
			NEED(run_step(run, step));
		if (condition.bits)
			i = branch_target(run->expression, step);
	}
	return PRESENT;
}

enum absence expression_run(const struct expression *expression, struct outcome *outcome)
{
	struct activation *activation = expression->activation;
	struct run run = {expression, activation, &activation->inspector->thread, .height = 0};
	struct operand top;
	Dwarf_Block block;
	size_t size;

	*outcome = (struct outcome){0};
	if (!expression->count || expression->depth > DEPTH_LIMIT)
		return OPTIMIZED_OUT;

	const Dwarf_Op *last = &expression->steps[expression->count - 1];

	if (expression->count == 1 && register_named(last) != UINT64_MAX) {
		NEED(live_thread_register(run.thread, activation->index, register_named(last),
					  outcome->storage, &size));
		outcome->bytes = cursor_over(outcome->storage, size);
		return PRESENT;
	}
	if (last->atom == DW_OP_implicit_value) {
		if (libdw.dwarf_getlocation_implicit_value(expression->attribute, last, &block))
			return UNSUPPORTED;
		outcome->bytes = cursor_over(block.data, block.length);
		return PRESENT;
	}
	outcome->is_address = last->atom != DW_OP_stack_value;
	NEED(run_steps(&run, expression->count - !outcome->is_address));
	NEED(pop(&run, &top));
	outcome->address = top.bits;
	outcome->bytes = cursor_over(memcpy(outcome->storage, &top.bits, top.size), top.size);
	return PRESENT;
}

enum absence expression_number(struct activation *activation, Dwarf_Attribute *attribute, int depth,
			       uint64_t *number)
{
	struct expression expression = {activation, attribute, .depth = depth};
	struct outcome outcome;
	Dwarf_Op *steps;

	if (!attribute || libdw.dwarf_getlocation_addr(attribute, activation->pc, &steps,
						       &expression.count, 1) != 1)
		return OPTIMIZED_OUT;
	expression.steps = steps;
	NEED(expression_run(&expression, &outcome));
	*number = cursor_uint(&outcome.bytes, MIN(cursor_left(&outcome.bytes), sizeof(*number)));
	return PRESENT;
}
