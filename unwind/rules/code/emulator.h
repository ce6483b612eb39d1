/* Runs instructions on symbols: every value is known in terms of the registers at the start. */
#ifndef UNWIND_RULES_CODE_EMULATOR_H
#define UNWIND_RULES_CODE_EMULATOR_H

#include "unwind/rules/rule.h"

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

/* A emulator that knows nothing of memory. */
void emulator_start(struct emulator *emulator, uint64_t address);
/* One at a function's first instruction, which knows where the return address is. */
void emulator_start_at_entry(struct emulator *emulator, const struct machine *machine,
			     uint64_t address);

/* Moves on to the next address; a call has then returned. False if the instruction ends the thread.
 */
bool emulator_run(struct emulator *emulator, const struct machine *machine,
		  const struct instruction *instruction);

/* Whether the link register's first value has been put on the stack, below where SP started. */
bool emulator_has_saved_link(const struct emulator *emulator, const struct machine *machine);

/* For a emulator about to return: the rule at its start. False if that can't be expressed. */
bool emulator_row_of_start(const struct emulator *emulator, const struct machine *machine,
			   struct row *row);

/* The rest is for a emulator that started at a function's entry. */

/* The rule where it is now. The return address is undefined if the code marks the thread's start.
 */
bool emulator_row_of_here(const struct emulator *emulator, const struct machine *machine,
			  struct row *row);

/* Whether what it has seen leaves no doubt about a row from elsewhere. */
bool emulator_agrees(const struct emulator *emulator, const struct machine *machine,
		     const struct row *row);

static inline bool value_is_relative(struct value value, uint8_t base)
{
	return value.kind == VALUE_REGISTER && value.base == base;
}

#endif
