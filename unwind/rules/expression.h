/* DWARF expressions, as far as CFI may use them. */
#ifndef UNWIND_RULES_EXPRESSION_H
#define UNWIND_RULES_EXPRESSION_H

#include "unwind/rules/frame_state.h"

#define EXPRESSION_STEP_LIMIT 1000
#define EXPRESSION_STACK_LIMIT 64

/* The stack starts with *cfa on it, unless that is NULL. On false the state has the reason. */
bool expression_evaluate(struct frame_state *state, struct cursor code, const uint64_t *cfa,
			 uint64_t *result);

#endif
