/*
 * Follows every path through some code, each instruction once. Paths that pass fewer calls come
 * first: a call may never return, so what lies behind it is less certain. A conditional instruction
 * comes once as it is, and once as one that does nothing.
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
	uint8_t depth; /* of calls, below the code that was asked about */
	struct emulators now, past_calls;
	struct table visited; /* a bit for each assumption that an address has been seen under */
};

void paths_start(struct paths *paths, struct code *code, const struct emulator *start);
void paths_start_at_entry(struct paths *paths, struct code *code, uint64_t entry);

/* Runs the current instruction and moves to another. False when none is left, or at the limit. */
bool paths_next(struct paths *paths);

/* The same, for paths that stay within [start, end). */
bool paths_next_within(struct paths *paths, uint64_t start, uint64_t end);

/* Whether the current instruction is at a place, or is the call before it; and the state there. */
bool paths_arrived(const struct paths *paths, struct place place, struct emulator *emulator);

/* Goes no further from the current instruction. */
static inline void paths_abandon(struct paths *paths)
{
	paths->running = false;
}

/* The emulator as it is once the current instruction has run. */
struct emulator paths_emulator_after(const struct paths *paths);

void paths_free(struct paths *paths);

#endif
