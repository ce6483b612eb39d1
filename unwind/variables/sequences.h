/* Knows the structs in which Rust and Go keep strings and slices. */
#ifndef UNWIND_VARIABLES_SEQUENCES_H
#define UNWIND_VARIABLES_SEQUENCES_H

#include "unwind/variables/dies.h"

struct sequence {
	uint64_t pointer_offset, length_offset; /* of words in the struct */
	Dwarf_Die element;			/* a plain type, unless it is text */
	bool is_text;
};

/* False if a plain struct type is none of them. */
bool sequence_of(Dwarf_Die *type, int language, struct sequence *sequence);

#endif
