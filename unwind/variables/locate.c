#include "unwind/variables/locate.h"

#include "unwind/modules/rule_sources.h"
#include "unwind/variables/expression.h"

static bool is_in_prologue(struct activation *activation)
{
	Dwarf_Addr *ends = NULL;
	int count = libdw.dwarf_entry_breakpoints(&activation->function, &ends);
	bool inside = activation->pc == activation->entry ||
		      (count > 0 && activation->pc > activation->entry && activation->pc < ends[0]);

	if (count > 0)
		free(ends);
	return inside;
}

/* A frame base that is a register means nothing once the function has begun to restore it. */
static bool has_left_frame_base(struct activation *activation)
{
	struct module *module = activation->module;
	const struct place here = {activation->pc + module->dwarf_shift, true},
			   before = {here.address, false};
	const struct rule *now, *earlier;
	struct unspool_error ignored;
	Dwarf_Attribute attribute;
	Dwarf_Op *base;
	size_t count;

	if (libdw.dwarf_getlocation(
		    die_expression(&activation->function, DW_AT_frame_base, &attribute), &base,
		    &count) ||
	    count != 1 || base->atom == DW_OP_call_frame_cfa ||
	    module_rule(module, here, &now, &ignored) < 0 ||
	    module_rule(module, before, &earlier, &ignored) < 0 || now->ends || earlier->ends ||
	    now->cfa.source != module->machine->sp)
		return false;
	return base->atom != DW_OP_reg0 + module->machine->sp
		       ? earlier->cfa.source != now->cfa.source ||
				 now->cfa.offset <= module->machine->call_push
		       : earlier->cfa.source != now->cfa.source ||
				 now->cfa.offset < earlier->cfa.offset;
}

/* Compilers claim a slot for the whole function, though it is filled only after the prologue. */
static bool is_slot_ready(struct activation *activation, const struct outcome *slot)
{
	const struct live_frame *frame = activation->frame;
	Dwarf_Attribute attribute;
	uint64_t base = 0;

	if (!frame->found.exact)
		return true;
	if (!is_in_prologue(activation))
		return !has_left_frame_base(activation);
	/* What the caller passed on the stack is there from the start. */
	expression_number(activation,
			  die_expression(&activation->function, DW_AT_frame_base, &attribute), 0,
			  &base);
	return frame->cfa && base == frame->cfa && slot->is_address && slot->address >= base;
}

bool variable_has_slot(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;

	if (libdw.dwarf_getlocation(die_expression(variable, DW_AT_location, &attribute), &steps,
				    &count) ||
	    !count)
		return false;
	return steps->atom == DW_OP_fbreg || steps->atom == DW_OP_call_frame_cfa ||
	       (steps->atom >= DW_OP_breg0 && steps->atom <= DW_OP_breg31);
}

static void put_piece(const struct expression *expression, const Dwarf_Op *piece, uint64_t offset,
		      uint64_t size, struct value *value)
{
	uint64_t skipped = piece->atom == DW_OP_bit_piece ? piece->number2 : 0;
	uint8_t copy[GATHERED_LIMIT];
	struct outcome outcome;
	enum absence absence = expression_run(expression, &outcome);

	if (!absence && outcome.is_address)
		outcome.bytes = cursor_over(
			copy, live_thread_read(&expression->activation->inspector->thread,
					       outcome.address,
					       MIN(sizeof(copy), (skipped + size + 7) / 8), copy));

	uint64_t held = 8 * cursor_left(&outcome.bytes);

	value_put_absence(value, offset, size,
			  absence
				  ?: outcome.is_address ? NOT_RECORDED
							: UNSUPPORTED);
	if (!absence && skipped < held)
		value_put(value, offset, outcome.bytes.at, skipped, MIN(size, held - skipped));
}

/* Returns false if it isn't in pieces. */
static bool put_pieces(const struct expression *whole, struct value *value)
{
	struct expression part = *whole;
	uint64_t offset = 0;

	for (const Dwarf_Op *step = whole->steps; step < whole->steps + whole->count; step++) {
		if (step->atom != DW_OP_piece && step->atom != DW_OP_bit_piece)
			continue;

		uint64_t size = step->atom == DW_OP_piece ? 8 * step->number : step->number;

		part.count = (size_t)(step - part.steps);
		put_piece(&part, step, offset, size, value);
		offset = add_saturating(offset, size);
		part.steps = step + 1;
	}
	return part.steps != whole->steps;
}

static enum absence put_constant(Dwarf_Attribute *attribute, struct value *value)
{
	const char *text = libdw.dwarf_formstring(attribute);
	unsigned form = attribute->form;
	uint64_t number[2] = {0};
	Dwarf_Block block = {sizeof(number), (uint8_t *)number};

	if (text)
		block = (Dwarf_Block){strlen(text) + 1, (uint8_t *)text};
	else if (!libdw.dwarf_formudata(attribute, number))
		number[1] = (form == DW_FORM_sdata || form == DW_FORM_implicit_const) &&
					    (int64_t)number[0] < 0
				    ? UINT64_MAX
				    : 0;
	else if (libdw.dwarf_formblock(attribute, &block))
		return UNSUPPORTED;
	value_put(value, 0, block.data, 0, 8 * block.length);
	return PRESENT;
}

/* Of what an abstract origin says, only a static's address holds for each instance. */
static Dwarf_Attribute *location_of(Dwarf_Die *variable, Dwarf_Attribute *attribute)
{
	Dwarf_Op *steps;
	size_t count;

	if (die_expression(variable, DW_AT_location, attribute))
		return attribute;
	return !libdw.dwarf_getlocation(
		       libdw.dwarf_attr_integrate(variable, DW_AT_location, attribute), &steps,
		       &count) &&
			       count && (steps->atom == DW_OP_addr || steps->atom == DW_OP_addrx)
		       ? attribute
		       : NULL;
}

enum absence locate_variable(struct activation *activation, Dwarf_Die *variable,
			     struct value *value)
{
	Dwarf_Attribute attribute;
	struct expression expression = {activation, &attribute, .depth = 0};
	struct outcome outcome;
	Dwarf_Op *steps;

	if (!location_of(variable, &attribute))
		return libdw.dwarf_attr_integrate(variable, DW_AT_const_value, &attribute)
			       ? put_constant(&attribute, value)
			       : OPTIMIZED_OUT;

	int found = libdw.dwarf_getlocation_addr(&attribute, activation->pc, &steps,
						 &expression.count, 1);

	if (found <= 0)
		return found ? UNSUPPORTED : OPTIMIZED_OUT;
	expression.steps = steps;
	if (put_pieces(&expression, value))
		return variable_has_slot(variable) &&
				       !is_slot_ready(activation, &(struct outcome){0})
			       ? OPTIMIZED_OUT
			       : PRESENT;

	enum absence absence = expression_run(&expression, &outcome);

	/* Through a slot that isn't ready, a pointer may lead anywhere. */
	outcome.is_address &= !absence;
	if (variable_has_slot(variable) &&
	    !is_slot_ready(activation, expression.count == 1 ? &outcome : &(struct outcome){0}))
		return OPTIMIZED_OUT;
	NEED(absence);
	value->in_memory = outcome.is_address;
	value->address = outcome.address;
	value_put(value, 0, outcome.bytes.at, 0, 8 * cursor_left(&outcome.bytes));
	return PRESENT;
}
