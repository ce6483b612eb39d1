/* A module's instructions, decoded on first need. For one thread at a time. */
#ifndef UNWIND_RULES_CODE_CODE_H
#define UNWIND_RULES_CODE_CODE_H

#include "formats/base/arena.h"
#include "formats/elf/frame_table.h"
#include "unwind/arch/arch.h"
#include "unwind/symbols/symtab.h"

/* Set the first group of fields and zero the rest. */
struct code {
	const struct machine *machine;
	const struct elf_image *image;
	const struct frame_table *eh_frame;
	const struct symtab *symtab;
	bool lacks_libc; /* the C library is certain to be in another file */

	void *decoder_state;
	struct table decoded;
	struct table endings;	  /* of functions that are called: 1 if one never returns, else 2 */
	struct table frame_sizes; /* by place: 2 more than read_frame_size gives */
	struct table leads;	  /* 1 more than call_may_lead_to gives */
	struct table calls;	  /* what module_count_calls has found */
	struct arena arena;
	bool failed; /* memory ran out, so results since may be wrong */
};

/*
 * Instructions go by addresses that include the Thumb bit, as the processor's jumps do. Places,
 * symbols and tables have addresses without it.
 */
uint64_t code_address(const struct code *code, struct place place);

static inline uint64_t code_plain(const struct code *code, uint64_t address)
{
	return address & ~(uint64_t)code->machine->thumb_bit;
}

/* The cold part of a function is jumped to, with its frame already built. */
static inline bool is_cold_part(const struct symbol *symbol)
{
	return strstr(symbol->name, ".cold");
}

/* The symbol that starts at an instruction, if there is one. */
bool code_starts_symbol(const struct code *code, uint64_t address, struct symbol *symbol);

/* False if the address isn't in an executable segment, or its bytes were left out of the file. */
bool code_window_at(const struct code *code, uint64_t address, struct code_window *window);

/* FLOW_STOP with a size of 0 where there is no instruction. */
struct instruction code_instruction(struct code *code, uint64_t address);

/* Whether the decoder can tell where the instruction before another starts; and where, or 0. */
bool code_reads_backwards(const struct code *code);
uint64_t code_previous(const struct code *code, uint64_t address);

/* Drops what has been decoded. The code can still be used. */
void code_release(struct code *code);

#endif
