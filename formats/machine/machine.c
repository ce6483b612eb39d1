#include "formats/machine/machine.h"

static const struct machine ppc64 = {
	.id = EM_PPC64, .name = "ppc64", .listed_registers = "", .pc_word = 32};
static const struct machine s390 = {.id = EM_S390, .name = "s390", .listed_registers = ""};
static const struct machine mips = {
	.id = EM_MIPS, .name = "mips", .listed_registers = "", .pc_word = 34};

/* Where a list of registers fits several, the first is meant. */
static const struct machine *const machines[] = {
	&machine_aarch64, &machine_x86_64, &machine_arm, &machine_i386,
	&machine_riscv64, &ppc64,	   &s390,	 &mips,
};

const struct machine *machine_at(size_t index)
{
	return index < ARRAY_SIZE(machines) ? machines[index] : NULL;
}

const struct machine *machine_row(uint16_t id)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i]->id == id)
			return machines[i];
	return NULL;
}

const struct machine *machine_find(uint16_t id)
{
	const struct machine *machine = machine_row(id);

	return machine && machine->word_size ? machine : NULL;
}

const struct machine *machine_of_sample(const struct unspool_sample *sample)
{
	const struct machine *machine = machine_find(sample->machine);

	if (!machine || machine->word_size == 4)
		return machine;

	bool is_32_bit = (sample->flags & UNSPOOL_SAMPLE_32_BIT) ||
			 (sample->registers.layout == UNSPOOL_REGISTERS_ELF && machine->is_32_bit &&
			  machine->is_32_bit(sample->registers.values));

	return is_32_bit ? machine->compat.machine : machine;
}

static bool answers_to(const struct machine *machine, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(machine->aliases); i++)
		if (machine->aliases[i] && starts_with(name, machine->aliases[i]))
			return true;
	return starts_with(name, machine->name);
}

const struct machine *machine_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i]->word_size && answers_to(machines[i], name))
			return machines[i];
	return NULL;
}

const char *machine_name(uint16_t id)
{
	const struct machine *machine = machine_row(id);

	return machine ? machine->name : "unknown";
}
