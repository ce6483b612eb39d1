#include "formats/machine/machine.h"

static const struct machine arm = {
	.id = EM_ARM,
	.name = "arm",
	.listed_registers = " pc sp fp lr ip r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 "
			    "cpsr fpsr fpcr tpidr "};
static const struct machine x86 = {
	.id = EM_386,
	.name = "i386",
	.listed_registers =
		" eip eax ebx ecx edx esi edi ebp esp eflags cs ss ds es fs gs fs_base gs_base "};
static const struct machine riscv = {
	.id = EM_RISCV,
	.name = "riscv",
	.listed_registers = " pc sp fp ra gp tp t0 t1 t2 t3 t4 t5 t6 s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 "
			    "s10 s11 a0 a1 a2 a3 a4 a5 a6 a7 vlenb "};
static const struct machine ppc64 = {.id = EM_PPC64, .name = "ppc64", .listed_registers = ""};
static const struct machine s390 = {.id = EM_S390, .name = "s390", .listed_registers = ""};
static const struct machine mips = {.id = EM_MIPS, .name = "mips", .listed_registers = ""};

/* Where a list of registers fits several, the first is meant. */
static const struct machine *const machines[] = {
	&machine_aarch64, &machine_x86_64, &arm, &x86, &riscv, &ppc64, &s390, &mips,
};

const struct machine *machine_at(size_t index)
{
	return index < ARRAY_SIZE(machines) ? machines[index] : NULL;
}

static const struct machine *find_row(uint16_t id)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i]->id == id)
			return machines[i];
	return NULL;
}

const struct machine *machine_find(uint16_t id)
{
	const struct machine *machine = find_row(id);

	return machine && machine->word_size ? machine : NULL;
}

const struct machine *machine_of_sample(const struct unspool_sample *sample)
{
	const struct machine *machine = machine_find(sample->machine);

	if (!machine || (sample->flags & UNSPOOL_SAMPLE_32_BIT))
		return NULL;
	if (sample->registers.layout == UNSPOOL_REGISTERS_ELF && machine->is_32_bit &&
	    machine->is_32_bit(sample->registers.values))
		return NULL;
	return machine;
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
	const struct machine *machine = find_row(id);

	return machine ? machine->name : "unknown";
}
