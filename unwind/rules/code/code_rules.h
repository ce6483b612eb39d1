/* Rules from a module's instructions, for where its CFI is absent or incomplete. */
#ifndef UNWIND_RULES_CODE_CODE_RULES_H
#define UNWIND_RULES_CODE_CODE_RULES_H

#include "unwind/rules/code/code.h"
#include "unwind/rules/rule.h"

/* After any of these, code->failed means that memory ran out and the answer is void. */

/* For a place without CFI. False if the instructions don't tell, or aren't at hand. */
bool code_find_row(struct code *code, struct place place, struct row *row);

/* A last resort, for an interrupted instruction from which nothing but jumps can be seen. */
bool code_find_stub_row(struct code *code, struct place place, struct row *row);

/* For an interrupted instruction after one that has moved SP only if its condition held. */
bool code_find_conditional_rows(struct code *code, struct place place, struct row rows[2]);

/*
 * For an interrupted instruction in a function whose CFI may hold only at calls. If the
 * instructions contradict the row, replaces it and returns true.
 */
bool code_correct_row(struct code *code, const struct fde *fde, uint64_t address, struct row *row);

/* The same where the CFI may be plain wrong. It is replaced only if a return is near. */
bool code_check_row(struct code *code, uint64_t address, struct row *row);

/* The same for an interrupted instruction in a retpoline, whose CFI ignores its inner call. */
bool code_find_thunk_row(struct code *code, const struct fde *fde, uint64_t address,
			 struct row *row);
bool code_is_thunk(struct code *code, const struct fde *fde);

/* The signal trampoline that the place is an instruction of, or a return to; or NULL. */
const struct trampoline *code_find_trampoline(const struct code *code, struct place place);

/* False only if the code is at hand, and shows that nothing can return to the address. */
bool code_may_be_returned_to(const struct code *code, uint64_t address);

/* Rules from instructions that are in no file. */

/* Returns 1 and the row, if a return can be reached from the place within those bytes; or 0. */
int loose_code_find_row(const struct machine *machine, struct unspool_span bytes,
			struct place place, struct row *row, struct unspool_error *error);

/* How far a function reaches, where its symbol doesn't say. */

/*
 * The end of what is certain to be the function at `start`, at most `limit`. With `all_named`, the
 * file's local functions have symbols too. Afterwards, code->failed means that memory ran out.
 */
uint64_t code_function_end(struct code *code, uint64_t start, uint64_t limit, bool all_named);

/* How far a function's frame pointer is from SP, for samples that have only the latter. */

/*
 * What must be added to SP, at a place in the function at [start, end), to give the register
 * `base`. -1 unless that is the same whichever way the function has come, as it isn't after alloca.
 */
int32_t read_frame_size(struct code *code, uint64_t start, uint64_t end, struct place place,
			uint8_t base);

/*
 * False if the call before a return address is a direct one, of a function that can't jump on to
 * [start, end). That range is empty for code of another module.
 */
bool call_may_lead_to(struct code *code, uint64_t return_address, uint64_t start, uint64_t end);

/*
 * The function in which a program starts. Written in C, it has ordinary CFI, which takes the count
 * of the program's arguments, or a stale link register, for a caller.
 */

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
