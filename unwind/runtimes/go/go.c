/* Go: rules and names come from the runtime's own table. */
#include "formats/runtimes/go/go.h"
#include "unwind/runtimes/go/go_rules.h"
#include "unwind/runtimes/runtime.h"

static bool recognize(void *state, const struct elf_image *image)
{
	struct go_table *table = state;

	go_table_open_image(table, image);
	return table->count && go_machine_of(image->machine);
}

static bool find_rule(const void *table, const struct machine *machine, struct place place,
		      struct arena *arena, const struct rule **rule)
{
	return go_find_rule(table, machine, place, arena, rule);
}

static int find_source(const void *table, struct place place, struct source_frames *frames,
		       uint64_t *start, struct unspool_error *error)
{
	uint64_t address = go_table_instruction(table, place);
	struct go_function function;

	if (!go_table_find(table, address, &function))
		return 0;
	*start = function.start;
	return go_table_source(table, &function, address, frames) ? 1 : fail_memory(error);
}

const struct runtime go_runtime = {
	.module_state_size = sizeof(struct go_table),
	.recognize = recognize,
	.find_rule = find_rule,
	.find_source = find_source,
};
