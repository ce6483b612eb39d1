/* Reads from a function's entry to a place in it, which shows what has been done to the stack. */
#ifndef UNWIND_RULES_CODE_FROM_ENTRY_H
#define UNWIND_RULES_CODE_FROM_ENTRY_H

#include "unwind/arch/place.h"
#include "unwind/rules/code/paths.h"

/* Each gives the emulator at the place, or false if no path leads there. */

/* For the function at [start, end). */
bool read_from_entry(struct code *code, uint64_t start, uint64_t end, struct place place,
		     struct emulator *emulator);

/* The same for a return address that only a switch leads to: the emulator is that at the switch. */
bool read_to_switch(struct code *code, uint64_t start, uint64_t end, struct emulator *emulator);

/* For a function whose start isn't known: tries each that the code before the place suggests. */
bool read_from_guessed_entry(struct code *code, struct place place, struct emulator *emulator);

/* Whether the place is reached from the program's entry point without a call, and so has no caller.
 */
bool is_reached_from_start(struct code *code, struct place place);

#endif
