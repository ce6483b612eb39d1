/* Finds the rule for a place in a module, from the best source that has one. */
#ifndef UNWIND_MODULES_RULE_SOURCES_H
#define UNWIND_MODULES_RULE_SOURCES_H

#include "unwind/modules/module.h"

/* The rule lives as long as the module. Having none is a rule that ends. Thread-safe. */
int module_rule(struct module *module, struct place place, const struct rule **rule,
		struct unspool_error *error);

#endif
