#include "unwind/analysis/crashes.h"

#include "formats/recording/sample.h"
#include "unwind/unspool.h"

int crashes_add(struct crashes *crashes, const char *input, const struct unspool_stack *stack,
		struct unspool_error *error)
{
	const struct unspool_sample *sample = stack->sample;
	struct signature *signature = &crashes->scratch;

	if (!is_crash(sample))
		return 0;

	uint64_t place = table_get_number(&crashes->latest, sample->pid);
	struct crash *earlier = place && crashes->list.items[place - 1].input == input
					? &crashes->list.items[place - 1]
					: NULL;

	/* Several threads can fault at once. */
	if (earlier && earlier->is_fatal && sample->time_ns - earlier->time_ns < NS_PER_SECOND)
		return 0;

	struct unspool_stack named = *stack;
	const int count = unspool_frames(stack, 0, stack->step_count, &named.frames, error);

	TRY(count);
	named.frame_count = (size_t)count;
	if (!signature_of(&named, signature))
		return fail_memory(error);

	struct crash crash = {
		.input = input,
		.signature = arena_text(&crashes->arena, buffer_text(&signature->text),
					signature->text.size),
		.frames = arena_text(&crashes->arena, buffer_text(&signature->frames) ?: "",
				     signature->frames.failed ? 0 : signature->frames.size),
		.build = signature->build,
		.time_ns = sample->time_ns,
		.sample = stack->index,
		.signal = sample->signal,
		.is_whole = stack->stop == UNSPOOL_STOP_ROOT,
		.is_fatal = event_traits(sample->kind)->is_fatal};

	if (!crash.signature || !crash.frames)
		return fail_memory(error);
	if (earlier && !earlier->is_fatal)
		*earlier = crash;
	else if (!vector_push(&crashes->list, crash) ||
		 !table_put_number(&crashes->latest, sample->pid, crashes->list.count))
		return fail_memory(error);
	return 0;
}

static int compare_crashes(const void *left, const void *right)
{
	const struct crash *a = left, *b = right;

	return strcmp(a->signature, b->signature) ?: strcmp(a->input, b->input) ?: COMPARE(a->sample, b->sample);
}

static int compare_groups(const void *left, const void *right)
{
	const struct crash_group *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: compare_crashes(a->crashes, b->crashes);
}

int crashes_group(struct crashes *crashes, struct unspool_error *error)
{
	vector_sort(&crashes->list, compare_crashes);
	vector_for_each (crash, &crashes->list) {
		if (crash > crashes->list.items && !strcmp(crash->signature, crash[-1].signature))
			crashes->groups.items[crashes->groups.count - 1].count++;
		else if (!vector_push(&crashes->groups, (struct crash_group){crash, 1}))
			return fail_memory(error);
	}
	vector_sort(&crashes->groups, compare_groups);
	return 0;
}

void crashes_free(struct crashes *crashes)
{
	free(crashes->list.items);
	free(crashes->groups.items);
	table_free(&crashes->latest);
	signature_free(&crashes->scratch);
	arena_free(&crashes->arena);
}
