#include "tests/accuracy/step/cpu.h"

#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <ucontext.h>

enum {
	FP = 29,
	LINK,
	SP,
	PC
};

const char cpu_name[] = "aarch64";
const size_t cpu_red_zone = 16;
const uint64_t cpu_sampled_mask = 0x1ffffffff;
const unsigned long cpu_address_mask = 0xffffffffffff;
const unsigned long cpu_illegal_word = 0;

bool cpu_refresh(struct cpu *cpu)
{
	bool alive = cpu_get_registers(cpu);

	cpu->pc = cpu->registers[PC];
	cpu->sp = cpu->registers[SP];
	return alive;
}

enum operation cpu_next_operation(const struct cpu *cpu)
{
	uint32_t word = cpu_peek(cpu, cpu->pc);

	if (word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000)
		return OPERATION_CALL;
	if ((word & 0xfebf0000) == 0xd61f0000)
		return word >> 22 & 1 ? OPERATION_RETURN : OPERATION_INDIRECT_JUMP;
	if ((word & 0x3fa00000) == 0x08000000)
		return OPERATION_EXCLUSIVE;
	return word == 0xd4000001 ? OPERATION_SYSTEM_CALL : OPERATION_OTHER;
}

void cpu_sample(const struct cpu *cpu, uint64_t values[SAMPLED_REGISTER_LIMIT])
{
	memcpy(values, cpu->registers, SAMPLED_REGISTER_LIMIT * sizeof(*values));
}

struct continuation cpu_return(const struct cpu *cpu)
{
	return (struct continuation){.pc = cpu->registers[LINK], .sp = cpu->sp};
}

unsigned long cpu_slot_of_caller(const struct cpu *cpu, const struct continuation *caller)
{
	(void)caller;
	return cpu->registers[FP] + 8;
}

struct continuation cpu_interrupted(const struct cpu *cpu)
{
	uint64_t saved = cpu->sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);

	return (struct continuation){.pc = cpu_peek(cpu, saved + offsetof(mcontext_t, pc)),
				     .sp = cpu_peek(cpu, saved + offsetof(mcontext_t, sp)),
				     .interrupted = true};
}

bool cpu_emulate(struct cpu *cpu)
{
	if (cpu->next != OPERATION_EXCLUSIVE)
		return false;

	unsigned long *x = cpu->registers;
	uint32_t word = cpu_peek(cpu, cpu->pc);
	unsigned source = word & 31, base = word >> 5 & 31, status = word >> 16 & 31;
	size_t size = 1u << (word >> 30);

	if (word >> 22 & 1) {
		cpu_load_exclusive(cpu, x[base], size);
		return false;
	}

	bool stored = cpu_store_exclusive(cpu, x[base], source == 31 ? 0 : x[source], size);

	if (status != 31)
		x[status] = !stored;
	cpu->pc = x[PC] += 4;
	cpu_set_registers(cpu);
	return true;
}
