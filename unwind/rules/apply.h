/* Runs any rule, tracking every register. */
#ifndef UNWIND_RULES_APPLY_H
#define UNWIND_RULES_APPLY_H

#include "unwind/rules/frame_state.h"
#include "unwind/rules/rule.h"

/*
 * Turns a frame's state into its caller's, with the pc and SP read. The rule must not be an ending.
 * On false the state has the reason, and its registers are unchanged.
 */
bool rule_apply(const struct rule *rule, struct frame_state *state);

#define EXPRESSION_STEP_LIMIT 1000

/*
 * Runs an expression of CFI. The stack starts with *cfa on it, unless that is NULL. On false the
 * state has the reason.
 */
bool expression_evaluate(struct frame_state *state, struct cursor code, const uint64_t *cfa,
			 uint64_t *result);

#endif
