#include "unwind/variables/print.h"

#include "unwind/variables/activation.h"

static enum absence read_bound(struct activation *activation, Dwarf_Attribute *bound,
			       uint64_t *number)
{
	Dwarf_Die variable, type;
	uint64_t size;

	*number = 0;
	if (!libdw.dwarf_formudata(bound, number))
		return PRESENT;
	if (!libdw.dwarf_formref_die(bound, &variable)) {
		struct operations operations = operations_at(bound, activation->at->pc);

		return expression_number(activation, &operations, 0, number);
	}

	struct variable_place place = variable_place_find(activation, &variable);
	struct value value = {0};

	if (!die_plain_type(&variable, &type) || !die_number(&type, DW_AT_byte_size, &size) ||
	    size > sizeof(*number))
		return UNSUPPORTED;
	NEED(locate_variable(activation, &place, &value));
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
			       libdw_file_define(activation->at->file, type,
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

static bool is_signed(Dwarf_Die *type)
{
	Dwarf_Die base = *type;

	if (libdw.dwarf_tag(type) == DW_TAG_enumeration_type && !die_plain_type(type, &base))
		base = *type;

	uint64_t encoding = die_number_or(&base, DW_AT_encoding, 0);

	return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

static bool is_text(Dwarf_Die *type)
{
	return libdw.dwarf_tag(type) == DW_TAG_base_type && libdw.dwarf_bytesize(type) == 1 &&
	       (!strcmp(die_name(type), "char") || !strcmp(die_name(type), "char8_t"));
}

struct type *type_from(struct inspector *inspector, Dwarf_Die *plain)
{
	const uint64_t key = memo_key(MEMO_TYPE, plain->addr, 0);

	return inspector_recall(inspector, key)
		       ?: inspector_keep(inspector, key,
					 &(struct type){.die = *plain,
							.tag = libdw.dwarf_tag(plain),
							.name = die_name(plain),
							.encoding = die_number_or(
								plain, DW_AT_encoding, 0),
							.is_signed = is_signed(plain),
							.is_text = is_text(plain)},
					 sizeof(struct type));
}

struct type *type_behind(struct inspector *inspector, Dwarf_Die *typed)
{
	Dwarf_Die plain;

	return die_plain_type(typed, &plain) ? type_from(inspector, &plain) : NULL;
}

struct member member_from(struct inspector *inspector, Dwarf_Die *field)
{
	struct type *type = type_behind(inspector, field);
	struct member member = {.die = *field,
				.is_base = type && libdw.dwarf_tag(field) == DW_TAG_inheritance,
				.is_bit_field = die_number(field, DW_AT_bit_size, &(uint64_t){0})};

	member.name = member.is_base ? type->name : die_name(field);
	member.name_size = strlen(member.name);
	member.type = die_field_offset(field, &member.number) ? type : NULL;
	return member;
}

static void read_members(struct inspector *inspector, struct type *type)
{
	AUTO_FREE VECTOR(struct member) members = {0};
	bool ok = true;
	Dwarf_Die child;

	for_each_child (child, &type->die) {
		const int tag = libdw.dwarf_tag(&child);

		if (tag == DW_TAG_variant_part && !type->variants.addr)
			type->variants = child;
		if (type_is_struct(type) && die_is_field(&child))
			ok &= vector_push(&members, member_from(inspector, &child));
		else if (!type_is_struct(type) && tag == DW_TAG_enumerator)
			ok &= vector_push(&members,
					  (struct member){.name = die_name(&child),
							  .number = die_number_or(
								  &child, DW_AT_const_value, 0)});
	}
	if (!ok)
		(void)fail_memory(&inspector->failure);
	type->members =
		inspector_copy(inspector, members.items, members.count * sizeof(*members.items));
	type->member_count = type->members ? members.count : 0;
}

void type_open(struct activation *activation, struct type *type)
{
	type->is_open = true;
	if (type_is_struct(type)) {
		type->absence = type_complete(activation, &type->die);
		type->name = die_name(&type->die);
	} else if (type->tag != DW_TAG_array_type) {
		type->absence = type_size(activation, &type->die, &type->size);
		type->target = type_behind(activation->inspector, &type->die);
	}
	if (type_is_struct(type) || type->tag == DW_TAG_enumeration_type)
		read_members(activation->inspector, type);
}

/* Spells types. C puts part of a type before the name that it declares, and part after. */

#define NAME_LIMIT (4 * KIB)

struct speller {
	struct buffer out;
	int language;
	int steps; /* left */
};

static bool is_c(int language)
{
	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

/* NULL is void. */
static Dwarf_Die *type_of(Dwarf_Die *die, Dwarf_Die *type)
{
	return die_reference(die, DW_AT_type, type) ? type : NULL;
}

static void add(struct speller *speller, const char *text)
{
	buffer_add_text(&speller->out, text);
}

static void add_space(struct speller *speller)
{
	if (speller->out.size && !strchr("*&( ", speller->out.data[speller->out.size - 1]))
		add(speller, " ");
}

/* An entry doesn't know its parents, but lies in the last child of each that starts before it. */
static void add_enclosing_names(struct speller *speller, Dwarf_Die *type)
{
	Dwarf_Die scope, child;

	if (!libdw.dwarf_diecu(type, &scope, NULL, NULL))
		return;
	for (int depth = 0; depth < NESTING_LIMIT; depth++) {
		Dwarf_Die holder = {0};

		for_each_child (child, &scope) {
			if (child.addr > type->addr)
				break;
			holder = child;
		}
		if (!holder.addr || holder.addr == type->addr ||
		    libdw.dwarf_tag(&holder) == DW_TAG_subprogram)
			return;
		add(speller, libdw.dwarf_diename(&holder) ?: "(anonymous)");
		add(speller, "::");
		scope = holder;
	}
}

static void add_named(struct speller *speller, Dwarf_Die *type)
{
	int tag = libdw.dwarf_tag(type);

	die_reference(type, DW_AT_signature, type);
	if (is_c(speller->language) || !libdw.dwarf_diename(type))
		add(speller, tag == DW_TAG_structure_type     ? "struct "
			     : tag == DW_TAG_class_type	      ? "class "
			     : tag == DW_TAG_union_type	      ? "union "
			     : tag == DW_TAG_enumeration_type ? "enum "
							      : "");
	else if (speller->language != DW_LANG_Go)
		add_enclosing_names(speller, type);
	add(speller, libdw.dwarf_diename(type) ?: "{...}");
}

static const char *qualifier_of(Dwarf_Die *type)
{
	switch (libdw.dwarf_tag(type)) {
	case DW_TAG_const_type:
		return "const";
	case DW_TAG_volatile_type:
		return "volatile";
	case DW_TAG_restrict_type:
		return "restrict";
	case DW_TAG_atomic_type:
		return "_Atomic";
	default:
		return NULL;
	}
}

static const char *pointer_sign(Dwarf_Die *type)
{
	switch (type && !libdw.dwarf_diename(type) ? libdw.dwarf_tag(type) : 0) {
	case DW_TAG_pointer_type:
		return "*";
	case DW_TAG_reference_type:
		return "&";
	case DW_TAG_rvalue_reference_type:
		return "&&";
	case DW_TAG_ptr_to_member_type:
		return "::*";
	default:
		return NULL;
	}
}

static bool has_suffix(Dwarf_Die *type)
{
	return type && !libdw.dwarf_diename(type) &&
	       (libdw.dwarf_tag(type) == DW_TAG_array_type ||
		libdw.dwarf_tag(type) == DW_TAG_subroutine_type);
}

static void add_type(struct speller *speller, Dwarf_Die *type);

static void add_before(struct speller *speller, Dwarf_Die *type)
{
	Dwarf_Die storage, *inner = type ? type_of(type, &storage) : NULL;

	if (!type || speller->steps-- <= 0 || speller->out.size > NAME_LIMIT) {
		add(speller, type ? "..." : "void");
	} else if (qualifier_of(type) && !pointer_sign(inner)) {
		if (!has_suffix(inner)) /* whose elements repeat it */
			buffer_printf(&speller->out, "%s ", qualifier_of(type));
		add_before(speller, inner);
	} else if (qualifier_of(type)) {
		add_before(speller, inner);
		buffer_printf(&speller->out, " %s", qualifier_of(type));
	} else if (pointer_sign(type)) {
		add_before(speller, inner);
		add_space(speller);
		add(speller, has_suffix(inner) ? "(" : "");
		add(speller, pointer_sign(type));
	} else if (has_suffix(type)) {
		add_before(speller, inner);
		add_space(speller);
	} else {
		add_named(speller, type);
	}
}

static void add_length(struct speller *speller, Dwarf_Die *range)
{
	uint64_t number;

	if (die_number(range, DW_AT_count, &number))
		buffer_add_decimal(&speller->out, number);
	else if (die_number(range, DW_AT_upper_bound, &number))
		buffer_add_decimal(&speller->out, number + 1);
}

static void add_suffix(struct speller *speller, Dwarf_Die *type)
{
	bool is_array = libdw.dwarf_tag(type) == DW_TAG_array_type;
	Dwarf_Die child, storage;
	const char *separator = "";

	add(speller, is_array ? "[" : "(");
	for_each_child (child, type) {
		add(speller, separator);
		separator = is_array ? "][" : ", ";
		if (is_array)
			add_length(speller, &child);
		else if (libdw.dwarf_tag(&child) == DW_TAG_formal_parameter && speller->steps > 0)
			add_type(speller, type_of(&child, &storage));
		else
			add(speller, "...");
	}
	add(speller, is_array ? "]" : *separator ? ")" : "void)");
}

static void add_after(struct speller *speller, Dwarf_Die *type)
{
	Dwarf_Die storage, *inner = type ? type_of(type, &storage) : NULL;

	if (!type || speller->steps-- <= 0)
		return;
	if (has_suffix(type))
		add_suffix(speller, type);
	else if (pointer_sign(type))
		add(speller, has_suffix(inner) ? ")" : "");
	else if (!qualifier_of(type))
		return;
	add_after(speller, inner);
}

static void add_type(struct speller *speller, Dwarf_Die *type)
{
	Dwarf_Die storage, range;

	if (speller->language == DW_LANG_Rust && has_suffix(type) &&
	    !libdw.dwarf_child(type, &range) && speller->steps-- > 0) {
		add(speller, "[");
		add_type(speller, type_of(type, &storage));
		add(speller, "; ");
		add_length(speller, &range);
		add(speller, "]");
		return;
	}
	add_before(speller, type);
	add_after(speller, type);
}

const char *type_name_of(struct activation *activation, Dwarf_Die *variable)
{
	struct inspector *inspector = activation->inspector;
	struct speller speller = {.language = activation->at->language, .steps = 4 * NESTING_LIMIT};
	Dwarf_Die storage, *type = type_of(variable, &storage);
	const uint64_t key =
		memo_key(MEMO_TYPE_NAME, type ? type->addr : NULL, (uint64_t)speller.language);
	const char *name = inspector_recall(inspector, key);

	if (name)
		return name;
	add_type(&speller, type);
	name = buffer_text(&speller.out)
		       ? inspector_keep(inspector, key, speller.out.data, speller.out.size + 1)
		       : NULL;
	buffer_free(&speller.out);
	return name;
}
