/* The way from a thread's system stack back to the goroutine that it is working for. */
#ifndef UNWIND_RUNTIMES_GO_GOROUTINE_H
#define UNWIND_RUNTIMES_GO_GOROUTINE_H

#include "unwind/rules/frame_state.h"
#include "unwind/rules/rule.h"

/*
 * rule_apply for a rule with a go_switch. Except in a core, the runtime's record of the goroutine
 * must start one of the sample's spans; a thread without a goroutine has that of its system stack
 * there. Fails with UNSPOOL_STOP_ROOT if the goroutine has been given up.
 */
bool goroutine_return(const struct rule *rule, struct frame_state *state);

#endif
