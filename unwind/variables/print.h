/* Types, and values of them as text. */
#ifndef UNWIND_VARIABLES_PRINT_H
#define UNWIND_VARIABLES_PRINT_H

#include "unwind/variables/activation.h"

/* The sizes and names of types. */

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

/* Writes numbers and text as debuggers do. */

#define SCALAR_LIMIT 32 /* bytes */
#define ELEMENT_LIMIT 200

/* Of a base type, enumeration or pointer, whose bytes are followed by zeroes up to the limit. */
enum absence scalar_add(struct buffer *out, struct activation *activation, Dwarf_Die *type,
			const uint8_t bytes[SCALAR_LIMIT], size_t size);

bool scalar_is_signed(Dwarf_Die *type);

/* Whether arrays of a plain type, and pointers to it, are text. */
bool scalar_is_text(Dwarf_Die *type);

void scalar_add_quoted(struct buffer *out, const uint8_t *bytes, size_t size, bool is_cut);

/* The text at an address: `length` bytes or, for SIZE_MAX, up to a NUL. */
enum absence scalar_add_text_at(struct buffer *out, const struct live_thread *thread,
				uint64_t address, size_t length);

/* Writes a value of any type. */

/* Appends to an empty buffer. Absent parts say so in the text; the result, if all of them are. */
enum absence value_print(struct buffer *out, struct activation *activation, Dwarf_Die *variable,
			 const struct value *value);

#endif
