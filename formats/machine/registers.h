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

/* The machine is that of machine_of_sample. */
void registers_decode(const struct machine *machine, const struct unspool_sample *sample,
		      struct registers *registers);

/* The chosen ones that are known, in the DWARF layout. It points to `values`. */
struct unspool_registers registers_encode(const struct registers *registers, uint64_t chosen,
					  uint64_t values[REGISTER_COUNT]);

/* 0 if the sample doesn't have it. */
uint64_t sample_pc(const struct unspool_sample *sample);
uint64_t sample_sp(const struct unspool_sample *sample);

/* Unless `bytes` is 0 or the machine has no use for it, moves the registers to `values`. */
void sample_add_vector_length(struct unspool_sample *sample, uint64_t bytes,
			      uint64_t values[REGISTER_COUNT]);

/* NO_REGISTER if there is none of that name, in either case. */
uint8_t registers_number_named(const struct machine *machine, const char *name);

/* Which word of the ELF layout, and so of pt_regs, holds a register; or NO_REGISTER. */
uint8_t registers_elf_word(const struct machine *machine, uint8_t number);
/* The same for a register of a 32-bit program under that kernel. */
uint8_t registers_compat_word(const struct machine *kernel, uint8_t number);

#endif
