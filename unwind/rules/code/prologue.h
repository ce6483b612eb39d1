/*
 * Finds the start of a place's function by reading backwards to the instructions that save the link
 * register. For machines whose decoder can do that.
 */
#ifndef UNWIND_RULES_CODE_PROLOGUE_H
#define UNWIND_RULES_CODE_PROLOGUE_H

#include "unwind/rules/code/paths.h"

/* The emulator at the place, having run from the start. False if no path leads there. */
bool read_from_prologue(struct code *code, struct place place, struct emulator *emulator);

/* Whether an interrupted instruction leads only to jumps, as in a function that has no frame. */
bool is_in_stub(struct code *code, struct place place);

#endif
