/*
 * Where a variable is. To the evaluator this adds the operations that need other entries or frames.
 */
#ifndef UNWIND_VARIABLES_LOCATION_H
#define UNWIND_VARIABLES_LOCATION_H

#include "unwind/variables/activation.h"

/* For an attribute that gives a number, or an address. */
enum absence expression_number(struct activation *activation, Dwarf_Attribute *attribute, int depth,
			       uint64_t *number);

/* Finds the bytes of a variable. */

/* Fills a zeroed value. Some or all of its pieces may be absent, even if the result is not. */
enum absence locate_variable(struct activation *activation, Dwarf_Die *variable,
			     struct value *value);

/* Whether a variable has one place for its whole life, counted from the frame base. */
bool variable_has_slot(Dwarf_Die *variable);

#endif
