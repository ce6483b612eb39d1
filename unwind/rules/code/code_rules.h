/* Rules from a module's instructions, for where its CFI is absent or incomplete. */
#ifndef UNWIND_RULES_CODE_CODE_RULES_H
#define UNWIND_RULES_CODE_CODE_RULES_H

#include "unwind/arch/place.h"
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

/* Programs and ld.so have one. A library's entry point means nothing. */
bool code_has_entry_point(const struct code *code);

/* The signal trampoline that the place is an instruction of, or a return to; or NULL. */
const struct trampoline *code_find_trampoline(const struct code *code, struct place place);

/* False only if the code is at hand, and shows that nothing can return to the address. */
bool code_may_be_returned_to(const struct code *code, uint64_t address);

#endif
