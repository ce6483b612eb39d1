#include "unwind/variables/activation.h"

/* Where calls of it lead. A function's cold part can lie below it, but is never listed first. */
static uint64_t function_entry(Dwarf_Die *function)
{
	Dwarf_Addr base, start = 0, end;

	if (libdw.dwarf_entrypc(function, &start) != 0)
		libdw.dwarf_ranges(function, 0, &base, &start, &end);
	return start;
}

static struct libdw_file *file_of(struct inspector *inspector, const struct module *module)
{
	struct libdw_file *file = table_get(&inspector->files, (uintptr_t)module);
	struct unspool_error error;

	if (file)
		return file;
	if (libdw_file_new(module, &file, &error) < 0) {
		inspector->failure = error;
		return NULL;
	}
	if (table_put(&inspector->files, (uintptr_t)module, file))
		return file;
	libdw_file_free(file);
	(void)fail_memory(&inspector->failure);
	return NULL;
}

bool activation_find(struct inspector *inspector, size_t index, struct activation *activation)
{
	if (index >= inspector->thread.frames.count)
		return false;

	const struct live_frame *frame = &inspector->thread.frames.items[index];
	struct unspool_error error;
	struct whereabouts where;
	Dwarf_Die unit;

	if (space_locate(inspector->thread.space,
			 (struct place){frame->found.pc, frame->found.exact}, &where, &error) < 0 ||
	    !where.module || !where.module->has_dwarf ||
	    where.module->machine != inspector->thread.machine)
		return false;
	where.place.address -= where.module->dwarf_shift;
	*activation = (struct activation){.inspector = inspector,
					  .index = index,
					  .frame = frame,
					  .module = where.module,
					  .file = file_of(inspector, where.module),
					  .pc = place_instruction(where.place),
					  .bias = frame->found.pc - where.place.address};
	if (!activation->file ||
	    libdw_file_function(activation->file, activation->pc, &activation->function,
				&inspector->failure) <= 0)
		return false;
	activation->entry = function_entry(&activation->function);
	activation->language =
		libdw.dwarf_srclang(libdw.dwarf_diecu(&activation->function, &unit, NULL, NULL));
	return true;
}

bool activation_is_clone(const struct activation *activation)
{
	static const char *const marks[] = {".isra", ".constprop", ".part", ".specialized",
					    ".argprom"};
	const struct module *module = activation->module;
	struct symbol symbol;

	if (!symtab_find(module->symtab, activation->entry + module->dwarf_shift, &symbol))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (strstr(symbol.name, marks[i]))
			return true;
	return false;
}

void inspector_forget(struct inspector *inspector)
{
	table_for_each (slot, &inspector->files)
		libdw_file_free(slot->pointer);
	table_free(&inspector->files);
	table_free(&inspector->type_names);
	table_free(&inspector->searches);
	arena_free(&inspector->type_arena);
}

/* Each tag and attribute has a name of DWARF 5, and an earlier one of GNU's. */

#define TAIL_CALL_DEPTH 4

static Dwarf_Attribute *either(Dwarf_Die *die, unsigned name, unsigned earlier_name,
			       Dwarf_Attribute *attribute)
{
	return libdw.dwarf_attr(die, name, attribute)
		       ?: libdw.dwarf_attr(die, earlier_name, attribute);
}

typedef bool site_test(Dwarf_Die *site, void *context);

/* Finds the first call in a function that passes a test. */
static bool search(Dwarf_Die *scope, site_test *test, void *context, Dwarf_Die *found, int depth)
{
	Dwarf_Die child;

	for_each_child (child, scope) {
		int tag = libdw.dwarf_tag(&child);

		if ((tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) &&
		    test(&child, context)) {
			*found = child;
			return true;
		}
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
		    depth < NESTING_LIMIT && search(&child, test, context, found, depth + 1))
			return true;
	}
	return false;
}

static bool returns_to(Dwarf_Die *site, void *address)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr stated;

	return !libdw.dwarf_formaddr(either(site, DW_AT_call_return_pc, DW_AT_low_pc, &attribute),
				     &stated) &&
	       stated == *(uint64_t *)address;
}

static bool origin_of(Dwarf_Die *site, Dwarf_Die *origin)
{
	Dwarf_Attribute attribute;

	return libdw.dwarf_formref_die(
		either(site, DW_AT_call_origin, DW_AT_abstract_origin, &attribute), origin);
}

struct tail_calls {
	struct activation *callee;
	int depth;
};

/* What has no code in this unit may do anything, such as call back. */
static bool may_lead_back(Dwarf_Die *site, void *context)
{
	struct tail_calls deeper = *(struct tail_calls *)context;
	Dwarf_Die target, found;

	if (!die_flag(site, DW_AT_call_tail_call) && !die_flag(site, DW_AT_GNU_tail_call))
		return false;
	return !origin_of(site, &target) || !function_entry(&target) ||
	       function_entry(&target) == deeper.callee->entry ||
	       ++deeper.depth > TAIL_CALL_DEPTH || !inspector_step(deeper.callee->inspector) ||
	       search(&target, may_lead_back, &deeper, &found, 0);
}

/* A search goes through all of a function, and each variable would make two. */
static bool search_once(struct inspector *inspector, Dwarf_Die *function, uint64_t question,
			site_test *test, void *context, Dwarf_Die *found)
{
	const uint64_t key = hash_mix(hash_mix(0, (uintptr_t)function->addr), question);
	const Dwarf_Die *known = table_get(&inspector->searches, key);

	if (known) {
		*found = *known;
		return found->addr;
	}
	if (!search(function, test, context, found, 0))
		*found = (Dwarf_Die){0};
	known = inspector->steps ? arena_copy(&inspector->type_arena, found, sizeof(*found)) : NULL;
	if (inspector->steps && !(known && table_put(&inspector->searches, key, known)))
		(void)fail_memory(&inspector->failure);
	return found->addr;
}

bool call_site_find(struct activation *callee, struct call_site *site)
{
	struct inspector *inspector = callee->inspector;
	struct tail_calls tail_calls = {callee, 0};

	if (!activation_find(inspector, callee->index + 1, &site->caller) ||
	    site->caller.frame->found.exact ||
	    search_once(inspector, &callee->function, 0, may_lead_back, &tail_calls, &site->die))
		return false;

	uint64_t address = site->caller.pc + 1;

	return search_once(inspector, &site->caller.function, address, returns_to, &address,
			   &site->die);
}

static const char *linkage_name(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;

	return libdw.dwarf_formstring(
		       libdw.dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute))
		       ?: die_name(function);
}

bool call_site_names(struct call_site *site, struct activation *callee)
{
	Dwarf_Die origin;

	if (!origin_of(&site->die, &origin))
		return false;
	if (function_entry(&origin))
		return function_entry(&origin) + site->caller.bias == callee->entry + callee->bias;
	/* A clone has its original's name, and is where that may have jumped with other values. */
	return *linkage_name(&origin) &&
	       !strcmp(linkage_name(&origin), linkage_name(&callee->function)) &&
	       !activation_is_clone(callee);
}

Dwarf_Attribute *call_site_target(struct call_site *site, Dwarf_Attribute *attribute)
{
	return either(&site->die, DW_AT_call_target, DW_AT_GNU_call_site_target, attribute);
}

static bool describes(Dwarf_Die *passed, uint64_t number, Dwarf_Die *parameter)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	Dwarf_Die named;
	size_t count;

	if (parameter)
		return libdw.dwarf_formref_die(either(passed, DW_AT_call_parameter,
						      DW_AT_abstract_origin, &attribute),
					       &named) &&
		       die_origin(named) == die_origin(*parameter);
	return libdw.dwarf_attr(passed, DW_AT_location, &attribute) &&
	       !libdw.dwarf_getlocation(&attribute, &steps, &count) && count == 1 &&
	       register_named(steps) == number;
}

Dwarf_Attribute *call_site_value(struct call_site *site, uint64_t number, Dwarf_Die *parameter,
				 Dwarf_Attribute *attribute)
{
	Dwarf_Die passed;

	for_each_child (passed, &site->die)
		if (describes(&passed, number, parameter))
			return either(&passed, DW_AT_call_value, DW_AT_GNU_call_site_value,
				      attribute);
	return NULL;
}
