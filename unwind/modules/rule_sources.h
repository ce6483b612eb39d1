/* Finds the rule for a place in a module, from the best source that has one. */
#ifndef UNWIND_MODULES_RULE_SOURCES_H
#define UNWIND_MODULES_RULE_SOURCES_H

#include "unwind/modules/module.h"

/* The rule lives as long as the module. Having none is a rule that ends. Thread-safe. */
int module_rule(struct module *module, struct place place, const struct rule **rule,
		struct unspool_error *error);

/* What a module's instructions tell of a frame when registers are unknown. All are thread-safe. */

/* As read_frame_size, for the function that the place is in. */
int module_frame_size(struct module *module, struct place place, uint8_t base, int32_t *size,
		      struct unspool_error *error);

/* As call_may_lead_to, for the function that a place in `library` is in. Returns 1 or 0. */
int module_may_call(struct module *module, uint64_t return_address, struct module *library,
		    struct place place, struct unspool_error *error);

/* The start of a function of `module`; 0 for none. */
struct callee {
	struct module *module;
	uint64_t start;
};

/* The function that a place is in. */
int module_function_at(struct module *module, struct place place, struct callee *function,
		       struct unspool_error *error);

/* The same with its end, and its name if it has one. All is zero if no function is known there. */
int module_function_around(struct module *module, uint64_t address, struct symbol *function,
			   struct unspool_error *error);

/*
 * What the direct call before a return address leads to. One through the PLT is looked up in
 * `library`. For machines with a link register.
 */
int module_callee_before(struct module *module, uint64_t return_address, struct module *library,
			 struct callee *callee, struct unspool_error *error);

/* Counts one function's direct calls of another, up to two, and gives the first one's return
 * address. */
int module_count_calls(struct callee caller, struct callee callee, uint64_t *return_address,
		       struct unspool_error *error);

#endif
