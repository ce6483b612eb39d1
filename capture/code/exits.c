/*
 * A probe on data would change it. So code is what jumps are known to lead to. What follows a call,
 * and what a switch or an exception leads to, isn't trusted in a function that holds data.
 */
#include "capture/code/code_file.h"

#define INSTRUCTION_LIMIT (4 << 20)
#define CASE_LIMIT 65536

enum part_state {
	PART_IS_KNOWN = 1 << 0,
	PART_IS_PLAIN = 1 << 1,
	PART_IS_SWEPT = 1 << 2,
};

struct search {
	const struct code_file *code;
	uint64_t entry;
	bool has_frame;
	struct function_exits *exits;
	address_list pending;
	address_list references; /* to what may be tables of cases */
	struct table seen;	 /* instructions */
	struct table parts;	 /* by start -> enum part_state */
	bool has_switch, has_table;
	bool has_delicate_jump; /* which is a switch's if there is a table, and else a tail call */
	bool has_failed;	/* for lack of memory */
};

static void search_free(struct search *search)
{
	free(search->pending.items);
	free(search->references.items);
	table_free(&search->seen);
	table_free(&search->parts);
}

static void go_to(struct search *search, uint64_t address)
{
	search->has_failed |= !vector_push(&search->pending, address);
}

static void add_exit(struct search *search, enum exit_kind kind, const struct decoded *instruction,
		     struct extent part)
{
	struct callee callee = code_callee(search->code, instruction);

	if (kind == EXIT_COMPUTED && callee_is_fixed(callee))
		kind = EXIT_TAIL_CALL;
	search->has_failed |= !vector_push(
		&search->exits->list, (struct function_exit){kind, *instruction, callee, part});
}

/* Adds to what is known of a part, and returns what was before. */
static uint64_t mark_part(struct search *search, struct extent part, uint64_t more)
{
	uint64_t state = table_get_number(&search->parts, part.start);

	if (!state)
		state = PART_IS_KNOWN |
			(part.end && code_is_plain(search->code, part) ? PART_IS_PLAIN : 0);
	search->has_failed |= !table_put_number(&search->parts, part.start, state | more);
	return state;
}

/* Takes all of a part for code, and returns whether it could. */
static bool sweep(struct search *search, struct extent part)
{
	const uint64_t state = mark_part(search, part, PART_IS_SWEPT);

	if (state == (PART_IS_KNOWN | PART_IS_PLAIN))
		for (uint64_t at = part.start; at < part.end;
		     at += code_decode(search->code, at).size)
			go_to(search, at);
	return state & PART_IS_PLAIN;
}

static bool has_frame(const struct search *search, const struct decoded *instruction)
{
	return search->has_frame || code_has_frame(search->code, instruction->address);
}

/* Without a known part, a jump is taken to stay in the function unless it leads to another. */
static void follow_jump(struct search *search, const struct decoded *jump, struct extent part)
{
	const uint64_t target = jump->target;

	if (target == search->entry)
		add_exit(search, EXIT_LOOP, jump, part);
	else if (extent_holds(part, target) ||
		 (code_callee(search->code, jump).address == target &&
		  (code_function_at(search->code, target).start != target ||
		   code_has_frame(search->code, jump->address))))
		go_to(search, target);
	else
		add_exit(search, EXIT_TAIL_CALL, jump, part);
}

/* Assembly can run on into the next function. What has a frame there has called one that ends. */
static void follow_on(struct search *search, const struct decoded *last, struct extent part)
{
	struct decoded jump = *last;

	jump.control = CONTROL_JUMP;
	jump.target = decoded_end(last);
	if (extent_holds(part, jump.target))
		go_to(search, jump.target);
	else if (!part.end || (last->control != CONTROL_CALL && !has_frame(search, last)))
		follow_jump(search, &jump, part);
}

/* A call within the function is a trick with the return address, and data may follow it. */
static void follow_call(struct search *search, const struct decoded *call, struct extent part)
{
	if ((extent_holds(part, call->target) && call->target != part.start &&
	     call->target != decoded_end(call)) ||
	    !(search->has_frame || !part.end || mark_part(search, part, 0) & PART_IS_PLAIN)) {
		search->exits->is_partial = true;
		return;
	}
	if (search->has_frame || code_has_handlers(search->code, call->address))
		sweep(search, part);
	follow_on(search, call, part);
}

static void follow_computed(struct search *search, const struct decoded *jump, struct extent part)
{
	const bool is_switch = has_frame(search, jump);

	if (is_switch || (part.end && !jump->slot)) {
		search->has_switch = true;
		search->exits->is_partial |= !sweep(search, part);
	}
	search->has_delicate_jump |= !is_switch && jump->is_delicate;
	if (!is_switch && !jump->is_delicate)
		add_exit(search, EXIT_COMPUTED, jump, part);
}

static void follow(struct search *search, uint64_t address)
{
	const struct decoded next = code_decode(search->code, address);
	const struct extent part = code_function_at(search->code, address);

	search->has_failed |= next.reference && !vector_push(&search->references, next.reference);
	if (next.control == CONTROL_INVALID)
		search->exits->is_partial = true;
	if (next.control == CONTROL_RETURN)
		add_exit(search, EXIT_RETURN, &next, part);
	if (next.control == CONTROL_COMPUTED)
		follow_computed(search, &next, part);
	if (next.control == CONTROL_CALL)
		follow_call(search, &next, part);
	if (next.control == CONTROL_JUMP || next.control == CONTROL_BRANCH)
		follow_jump(search, &next, part);
	if (next.control == CONTROL_NEXT || next.control == CONTROL_BRANCH)
		follow_on(search, &next, part);
}

/* A case may be in a cold part that no jump leads to. Such a part starts with a frame. */
static void read_table(struct search *search, uint64_t table, size_t size, uint64_t base)
{
	const struct code_file *code = search->code;
	struct cursor entries = elf_image_at(code->image, table);

	for (size_t i = 0; i < CASE_LIMIT && cursor_left(&entries) >= size; i++) {
		const uint64_t target =
			(base + sign_extended(cursor_uint(&entries, size), 8 * size)) &
			machine_word_mask(code->image->machine);
		const struct extent part = code_function_at(code, target);

		if (!part.end ||
		    (!table_get_number(&search->seen, part.start) &&
		     !extent_holds(part, search->entry) && !code_has_frame(code, part.start)))
			return;
		search->has_table = true;
		search->exits->is_partial |= !sweep(search, part);
	}
}

/* Its entries are addresses, or count from the table or from the GOT. */
static void read_tables(struct search *search)
{
	vector_for_each (table, &search->references) {
		read_table(search, *table, search->code->image->word_size, 0);
		read_table(search, *table, sizeof(uint32_t), *table);
		read_table(search, *table, sizeof(uint32_t), search->code->got.address);
	}
	search->references.count = 0;
}

int code_find_exits(const struct code_file *code, uint64_t entry, bool has_frame,
		    struct function_exits *exits, struct unspool_error *error)
{
	CLEANUP(search_free)
	struct search search = {
		.code = code, .entry = entry, .has_frame = has_frame, .exits = exits};

	*exits = (struct function_exits){0};
	go_to(&search, entry);
	while (search.pending.count && search.seen.count < INSTRUCTION_LIMIT &&
	       !search.has_failed) {
		const uint64_t address = search.pending.items[--search.pending.count];

		if (!table_get_number(&search.seen, address)) {
			search.has_failed |= !table_put_number(&search.seen, address, 1);
			follow(&search, address);
		}
		if (!search.pending.count && search.has_switch)
			read_tables(&search);
	}
	exits->is_partial |=
		search.pending.count || (search.has_delicate_jump && !search.has_table);
	return search.has_failed ? fail_memory(error) : 0;
}

static struct extent function_after(const struct code_file *code, struct extent function)
{
	return code_next_function(code, function.end > function.start ? function.end - 1
								      : function.start);
}

int code_find_tail_callers(const struct code_file *code, callee_filter *is_wanted,
			   const void *context, address_list *functions,
			   struct unspool_error *error)
{
	for (struct extent function = {0}; (function = function_after(code, function)).start;) {
		bool is_caller = false;

		for (uint64_t at = function.start; at < function.end && !is_caller;) {
			const struct decoded next = code_decode(code, at);

			at += next.size;
			is_caller = next.control > CONTROL_CALL && next.control < CONTROL_RETURN &&
				    !extent_holds(function, next.target) &&
				    is_wanted(context, code_callee(code, &next));
		}
		if (is_caller)
			TRY_ALLOC(vector_push(functions, function.start), error);
	}
	return 0;
}

int code_find_return_sites(const struct code_file *code, callee_filter *is_wanted,
			   const void *context, size_t limit, address_list *sites,
			   struct unspool_error *error)
{
	for (struct extent function = {0};
	     sites->count <= limit && (function = function_after(code, function)).start;) {
		const size_t before = sites->count;

		for (uint64_t at = function.start; at < function.end;) {
			const struct decoded next = code_decode(code, at);

			at += next.size;
			if (next.control == CONTROL_CALL && at < function.end &&
			    is_wanted(context, code_callee(code, &next)))
				TRY_ALLOC(vector_push(sites, at), error);
		}
		if (sites->count > before && !code_is_plain(code, function))
			sites->count = before;
	}
	return 0;
}

int code_find_bypasses(const struct code_file *code, uint64_t site, address_list *bypasses,
		       struct unspool_error *error)
{
	const struct extent function = code_function_at(code, site);
	bool is_delicate = code_decode(code, site).is_delicate;

	bypasses->count = 0;
	for (uint64_t at = function.start; at < function.end;) {
		const struct decoded next = code_decode(code, at);

		at += next.size;
		if (next.control == CONTROL_CALL
			    ? at != site || next.target || callee_is_fixed(code_callee(code, &next))
			    : next.target != site)
			continue;
		is_delicate |= next.is_delicate;
		TRY_ALLOC(vector_push(bypasses, next.address), error);
	}
	return !is_delicate && (!bypasses->count || code_is_plain(code, function));
}
