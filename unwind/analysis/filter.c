#include "unwind/analysis/filter.h"

#include "formats/recording/wait.h"

#include <fnmatch.h>

#define VERDICT_LIMIT (1 << 20)
#define COMM_LENGTH 15 /* the kernel cuts names there */

static bool has_id(const uint64_t *ids, size_t count, uint64_t id)
{
	for (size_t i = 0; i < count; i++)
		if (ids[i] == id)
			return true;
	return !count;
}

/* A name such as "[kworker]" must be found as it is typed, too. */
static bool has_name(const char *const *patterns, size_t count, const char *name, size_t longest)
{
	for (size_t i = 0; name && i < count; i++)
		if (strncmp(patterns[i], name, longest) == 0 || fnmatch(patterns[i], name, 0) == 0)
			return true;
	return !count;
}

static bool frame_matches(struct filter *filter, const struct unspool_frame *frame)
{
	uint64_t verdict = table_get_number(&filter->verdicts, frame->key);
	bool matches = false;

	if (verdict || !frame->function)
		return verdict > 1;
	vector_for_each (text, &filter->function_texts)
		matches = matches || strstr(frame->function, *text);
	vector_for_each (pattern, &filter->functions)
		matches = matches || regexec(*pattern, frame->function, 0, NULL, 0) == 0;
	if (filter->verdicts.count == VERDICT_LIMIT)
		table_free(&filter->verdicts);
	/* Without memory it is just worked out again. */
	table_put_number(&filter->verdicts, frame->key, 1 + matches);
	return matches;
}

static bool has_function(struct filter *filter, const struct unspool_stack *stack)
{
	for (size_t i = 0; filter->function_texts.count && i < stack->frame_count; i++)
		if (frame_matches(filter, &stack->frames[i]))
			return true;
	return !filter->function_texts.count;
}

static void follow_time(struct filter *filter, const struct unspool_stack *stack)
{
	uint64_t start_ns = sample_start_ns(stack->sample);

	if (stack->index == 0)
		filter->origin_ns = filter->untimed = 0;
	if (!filter->origin_ns)
		filter->origin_ns = filter->earliest_ns = start_ns;
	if (start_ns)
		filter->earliest_ns = MIN(filter->earliest_ns, start_ns);
	else
		filter->untimed++;
}

/* The nanoseconds of a wait that lie in the window, and in *end_ns where they end. */
static uint64_t overlap(const struct filter *filter, const struct unspool_sample *wait,
			uint64_t *end_ns)
{
	uint64_t from_ns = add_saturating(filter->origin_ns, filter->from_ns);

	*end_ns = MIN(wait->time_ns, add_saturating(filter->origin_ns, filter->until_ns));

	uint64_t part = wait->weight - MIN(wait->weight, wait->time_ns - *end_ns);

	return filter->has_from ? MIN(part, *end_ns - MIN(*end_ns, from_ns)) : part;
}

static bool is_in_window(const struct filter *filter, const struct unspool_sample *sample)
{
	uint64_t elapsed = sample->time_ns - MIN(sample->time_ns, filter->origin_ns), end_ns;

	if (sample_lasts(sample))
		return overlap(filter, sample, &end_ns) > 0;
	return elapsed >= filter->from_ns && elapsed < filter->until_ns;
}

static bool accepts(struct filter *filter, const struct unspool_stack *stack)
{
	const struct unspool_sample *sample = stack->sample;

	if (!filter->is_set)
		return true;
	follow_time(filter, stack);
	return (!filter->until_ns || is_in_window(filter, sample)) &&
	       has_id(filter->pids.items, filter->pids.count, sample->pid) &&
	       has_id(filter->tids.items, filter->tids.count, sample->tid) &&
	       has_name(filter->comms.items, filter->comms.count, stack->comm, COMM_LENGTH) &&
	       has_name(filter->events.items, filter->events.count, sample->event, SIZE_MAX) &&
	       (!filter->signals ||
		((unsigned)sample->signal - 1 < 64 && filter->signals & BIT(sample->signal - 1))) &&
	       (!filter->stops || (filter->stops & BIT(stack->stop))) &&
	       has_function(filter, stack);
}

static const struct unspool_stack *clip(struct filter *filter, const struct unspool_stack *stack)
{
	struct unspool_sample *part = &filter->clipped_sample;

	if (!filter->until_ns || !sample_lasts(stack->sample))
		return stack;
	*part = *stack->sample;
	part->weight = overlap(filter, stack->sample, &part->time_ns);
	filter->clipped_stack = *stack;
	filter->clipped_stack.sample = part;
	return &filter->clipped_stack;
}

const struct unspool_stack *filter_pass(struct filter *filter, const struct unspool_stack *stack)
{
	return accepts(filter, stack) ? clip(filter, stack) : NULL;
}

void filter_free(struct filter *filter)
{
	vector_for_each (pattern, &filter->functions) {
		regfree(*pattern);
		free(*pattern);
	}
	free(filter->functions.items);
	free(filter->function_texts.items);
	free(filter->pids.items);
	free(filter->tids.items);
	free(filter->comms.items);
	free(filter->events.items);
	table_free(&filter->verdicts);
}
