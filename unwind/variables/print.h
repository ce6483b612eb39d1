/* Writes a value of any type. */
#ifndef UNWIND_VARIABLES_PRINT_H
#define UNWIND_VARIABLES_PRINT_H

#include "unwind/variables/activation.h"
#include "unwind/variables/value.h"

/* Appends to an empty buffer. Absent parts say so in the text; the result, if all of them are. */
enum absence value_print(struct buffer *out, struct activation *activation, Dwarf_Die *variable,
			 const struct value *value);

#endif
