/*
 * Plans the probes that see calls end. A function's own returns are probed. Where it leaves by a
 * tail call, so are those of the callee, and the places that calls of the function return to.
 */
#include "capture/probes/plan.h"

#include "capture/arch/arch.h"
#include "capture/system/proc.h"

/* Past these, return sites are left to be found while recording. */
#define BORROWED_LIMIT 4096
#define RETURN_SITE_LIMIT 8192
#define TAIL_CALLER_DEPTH 4
#define POINTER_CALL_LIMIT 512

struct function {
	struct probed_file *file;
	uint64_t address;
};

typedef VECTOR(struct function) function_list;

/* For one set of entries. Tables of functions go by place_key of their addresses. */
struct planner {
	struct probe_plan *plan;
	struct probe_set *own, *borrowed; /* the same for allocators */
	uint32_t site;			  /* of the entry at hand */
	bool has_loaded_files;
	struct table entries;  /* function -> the address of its probe */
	struct table followed; /* functions */
	function_list pending; /* those of them whose exits are yet to be probed */
	struct table jumping; /* the entries that have a tail call, and the hashes of their names */
	bool loses_sight;     /* some tail call can't be followed */
};

static void planner_free(struct planner *planner)
{
	table_free(&planner->entries);
	table_free(&planner->followed);
	table_free(&planner->jumping);
	free(planner->pending.items);
}

static uint64_t key_of(struct function function)
{
	return place_key(function.file, function.address);
}

static uint64_t offset_of(struct function function)
{
	return binary_offset(&function.file->binary, function.address, PF_X);
}

static int add_loaded_file(void *plan, const struct binary *binary, struct unspool_error *error)
{
	struct probed_file *file;

	return plan_file(plan, binary, &file, error);
}

static int load_files(struct planner *planner, struct unspool_error *error)
{
	struct probe_plan *plan = planner->plan;
	AUTO_FREE VECTOR(const char *) paths = {0};

	if (planner->has_loaded_files)
		return 0;
	planner->has_loaded_files = true;
	vector_for_each (file, &plan->files)
		if (!plan->options->pids.count)
			TRY_ALLOC(vector_push(&paths, (*file)->binary.path), error);
	TRY_ALLOC(vector_push(&paths, NULL), error);
	return loaded_files_visit(plan->options, paths.items, add_loaded_file, plan, error);
}

static int add_implementations(struct function resolver, function_list *functions,
			       struct unspool_error *error)
{
	AUTO_FREE address_list addresses = {0};
	const struct code_file *code;

	TRY(probed_file_code(resolver.file, &code, error));
	TRY(code_implementations(code, code_function_at(code, resolver.address), &addresses,
				 error));
	vector_for_each (address, &addresses)
		TRY_ALLOC(vector_push(functions, (struct function){resolver.file, *address}),
			  error);
	return 0;
}

/* Which definition the loader will take isn't known, so all are. */
static int find_callees(struct planner *planner, struct probed_file *from, struct callee callee,
			function_list *functions, struct unspool_error *error)
{
	if (callee.resolver)
		return add_implementations((struct function){from, callee.resolver}, functions,
					   error);
	if (callee.address)
		TRY_ALLOC(vector_push(functions, (struct function){from, callee.address}), error);
	if (!callee.name)
		return 0;
	TRY(load_files(planner, error));
	vector_for_each (file, &planner->plan->files) {
		struct symbol_search search = {
			.binary = &(*file)->binary, .name = callee.name, .is_exported = true};

		if ((*file)->binary.image.machine != from->binary.image.machine)
			continue;
		for (GElf_Sym symbol; symbol_search_next(&search, &symbol);) {
			const struct function function = {*file, symbol.st_value};

			if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
				TRY(add_implementations(function, functions, error));
			else
				TRY_ALLOC(vector_push(functions, function), error);
		}
	}
	return 0;
}

/* An allocator may end in one of these, which are far too busy to be probed. */
static bool gives_first_argument(const struct probed_file *file, struct callee callee)
{
	static const char *const names[] = {"memset", "memcpy", "memmove"};

	for (size_t i = 0; !callee.name && i < ARRAY_SIZE(names); i++) {
		struct symbol_search search = {.binary = &file->binary, .name = names[i]};

		for (GElf_Sym symbol; symbol_search_next(&search, &symbol);)
			if (symbol.st_value == (callee.resolver ?: callee.address))
				return true;
	}
	return callee.name && is_among(callee.name, names, ARRAY_SIZE(names));
}

/* Has the callee's exits probed. `wire` gets the roles that the jump itself needs, if any. */
static int follow_tail_call(struct planner *planner, struct probed_file *file,
			    const struct function_exit *exit, bool is_own, struct wire_probe *wire,
			    struct unspool_error *error)
{
	const bool is_allocator = planner->own->kind == SET_ALLOCATORS;
	AUTO_FREE function_list callees = {0};

	if (is_allocator && gives_first_argument(file, exit->callee)) {
		wire->roles = WIRE_GIVES_BLOCK;
		return 0;
	}
	TRY(find_callees(planner, file, exit->callee, &callees, error));
	wire->roles = callees.count ? 0 : WIRE_JUMPS | WIRE_IS_UNFOLLOWED;
	vector_for_each (callee, &callees) {
		const uint64_t entry = table_get_number(&planner->entries, key_of(*callee));

		if (!entry && !table_get_number(&planner->followed, key_of(*callee)) &&
		    (!table_put_number(&planner->followed, key_of(*callee), 1) ||
		     !vector_push(&planner->pending, *callee)))
			return fail_memory(error);
		if (is_allocator || (!entry && !is_own))
			continue;
		wire->roles |= WIRE_JUMPS | (entry ? 0 : WIRE_IS_FOLLOWED);
		if (entry && (callee->file != file || callees.count > 1)) {
			wire->roles |= WIRE_HAS_TARGETS;
		} else if (entry) {
			wire->roles |= WIRE_HAS_TARGET;
			wire->target = (int32_t)(entry - exit->instruction.address);
		}
	}
	return 0;
}

static int describe_exit(struct planner *planner, struct probed_file *file,
			 const struct function_exit *exit, bool is_own, struct wire_probe *wire,
			 struct unspool_error *error)
{
	const struct decoded *instruction = &exit->instruction;

	wire->destination = argument_on_host(file->binary.image.machine, instruction->destination);
	switch (exit->kind) {
	case EXIT_RETURN:
		wire->roles = WIRE_RETURNS;
		return 0;
	case EXIT_LOOP:
		wire->roles = is_own && planner->own->kind == SET_EVENTS
				      ? WIRE_LOOPS | WIRE_HAS_TARGET
				      : 0;
		wire->target = (int32_t)(instruction->target - instruction->address);
		return 0;
	case EXIT_COMPUTED:
		wire->roles = WIRE_JUMPS | WIRE_COMPUTED | WIRE_IS_UNFOLLOWED;
		wire->start =
			exit->part.end ? (int32_t)(exit->part.start - instruction->address) : 0;
		wire->end = exit->part.end ? (int32_t)(exit->part.end - instruction->address) : 0;
		return 0;
	default:
		return follow_tail_call(planner, file, exit, is_own, wire, error);
	}
}

/* The probe of an entry keeps its site. An exit that a function has as its own isn't borrowed. */
static int add_roles(struct planner *planner, struct probe_set *set, struct function place,
		     struct wire_probe wire, struct unspool_error *error)
{
	const struct planned_probe *own =
		set_find_probe(planner->own, place.file, offset_of(place));

	if (!offset_of(place) || (set != planner->own && own && own->wire.roles & wire.roles))
		return 0;

	struct planned_probe *probe = set_add_probe(set, place.file, offset_of(place));

	TRY_ALLOC(probe, error);
	if (wire.roles & ~WIRE_STAYS) {
		wire.site = probe->site ? probe->wire.site : planner->site;
		wire.layer = probe->wire.layer;
		wire.roles |= probe->wire.roles;
		probe->wire = wire;
	}
	probe->wire.roles |= wire.roles;
	return 0;
}

/* Returns whether the function can be left otherwise than by a return of its own. */
static int add_exits(struct planner *planner, struct function function, bool is_own, bool has_frame,
		     struct unspool_error *error)
{
	struct probe_set *set = is_own ? planner->own : planner->borrowed;
	AUTO_FREE struct function_exits exits = {0};
	const struct code_file *code;
	uint32_t roles = 0;

	TRY(probed_file_code(function.file, &code, error));
	TRY(code_find_exits(code, function.address, has_frame, &exits, error));
	vector_for_each (exit, &exits.list) {
		struct wire_probe wire = {0};

		TRY(describe_exit(planner, function.file, exit, is_own, &wire, error));
		roles |= wire.roles;
		if (!wire.roles)
			continue;

		/* A probe on a branch fires whether or not that is taken. */
		const struct decoded *at = &exit->instruction;
		const bool may_stay = at->control == CONTROL_BRANCH && set->kind != SET_ALLOCATORS;

		if (at->is_delicate ||
		    (may_stay && code_decode(code, decoded_end(at)).is_delicate)) {
			exits.is_partial = true;
			continue;
		}
		TRY(add_roles(planner, set, (struct function){function.file, at->address}, wire,
			      error));
		if (may_stay)
			TRY(add_roles(planner, set,
				      (struct function){function.file, decoded_end(at)},
				      (struct wire_probe){.roles = WIRE_STAYS}, error));
	}
	planner->loses_sight |= exits.is_partial || roles & WIRE_IS_UNFOLLOWED;
	if (exits.is_partial && offset_of(function) &&
	    (is_own || !code_decode(code, function.address).is_delicate)) {
		struct planned_probe *entry =
			set_add_probe(set, function.file, offset_of(function));

		TRY_ALLOC(entry, error);
		probe_give_up_exits(entry);
	}
	return exits.is_partial || roles & WIRE_JUMPS;
}

struct call_filter {
	const struct planner *planner;
	const struct probed_file *file;
};

static bool calls_jumping(const void *context, struct callee callee)
{
	const struct call_filter *filter = context;

	return (callee.name || callee.address) &&
	       table_get_number(&filter->planner->jumping,
				callee.name ? hash_text(0, callee.name)
					    : place_key(filter->file, callee.address));
}

static bool calls_pointer(const void *context, struct callee callee)
{
	(void)context;
	return !callee_is_fixed(callee);
}

static int name_jumping(struct planner *planner, const struct probed_file *file,
			struct unspool_error *error)
{
	const struct elf_symbols symbols = elf_symbols_of_segments(&file->binary.image);
	GElf_Sym symbol;

	for (size_t i = 1; i < symbols.count; i++) {
		const char *name = elf_symbols_get(&symbols, i, &symbol);

		if (table_get_number(&planner->jumping, place_key(file, symbol.st_value)))
			TRY_ALLOC(table_put_number(&planner->jumping, hash_text(0, name), 1),
				  error);
	}
	return 0;
}

static bool imports_jumping(const struct planner *planner, const struct probed_file *file)
{
	const struct elf_symbols symbols = elf_symbols_of_segments(&file->binary.image);
	GElf_Sym symbol;

	for (size_t i = 1; i < symbols.count; i++)
		if (table_get_number(&planner->jumping,
				     hash_text(0, elf_symbols_get(&symbols, i, &symbol))))
			return true;
	return false;
}

static bool has_jumping(const struct planner *planner, const struct probed_file *file)
{
	vector_for_each (probe, &planner->own->probes)
		if (probe->file == file && probe->site &&
		    table_get_number(&planner->jumping, place_key(file, probe->site->function)))
			return true;
	return false;
}

/* With its bypasses, or a call that never returned could be given another's result. */
static int add_return_site(struct probe_set *set, struct function site, struct unspool_error *error)
{
	AUTO_FREE address_list bypasses = {0};
	int can_probe = code_find_bypasses(&site.file->code, site.address, &bypasses, error);

	if (can_probe <= 0)
		return can_probe;
	vector_for_each (address, &bypasses) {
		struct planned_probe *probe = set_add_probe(
			set, site.file, offset_of((struct function){site.file, *address}));

		TRY_ALLOC(probe, error);
		probe->wire.roles |= WIRE_RESUMES;
	}
	return set_add_probe(set, site.file, offset_of(site)) ? 0 : fail_memory(error);
}

/* Adds all of a file's sites, or none if they are more than *room. */
static int add_return_sites(struct planner *planner, struct probe_set *set,
			    struct probed_file *file, callee_filter *filter, size_t *room,
			    struct unspool_error *error)
{
	AUTO_FREE address_list sites = {0};
	const struct code_file *code;

	TRY(probed_file_code(file, &code, error));
	TRY(code_find_return_sites(code, filter, &(struct call_filter){planner, file}, *room,
				   &sites, error));
	if (sites.count > *room)
		return 0;
	*room -= sites.count;
	vector_for_each (address, &sites)
		TRY(add_return_site(set, (struct function){file, *address}, error));
	return 0;
}

/* What makes a tail call of a function hands it a return address of its own. */
static int add_tail_callers(struct planner *planner, struct probed_file *file,
			    struct unspool_error *error)
{
	const struct code_file *code;
	size_t before = 0;

	TRY(probed_file_code(file, &code, error));
	for (int depth = 0; depth < TAIL_CALLER_DEPTH && planner->jumping.count != before;
	     depth++) {
		AUTO_FREE address_list functions = {0};

		before = planner->jumping.count;
		TRY(code_find_tail_callers(code, calls_jumping,
					   &(struct call_filter){planner, file}, &functions,
					   error));
		vector_for_each (address, &functions)
			TRY_ALLOC(table_put_number(&planner->jumping, place_key(file, *address), 1),
				  error);
		TRY(name_jumping(planner, file, error));
	}
	return 0;
}

static int add_callers(struct planner *planner, struct unspool_error *error)
{
	struct probe_plan *plan = planner->plan;
	size_t room = RETURN_SITE_LIMIT, pointer_room = POINTER_CALL_LIMIT;
	const size_t addresses = planner->jumping.count;

	vector_for_each (file, &plan->files) {
		TRY(name_jumping(planner, *file, error));
		if (planner->loses_sight && has_jumping(planner, *file))
			TRY(add_tail_callers(planner, *file, error));
	}
	if (planner->jumping.count > addresses)
		TRY(load_files(planner, error));
	vector_for_each (file, &plan->files) {
		if (!has_jumping(planner, *file) && !imports_jumping(planner, *file))
			continue;
		TRY(add_return_sites(planner, planner->own, *file, calls_jumping, &room, error));
		if (planner->loses_sight)
			TRY(add_return_sites(planner, planner->borrowed, *file, calls_pointer,
					     &pointer_room, error));
	}
	return 0;
}

static bool awaits_return(const struct planned_probe *entry)
{
	const uint8_t allocator = entry->site->wire.allocator;

	return entry->wire.roles & WIRE_TIMED ||
	       (allocator && allocator != WIRE_RELEASE && allocator != WIRE_THROW);
}

static int add_returns_to_set(struct probe_plan *plan, struct probe_set *set,
			      struct unspool_error *error)
{
	CLEANUP(planner_free) struct planner planner = {.plan = plan, .own = set};
	const size_t count = set->probes.count;

	vector_for_each (entry, &set->probes)
		if (awaits_return(entry))
			TRY_ALLOC(table_put_number(&planner.entries,
						   place_key(entry->file, entry->site->function),
						   entry->site->address),
				  error);
	planner.borrowed =
		set->kind == SET_ALLOCATORS ? set : plan_add_set(plan, SET_BORROWED, set->layer);
	TRY_ALLOC(planner.borrowed, error);
	for (size_t i = 0; i < count; i++) {
		const struct planned_probe entry = set->probes.items[i];

		if (!awaits_return(&entry))
			continue;
		planner.site = entry.wire.site;

		int jumps = add_exits(&planner, (struct function){entry.file, entry.site->address},
				      true, entry.site->has_frame, error);

		TRY(jumps);
		if (jumps && set->kind == SET_EVENTS)
			TRY_ALLOC(table_put_number(&planner.jumping,
						   place_key(entry.file, entry.site->function), 1),
				  error);
	}
	for (size_t i = 0;
	     i < planner.pending.count && planner.borrowed->probes.count < BORROWED_LIMIT; i++)
		TRY(add_exits(&planner, planner.pending.items[i], false, false, error));
	return planner.jumping.count ? add_callers(&planner, error) : 0;
}

int plan_add_returns(struct probe_plan *plan, struct unspool_error *error)
{
	for (size_t i = 0, count = plan->sets.count; i < count; i++)
		TRY(add_returns_to_set(plan, plan->sets.items[i], error));
	return 0;
}

static int add_mapped_site(struct probe_plan *plan, struct probe_set *set,
			   const struct binary *binary, uint64_t offset,
			   struct unspool_error *error)
{
	const uint64_t address = binary_address(binary, offset);
	struct probed_file *file;
	const struct code_file *code;

	TRY(plan_file(plan, binary, &file, error));
	TRY(probed_file_code(file, &code, error));
	vector_for_each (other, &plan->sets)
		if ((*other)->layer == set->layer && (*other)->kind != SET_BORROWED &&
		    set_find_probe(*other, file, offset))
			return 0;
	return code_starts_instruction(code, 0, address)
		       ? add_return_site(set, (struct function){file, address}, error)
		       : 0;
}

int plan_add_return_site(struct probe_plan *plan, struct probe_set *set, uint32_t pid,
			 uint64_t address, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	CLEANUP(binary_close) struct binary binary = {0};
	AUTO_FREE line_list lines = {0};

	TRY(proc_code_maps(pid, &text, &lines, error));
	vector_for_each (line, &lines) {
		const struct unspool_map *map = &line->map;
		int found = address - map->start < map->end - map->start
				    ? binary_open_mapped(&binary, pid, map, error)
				    : 0;

		TRY(found > 0 ? add_mapped_site(plan, set, &binary,
						map->offset + (address - map->start), error)
			      : found);
	}
	return 0;
}
