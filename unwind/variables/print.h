/* Types, and values of them as text. */
#ifndef UNWIND_VARIABLES_PRINT_H
#define UNWIND_VARIABLES_PRINT_H

#include "unwind/variables/activation.h"

/* The sizes and names of types. */

/* A field of a struct, or an enumerator. */
struct member {
	Dwarf_Die die;
	const char *name;
	size_t name_size;
	struct type *type; /* NULL if a field lacks that or an offset */
	uint64_t number;   /* a field's offset, or an enumerator's value */
	bool is_base, is_bit_field;
};

/* What printing needs of a plain type. It lasts until the inspector forgets. */
struct type {
	Dwarf_Die die;
	int tag;
	const char *name;
	uint64_t encoding;
	bool is_signed;
	bool is_text; /* arrays of it, and pointers to it, are */

	/* The rest is set by type_open. */
	bool is_open;
	enum absence absence; /* of a struct's definition, or a scalar's size */
	uint64_t size;	      /* of a scalar */
	struct type *target;  /* of a pointer or reference; or NULL */
	struct member *members;
	size_t member_count;
	Dwarf_Die variants; /* of a Rust enum; or all zeroes */
};

static inline bool type_is_struct(const struct type *type)
{
	return type->tag == DW_TAG_structure_type || type->tag == DW_TAG_class_type ||
	       type->tag == DW_TAG_union_type;
}

/* For a plain type, and for that of a variable or member. NULL for void, and after a failure. */
struct type *type_from(struct inspector *inspector, Dwarf_Die *plain);
struct type *type_behind(struct inspector *inspector, Dwarf_Die *typed);

/* Reads the rest, which waits until a value needs it as types refer to each other. */
void type_open(struct activation *activation, struct type *type);
struct member member_from(struct inspector *inspector, Dwarf_Die *field);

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

/* Of an open base type, enumeration or pointer, whose bytes are followed by zeroes up to the limit.
 */
enum absence scalar_add(struct buffer *out, struct activation *activation, const struct type *type,
			const uint8_t bytes[SCALAR_LIMIT], size_t size);

void scalar_add_quoted(struct buffer *out, const uint8_t *bytes, size_t size, bool is_cut);

/* The text at an address: `length` bytes or, for SIZE_MAX, up to a NUL. */
enum absence scalar_add_text_at(struct buffer *out, const struct live_thread *thread,
				uint64_t address, size_t length);

/* Writes a value of any type. */

/* Appends to an empty buffer. Absent parts say so in the text; the result, if all of them are. */
enum absence value_print(struct buffer *out, struct activation *activation, struct type *type,
			 const struct value *value);

#endif
