#include "unwind/rules/rule.h"

const struct rule *rule_ending(enum unspool_stop stop)
{
	static const struct rule root = {.ends = true, .stop = UNSPOOL_STOP_ROOT};
	static const struct rule missing = {.ends = true, .stop = UNSPOOL_STOP_MODULE_MISSING};
	static const struct rule mismatch = {.ends = true, .stop = UNSPOOL_STOP_MODULE_MISMATCH};
	static const struct rule none = {.ends = true, .stop = UNSPOOL_STOP_NO_RULE};
	static const struct rule foreign = {.ends = true, .stop = UNSPOOL_STOP_UNSUPPORTED_ABI};
	static const struct rule bad = {.ends = true, .stop = UNSPOOL_STOP_BAD_RULE};

	switch (stop) {
	case UNSPOOL_STOP_UNSUPPORTED_ABI:
		return &foreign;
	case UNSPOOL_STOP_ROOT:
		return &root;
	case UNSPOOL_STOP_MODULE_MISSING:
		return &missing;
	case UNSPOOL_STOP_MODULE_MISMATCH:
		return &mismatch;
	case UNSPOOL_STOP_NO_RULE:
		return &none;
	default:
		return &bad;
	}
}

const struct rule *rule_from_row_in(union rule_storage *storage, const struct row *row,
				    enum unspool_method method)
{
	struct rule *rule = &storage->rule;

	if (row->registers[row->return_column].kind == LOCATION_UNDEFINED)
		return rule_ending(UNSPOOL_STOP_ROOT);
	if (row->cfa.kind != LOCATION_IS_REGISTER && row->cfa.kind != LOCATION_IS_EXPRESSION)
		return rule_ending(UNSPOOL_STOP_BAD_RULE);
	*rule = (struct rule){
		.method = row->is_signal_frame ? UNSPOOL_METHOD_SIGNAL : method,
		.return_column = row->return_column,
		.forks = row->forks,
		.apply = row->apply,
		.otherwise = row->otherwise,
		.cfa = row->cfa,
	};
	for (uint8_t i = 0; i < REGISTER_COUNT; i++) {
		if (row->registers[i].kind != LOCATION_SAME) {
			rule->changes[rule->count] = row->registers[i];
			rule->changes[rule->count++].target = i;
		}
	}
	return rule;
}

const struct rule *rule_from_row(struct arena *arena, const struct row *row,
				 enum unspool_method method)
{
	union rule_storage storage;
	const struct rule *rule = rule_from_row_in(&storage, row, method);

	return rule->ends ? rule
			  : arena_copy(arena, rule,
				       sizeof(*rule) + rule->count * sizeof(*rule->changes));
}

const struct rule *rule_intern(struct arena *arena, struct table *distinct, const struct row *row,
			       enum unspool_method method)
{
	union rule_storage storage;
	const struct rule *rule = rule_from_row_in(&storage, row, method);

	if (rule->ends)
		return rule;

	const size_t size = sizeof(*rule) + rule->count * sizeof(*rule->changes);
	const uint64_t key = hash_bytes(0, rule, size);
	const struct rule *known = table_get(distinct, key);

	if (known)
		return known;
	known = arena_copy(arena, rule, size);
	return known && table_put(distinct, key, known) ? known : NULL;
}

void row_at_entry(const struct machine *machine, struct row *row)
{
	*row = (struct row){.cfa = from_register(machine->sp, machine->call_push),
			    .return_column = machine->return_column};
	if (machine->call_push)
		row->registers[row->return_column] = at_cfa(-machine->call_push);
}

void row_at_frame_record(const struct machine *machine, struct row *row)
{
	row_at_entry(machine, row);
	row->cfa = from_register(machine->fp, machine->record_end);
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (machine->callee_saved & BIT(i))
			row->registers[i].kind = LOCATION_UNDEFINED;
	row->registers[machine->fp] = at_cfa(-2 * machine->word_size);
	row->registers[row->return_column] = at_cfa(-machine->word_size);
}

void row_above_return_address(const struct machine *machine, int64_t offset, struct row *row)
{
	row_at_entry(machine, row);
	row->cfa.offset = offset + machine->word_size;
	row->registers[row->return_column] = at_cfa(-machine->word_size);
	/* What no call has pushed is saved only as half of a frame record. */
	if (!machine->call_push)
		row->registers[machine->fp] = at_cfa(-2 * machine->word_size);
}

void row_in_trampoline(const struct machine *machine, uint16_t offset, struct row *row)
{
	*row = (struct row){
		.cfa = {.kind = LOCATION_IS_REGISTER,
			.source = machine->sp,
			.offset = offset ?: machine->signal_offset},
		.return_column = machine->pc,
		.is_signal_frame = true,
	};
	for (size_t i = 0; i < machine->signal_order.count; i++)
		if (machine->signal_order.numbers[i] != NO_REGISTER)
			row->registers[machine->signal_order.numbers[i]] =
				at_cfa((int64_t)(machine->word_size * i));
}

static bool is_same_location(const struct location *a, const struct location *b)
{
	return a->kind == b->kind && a->source == b->source && a->offset == b->offset;
}

bool rows_find_same_caller(const struct row *a, const struct row *b)
{
	return is_same_location(&a->cfa, &b->cfa) &&
	       is_same_location(&a->registers[a->return_column], &b->registers[b->return_column]);
}
