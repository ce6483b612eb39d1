#include "unwind/runtimes/jit/jit_rules.h"

#include "formats/elf/cfi.h"
#include "unwind/rules/code/code_rules.h"

/* Entries count from where perf would put them, which some writers get wrong. So the first is taken
 * to be at the start. */
static int find_described_row(const struct machine *machine, const struct jit_code *code,
			      uint64_t address, struct row *row, struct unspool_error *error)
{
	CLEANUP(frame_table_close) struct frame_table table = {0};
	struct fde first, fde;

	TRY(frame_table_open_bytes(&table, code->unwinding, machine->word_size, error));
	if (!table.count || !frame_table_entry(&table, 0, &first))
		return 0;
	address = address - code->start + first.start;
	return frame_table_find(&table, address, &fde) && cfi_row_at(&table, &fde, address, row);
}

/* NULL on failure. */
static const struct rule *work_out(struct jit_rules *rules, const struct machine *machine,
				   const struct jit_code *code, struct place place,
				   struct unspool_error *error)
{
	const struct unspool_span bytes = {code->start, cursor_left(&code->bytes), code->bytes.at};
	struct row row;
	int described = find_described_row(machine, code, place_instruction(place), &row, error);
	int found = described ?: loose_code_find_row(machine, bytes, place, &row, error);

	if (found <= 0)
		return found ? NULL : rule_ending(UNSPOOL_STOP_NO_RULE);

	const struct rule *rule = rule_from_row(
		&rules->arena, &row, described ? UNSPOOL_METHOD_CFI : UNSPOOL_METHOD_CODE);

	if (!rule)
		(void)fail_memory(error);
	return rule;
}

int jit_rules_find(struct jit_rules *rules, const struct machine *machine,
		   const struct jit_code *code, struct place place, const struct rule **rule,
		   struct unspool_error *error)
{
	const uint64_t key = hash_mix(hash_mix(0, (uintptr_t)code), place_key(place));
	const struct rule *found =
		table_get(&rules->known, key) ?: work_out(rules, machine, code, place, error);

	if (!found)
		return error->status;
	if (found != rule_ending(UNSPOOL_STOP_NO_RULE))
		*rule = found;
	return table_put(&rules->known, key, found) ? 0 : fail_memory(error);
}

void jit_rules_free(struct jit_rules *rules)
{
	table_free(&rules->known);
	arena_free(&rules->arena);
}
