#include "formats/machine/registers.h"

static uint8_t number_named(const struct machine *machine, const char *name)
{
	static const char *const roles[] = {"pc", "sp", "fp", "lr"};
	const uint8_t players[] = {machine->pc, machine->sp, machine->fp, machine->link};

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (strcasecmp(roles[i], name) == 0)
			return players[i];
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (machine->register_names[i] && strcasecmp(machine->register_names[i], name) == 0)
			return i;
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

void registers_decode(const struct machine *machine, const struct unspool_registers *raw,
		      struct registers *registers)
{
	const struct unspool_words values = raw->values;
	const struct register_list elf = machine->elf_order, perf = machine->perf_order;
	uint64_t mask = raw->mask, known = 0;

	switch (raw->layout) {
	case UNSPOOL_REGISTERS_ELF:
		for (size_t i = 0; i < MIN(values.count, elf.count); i++)
			known |= set(registers, elf.numbers[i], values, i);
		break;
	case UNSPOOL_REGISTERS_PERF:
		mask &= BIT(perf.count) - 1;
		for (size_t i = 0; mask && i < values.count; i++, mask &= mask - 1)
			known |= set(registers, perf.numbers[__builtin_ctzll(mask)], values, i);
		break;
	case UNSPOOL_REGISTERS_NAMED:
		for (size_t i = 0; i < values.count; i++)
			known |= set(registers, number_named(machine, raw->names[i]), values, i);
		break;
	default:
		for (size_t i = 0; mask && i < values.count; i++, mask &= mask - 1)
			known |= set(registers, (uint8_t)__builtin_ctzll(mask), values, i);
	}
	registers->known = known;
}

uint64_t registers_get(const struct machine *machine, const struct unspool_registers *raw,
		       uint8_t number)
{
	struct registers registers;

	registers_decode(machine, raw, &registers);
	return (registers.known & BIT(number)) ? registers.value[number] : 0;
}

uint8_t registers_elf_word(const struct machine *machine, uint8_t number)
{
	const uint8_t *found = memchr(machine->elf_order.numbers, number, machine->elf_order.count);

	return found ? (uint8_t)(found - machine->elf_order.numbers) : NO_REGISTER;
}
