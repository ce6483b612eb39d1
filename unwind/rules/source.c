#include "unwind/rules/source.h"

#include "unwind/rules/code/code_rules.h"

static int open_debug_frames(struct frame_tables *tables, struct unspool_error *error)
{
	for (size_t i = 0; !tables->has_debug_frames && i < DEBUG_FRAME_LIMIT; i++) {
		frame_table_close(&tables->debug_frames[i]);
		TRY(frame_table_open_debug(&tables->debug_frames[i], tables->holders[i], error));
	}
	tables->has_debug_frames = true;
	return 0;
}

int frame_tables_find(struct frame_tables *tables, uint64_t address,
		      const struct frame_table **table, struct fde *fde,
		      struct unspool_error *error)
{
	*table = &tables->eh_frame;
	if (frame_table_find(*table, address, fde))
		return 0;
	TRY(open_debug_frames(tables, error));
	for (size_t i = 0; i < DEBUG_FRAME_LIMIT; i++) {
		*table = &tables->debug_frames[i];
		if (frame_table_find(*table, address, fde))
			return 0;
	}
	*table = NULL;
	return 0;
}

void frame_tables_close(struct frame_tables *tables)
{
	for (size_t i = 0; i < DEBUG_FRAME_LIMIT; i++)
		frame_table_close(&tables->debug_frames[i]);
	frame_table_close(&tables->eh_frame);
}

/* Rules from call frame information, checked against the code where it is known to fall short. */

/* Past this a search of the rows would be slower than a table of places. */
#define KNOWN_ROW_LIMIT 32

struct described_function describe_function(struct code *code, const struct frame_table *table,
					    const struct fde *fde)
{
	return (struct described_function){
		.table = table,
		.fde = *fde,
		.needs_check = code->machine->cfi_errs_in_libc || fde_is_one_frame(fde) ||
			       fde_needs_code(fde, code->machine) || code_is_thunk(code, fde)};
}

static bool correct_by_code(const struct rule_query *query, struct row *row)
{
	const struct fde *fde = &query->function->fde;
	struct code *code = query->code;

	if (code->machine->cfi_errs_in_libc || fde_is_one_frame(fde))
		return code_check_row(code, query->place.address, row);
	return fde_needs_code(fde, code->machine)
		       ? code_correct_row(code, fde, query->place.address, row)
		       : code_find_thunk_row(code, query->place.address, row);
}

static struct known_row work_out_row(const struct rule_query *query, bool needs_check)
{
	const struct described_function *function = query->function;
	const struct machine *machine = query->code->machine;
	struct row row;

	if (!cfi_row_at(function->table, &function->fde, place_instruction(query->place), &row))
		return (struct known_row){.rule = rule_ending(UNSPOOL_STOP_BAD_RULE)};

	struct known_row known = {.start = row.start, .end = row.end, .next = function->rows};

	if (arch_of(machine)->mend_cfi)
		arch_of(machine)->mend_cfi(function->table, &function->fde, query->place, &row);
	known.is_leaf = row.return_column == machine->link &&
			row.registers[row.return_column].kind == LOCATION_SAME;

	const bool corrected = needs_check && correct_by_code(query, &row);

	known.rule = rule_from_row(query->arena, &row,
				   corrected ? UNSPOOL_METHOD_CODE : UNSPOOL_METHOD_CFI);
	return known;
}

bool rule_from_cfi(struct rule_query *query, const struct rule **rule)
{
	struct described_function *function = query->function;
	const uint64_t address = place_instruction(query->place);

	if (!function)
		return false;

	const bool needs_check = query->place.exact && function->needs_check;
	const bool is_like_others = !needs_check && query->place.address != function->fde.start;
	const struct known_row *known = is_like_others ? function->rows : NULL;
	struct known_row fresh;

	while (known && address - known->start >= known->end - known->start)
		known = known->next;
	if (!known) {
		fresh = work_out_row(query, needs_check);
		known = &fresh;
		if (is_like_others && fresh.rule && fresh.start < fresh.end &&
		    function->row_count < KNOWN_ROW_LIMIT) {
			known = arena_copy(query->arena, &fresh, sizeof(fresh)) ?: known;
			function->rows = known == &fresh ? function->rows : known;
			function->row_count++;
		}
	}
	/* Assembly that calls without describing its frame has the entry of a leaf. */
	if (!query->place.exact && known->is_leaf && code_reads_backwards(query->code))
		return false;
	query->is_in_rows = known != &fresh;
	*rule = known->rule;
	return true;
}

/* Rules from .ARM.exidx: trusted at a call, and elsewhere only if the instructions don't tell. */

bool rule_from_exidx(struct rule_query *query, const struct rule **rule)
{
	struct row row;

	/* Assembly that calls without describing its frame has the entry of a leaf. */
	if (!exidx_find_row(query->code->image, place_instruction(query->place), &row) ||
	    (!query->place.exact && row.registers[row.return_column].kind == LOCATION_SAME))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CFI);
	return true;
}

bool rule_from_exidx_at_call(struct rule_query *query, const struct rule **rule)
{
	return !query->place.exact && rule_from_exidx(query, rule);
}

/* Rules for places that are known by their instructions. */

#define DEAD_END_LIMIT 3	  /* instructions */
#define COROUTINE_START_LIMIT 512 /* bytes */

/* A return address that follows no call has the call frame information of what lies before it. */
static bool may_be_made_up(const struct rule_query *query)
{
	return !query->function || query->place.address == query->function->fde.end;
}

/* Some kernels give their trampoline call frame information for two registers only. */
bool rule_of_trampoline(struct rule_query *query, const struct rule **rule)
{
	if (query->code->machine->call_push && !may_be_made_up(query) &&
	    !query->function->fde.is_signal_frame)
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
bool rule_of_coroutine_end(struct rule_query *query, const struct rule **rule)
{
	const struct code *code = query->code;
	const uint64_t address = query->place.address, landing_pad = 4;
	const uint8_t call_size = arch_of(code->machine)->coroutine_call_size;
	struct fde fde;

	/* This spares nearly every place a look at its code, which is a miss of the cache. */
	if (!may_be_made_up(query) &&
	    query->function->fde.end - query->function->fde.start > COROUTINE_START_LIMIT)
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

bool rule_of_conditional_code(struct rule_query *query, const struct rule **rule)
{
	struct row rows[2];

	if (!code_find_conditional_rows(query->code, query->place, rows))
		return false;
	rows[0].otherwise = rule_from_row(query->arena, &rows[1], UNSPOOL_METHOD_CODE);
	*rule = rows[0].otherwise ? rule_from_row(query->arena, &rows[0], UNSPOOL_METHOD_CODE)
				  : NULL;
	return true;
}

bool rule_of_stub(struct rule_query *query, const struct rule **rule)
{
	struct row row;

	if (!code_find_stub_row(query->code, query->place, &row))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CODE);
	return true;
}

bool rule_from_code(struct rule_query *query, const struct rule **rule)
{
	struct row row;

	if (!code_find_row(query->code, query->place, &row))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CODE);
	return true;
}
