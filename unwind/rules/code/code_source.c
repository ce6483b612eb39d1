/* Rules for places that are known by their instructions. */
#include "unwind/rules/code/code_rules.h"
#include "unwind/rules/source.h"

#define DEAD_END_LIMIT 3	  /* instructions */
#define COROUTINE_START_LIMIT 512 /* bytes */

/* A return address that follows no call has the call frame information of what lies before it. */
static bool may_be_made_up(const struct rule_query *query)
{
	return !query->table || query->place.address == query->fde.end;
}

/* Some kernels give their trampoline call frame information for two registers only. */
bool rule_of_trampoline(const struct rule_query *query, const struct rule **rule)
{
	if (query->code->machine->call_push && !may_be_made_up(query) &&
	    !query->fde.is_signal_frame)
		return false;

	const struct trampoline *found = code_find_trampoline(query->code, query->place);
	struct row row;

	if (!found)
		return false;
	row_in_trampoline(query->code->machine, found->offset, &row);
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_SIGNAL);
	return true;
}

static bool has_coroutine_end_at(const struct code *code, uint64_t address)
{
	const struct arch *arch = arch_of(code->machine);
	struct cursor bytes = elf_image_at(code->image, address);

	return cursor_left(&bytes) >= arch->coroutine_end_size &&
	       memcmp(bytes.at, arch->coroutine_end, arch->coroutine_end_size) == 0;
}

/* Libraries of fibers make up the address of code that follows no call, and soon exits. */
static bool is_dead_end(const struct rule_query *query)
{
	struct code *code = query->code;
	uint64_t address = query->place.address;

	if (query->place.exact || !may_be_made_up(query) || code_may_be_returned_to(code, address))
		return false;
	for (int i = 0; i < DEAD_END_LIMIT; i++) {
		struct instruction instruction = code_instruction(code, address);

		address += instruction.size;
		if (instruction.flow == FLOW_CALL)
			return instruction.never_returns;
		if (instruction.flow != FLOW_NEXT)
			break;
	}
	return false;
}

/* makecontext makes up a return address at the start of a function, perhaps at a landing pad. */
bool rule_of_coroutine_end(const struct rule_query *query, const struct rule **rule)
{
	const struct code *code = query->code;
	const uint64_t address = query->place.address, landing_pad = 4;
	const uint8_t call_size = arch_of(code->machine)->coroutine_call_size;
	struct fde fde;

	/* This spares nearly every place a look at its code, which is a miss of the cache. */
	if (!may_be_made_up(query) && query->fde.end - query->fde.start > COROUTINE_START_LIMIT)
		return false;
	*rule = rule_ending(UNSPOOL_STOP_ROOT);
	if (is_dead_end(query))
		return true;
	if (query->place.exact || call_size)
		return !query->place.exact && has_coroutine_end_at(code, address - call_size);
	if (may_be_made_up(query) && frame_table_find(code->eh_frame, address, &fde) &&
	    fde.start == address)
		return has_coroutine_end_at(code, address) ||
		       has_coroutine_end_at(code, address + landing_pad);
	return has_coroutine_end_at(code, address) && !code_may_be_returned_to(code, address);
}

bool rule_of_conditional_code(const struct rule_query *query, const struct rule **rule)
{
	struct row rows[2];

	if (!code_find_conditional_rows(query->code, query->place, rows))
		return false;
	rows[0].otherwise = rule_from_row(query->arena, &rows[1], UNSPOOL_METHOD_CODE);
	*rule = rows[0].otherwise ? rule_from_row(query->arena, &rows[0], UNSPOOL_METHOD_CODE)
				  : NULL;
	return true;
}

bool rule_of_stub(const struct rule_query *query, const struct rule **rule)
{
	struct row row;

	if (!code_find_stub_row(query->code, query->place, &row))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CODE);
	return true;
}

bool rule_from_code(const struct rule_query *query, const struct rule **rule)
{
	struct row row;

	if (!code_find_row(query->code, query->place, &row))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CODE);
	return true;
}
