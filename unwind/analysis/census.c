#include "unwind/analysis/census.h"

#include "formats/recording/sample.h"

/* NULL if memory ran out. */
static struct census_entry *count_in(struct census_list *entries, uint64_t key)
{
	uint64_t number = table_get_number(&entries->index, key);

	if (!number) {
		number = entries->list.count + 1;
		if (!vector_push(&entries->list, (struct census_entry){0}) ||
		    !table_put_number(&entries->index, key, number))
			return NULL;
	}
	entries->list.items[number - 1].samples++;
	return &entries->list.items[number - 1];
}

bool census_add(struct census *census, const struct unspool_stack *stack)
{
	const struct unspool_sample *sample = stack->sample;
	struct census_entry *process = count_in(&census->processes, sample->pid);
	struct census_entry *event = count_in(&census->events, hash_text(0, sample->event));

	if (!process || !event)
		return false;
	process->pid = sample->pid;
	if (!process->name || sample->tid == sample->pid)
		process->name = strings_intern(&census->strings, stack->comm ?: "");
	if (!event->name)
		event->name = strings_intern(&census->strings, sample->event ?: "");
	if (sample->time_ns)
		census->first_ns = MIN(census->first_ns ?: UINT64_MAX, sample_start_ns(sample));
	census->last_ns = MAX(census->last_ns, sample->time_ns);
	if (sample->wall_time_ns)
		census->first_date_ns =
			MIN(census->first_date_ns ?: UINT64_MAX, sample_start_date_ns(sample));
	census->last_date_ns = MAX(census->last_date_ns, sample->wall_time_ns);
	return process->name && event->name;
}

static int compare_entries(const void *left, const void *right)
{
	const struct census_entry *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->pid, b->pid);
}

void census_sort(struct census *census)
{
	vector_sort(&census->processes.list, compare_entries);
}

void census_free(struct census *census)
{
	free(census->processes.list.items);
	table_free(&census->processes.index);
	free(census->events.list.items);
	table_free(&census->events.index);
	strings_free(&census->strings);
}
