/* The sizes and names of types. */
#ifndef UNWIND_VARIABLES_TYPES_H
#define UNWIND_VARIABLES_TYPES_H

#include "unwind/variables/activation.h"

#define DIMENSION_LIMIT 8

struct array_shape {
	Dwarf_Die element; /* a plain type */
	uint64_t lengths[DIMENSION_LIMIT];
	size_t rank;
};

/* These two take plain types. An array's length can be a variable of the activation. */
enum absence type_array_shape(struct activation *activation, Dwarf_Die *array,
			      struct array_shape *shape);
enum absence type_size(struct activation *activation, Dwarf_Die *type, uint64_t *size);

/* Of a variable, as its language spells it. It lasts until the inspector forgets. NULL if memory
 * ran out. */
const char *type_name_of(struct activation *activation, Dwarf_Die *variable);

static inline bool language_is_like_c(int language)
{
	return language != DW_LANG_Rust && language != DW_LANG_Go;
}

/* Replaces a mere declaration by the definition. */
enum absence type_complete(struct activation *activation, Dwarf_Die *type);

#endif
