/*
 * A probe on data would change it. So code is what jumps are known to lead to; and where a switch
 * or an exception may lead elsewhere, all of a function that reads as instructions throughout.
 */
#include "capture/code/exits.h"

#define INSTRUCTION_LIMIT (4 << 20)

struct search {
	const struct code_file *code;
	uint64_t entry;
	bool has_frame;
	struct function_exits *exits;
	address_list pending;
	struct table seen;  /* instructions */
	struct table swept; /* the start of a part -> 1, or 2 if it is plain */
};

static void search_free(struct search *search)
{
	free(search->pending.items);
	table_free(&search->seen);
	table_free(&search->swept);
}

/* Each of these returns false if memory ran out. */

static bool go_to(struct search *search, uint64_t address)
{
	return vector_push(&search->pending, address);
}

static bool add_exit(struct search *search, enum exit_kind kind, const struct decoded *instruction,
		     struct extent part)
{
	struct callee callee = code_callee(search->code, instruction);

	if (kind == EXIT_COMPUTED && (callee.address || callee.resolver || callee.name))
		kind = EXIT_TAIL_CALL;
	return vector_push(&search->exits->list,
			   (struct function_exit){kind, *instruction, callee, part});
}

/* `is_needed` if some of the part is certain to be reached in no other way. */
static bool sweep(struct search *search, struct extent part, bool is_needed)
{
	uint64_t known = table_get_number(&search->swept, part.start);
	const bool is_plain = known ? known == 2 : part.end && code_is_plain(search->code, part);

	search->exits->is_partial |= is_needed && !is_plain;
	for (uint64_t at = part.start; !known && is_plain && at < part.end;
	     at += code_decode(search->code, at).size)
		if (!go_to(search, at))
			return false;
	return table_put_number(&search->swept, part.start, 1 + is_plain);
}

static bool has_frame(const struct search *search, const struct decoded *instruction)
{
	return search->has_frame || code_has_frame(search->code, instruction->address);
}

/* Without a known part, a jump is taken to stay in the function unless it leads to another. */
static bool follow_jump(struct search *search, const struct decoded *jump, struct extent part)
{
	const uint64_t target = jump->target;

	if (target == search->entry)
		return add_exit(search, EXIT_LOOP, jump, part);
	if (extent_holds(part, target))
		return go_to(search, target);
	if (code_callee(search->code, jump).address != target)
		return add_exit(search, EXIT_TAIL_CALL, jump, part);
	if (code_has_frame(search->code, jump->address) ||
	    code_function_at(search->code, target).start != target)
		return go_to(search, target);
	return add_exit(search, EXIT_TAIL_CALL, jump, part);
}

/* A call within the function is a trick with the return address, as in a retpoline. */
static bool follow_call(struct search *search, const struct decoded *call, struct extent part)
{
	search->exits->is_partial |= extent_holds(part, call->target) &&
				     call->target != part.start &&
				     call->target != decoded_end(call);
	return sweep(search, part, false);
}

/* Assembly can run on into the next function. What has a frame there has called one that ends. */
static bool follow_on(struct search *search, const struct decoded *last, struct extent part)
{
	struct decoded jump = *last;

	jump.target = decoded_end(last);
	if (extent_holds(part, jump.target))
		return go_to(search, jump.target);
	if (part.end && (last->control == CONTROL_CALL || has_frame(search, last)))
		return true;
	return follow_jump(search, &jump, part);
}

static bool follow(struct search *search, uint64_t address)
{
	const struct decoded next = code_decode(search->code, address);
	const struct extent part = code_function_at(search->code, address);

	switch (next.control) {
	case CONTROL_INVALID:
		search->exits->is_partial = true;
		return true;
	case CONTROL_TRAP:
		return true;
	case CONTROL_NEXT:
		return follow_on(search, &next, part);
	case CONTROL_CALL:
		return follow_call(search, &next, part) && follow_on(search, &next, part);
	case CONTROL_BRANCH:
		return follow_jump(search, &next, part) && follow_on(search, &next, part);
	case CONTROL_JUMP:
		return follow_jump(search, &next, part);
	case CONTROL_SWITCH:
		return sweep(search, part, true);
	case CONTROL_COMPUTED:
		if (has_frame(search, &next))
			return sweep(search, part, true);
		return add_exit(search, EXIT_COMPUTED, &next, part) &&
		       (next.slot || sweep(search, part, part.end));
	default:
		return add_exit(search, EXIT_RETURN, &next, part);
	}
}

int code_find_exits(const struct code_file *code, uint64_t entry, bool has_frame,
		    struct function_exits *exits, struct unspool_error *error)
{
	CLEANUP(search_free)
	struct search search = {
		.code = code, .entry = entry, .has_frame = has_frame, .exits = exits};

	*exits = (struct function_exits){0};
	if (!go_to(&search, entry))
		return fail_memory(error);
	while (search.pending.count && search.seen.count < INSTRUCTION_LIMIT) {
		const uint64_t address = search.pending.items[--search.pending.count];

		if (!table_get_number(&search.seen, address) &&
		    (!table_put_number(&search.seen, address, 1) || !follow(&search, address)))
			return fail_memory(error);
	}
	exits->is_partial |= search.pending.count > 0;
	return 0;
}

int code_find_return_sites(const struct code_file *code, callee_filter *is_wanted,
			   const void *context, size_t limit, address_list *sites,
			   struct unspool_error *error)
{
	struct extent function;

	for (size_t i = 0; sites->count <= limit && code_function_number(code, i, &function); i++) {
		const size_t before = sites->count;

		for (uint64_t at = function.start; at < function.end;) {
			const struct decoded next = code_decode(code, at);

			at += next.size;
			if (next.control == CONTROL_CALL && at < function.end &&
			    is_wanted(context, code_callee(code, &next)) && !vector_push(sites, at))
				return fail_memory(error);
		}
		if (sites->count > before && !code_is_plain(code, function))
			sites->count = before;
	}
	return 0;
}
