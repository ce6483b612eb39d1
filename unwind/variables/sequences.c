#include "unwind/variables/sequences.h"

/* Adds its offset, and sets its plain type. */
static bool find_child(Dwarf_Die *parent, const char *name, uint64_t *offset, Dwarf_Die *type)
{
	Dwarf_Die child;
	uint64_t own;

	for_each_child (child, parent) {
		if (strcmp(die_name(&child), name) != 0 || !die_field_offset(&child, &own))
			continue;
		*offset += own;
		return die_plain_type(&child, type);
	}
	return false;
}

static bool has_members(Dwarf_Die *type, const char *pointer, const char *length,
			struct sequence *sequence)
{
	Dwarf_Die member;

	*sequence = (struct sequence){0};
	return find_child(type, length, &sequence->length_offset, &member) &&
	       find_child(type, pointer, &sequence->pointer_offset, &member) &&
	       libdw.dwarf_tag(&member) == DW_TAG_pointer_type &&
	       die_plain_type(&member, &sequence->element);
}

/* The wrappers around a Vec's pointer differ from one version of Rust to the next. */
static bool is_rust_vector(Dwarf_Die *type, struct sequence *sequence)
{
	static const char *const wrappers[] = {"buf", "inner", "ptr", "pointer", "pointer"};
	Dwarf_Die inner = *type;

	if (!starts_with(die_name(type), "Vec<") ||
	    !find_child(type, "T", &(uint64_t){0}, &sequence->element))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		find_child(&inner, wrappers[i], &sequence->pointer_offset, &inner);
	return libdw.dwarf_tag(&inner) == DW_TAG_pointer_type &&
	       find_child(type, "len", &sequence->length_offset, &inner);
}

static bool is_rust_sequence(Dwarf_Die *type, struct sequence *sequence)
{
	const char *name = die_name(type);
	Dwarf_Die vector;

	if (has_members(type, "data_ptr", "length", sequence)) {
		sequence->is_text = !strcmp(name, "&str") || !strcmp(name, "&mut str") ||
				    strstr(name, "Box<str,");
		/* Other unsized types, such as Path, have the same two. */
		return sequence->is_text || starts_with(name, "&[") ||
		       starts_with(name, "&mut [") || strstr(name, "Box<[");
	}
	*sequence = (struct sequence){.is_text = !strcmp(name, "String")};
	if (!sequence->is_text)
		return is_rust_vector(type, sequence);
	if (!find_child(type, "vec", &sequence->pointer_offset, &vector))
		return false;
	sequence->length_offset = sequence->pointer_offset;
	return is_rust_vector(&vector, sequence);
}

bool sequence_of(Dwarf_Die *type, int language, struct sequence *sequence)
{
	const unsigned go_kind = 0x2900, go_slice = 23, go_string = 24;

	if (language != DW_LANG_Go)
		return language == DW_LANG_Rust && is_rust_sequence(type, sequence);

	uint64_t kind = die_number_or(type, go_kind, 0);

	if ((kind != go_slice && kind != go_string) ||
	    !has_members(type, kind == go_string ? "str" : "array", "len", sequence))
		return false;
	sequence->is_text = kind == go_string;
	return true;
}
