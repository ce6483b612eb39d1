#include "unwind/rules/code/extent.h"

#include "unwind/rules/code/paths.h"

static uint64_t skip_padding(struct code *code, uint64_t address, uint64_t limit)
{
	while (address < limit && code_instruction(code, address).flow == FLOW_PADDING)
		address += code_instruction(code, address).size;
	return address;
}

/* Where the unbroken run of instructions ends that paths from `start` lead to. */
static uint64_t end_of_reach(struct code *code, uint64_t start, uint64_t limit, enum flow *last)
{
	CLEANUP(paths_free) struct paths paths;
	uint64_t end = start;

	paths_start_at_entry(&paths, code, start);
	while (paths_next(&paths)) {
		uint64_t at = paths.emulator.address, next = at + paths.instruction.size;

		/* A jump to what follows anyway is a tail call. */
		if (at < start || at >= limit ||
		    (paths.instruction.flow == FLOW_JUMP &&
		     paths.instruction.target == skip_padding(code, next, limit)))
			paths_abandon(&paths);
	}
	for (uint64_t at = start; at < limit;) {
		struct instruction instruction = code_instruction(code, at);
		bool reached = table_get_number(&paths.visited, at);

		if (!instruction.size || (!reached && instruction.flow != FLOW_PADDING))
			break;
		at += instruction.size;
		if (reached) {
			end = at;
			*last = instruction.flow == FLOW_PADDING ? *last : instruction.flow;
		}
	}
	return end;
}

uint64_t code_function_end(struct code *code, uint64_t start, uint64_t limit, bool all_named)
{
	const struct frame_table *cfi = code->eh_frame;
	size_t rank = frame_table_rank(cfi, start);
	struct fde own, next;
	bool has_next = rank < cfi->count && frame_table_entry(cfi, rank, &next) &&
			next.start > start && next.start < limit;
	uint64_t bound = has_next ? next.start : limit;
	enum flow last = FLOW_NEXT;

	if (frame_table_find(cfi, start, &own))
		return all_named ? bound : MIN(own.end, bound);
	if (all_named && !has_next)
		return bound;

	uint64_t end =
		code_plain(code, end_of_reach(code, code_address(code, (struct place){start, true}),
					      bound, &last));

	/* Assembly may open its CFI only after its first instructions. */
	if (has_next && end == bound && (last == FLOW_NEXT || last == FLOW_BRANCH))
		return MIN(next.end, limit);
	return all_named ? bound : MIN(MAX(end, start + 1), bound);
}
