#include "unwind/arch/arch.h"

#include <elf.h>

static const struct arch *const architectures[] = {
	&arch_x86_64,
	&arch_aarch64,
};

const struct arch *arch_find(uint16_t machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (architectures[i]->machine == machine)
			return architectures[i];
	return NULL;
}

const char *arch_machine_name(uint16_t machine)
{
	static const struct {
		uint16_t machine;
		const char *name;
	} others[] = {{EM_386, "i386"},	   {EM_ARM, "arm"},   {EM_RISCV, "riscv"},
		      {EM_PPC64, "ppc64"}, {EM_S390, "s390"}, {EM_MIPS, "mips"}};
	const struct arch *arch = arch_find(machine);

	for (size_t i = 0; !arch && i < ARRAY_SIZE(others); i++)
		if (others[i].machine == machine)
			return others[i].name;
	return arch ? arch->name : "unknown";
}

const struct arch *arch_of_sample(const struct unspool_sample *sample)
{
	const struct arch *arch = arch_find(sample->machine);

	if (!arch || (sample->flags & UNSPOOL_SAMPLE_32_BIT))
		return NULL;
	if (sample->registers.layout == UNSPOOL_REGISTERS_ELF && arch->is_32_bit &&
	    arch->is_32_bit(sample->registers.values))
		return NULL;
	return arch;
}

static uint8_t number_named(const struct arch *arch, const char *name)
{
	static const char *const roles[] = {"pc", "sp", "fp", "lr"};
	const uint8_t players[] = {arch->pc, arch->sp, arch->fp, arch->link};

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (strcasecmp(roles[i], name) == 0)
			return players[i];
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (arch->register_names[i] && strcasecmp(arch->register_names[i], name) == 0)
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

void arch_decode_registers(const struct arch *arch, const struct unspool_registers *raw,
			   struct registers *registers)
{
	const struct unspool_words values = raw->values;
	const struct register_order elf = arch->elf_order, perf = arch->perf_order;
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
			known |= set(registers, number_named(arch, raw->names[i]), values, i);
		break;
	default:
		for (size_t i = 0; mask && i < values.count; i++, mask &= mask - 1)
			known |= set(registers, (uint8_t)__builtin_ctzll(mask), values, i);
	}
	registers->known = known;
}
