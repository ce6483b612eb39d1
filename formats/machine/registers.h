/* A sample's registers, from any of their layouts. */
#ifndef FORMATS_MACHINE_REGISTERS_H
#define FORMATS_MACHINE_REGISTERS_H

#include "formats/machine/machine.h"

struct registers {
	uint64_t value[REGISTER_COUNT];
	uint64_t known; /* a bit for each */
};

static inline uint64_t word_at(struct unspool_words words, size_t index)
{
	return load_u64((const uint8_t *)words.data + 8 * index);
}

void registers_decode(const struct machine *machine, const struct unspool_registers *raw,
		      struct registers *registers);

/* 0 if the register isn't among them. */
uint64_t registers_get(const struct machine *machine, const struct unspool_registers *raw,
		       uint8_t number);

/* Which word of the ELF layout, and so of the kernel's pt_regs, holds a register; or NO_REGISTER.
 */
uint8_t registers_elf_word(const struct machine *machine, uint8_t number);

#endif
