#include "unwind/variables/variables.h"

#include "unwind/arch/arch.h"
#include "unwind/variables/activation.h"
#include "unwind/variables/print.h"
#include "unwind/variables/thread.h"

/*
 * Finds arguments by the calling convention. That is for the first instruction of a function, where
 * the DWARF of unoptimized code already claims them to be in their slots.
 */

/* Whether a member function is a destructor, or a copying or moving constructor, that does work. */
static bool prevents_plain_copy(Dwarf_Die *class, Dwarf_Die *function)
{
	const char *name = die_name(function), *own = die_name(class);
	Dwarf_Die parameter, type, target;

	if (die_number_or(function, DW_AT_virtuality, 0))
		return true;
	if (die_flag(function, DW_AT_artificial) || die_flag(function, DW_AT_deleted) ||
	    die_number_or(function, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class)
		return false;
	if (*name == '~')
		return true;
	if (strlen(name) != strcspn(own, "<") || !starts_with(own, name))
		return false;
	for_each_child (parameter, function)
		if (libdw.dwarf_tag(&parameter) == DW_TAG_formal_parameter &&
		    !die_flag(&parameter, DW_AT_artificial))
			return die_plain_type(&parameter, &type) &&
			       libdw.dwarf_tag(&type) != DW_TAG_pointer_type &&
			       die_plain_type(&type, &target) && target.addr == class->addr;
	return false;
}

static void add_leaf(struct shape *shape, uint64_t offset, uint64_t size, bool is_float)
{
	shape->alignment = MAX(shape->alignment, size);
	if (shape->leaf_count++ < SHAPE_LEAF_LIMIT)
		shape->leaves[shape->leaf_count - 1] = (struct shape_leaf){offset, size, is_float};
}

static enum absence add_leaves(struct activation *activation, Dwarf_Die *type, uint64_t offset,
			       struct shape *shape, int depth);

static enum absence add_fields(struct activation *activation, Dwarf_Die *type, uint64_t offset,
			       struct shape *shape, int depth)
{
	uint64_t stated = die_number_or(type, DW_AT_calling_convention, 0), own;
	Dwarf_Die child, field_type;

	shape->needs_address |= stated == DW_CC_pass_by_reference;
	for_each_child (child, type) {
		if (!stated && libdw.dwarf_tag(&child) == DW_TAG_subprogram)
			shape->needs_address |= prevents_plain_copy(type, &child);
		if (!die_is_field(&child) || shape->needs_address)
			continue;
		shape->needs_address = !die_field_offset(&child, &own);
		if (!die_plain_type(&child, &field_type))
			return UNSUPPORTED;
		if (libdw.dwarf_hasattr(&child, DW_AT_bit_size))
			add_leaf(shape,
				 offset + own + die_number_or(&child, DW_AT_data_bit_offset, 0) / 8,
				 1, false);
		else
			NEED(add_leaves(activation, &field_type, offset + own, shape, depth + 1));
	}
	return PRESENT;
}

static enum absence add_leaves(struct activation *activation, Dwarf_Die *type, uint64_t offset,
			       struct shape *shape, int depth)
{
	uint64_t size, stride, encoding = die_number_or(type, DW_AT_encoding, 0);
	struct array_shape array;
	int tag = libdw.dwarf_tag(type);

	if (depth > NESTING_LIMIT || !inspector_step(activation->inspector) ||
	    die_flag(type, DW_AT_GNU_vector))
		return UNSUPPORTED;
	if (tag != DW_TAG_enumeration_type)
		NEED(type_complete(activation, type));
	NEED(type_size(activation, type, &size));
	shape->alignment = MAX(shape->alignment, die_number_or(type, DW_AT_alignment, 1));
	if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type)
		return add_fields(activation, type, offset, shape, depth);
	if (tag == DW_TAG_array_type) {
		NEED(type_array_shape(activation, type, &array));
		NEED(type_size(activation, &array.element, &stride));
		for (uint64_t at = 0; stride && at < size && at / stride <= SHAPE_LEAF_LIMIT;
		     at += stride)
			NEED(add_leaves(activation, &array.element, offset + at, shape, depth + 1));
		return PRESENT;
	}
	if (size - 1 >= VECTOR_SIZE || (encoding == DW_ATE_float && strstr(die_name(type), "128")))
		return UNSUPPORTED;
	stride = encoding == DW_ATE_complex_float ? MAX(size / 2, 1) : size;
	for (uint64_t at = 0; at < size; at += stride)
		add_leaf(shape, offset + at, stride,
			 encoding == DW_ATE_float || encoding == DW_ATE_complex_float);
	return PRESENT;
}

static enum absence shape_of(struct activation *activation, Dwarf_Die *typed, struct shape *shape)
{
	Dwarf_Die type;

	*shape = (struct shape){.alignment = 1};
	if (!die_plain_type(typed, &type))
		return PRESENT;
	shape->is_aggregate = libdw.dwarf_tag(&type) == DW_TAG_structure_type ||
			      libdw.dwarf_tag(&type) == DW_TAG_class_type ||
			      libdw.dwarf_tag(&type) == DW_TAG_union_type;
	NEED(type_size(activation, &type, &shape->size));
	return add_leaves(activation, &type, 0, shape, 0);
}

/* A compiler may change how a function is called if it sees every call, but only when optimizing.
 */
static bool follows_convention(struct activation *activation)
{
	Dwarf_Die *function = &activation->at->function, parameter;

	if (!language_is_like_c(activation->at->language) || activation_is_clone(activation) ||
	    die_number_or(function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
		return false;
	for_each_child (parameter, function)
		if (libdw.dwarf_tag(&parameter) == DW_TAG_formal_parameter &&
		    !variable_has_slot(&parameter))
			return die_flag(function, DW_AT_external);
	return true;
}

/* The part of a split argument that is on the stack. */
static void put_rest(const struct live_thread *thread, const struct passed *passed,
		     struct value *value)
{
	const struct passed_piece *last = &passed->pieces[passed->piece_count - 1];
	uint64_t offset = last->offset + last->size;
	uint8_t bytes[GATHERED_LIMIT];
	size_t size = live_thread_read(thread, value->address, sizeof(bytes) - offset, bytes);

	value_put_absence(value, 8 * offset, 8 * (sizeof(bytes) - offset), NOT_RECORDED);
	value_put(value, 8 * offset, bytes, 0, 8 * size);
}

static enum absence fetch(struct activation *activation, const struct passed *passed,
			  struct value *value)
{
	const struct live_thread *thread = &activation->inspector->thread;
	uint8_t bytes[VECTOR_SIZE];
	uint64_t address = 0;
	size_t size;

	value->in_memory = !passed->piece_count;
	value->address = activation->frame->cfa + passed->stack_offset;
	for (const struct passed_piece *piece = passed->pieces;
	     piece < passed->pieces + passed->piece_count; piece++) {
		enum absence absence = live_thread_register(thread, activation->index,
							    piece->number, bytes, &size);

		value_put_absence(value, 8 * piece->offset, 8 * piece->size, absence);
		if (!absence)
			value_put(value, 8 * piece->offset, bytes, 0, 8 * MIN(size, piece->size));
	}
	if (passed->is_split)
		put_rest(thread, passed, value);
	if (!passed->by_address)
		return PRESENT;
	NEED(value_read(value, thread, 0, thread->machine->word_size, &address));
	*value = (struct value){.in_memory = true, .address = address};
	return PRESENT;
}

/* Passes the parameters in a scope up to the wanted one, and sets *found if that is among them. */
static enum absence pass_until(struct activation *activation, Dwarf_Die *scope, const void *wanted,
			       struct passing *passing, struct passed *passed, bool *found)
{
	struct shape shape;
	Dwarf_Die child;

	for_each_child (child, scope) {
		if (libdw.dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack &&
		    libdw.dwarf_tag(scope) == DW_TAG_subprogram) {
			NEED(pass_until(activation, &child, wanted, passing, passed, found));
		} else if (libdw.dwarf_tag(&child) == DW_TAG_formal_parameter) {
			NEED(shape_of(activation, &child, &shape));
			arch_of(activation->module->machine)
				->pass_argument(passing, &shape, passed);
			*found = die_origin(child) == wanted;
		}
		if (*found)
			break;
	}
	return PRESENT;
}

static bool is_variadic(Dwarf_Die *function)
{
	Dwarf_Die child;

	for_each_child (child, function)
		if (libdw.dwarf_tag(&child) == DW_TAG_unspecified_parameters)
			return true;
	return false;
}

/* As locate_variable, at the entry. OPTIMIZED_OUT unless the convention is certain to hold. */
static enum absence locate_by_convention(struct activation *activation, Dwarf_Die *parameter,
					 struct value *value)
{
	const struct arch *arch = arch_of(activation->module->machine);
	struct passing passing = {.file_flags =
					  activation->module->files.binary.image.header.e_flags,
				  .is_variadic = is_variadic(&activation->at->function)};
	struct passed passed;
	struct shape result;
	bool found = false;

	if (!follows_convention(activation))
		return OPTIMIZED_OUT;
	if (arch->pass_result) {
		NEED(shape_of(activation, &activation->at->function, &result));
		arch->pass_result(&passing, &result);
	}
	NEED(pass_until(activation, &activation->at->function, die_origin(*parameter), &passing,
			&passed, &found));
	return found ? fetch(activation, &passed, value) : OPTIMIZED_OUT;
}

#define VARIABLE_LIMIT 4096 /* in a frame */
#define STEP_LIMIT 100000   /* for each */
#define SCOPE_LIMIT 256
#define MEMO_LIMIT (64 * MIB)

/* What a variable is at one pc, in any sample. */
struct declared {
	struct unspool_variable variable; /* without its value */
	Dwarf_Die die;
	struct type *type;
	struct variable_place place;
};

struct declared_list {
	struct declared *items;
	size_t count;
};

struct listing {
	struct activation *activation;
	VECTOR(struct declared) list;
	int tag;	     /* of the entries that are wanted */
	struct table listed; /* origins */
	bool failed;
};

/* A function, and the blocks and inlined calls in it that hold the pc, outermost first. */
struct scopes {
	Dwarf_Die dies[SCOPE_LIMIT];
	size_t count;
};

static void add_variable(struct listing *listing, Dwarf_Die *die)
{
	struct activation *activation = listing->activation;

	if (!*die_name(die) || libdw.dwarf_hasattr(die, DW_AT_declaration) ||
	    listing->list.count == VARIABLE_LIMIT)
		return;

	const struct declared declared = {{.name = die_name(die),
					   .type = type_name_of(activation, die),
					   .argument = listing->tag == DW_TAG_formal_parameter},
					  *die,
					  type_behind(activation->inspector, die),
					  variable_place_find(activation, die)};

	listing->failed |= !declared.variable.type || !vector_push(&listing->list, declared) ||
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

/* NULL if memory ran out. */
static const struct declared_list *find_declared(struct activation *activation, size_t level,
						 size_t levels)
{
	struct inspector *inspector = activation->inspector;
	const uint64_t key =
		memo_key(MEMO_VARIABLES, activation->at, hash_mix(hash_mix(0, level), levels));
	const struct declared_list *known = inspector_recall(inspector, key);

	if (known)
		return known;

	struct listing listing = {activation, .tag = DW_TAG_formal_parameter};
	struct scopes scopes = {{activation->at->function}, 1};
	size_t first = 0, end = 0, seen = 0;

	enter_scope(&scopes, activation->at->pc);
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

	const struct declared_list list = {
		inspector_copy(inspector, listing.list.items,
			       listing.list.count * sizeof(*listing.list.items)),
		listing.list.count};

	table_free(&listing.listed);
	free(listing.list.items);
	return listing.failed || !list.items ? NULL
					     : inspector_keep(inspector, key, &list, sizeof(list));
}

static enum absence print_variable(struct buffer *text, struct activation *activation,
				   struct declared *declared)
{
	struct value value = {0};

	text->size = 0;
	activation->inspector->steps = STEP_LIMIT;

	enum absence absence = locate_variable(activation, &declared->place, &value)
				       ?: value_print(text, activation, declared->type, &value);

	if (absence != OPTIMIZED_OUT || !declared->variable.argument ||
	    !activation_is_at_entry(activation))
		return absence;
	text->size = 0;
	value = (struct value){0};
	return locate_by_convention(activation, &declared->die, &value)
		       ?: value_print(text, activation, declared->type, &value);
}

/* False if memory ran out. */
static bool add_values(struct variables *variables, struct activation *activation,
		       const struct declared_list *list)
{
	static const char *const reasons[] = {[OPTIMIZED_OUT] = "optimized_out",
					      [NOT_RECORDED] = "not_recorded",
					      [UNSUPPORTED] = "unsupported"};
	struct buffer *text = &variables->text;

	for (size_t i = 0; list && i < list->count; i++) {
		struct unspool_variable variable = list->items[i].variable;

		variable.missing = reasons[print_variable(text, activation, &list->items[i])];
		if (!variable.missing && buffer_text(text))
			variable.value =
				arena_text(&variables->texts, buffer_text(text), text->size);
		if (!(variable.value ?: variable.missing) ||
		    !vector_push(&variables->list, variable))
			return false;
	}
	return list;
}

int variables_list(struct variables *variables, struct inspector *inspector, size_t frame,
		   size_t level, size_t levels, struct unspool_error *error)
{
	struct activation activation;

	variables->list.count = 0;
	arena_free(&variables->texts);
	/* After a failure, a memo may be incomplete. */
	if (inspector->failure.status || inspector->arena.total > MEMO_LIMIT)
		inspector_forget(inspector);
	inspector->failure.status = UNSPOOL_OK;
	if (activation_find(inspector, frame, &activation) &&
	    !add_values(variables, &activation, find_declared(&activation, level, levels)))
		(void)fail_memory(&inspector->failure);
	if (inspector->failure.status)
		*error = inspector->failure;
	return inspector->failure.status;
}

void variables_free(struct variables *variables)
{
	free(variables->list.items);
	arena_free(&variables->texts);
	buffer_free(&variables->text);
}
