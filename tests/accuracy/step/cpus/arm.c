/* 32-bit Arm. Only a 64-bit kernel can step it. */
#include "tests/accuracy/step/cpu.h"

#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

enum {
	SP = 13,
	LINK,
	PC,
	STATUS
};

/* In the uc_flags of a signal frame that has no siginfo_t. */
#define PLAIN_FRAME_MARK 0x5ac3c35a

const char cpu_name[] = "armv7l";
const size_t cpu_red_zone = 0;
const uint64_t cpu_sampled_mask = 0xffff;
const unsigned long cpu_address_mask = ~1UL;
const unsigned long cpu_illegal_word = 0xe7f0def0; /* in both instruction sets */

static bool is_thumb(const struct cpu *cpu)
{
	return cpu->registers[STATUS] >> 5 & 1;
}

bool cpu_refresh(struct cpu *cpu)
{
	bool alive = cpu_get_registers(cpu);

	cpu->pc = cpu->registers[PC] & ~1UL; /* a handler starts with its Thumb bit */
	cpu->sp = cpu->registers[SP];
	return alive;
}

/* A Thumb instruction has its first half on top. The kernel's helpers can only be read as our own.
 */
static uint32_t fetch(const struct cpu *cpu)
{
	uint32_t word = cpu->pc >> 16 == 0xffff ? *(uint32_t *)cpu->pc : cpu_peek(cpu, cpu->pc);

	return is_thumb(cpu) ? word << 16 | word >> 16 : word;
}

static enum operation thumb_operation(uint32_t word)
{
	if (word >> 24 == 0xdf)
		return OPERATION_SYSTEM_CALL;
	if ((word & 0xf800c000) == 0xf000c000 || word >> 23 == 0x8f)
		return OPERATION_CALL;
	if (word >> 21 == 0x742 || (word & 0xffe000c0) == 0xe8c00040)
		return OPERATION_EXCLUSIVE;
	return word >> 23 == 0x8e || word >> 24 == 0xbd || (word & 0xff870000) == 0x46870000 ||
			       (word & 0xfe508000) == 0xe8108000 ||
			       (word & 0xff70f000) == 0xf850f000
		       ? OPERATION_INDIRECT_JUMP
		       : OPERATION_OTHER;
}

static enum operation arm_operation(uint32_t word)
{
	if (word >> 28 == 15)
		return word >> 25 == 0x7d ? OPERATION_CALL : OPERATION_OTHER;
	if ((word >> 24 & 15) == 15)
		return OPERATION_SYSTEM_CALL;
	if ((word >> 24 & 15) == 11 || (word & 0x0ffffff0) == 0x012fff30)
		return OPERATION_CALL;
	if ((word & 0x0f800ef0) == 0x01800e90)
		return OPERATION_EXCLUSIVE;
	return (word & 0x0e108000) == 0x08108000 || (word & 0x0800f000) == 0xf000
		       ? OPERATION_INDIRECT_JUMP
		       : OPERATION_OTHER;
}

enum operation cpu_next_operation(const struct cpu *cpu)
{
	return is_thumb(cpu) ? thumb_operation(fetch(cpu)) : arm_operation(fetch(cpu));
}

/* Its condition may have failed. A jump that follows "mov lr, pc" is a call. */
enum operation cpu_operation_done(const struct cpu *cpu, enum operation expected)
{
	if (expected != OPERATION_CALL && expected != OPERATION_INDIRECT_JUMP)
		return expected;

	unsigned long link = cpu->registers[LINK] & ~1UL;

	if (cpu->pc - cpu->last_pc <= 4 && cpu->sp == cpu->last_sp)
		return OPERATION_OTHER;
	return link == cpu->last_pc + 4 && !(cpu->registers[LINK] & 1) ? OPERATION_CALL : expected;
}

void cpu_sample(const struct cpu *cpu, uint64_t values[SAMPLED_REGISTER_LIMIT])
{
	for (size_t i = 0; i <= PC; i++)
		values[i] = cpu->registers[i];
}

struct continuation cpu_return(const struct cpu *cpu)
{
	return (struct continuation){.pc = cpu->registers[LINK] & ~1UL, .sp = cpu->sp};
}

unsigned long cpu_slot_of_caller(const struct cpu *cpu, const struct continuation *caller)
{
	/* The link register is pushed last, but for the arguments of a variadic function. */
	for (unsigned long slot = caller->sp - 4; slot >= caller->sp - 20; slot -= 4)
		if (cpu_peek_code_address(cpu, slot) == caller->pc)
			return slot;
	return 0;
}

struct continuation cpu_interrupted(const struct cpu *cpu)
{
	unsigned long saved = cpu->sp + offsetof(ucontext_t, uc_mcontext) +
			      (cpu_peek(cpu, cpu->sp) == PLAIN_FRAME_MARK ? 0 : sizeof(siginfo_t));

	return (struct continuation){.pc = cpu_peek(cpu, saved + offsetof(mcontext_t, arm_pc)),
				     .sp = cpu_peek(cpu, saved + offsetof(mcontext_t, arm_sp)),
				     .interrupted = true};
}

static unsigned long if_then_state(unsigned long status)
{
	return (status >> 8 & 0xfc) | (status >> 25 & 3);
}

/* Exclusive stores only ever depend on equality. */
static bool is_carried_out(const struct cpu *cpu, uint32_t word)
{
	unsigned long status = cpu->registers[STATUS], state = if_then_state(status);
	unsigned long condition = !is_thumb(cpu) ? word >> 28 : state ? state >> 4 : 14;

	return condition == 14 || condition != (status >> 30 & 1);
}

static void move_on(struct cpu *cpu)
{
	unsigned long *status = &cpu->registers[STATUS], state = if_then_state(*status);

	state = state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : 0;
	*status = (*status & ~0x0600fc00UL) | (state & 0xfc) << 8 | (state & 3) << 25;
	cpu->pc = cpu->registers[PC] += 4;
	cpu_set_registers(cpu);
}

bool cpu_emulate(struct cpu *cpu)
{
	uint32_t word = cpu->next == OPERATION_EXCLUSIVE ? fetch(cpu) : 0;

	if (!word || !is_carried_out(cpu, word))
		return false;

	unsigned long *r = cpu->registers, address = r[word >> 16 & 15];
	unsigned source = word & 15, high = source + 1, result = word >> 12 & 15;
	size_t size = (uint8_t[]){4, 8, 1, 2}[word >> 21 & 3];

	if (is_thumb(cpu)) {
		bool is_word = word >> 21 == 0x742;

		source = word >> 12 & 15;
		high = word >> 8 & 15;
		result = is_word ? high : word & 15;
		size = is_word ? 4 : 1 << (word >> 4 & 3);
		address += is_word ? (word & 0xff) * 4 : 0;
	}
	if (word >> 20 & 1) {
		cpu_load_exclusive(cpu, address, size);
		return false;
	}
	r[result] = !cpu_store_exclusive(cpu, address, (uint64_t)r[high] << 32 | r[source], size);
	move_on(cpu);
	return true;
}
