/* Rules for generated code, from a jitdump's unwinding records or from its instructions. */
#ifndef UNWIND_RUNTIMES_JIT_JIT_RULES_H
#define UNWIND_RUNTIMES_JIT_JIT_RULES_H

#include "unwind/arch/instruction.h"
#include "unwind/rules/rule.h"
#include "unwind/runtimes/jit/jit_table.h"

/* For one thread at a time. All zeroes is none. */
struct jit_rules {
	struct table known;
	struct arena arena;
};

/* Leaves *rule as it is unless the code tells. The code must outlive the rules. */
int jit_rules_find(struct jit_rules *rules, const struct machine *machine,
		   const struct jit_code *code, struct place place, const struct rule **rule,
		   struct unspool_error *error);

void jit_rules_free(struct jit_rules *rules);

#endif
