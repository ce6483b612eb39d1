#include "unwind/rules/code/paths.h"

static const struct value unknown = {VALUE_UNKNOWN, 0, 0};

static struct value original(uint8_t number)
{
	return (struct value){VALUE_REGISTER, number, 0};
}

static bool equal(struct value a, struct value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset &&
	       a.kind != VALUE_UNKNOWN;
}

static bool is_constant(struct value value, int32_t constant)
{
	return value.kind == VALUE_CONSTANT && value.offset == constant;
}

static struct value plus(struct value value, int64_t amount)
{
	if (amount && (value.kind == VALUE_LOADED ||
		       __builtin_add_overflow(value.offset, amount, &value.offset)))
		return unknown;
	return value;
}

static size_t find_slot(const struct emulator *emulator, struct value address)
{
	size_t index = 0;

	while (index < emulator->slot_count && !equal(emulator->slots[index].address, address))
		index++;
	return index;
}

static struct value load(const struct emulator *emulator, struct value address)
{
	size_t index = find_slot(emulator, address);

	if (index < emulator->slot_count)
		return emulator->slots[index].content;
	return address.kind == VALUE_REGISTER
		       ? (struct value){VALUE_LOADED, address.base, address.offset}
		       : unknown;
}

static size_t find_dispensable_slot(const struct emulator *emulator)
{
	size_t index = emulator->slot_count;

	while (index-- && emulator->slots[index].content.kind > VALUE_CONSTANT)
		continue;
	return MIN(index, EMULATOR_SLOT_LIMIT);
}

/* Registers are saved early, so the slots that matter are the ones that fit. */
static void store(struct emulator *emulator, struct value address, struct value content)
{
	size_t index = find_slot(emulator, address);

	if (index == EMULATOR_SLOT_LIMIT)
		index = find_dispensable_slot(emulator);
	if (address.kind != VALUE_REGISTER || index == EMULATOR_SLOT_LIMIT)
		return;
	emulator->slot_count += index == emulator->slot_count;
	emulator->slots[index].address = address;
	emulator->slots[index].content = content;
}

void emulator_start(struct emulator *emulator, uint64_t address)
{
	*emulator = (struct emulator){.address = address};
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		emulator->registers[i] = original(i);
}

void emulator_start_at_entry(struct emulator *emulator, const struct machine *machine,
			     uint64_t address)
{
	emulator_start(emulator, address);
	if (machine->call_push) {
		store(emulator, original(machine->sp), original(machine->pc));
		emulator->registers[machine->pc] = unknown;
	}
}

static struct value scaled_sum(struct value base, struct value index, int64_t factor)
{
	if (index.kind == VALUE_CONSTANT)
		return plus(base, factor * index.offset);
	return base.kind == VALUE_CONSTANT && factor == 1 ? plus(index, base.offset) : unknown;
}

static void apply_list(struct emulator *emulator, const struct effect *effect)
{
	struct value address = plus(emulator->registers[effect->base], effect->amount);

	for (unsigned rest = effect->list; rest; rest &= rest - 1) {
		struct value *data = &emulator->registers[__builtin_ctz(rest)];

		if (effect->kind == EFFECT_LOAD_LIST)
			*data = load(emulator, address);
		else
			store(emulator, address, *data);
		address = plus(address, sizeof(uint32_t));
	}
}

static void apply(struct emulator *emulator, const struct effect *effect)
{
	struct value *registers = emulator->registers, base = registers[effect->base];

	switch (effect->kind) {
	case EFFECT_CONSTANT:
		registers[effect->data] = (struct value){VALUE_CONSTANT, 0, effect->amount};
		break;
	case EFFECT_ADD:
		registers[effect->data] = plus(base, effect->amount);
		break;
	case EFFECT_ADD_SCALED:
		registers[effect->data] =
			scaled_sum(base, registers[effect->index], effect->amount);
		break;
	case EFFECT_SCALE:
		registers[effect->data] =
			base.kind == VALUE_CONSTANT
				? scaled_sum((struct value){.kind = VALUE_CONSTANT}, base,
					     effect->amount)
				: unknown;
		break;
	case EFFECT_LOAD_LIST:
	case EFFECT_STORE_LIST:
		apply_list(emulator, effect);
		break;
	case EFFECT_LOAD:
		registers[effect->data] = load(emulator, plus(base, effect->amount));
		break;
	default:
		store(emulator, plus(base, effect->amount), registers[effect->data]);
	}
}

static void clobber(struct emulator *emulator, uint64_t registers)
{
	for (registers &= BIT(REGISTER_COUNT) - 1; registers; registers &= registers - 1)
		emulator->registers[__builtin_ctzll(registers)] = unknown;
}

static bool run_syscall(struct emulator *emulator, const struct syscall_abi *abi)
{
	struct value number = emulator->registers[abi->number];

	/* Without a stack of its own, the child is a fork, and returns as its parent does. */
	emulator->cloned |= is_constant(number, abi->clone3) ||
			    (is_constant(number, abi->clone) &&
			     !is_constant(emulator->registers[abi->arguments[1]], 0));
	clobber(emulator, abi->clobbers);
	return !is_constant(number, abi->exit) && !is_constant(number, abi->exit_group);
}

bool emulator_run(struct emulator *emulator, const struct machine *machine,
		  const struct instruction *instruction)
{
	for (uint8_t i = 0; i < instruction->effect_count; i++)
		apply(emulator, &instruction->effects[i]);
	clobber(emulator, instruction->clobbers);
	emulator->address += instruction->size;
	emulator->assumed = instruction->condition ? emulator->assumed : 0;
	if (instruction->flow == FLOW_CALL) {
		emulator->after_call = emulator->address;
		emulator->call_sp = emulator->registers[machine->sp];
		clobber(emulator, ~(machine->callee_saved | BIT(machine->sp)));
	}
	return instruction->flow != FLOW_SYSCALL || run_syscall(emulator, &machine->syscall);
}

static size_t find_saved(const struct emulator *emulator, const struct machine *machine,
			 uint8_t number)
{
	size_t index = 0;

	while (index < emulator->slot_count &&
	       !(value_is_relative(emulator->slots[index].address, machine->sp) &&
		 equal(emulator->slots[index].content, original(number))))
		index++;
	return index;
}

bool emulator_has_saved_link(const struct emulator *emulator, const struct machine *machine)
{
	size_t index = find_saved(emulator, machine, machine->link);

	return index < emulator->slot_count && emulator->slots[index].address.offset < 0;
}

/* Where the start's frame has what will be in register `number` on return. */
static struct location source_of(struct value value, uint8_t number, const struct location *cfa)
{
	if (equal(value, original(number)))
		return (struct location){.kind = LOCATION_SAME};
	if (value.kind == VALUE_REGISTER)
		return from_register(value.base, value.offset);
	if (value.kind == VALUE_LOADED && value.base == cfa->source)
		return at_cfa(value.offset - cfa->offset);
	return (struct location){.kind = LOCATION_UNDEFINED};
}

bool emulator_row_of_start(const struct emulator *emulator, const struct machine *machine,
			   struct row *row)
{
	struct value sp = emulator->registers[machine->sp];
	struct value address =
		machine->call_push ? load(emulator, sp) : emulator->registers[machine->link];

	row_at_entry(machine, row);
	row->cfa = from_register(sp.base, row->cfa.offset + sp.offset);
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (machine->callee_saved & BIT(i))
			row->registers[i] = source_of(emulator->registers[i], i, &row->cfa);
	row->registers[row->return_column] = source_of(address, row->return_column, &row->cfa);
	/* What lies below SP now is not yet, or no longer, part of any frame. */
	if (address.kind == VALUE_LOADED && address.base == machine->sp && address.offset < 0)
		return false;
	return sp.kind == VALUE_REGISTER &&
	       row->registers[row->return_column].kind != LOCATION_UNDEFINED;
}

/* Where the value that register `number` had on entry is now. */
static struct location whereabouts_of(const struct emulator *emulator,
				      const struct machine *machine, uint8_t number,
				      int64_t entry_cfa)
{
	struct value sp = emulator->registers[machine->sp];

	size_t index = find_saved(emulator, machine, number);
	bool is_saved = index < emulator->slot_count;
	int32_t slot = is_saved ? emulator->slots[index].address.offset : 0;
	bool is_popped = value_is_relative(sp, machine->sp) && slot < sp.offset;

	/* Another path to here may have changed a register that this one has not. */
	if (is_saved && !is_popped)
		return at_cfa(slot - entry_cfa);
	if (equal(emulator->registers[number], original(number)))
		return (struct location){.kind = LOCATION_SAME};
	if (is_saved && number != machine->pc)
		return at_cfa(slot - entry_cfa);
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (equal(emulator->registers[i], original(number)))
			return from_register(i, 0);
	return (struct location){.kind = LOCATION_UNDEFINED};
}

/* A frame pointer that points at the saved one is best: SP can move by different amounts on
 * different paths. */
static uint8_t frame_base(const struct emulator *emulator, const struct machine *machine)
{
	struct value fp = emulator->registers[machine->fp];

	if (emulator->frame_register)
		return emulator->frame_register;
	if (value_is_relative(fp, machine->sp) && equal(load(emulator, fp), original(machine->fp)))
		return machine->fp;
	if (value_is_relative(emulator->registers[machine->sp], machine->sp))
		return machine->sp;
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (value_is_relative(emulator->registers[i], machine->sp))
			return i;
	return NO_REGISTER;
}

bool emulator_row_of_here(const struct emulator *emulator, const struct machine *machine,
			  struct row *row)
{
	uint8_t base = frame_base(emulator, machine);

	row_at_entry(machine, row);

	int64_t entry_cfa = row->cfa.offset;
	struct location *return_address = &row->registers[row->return_column];

	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if ((machine->callee_saved & BIT(i)) || i == row->return_column)
			row->registers[i] = whereabouts_of(emulator, machine, i, entry_cfa);
	if (machine->null_fp_is_root && is_constant(emulator->registers[machine->fp], 0) &&
	    row->registers[machine->fp].kind == LOCATION_UNDEFINED) {
		return_address->kind = LOCATION_UNDEFINED;
		return true;
	}
	if (base == NO_REGISTER)
		return false;
	row->cfa = from_register(base, entry_cfa - emulator->registers[base].offset);
	return return_address->kind != LOCATION_UNDEFINED;
}

static bool location_agrees(const struct emulator *emulator, const struct machine *machine,
			    uint8_t number, const struct location *location, int64_t entry_cfa)
{
	struct value slot = plus(original(machine->sp), entry_cfa + (int32_t)location->offset);
	struct value sp = emulator->registers[machine->sp];

	if (location->kind == LOCATION_SAME)
		return equal(emulator->registers[number], original(number));
	if (location->kind != LOCATION_AT_CFA)
		return true;
	return equal(load(emulator, slot), original(number)) &&
	       (!value_is_relative(sp, machine->sp) || slot.offset >= sp.offset);
}

bool emulator_agrees(const struct emulator *emulator, const struct machine *machine,
		     const struct row *row)
{
	struct row entry;

	row_at_entry(machine, &entry);
	if (row->cfa.kind != LOCATION_IS_REGISTER || row->cfa.source >= REGISTER_COUNT)
		return true;
	if (!equal(plus(emulator->registers[row->cfa.source], row->cfa.offset),
		   plus(original(machine->sp), entry.cfa.offset)))
		return false;
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (((machine->callee_saved & BIT(i)) || i == row->return_column) &&
		    !location_agrees(emulator, machine, i, &row->registers[i], entry.cfa.offset))
			return false;
	return true;
}
