#include "unwind/variables/definitions.h"

static void define(struct definitions *definitions, uint64_t name, Dwarf_Die *type)
{
	uint64_t number = table_get_number(&definitions->defined, name);

	if (!number) {
		definitions->failed |=
			!vector_push(&definitions->dies, *type) ||
			!table_put_number(&definitions->defined, name, definitions->dies.count);
		return;
	}

	Dwarf_Die *known = &definitions->dies.items[number - 1];

	if (known->addr && libdw.dwarf_bytesize(known) != libdw.dwarf_bytesize(type))
		*known = (Dwarf_Die){0};
}

/* What has no name, or is in a namespace without one, is its own unit's affair. */
static void add_scope(struct definitions *definitions, Dwarf_Die *scope, uint64_t path, int depth)
{
	Dwarf_Die child, declaration;

	for_each_child (child, scope) {
		int tag = libdw.dwarf_tag(&child);

		if ((tag != DW_TAG_namespace && tag != DW_TAG_structure_type &&
		     tag != DW_TAG_class_type && tag != DW_TAG_union_type) ||
		    !*die_name(&child))
			continue;

		uint64_t name = die_reference(&child, DW_AT_specification, &declaration)
					? table_get_number(&definitions->declared,
							   (uintptr_t)declaration.addr)
					: hash_text(path, die_name(&child)) | 1;

		if (!name)
			continue;
		if (libdw.dwarf_hasattr(&child, DW_AT_declaration))
			definitions->failed |= !table_put_number(&definitions->declared,
								 (uintptr_t)child.addr, name);
		else if (tag != DW_TAG_namespace)
			define(definitions, name, &child);
		if (depth < NESTING_LIMIT)
			add_scope(definitions, &child, name, depth + 1);
	}
}

void definitions_add(struct definitions *definitions, Dwarf *dwarf)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;

	while (dwarf && !libdw.dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL))
		if (root.addr)
			add_scope(definitions, &root, 0, 0);
}

bool definitions_find(const struct definitions *definitions, Dwarf_Die *type)
{
	uint64_t name = table_get_number(&definitions->declared, (uintptr_t)type->addr);
	uint64_t number = table_get_number(&definitions->defined, name);

	if (!number || !definitions->dies.items[number - 1].addr)
		return false;
	*type = definitions->dies.items[number - 1];
	return true;
}

void definitions_free(struct definitions *definitions)
{
	table_free(&definitions->declared);
	table_free(&definitions->defined);
	free(definitions->dies.items);
}
