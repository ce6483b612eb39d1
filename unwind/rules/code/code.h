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

	void *decoder_state;
	struct table decoded;
	struct arena arena;
	bool failed; /* memory ran out, so results since may be wrong */
};

/* False if the address isn't in an executable segment, or its bytes were left out of the file. */
bool code_window_at(const struct code *code, uint64_t address, struct code_window *window);

/* FLOW_STOP with a size of 0 where there is no instruction. */
struct instruction code_instruction(struct code *code, uint64_t address);

/* Drops what has been decoded. The code can still be used. */
void code_release(struct code *code);

#endif
