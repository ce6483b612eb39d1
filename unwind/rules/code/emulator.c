#include "unwind/rules/code/emulator.h"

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

static size_t find_slot(const struct machine *machine, struct value address)
{
	size_t index = 0;

	while (index < machine->slot_count && !equal(machine->slots[index].address, address))
		index++;
	return index;
}

static struct value load(const struct machine *machine, struct value address)
{
	size_t index = find_slot(machine, address);

	if (index < machine->slot_count)
		return machine->slots[index].content;
	return address.kind == VALUE_REGISTER
		       ? (struct value){VALUE_LOADED, address.base, address.offset}
		       : unknown;
}

/* Registers are saved early, so the slots that matter are the ones that fit. */
static void store(struct machine *machine, struct value address, struct value content)
{
	size_t index = find_slot(machine, address);

	if (address.kind != VALUE_REGISTER || index == MACHINE_SLOT_LIMIT)
		return;
	machine->slot_count += index == machine->slot_count;
	machine->slots[index].address = address;
	machine->slots[index].content = content;
}

void machine_start(struct machine *machine, uint64_t address)
{
	*machine = (struct machine){.address = address};
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		machine->registers[i] = original(i);
}

void machine_start_at_entry(struct machine *machine, const struct arch *arch, uint64_t address)
{
	machine_start(machine, address);
	if (arch->link == NO_REGISTER) {
		store(machine, original(arch->sp), original(arch->pc));
		machine->registers[arch->pc] = unknown;
	}
}

static void apply(struct machine *machine, const struct effect *effect)
{
	struct value *registers = machine->registers, base = registers[effect->base];
	struct value index = registers[effect->index];

	switch (effect->kind) {
	case EFFECT_CONSTANT:
		registers[effect->data] = (struct value){VALUE_CONSTANT, 0, effect->amount};
		break;
	case EFFECT_ADD:
		registers[effect->data] = plus(base, effect->amount);
		break;
	case EFFECT_ADD_SCALED:
		registers[effect->data] =
			index.kind == VALUE_CONSTANT
				? plus(base, (int64_t)effect->amount * index.offset)
				: unknown;
		break;
	case EFFECT_LOAD:
		registers[effect->data] = load(machine, plus(base, effect->amount));
		break;
	default:
		store(machine, plus(base, effect->amount), registers[effect->data]);
	}
}

static void clobber(struct machine *machine, uint64_t registers)
{
	for (registers &= BIT(REGISTER_COUNT) - 1; registers; registers &= registers - 1)
		machine->registers[__builtin_ctzll(registers)] = unknown;
}

static bool run_syscall(struct machine *machine, const struct syscall_abi *abi)
{
	struct value number = machine->registers[abi->number];

	/* Without a stack of its own, the child is a fork, and returns as its parent does. */
	machine->cloned |= is_constant(number, abi->clone3) ||
			   (is_constant(number, abi->clone) &&
			    !is_constant(machine->registers[abi->second_argument], 0));
	clobber(machine, abi->clobbers);
	return !is_constant(number, abi->exit) && !is_constant(number, abi->exit_group);
}

bool machine_run(struct machine *machine, const struct arch *arch,
		 const struct instruction *instruction)
{
	for (uint8_t i = 0; i < instruction->effect_count; i++)
		apply(machine, &instruction->effects[i]);
	clobber(machine, instruction->clobbers);
	machine->address += instruction->size;
	if (instruction->flow == FLOW_CALL) {
		machine->after_call = machine->address;
		machine->call_sp = machine->registers[arch->sp];
		clobber(machine, ~(arch->callee_saved | BIT(arch->sp)));
	}
	return instruction->flow != FLOW_SYSCALL || run_syscall(machine, &arch->syscall);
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

bool machine_row_of_start(const struct machine *machine, const struct arch *arch, struct row *row)
{
	struct value sp = machine->registers[arch->sp];
	struct value address =
		arch->link == NO_REGISTER ? load(machine, sp) : machine->registers[arch->link];

	row_at_entry(arch, row);
	row->cfa = from_register(sp.base, row->cfa.offset + sp.offset);
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (arch->callee_saved & BIT(i))
			row->registers[i] = source_of(machine->registers[i], i, &row->cfa);
	row->registers[row->return_column] = source_of(address, row->return_column, &row->cfa);
	/* What lies below SP now is not yet, or no longer, part of any frame. */
	if (address.kind == VALUE_LOADED && address.base == arch->sp && address.offset < 0)
		return false;
	return sp.kind == VALUE_REGISTER &&
	       row->registers[row->return_column].kind != LOCATION_UNDEFINED;
}

/* Where the value that register `number` had on entry is now. */
static struct location whereabouts_of(const struct machine *machine, const struct arch *arch,
				      uint8_t number, int64_t entry_cfa)
{
	struct value sp = machine->registers[arch->sp];

	if (equal(machine->registers[number], original(number)))
		return (struct location){.kind = LOCATION_SAME};
	for (size_t i = 0; i < machine->slot_count; i++) {
		struct value slot = machine->slots[i].address;
		bool popped = number == arch->pc && value_is_relative(sp, arch->sp) &&
			      slot.offset < sp.offset;

		if (value_is_relative(slot, arch->sp) &&
		    equal(machine->slots[i].content, original(number)) && !popped)
			return at_cfa(slot.offset - entry_cfa);
	}
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (equal(machine->registers[i], original(number)))
			return from_register(i, 0);
	return (struct location){.kind = LOCATION_UNDEFINED};
}

/* A frame pointer that points at the saved one is best: SP can move by different amounts on
 * different paths. */
static uint8_t frame_base(const struct machine *machine, const struct arch *arch)
{
	struct value fp = machine->registers[arch->fp];

	if (value_is_relative(fp, arch->sp) && equal(load(machine, fp), original(arch->fp)))
		return arch->fp;
	if (value_is_relative(machine->registers[arch->sp], arch->sp))
		return arch->sp;
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (value_is_relative(machine->registers[i], arch->sp))
			return i;
	return NO_REGISTER;
}

bool machine_row_of_here(const struct machine *machine, const struct arch *arch, struct row *row)
{
	uint8_t base = frame_base(machine, arch);

	row_at_entry(arch, row);

	int64_t entry_cfa = row->cfa.offset;
	struct location *return_address = &row->registers[row->return_column];

	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if ((arch->callee_saved & BIT(i)) || i == row->return_column)
			row->registers[i] = whereabouts_of(machine, arch, i, entry_cfa);
	/* Both ABIs mark the outermost frame by clearing the frame pointer without saving it. */
	if (is_constant(machine->registers[arch->fp], 0) &&
	    row->registers[arch->fp].kind == LOCATION_UNDEFINED) {
		return_address->kind = LOCATION_UNDEFINED;
		return true;
	}
	if (base == NO_REGISTER)
		return false;
	row->cfa = from_register(base, entry_cfa - machine->registers[base].offset);
	return return_address->kind != LOCATION_UNDEFINED;
}

static bool location_agrees(const struct machine *machine, const struct arch *arch, uint8_t number,
			    const struct location *location, int64_t entry_cfa)
{
	struct value slot = plus(original(arch->sp), entry_cfa + (int32_t)location->offset);
	struct value sp = machine->registers[arch->sp];

	if (location->kind == LOCATION_SAME)
		return equal(machine->registers[number], original(number));
	if (location->kind != LOCATION_AT_CFA)
		return true;
	return equal(load(machine, slot), original(number)) &&
	       (!value_is_relative(sp, arch->sp) || slot.offset >= sp.offset);
}

bool machine_agrees(const struct machine *machine, const struct arch *arch, const struct row *row)
{
	struct row entry;

	row_at_entry(arch, &entry);
	if (row->cfa.kind != LOCATION_IS_REGISTER || row->cfa.source >= REGISTER_COUNT)
		return true;
	if (!equal(plus(machine->registers[row->cfa.source], row->cfa.offset),
		   plus(original(arch->sp), entry.cfa.offset)))
		return false;
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (((arch->callee_saved & BIT(i)) || i == row->return_column) &&
		    !location_agrees(machine, arch, i, &row->registers[i], entry.cfa.offset))
			return false;
	return true;
}
