#include "unwind/variables/variables.h"

#include "unwind/variables/convention.h"
#include "unwind/variables/locate.h"
#include "unwind/variables/print.h"
#include "unwind/variables/types.h"

#define VARIABLE_LIMIT 4096 /* in a frame */
#define STEP_LIMIT 100000   /* for each */
#define SCOPE_LIMIT 256

struct listing {
	struct variables *variables;
	struct activation activation;
	int tag;	     /* of the entries that are wanted */
	struct table listed; /* origins */
	bool failed;
};

/* A function, and the blocks and inlined calls in it that hold the pc, outermost first. */
struct scopes {
	Dwarf_Die dies[SCOPE_LIMIT];
	size_t count;
};

static enum absence print_variable(struct listing *listing, Dwarf_Die *variable)
{
	struct activation *activation = &listing->activation;
	struct buffer *text = &listing->variables->text;
	struct value value = {0};

	text->size = 0;
	activation->inspector->steps = STEP_LIMIT;

	enum absence absence = locate_variable(activation, variable, &value)
				       ?: value_print(text, activation, variable, &value);

	if (absence != OPTIMIZED_OUT || listing->tag != DW_TAG_formal_parameter)
		return absence;
	text->size = 0;
	value = (struct value){0};
	return locate_by_convention(activation, variable, &value)
		       ?: value_print(text, activation, variable, &value);
}

static void add_variable(struct listing *listing, Dwarf_Die *die)
{
	static const char *const reasons[] = {[OPTIMIZED_OUT] = "optimized_out",
					      [NOT_RECORDED] = "not_recorded",
					      [UNSUPPORTED] = "unsupported"};
	struct variables *variables = listing->variables;

	if (!*die_name(die) || libdw.dwarf_hasattr(die, DW_AT_declaration) ||
	    variables->list.count == VARIABLE_LIMIT)
		return;

	struct unspool_variable variable = {.name = die_name(die),
					    .type = type_name_of(&listing->activation, die),
					    .missing = reasons[print_variable(listing, die)],
					    .argument = listing->tag == DW_TAG_formal_parameter};

	if (!variable.missing && buffer_text(&variables->text))
		variable.value = arena_text(&variables->texts, buffer_text(&variables->text),
					    variables->text.size);
	listing->failed |= !variable.type || !(variable.value ?: variable.missing) ||
			   !vector_push(&variables->list, variable) ||
			   !table_put_number(&listing->listed, (uintptr_t)die_origin(*die), 1);
}

static bool find_instance(Dwarf_Die *scope, Dwarf_Die *declared, Dwarf_Die *instance)
{
	const void *origin = die_origin(*declared);
	Dwarf_Die child;

	for_each_child (child, scope) {
		if (libdw.dwarf_tag(&child) == libdw.dwarf_tag(declared) &&
		    die_origin(child) == origin) {
			*instance = child;
			return true;
		}
	}
	return false;
}

static void add_declared(struct listing *listing, Dwarf_Die *scope, Dwarf_Die *declared)
{
	Dwarf_Die instance;

	if (find_instance(scope, declared, &instance))
		add_variable(listing, &instance);
	else if (!table_get_number(&listing->listed, (uintptr_t)die_origin(*declared)))
		add_variable(listing, declared);
}

/* An instance can leave out or reorder what its origin declares, or move it into a block. */
static void add_scope(struct listing *listing, Dwarf_Die *scope)
{
	Dwarf_Die origin, child, instance, packed;
	bool has_origin = die_reference(scope, DW_AT_abstract_origin, &origin) &&
			  (libdw.dwarf_tag(scope) == DW_TAG_lexical_block) ==
				  (libdw.dwarf_tag(&origin) == DW_TAG_lexical_block);

	if (has_origin) {
		for_each_child (child, &origin)
			if (libdw.dwarf_tag(&child) == listing->tag)
				add_declared(listing, scope, &child);
	}
	for_each_child (child, scope) {
		if (libdw.dwarf_tag(&child) == listing->tag &&
		    !(has_origin && find_instance(&origin, &child, &instance)))
			add_variable(listing, &child);
		if (libdw.dwarf_tag(&child) != DW_TAG_GNU_formal_parameter_pack)
			continue;
		for_each_child (packed, &child)
			if (libdw.dwarf_tag(&packed) == listing->tag)
				add_variable(listing, &packed);
	}
}

/* A block without code of its own is a part of its parent. */
static bool enter_scope(struct scopes *scopes, uint64_t pc)
{
	size_t count = scopes->count;
	Dwarf_Die child;

	if (count == SCOPE_LIMIT)
		return false;
	for_each_child (child, &scopes->dies[count - 1]) {
		int tag = libdw.dwarf_tag(&child);

		if (tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine)
			continue;

		bool has_code = libdw.dwarf_hasattr(&child, DW_AT_low_pc) ||
				libdw.dwarf_hasattr(&child, DW_AT_ranges);

		if (has_code ? libdw.dwarf_haspc(&child, pc) <= 0 : tag != DW_TAG_lexical_block)
			continue;
		scopes->dies[scopes->count++] = child;
		if (enter_scope(scopes, pc) || has_code)
			return true;
		scopes->count = count;
	}
	return false;
}

int variables_list(struct variables *variables, struct inspector *inspector, size_t frame,
		   size_t level, size_t levels, struct unspool_error *error)
{
	struct listing listing = {variables, .tag = DW_TAG_formal_parameter};
	struct scopes scopes;
	size_t first = 0, end = 0, seen = 0;

	variables->list.count = 0;
	arena_free(&variables->texts);
	inspector->failure.status = UNSPOOL_OK;
	scopes.count = activation_find(inspector, frame, &listing.activation);
	scopes.dies[0] = listing.activation.function;
	if (scopes.count)
		enter_scope(&scopes, listing.activation.pc);
	for (size_t i = 0; i < scopes.count; i++) {
		if (libdw.dwarf_tag(&scopes.dies[i]) != DW_TAG_lexical_block && seen++ == level)
			first = i;
		if (seen == level + 1)
			end = i + 1;
	}
	/* Where the two readers of DWARF disagree, an inlined call may be another. */
	if (end && (!level || seen == levels)) {
		add_scope(&listing, &scopes.dies[first]);
		for (listing.tag = DW_TAG_variable; end > first; end--)
			add_scope(&listing, &scopes.dies[end - 1]);
	}
	table_free(&listing.listed);
	if (inspector->failure.status) {
		*error = inspector->failure;
		return error->status;
	}
	return listing.failed ? fail_memory(error) : 0;
}

void variables_free(struct variables *variables)
{
	free(variables->list.items);
	arena_free(&variables->texts);
	buffer_free(&variables->text);
}
