#include "unwind/cfi/rule.h"

const struct rule *rule_ending(enum unspool_stop stop)
{
	static const struct rule root = {.ends = true, .stop = UNSPOOL_STOP_ROOT};
	static const struct rule missing = {.ends = true, .stop = UNSPOOL_STOP_MODULE_MISSING};
	static const struct rule mismatch = {.ends = true, .stop = UNSPOOL_STOP_MODULE_MISMATCH};
	static const struct rule none = {.ends = true, .stop = UNSPOOL_STOP_NO_RULE};
	static const struct rule bad = {.ends = true, .stop = UNSPOOL_STOP_BAD_RULE};

	switch (stop) {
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

const struct rule *rule_from_row(struct arena *arena, const struct row *row,
				 enum unspool_method method)
{
	struct location changes[REGISTER_COUNT];
	uint8_t count = 0;

	if (row->registers[row->return_column].kind == LOCATION_UNDEFINED)
		return rule_ending(UNSPOOL_STOP_ROOT);
	if (row->cfa.kind != LOCATION_IS_REGISTER && row->cfa.kind != LOCATION_IS_EXPRESSION)
		return rule_ending(UNSPOOL_STOP_BAD_RULE);
	for (uint8_t i = 0; i < REGISTER_COUNT; i++) {
		if (row->registers[i].kind != LOCATION_SAME) {
			changes[count] = row->registers[i];
			changes[count++].target = i;
		}
	}

	struct rule *rule = arena_alloc(arena, sizeof(*rule) + count * sizeof(*changes));

	if (!rule)
		return NULL;
	*rule = (struct rule){
		.method = row->is_signal_frame ? UNSPOOL_METHOD_SIGNAL : method,
		.return_column = row->return_column,
		.forks = row->forks,
		.count = count,
		.cfa = row->cfa,
	};
	memcpy(rule->changes, changes, count * sizeof(*changes));
	return rule;
}

void row_at_entry(const struct arch *arch, struct row *row)
{
	*row = (struct row){.cfa = {.kind = LOCATION_IS_REGISTER, .source = arch->sp},
			    .return_column = arch->link};
	if (arch->link == NO_REGISTER) {
		row->cfa.offset = 8;
		row->return_column = arch->pc;
		row->registers[arch->pc] = (struct location){.kind = LOCATION_AT_CFA, .offset = -8};
	}
}

void row_in_trampoline(const struct arch *arch, struct row *row)
{
	*row = (struct row){
		.cfa = {.kind = LOCATION_IS_REGISTER,
			.source = arch->sp,
			.offset = arch->signal_offset},
		.return_column = arch->pc,
		.is_signal_frame = true,
	};
	for (size_t i = 0; i < arch->signal_order.count; i++)
		row->registers[arch->signal_order.numbers[i]] =
			(struct location){.kind = LOCATION_AT_CFA, .offset = (int64_t)(8 * i)};
}
