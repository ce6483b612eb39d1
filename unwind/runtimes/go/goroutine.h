/*
 * The way from a thread's system stack back to the goroutine that it is working for. Except in a
 * core, the runtime's record of the goroutine must start one of the sample's spans; a thread
 * without a goroutine has that of its system stack there. Each fails with UNSPOOL_STOP_ROOT if the
 * goroutine has been given up.
 */
#ifndef UNWIND_RUNTIMES_GO_GOROUTINE_H
#define UNWIND_RUNTIMES_GO_GOROUTINE_H

#include "unwind/rules/frame_state.h"
#include "unwind/rules/rule.h"

rule_runner goroutine_after_borrowing; /* the system stack, for one call */
rule_runner goroutine_after_c_call;    /* likewise, unless it was on that stack already */
rule_runner goroutine_after_growing;
rule_runner goroutine_after_parking; /* for good */
rule_runner goroutine_after_clone;   /* a new thread starts here, on its own stack */

#endif
