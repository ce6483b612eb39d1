#include "unwind/variables/types.h"

#include "unwind/variables/expression.h"
#include "unwind/variables/locate.h"

static enum absence read_bound(struct activation *activation, Dwarf_Attribute *bound,
			       uint64_t *number)
{
	Dwarf_Die variable, type;
	uint64_t size;

	*number = 0;
	if (!libdw.dwarf_formudata(bound, number))
		return PRESENT;
	if (!libdw.dwarf_formref_die(bound, &variable))
		return expression_number(activation, bound, 0, number);

	struct value value = {0};

	if (!die_plain_type(&variable, &type) || !die_number(&type, DW_AT_byte_size, &size) ||
	    size > sizeof(*number))
		return UNSUPPORTED;
	NEED(locate_variable(activation, &variable, &value));
	return value_read(&value, &activation->inspector->thread, 0, size, number);
}

enum absence type_array_shape(struct activation *activation, Dwarf_Die *array,
			      struct array_shape *shape)
{
	Dwarf_Attribute bound;
	Dwarf_Die range;

	shape->rank = 0;
	for_each_child (range, array) {
		if (libdw.dwarf_tag(&range) != DW_TAG_subrange_type ||
		    shape->rank == DIMENSION_LIMIT)
			return UNSUPPORTED;

		uint64_t *length = &shape->lengths[shape->rank++];

		*length = 0;
		if (libdw.dwarf_attr(&range, DW_AT_count, &bound)) {
			NEED(read_bound(activation, &bound, length));
		} else if (libdw.dwarf_attr(&range, DW_AT_upper_bound, &bound)) {
			NEED(read_bound(activation, &bound, length));
			*length += 1 - die_number_or(&range, DW_AT_lower_bound, 0);
		}
	}
	return shape->rank && die_plain_type(array, &shape->element) ? PRESENT : UNSUPPORTED;
}

enum absence type_complete(struct activation *activation, Dwarf_Die *type)
{
	return !libdw.dwarf_hasattr(type, DW_AT_declaration) ||
			       libdw_file_define(activation->file, type,
						 &activation->inspector->failure) > 0
		       ? PRESENT
		       : UNSUPPORTED;
}

enum absence type_size(struct activation *activation, Dwarf_Die *type, uint64_t *size)
{
	struct array_shape shape = {.element = *type};
	uint64_t count = 1;

	for (int depth = 0; libdw.dwarf_tag(&shape.element) == DW_TAG_array_type; depth++) {
		Dwarf_Die array = shape.element;

		if (depth == NESTING_LIMIT)
			return UNSUPPORTED;
		NEED(type_array_shape(activation, &array, &shape));
		for (size_t i = 0; i < shape.rank; i++)
			count *= shape.lengths[i];
	}

	int tag = libdw.dwarf_tag(&shape.element);

	if (!libdw.dwarf_hasattr(&shape.element, DW_AT_byte_size))
		NEED(type_complete(activation, &shape.element));
	if (!die_number(&shape.element, DW_AT_byte_size, size)) {
		if (tag != DW_TAG_pointer_type && tag != DW_TAG_reference_type &&
		    tag != DW_TAG_rvalue_reference_type && tag != DW_TAG_unspecified_type)
			return UNSUPPORTED;
		*size = activation->module->machine->word_size;
	}
	*size *= count;
	return PRESENT;
}
