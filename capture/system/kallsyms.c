#include "capture/system/kallsyms.h"

#include "capture/system/proc.h"

/* The file gives no sizes. A longer way to the next symbol crosses code that it doesn't list. */
#define LONGEST_FUNCTION (256 * KIB)

int kallsyms_load(struct kallsyms *symbols, struct unspool_error *error)
{
	struct kallsyms_line line;

	symbols->sorted.count = 0;
	TRY(proc_read(&symbols->text, error, "/proc/kallsyms"));
	for (char *rest = (char *)symbols->text.data; kallsyms_next(&rest, &line);)
		if (line.address && !vector_push(&symbols->sorted, line))
			return fail_memory(error);
	vector_sort(&symbols->sorted, compare_leading_u64);
	return 0;
}

bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, struct kernel_symbol *symbol)
{
	const struct kallsyms_line *items = symbols->sorted.items;
	size_t next = count_at_most(items, symbols->sorted.count, sizeof(*items), address);

	if (!next || next == symbols->sorted.count)
		return false;
	*symbol = (struct kernel_symbol){items[next - 1].address, items[next].address,
					 items[next - 1].name, items[next - 1].module};
	return items[next - 1].is_code && symbol->end - symbol->start <= LONGEST_FUNCTION;
}

void kallsyms_free(struct kallsyms *symbols)
{
	buffer_free(&symbols->text);
	free(symbols->sorted.items);
}
