#include "formats/machine/registers.h"

static bool is_name(const char *known, const char *name)
{
	return known && strcasecmp(known, name) == 0;
}

uint8_t registers_number_named(const struct machine *machine, const char *name)
{
	static const char *const roles[] = {"pc", "sp", "fp", "lr"};
	const uint8_t players[] = {machine->pc, machine->sp, machine->fp, machine->link};

	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (is_name(machine->register_names[i], name) ||
		    is_name(machine->other_names[i], name))
			return i;
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (is_name(roles[i], name))
			return players[i];
	return NO_REGISTER;
}

static uint64_t set(struct registers *registers, uint8_t number, struct unspool_words values,
		    size_t index)
{
	if (number >= REGISTER_COUNT)
		return 0;
	registers->value[number] = word_at(values, index);
	return BIT(number);
}

static uint8_t perf_register(const struct machine *machine, struct register_list order,
			     unsigned number)
{
	if (number < order.count)
		return order.numbers[number];
	return number == machine->vector_length.perf_number ? VECTOR_LENGTH : NO_REGISTER;
}

static inline void decode(const struct machine *machine, struct register_list elf,
			  struct register_list perf, const struct unspool_registers *raw,
			  struct registers *registers)
{
	const struct unspool_words values = raw->values;
	uint64_t mask = raw->mask, known = 0;

	switch (raw->layout) {
	case UNSPOOL_REGISTERS_ELF:
		for (size_t i = 0; i < MIN(values.count, elf.count); i++)
			known |= set(registers, elf.numbers[i], values, i);
		break;
	case UNSPOOL_REGISTERS_PERF:
		for (size_t i = 0; mask && i < values.count; i++, mask &= mask - 1)
			known |= set(registers, perf_register(machine, perf, __builtin_ctzll(mask)),
				     values, i);
		break;
	case UNSPOOL_REGISTERS_NAMED:
		for (size_t i = 0; i < values.count; i++)
			known |= set(registers, registers_number_named(machine, raw->names[i]),
				     values, i);
		break;
	default:
		for (size_t i = 0; mask && i < values.count; i++, mask &= mask - 1)
			known |= set(registers, (uint8_t)__builtin_ctzll(mask), values, i);
	}
	registers->known = known;
}

void registers_decode(const struct machine *machine, const struct unspool_sample *sample,
		      struct registers *registers)
{
	const struct machine *kernel =
		machine->id == sample->machine ? NULL : machine_find(sample->machine);

	decode(machine, kernel ? kernel->compat.elf_order : machine->elf_order,
	       kernel ? kernel->compat.perf_order : machine->perf_order, &sample->registers,
	       registers);
	for (uint64_t rest = machine->word_size == 4 ? registers->known : 0; rest; rest &= rest - 1)
		registers->value[__builtin_ctzll(rest)] &= UINT32_MAX;
}

/* A process that can't be unwound still has its pc and SP where the kernel's own kind has them. */
static uint64_t get(const struct unspool_sample *sample, bool wants_pc)
{
	const struct machine *machine = machine_of_sample(sample) ?: machine_row(sample->machine);
	struct registers registers;

	if (!machine)
		return 0;
	if (!machine->word_size)
		return wants_pc && machine->pc_word &&
				       sample->registers.layout == UNSPOOL_REGISTERS_ELF &&
				       machine->pc_word < sample->registers.values.count
			       ? word_at(sample->registers.values, machine->pc_word)
			       : 0;
	registers_decode(machine, sample, &registers);

	uint8_t number = wants_pc ? machine->pc : machine->sp;

	return (registers.known & BIT(number)) ? registers.value[number] : 0;
}

uint64_t sample_pc(const struct unspool_sample *sample)
{
	return get(sample, true);
}

uint64_t sample_sp(const struct unspool_sample *sample)
{
	return get(sample, false);
}

struct unspool_registers registers_encode(const struct registers *registers, uint64_t chosen,
					  uint64_t values[REGISTER_COUNT])
{
	size_t count = 0;

	chosen &= registers->known;
	for (uint64_t rest = chosen; rest; rest &= rest - 1)
		values[count++] = registers->value[__builtin_ctzll(rest)];
	return (struct unspool_registers){
		.layout = UNSPOOL_REGISTERS_DWARF, .mask = chosen, .values = {values, count}};
}

void sample_add_vector_length(struct unspool_sample *sample, uint64_t bytes,
			      uint64_t values[REGISTER_COUNT])
{
	const struct machine *machine = machine_of_sample(sample);
	struct registers registers;

	if (!bytes || !machine || !machine->vector_length.unit || !sample->registers.layout)
		return;
	registers_decode(machine, sample, &registers);
	registers.value[VECTOR_LENGTH] = bytes / machine->vector_length.unit;
	registers.known |= BIT(VECTOR_LENGTH);
	sample->registers = registers_encode(&registers, UINT64_MAX, values);
}

static uint8_t place_in(struct register_list order, uint8_t number)
{
	const uint8_t *found = order.count ? memchr(order.numbers, number, order.count) : NULL;

	return found ? (uint8_t)(found - order.numbers) : NO_REGISTER;
}

uint8_t registers_elf_word(const struct machine *machine, uint8_t number)
{
	return place_in(machine->elf_order, number);
}

uint8_t registers_compat_word(const struct machine *kernel, uint8_t number)
{
	return place_in(kernel->compat.elf_order, number);
}
