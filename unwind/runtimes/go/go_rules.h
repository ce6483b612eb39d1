/* Rules for Go code. Its .debug_frame is wrong wherever the runtime changes stacks. */
#ifndef UNWIND_RUNTIMES_GO_GO_RULES_H
#define UNWIND_RUNTIMES_GO_GO_RULES_H

#include "unwind/rules/rule.h"
#include "unwind/runtimes/go/table.h"

/* False if the place isn't in Go code. *rule is in the arena, or NULL if memory ran out. */
bool go_find_rule(const struct go_table *table, const struct machine *machine, struct place place,
		  struct arena *arena, const struct rule **rule);

#endif
