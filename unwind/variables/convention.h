/*
 * Finds arguments by the calling convention. That is for the first instruction of a function, where
 * the DWARF of unoptimized code already claims them to be in their slots.
 */
#ifndef UNWIND_VARIABLES_CONVENTION_H
#define UNWIND_VARIABLES_CONVENTION_H

#include "unwind/variables/activation.h"
#include "unwind/variables/value.h"

/* As locate_variable. OPTIMIZED_OUT unless the convention is certain to hold. */
enum absence locate_by_convention(struct activation *activation, Dwarf_Die *parameter,
				  struct value *value);

#endif
