/* Runs the expressions that say where a variable is. Unlike those of CFI they have types, and reach
 * into other entries and frames. */
#ifndef UNWIND_VARIABLES_EXPRESSION_H
#define UNWIND_VARIABLES_EXPRESSION_H

#include "unwind/variables/activation.h"

/* Some of the operations of an attribute, among which there is no DW_OP_piece. */
struct expression {
	struct activation *activation;
	Dwarf_Attribute *attribute;
	const Dwarf_Op *steps;
	size_t count;
	int depth; /* of expressions within expressions */
};

struct outcome {
	bool is_address;
	uint64_t address;
	struct cursor bytes; /* if it isn't */
	uint8_t storage[VECTOR_SIZE];
};

enum absence expression_run(const struct expression *expression, struct outcome *outcome);

/* For an attribute that gives a number, or an address. */
enum absence expression_number(struct activation *activation, Dwarf_Attribute *attribute, int depth,
			       uint64_t *number);

#endif
