/*
 * The function in which a program starts. Written in C, it has ordinary CFI, which takes the count
 * of the program's arguments, or a stale link register, for a caller.
 */
#ifndef UNWIND_MODULES_ENTRY_H
#define UNWIND_MODULES_ENTRY_H

#include "unwind/arch/place.h"
#include "unwind/rules/code/code.h"

/* All zeroes is none. */
struct entry_function {
	uint64_t start, end;
};

/* The one at the entry point, or that this jumps to; none if its CFI says that it has no caller. */
struct entry_function entry_function_find(struct code *code);

static inline bool entry_function_holds(const struct entry_function *entry, struct place place)
{
	return place_instruction(place) - entry->start < entry->end - entry->start;
}

#endif
