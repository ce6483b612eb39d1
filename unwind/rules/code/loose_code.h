/* Rules from instructions that are in no file. */
#ifndef UNWIND_RULES_CODE_LOOSE_CODE_H
#define UNWIND_RULES_CODE_LOOSE_CODE_H

#include "formats/base/error.h"
#include "unwind/arch/place.h"
#include "unwind/rules/rule.h"

/* Returns 1 and the row, if a return can be reached from the place within those bytes; or 0. */
int loose_code_find_row(const struct machine *machine, struct unspool_span bytes,
			struct place place, struct row *row, struct unspool_error *error);

#endif
