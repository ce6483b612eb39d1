/*
 * Follows every path through some code, each instruction once. Paths that pass fewer calls come
 * first: a call may never return, so what lies behind it is less certain.
 */
#ifndef UNWIND_RULES_CODE_PATHS_H
#define UNWIND_RULES_CODE_PATHS_H

#include "unwind/rules/code/code.h"
#include "unwind/rules/code/emulator.h"

#define PATHS_INSTRUCTION_LIMIT 20000

struct emulators {
	VECTOR(struct emulator) list;
};

struct paths {
	struct code *code;
	struct emulator emulator;	/* before `instruction` has run */
	struct instruction instruction; /* at emulator.address */
	bool running;
	struct emulators now, past_calls;
	struct table visited;
};

void paths_start(struct paths *paths, struct code *code, const struct emulator *start);

/* Runs the current instruction and moves to another. False when none is left, or at the limit. */
bool paths_next(struct paths *paths);

/* Goes no further from the current instruction. */
static inline void paths_abandon(struct paths *paths)
{
	paths->running = false;
}

/* The emulator as it is once the current instruction has run. */
struct emulator paths_emulator_after(const struct paths *paths);

void paths_free(struct paths *paths);

#endif
