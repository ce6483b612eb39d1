/*
 * Follows every path through some code, each instruction once. Paths that pass fewer calls come
 * first: a call may never return, so what lies behind it is less certain. A conditional instruction
 * comes once as it is, and once as one that does nothing.
 */
#ifndef UNWIND_RULES_CODE_PATHS_H
#define UNWIND_RULES_CODE_PATHS_H

#include "unwind/rules/code/code.h"
#include "unwind/rules/rule.h"

/* Runs instructions on symbols: every value is known in terms of the registers at the start. */

#define EMULATOR_SLOT_LIMIT 40

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_CONSTANT, /* offset */
	VALUE_REGISTER, /* the start's `base` + offset */
	VALUE_LOADED,	/* the word that was at the start's `base` + offset */
};

struct value {
	uint8_t kind, base;
	int32_t offset;
};

struct emulator {
	uint64_t address;
	uint64_t after_call;	/* the return address of the last call on the way here, or 0 */
	struct value call_sp;	/* SP at that call */
	bool cloned;		/* a thread was started on the way here */
	uint8_t assumed;	/* the condition that this path takes to hold, or 0 */
	uint8_t frame_register; /* set by whoever knows that SP varies here; or 0 */
	uint8_t slot_count;
	struct value registers[REGISTER_COUNT];
	struct {
		struct value address, content;
	} slots[EMULATOR_SLOT_LIMIT];
};

/* An emulator that knows nothing of memory. */
void emulator_start(struct emulator *emulator, uint64_t address);
/* One at a function's first instruction, which knows where the return address is. */
void emulator_start_at_entry(struct emulator *emulator, const struct machine *machine,
			     uint64_t address);

/* Moves on to the next address; a call has then returned. False if it ends the thread. */
bool emulator_run(struct emulator *emulator, const struct machine *machine,
		  const struct instruction *instruction);

/* Whether the link register's first value has been put on the stack, below where SP started. */
bool emulator_has_saved_link(const struct emulator *emulator, const struct machine *machine);

/* For an emulator about to return: the rule at its start. False if that can't be expressed. */
bool emulator_row_of_start(const struct emulator *emulator, const struct machine *machine,
			   struct row *row);

/* The rest is for an emulator that started at a function's entry. */

/* The rule where it is now. The return address is undefined at a thread's marked start. */
bool emulator_row_of_here(const struct emulator *emulator, const struct machine *machine,
			  struct row *row);

/* Whether what it has seen leaves no doubt about a row from elsewhere. */
bool emulator_agrees(const struct emulator *emulator, const struct machine *machine,
		     const struct row *row);

static inline bool value_is_relative(struct value value, uint8_t base)
{
	return value.kind == VALUE_REGISTER && value.base == base;
}

#define PATHS_INSTRUCTION_LIMIT 20000

typedef VECTOR(struct emulator) emulator_list;

struct paths {
	struct code *code;
	struct emulator emulator;	/* before `instruction` has run */
	struct instruction instruction; /* at emulator.address */
	bool running;
	uint8_t depth; /* of calls, below the code that was asked about */
	emulator_list now, past_calls;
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

/* Reads on from a place to the function's return, which shows where the return address is. */

enum certainty {
	CERTAIN, /* pass no call */
	CHECKED, /* pass calls, but only while the stack stays aligned as the ABI demands */
	HOPEFUL, /* pass any call */
};

/* False if no return is reached with that certainty. */
bool read_to_return(struct code *code, struct place place, enum certainty certainty,
		    struct row *row);

/* The same, where an instruction's condition is known to hold at the place. */
bool read_to_return_if(struct code *code, struct place place, uint8_t condition,
		       enum certainty certainty, struct row *row);

/* For the few instructions between a switch's range check and its jump: reads from its default. */
bool read_from_default_case(struct code *code, struct place place, struct row *row);

/* Reads from a function's entry to a place in it, which shows what has been done to the stack. */

/* Each gives the emulator at the place, or false if no path leads there. */

/* For the function at [start, end). */
bool read_from_entry(struct code *code, uint64_t start, uint64_t end, struct place place,
		     struct emulator *emulator);

/* The same for a return address that only a switch leads to: the emulator is that at the switch. */
bool read_to_switch(struct code *code, uint64_t start, uint64_t end, struct emulator *emulator);

/* For a function whose start isn't known: tries each that the code before the place suggests. */
bool read_from_guessed_entry(struct code *code, struct place place, struct emulator *emulator);

/* Whether the entry point leads to the place without a call, so that it has no caller. */
bool is_reached_from_start(struct code *code, struct place place);

/*
 * Finds the start of a place's function by reading backwards to the instructions that save the link
 * register. For machines whose decoder can do that.
 */

/* The emulator at the place, having run from the start. False if no path leads there. */
bool read_from_prologue(struct code *code, struct place place, struct emulator *emulator);

/* Whether an interrupted instruction leads only to jumps, as in a function that has no frame. */
bool is_in_stub(struct code *code, struct place place);

#endif
