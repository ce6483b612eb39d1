/* Finds the bytes of a variable. */
#ifndef UNWIND_VARIABLES_LOCATE_H
#define UNWIND_VARIABLES_LOCATE_H

#include "unwind/variables/activation.h"
#include "unwind/variables/thread.h"

/* Fills a zeroed value. Some or all of its pieces may be absent, even if the result is not. */
enum absence locate_variable(struct activation *activation, Dwarf_Die *variable,
			     struct value *value);

/* Whether a variable has one place for its whole life, counted from the frame base. */
bool variable_has_slot(Dwarf_Die *variable);

#endif
