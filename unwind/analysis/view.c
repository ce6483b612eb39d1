#include "unwind/analysis/view.h"

#include "formats/machine/registers.h"

static bool has_interpreted_frames(const struct unspool_stack *stack)
{
	for (size_t i = 0; i < stack->frame_count; i++)
		if (stack->frames[i].method == UNSPOOL_METHOD_RUNTIME)
			return true;
	return false;
}

/* The root stays in a mixed view, so that all of a program's stacks have the same. */
static bool shows(enum view_frames frames, const struct unspool_stack *stack, size_t index)
{
	const struct unspool_frame *frame = &stack->frames[index];

	if (frames == VIEW_ALL)
		return true;
	if (frames == VIEW_MIXED)
		return !frame->machinery ||
		       (index + 1 == stack->frame_count && stack->stop == UNSPOOL_STOP_ROOT);
	return (frame->method == UNSPOOL_METHOD_RUNTIME) == (frames == VIEW_RUNTIME);
}

static bool is_hidden(struct view *view, const struct unspool_frame *frame)
{
	return (view->options.no_kernel && frame->method == UNSPOOL_METHOD_KERNEL) ||
	       patterns_match(&view->options.hidden, &view->verdicts, frame);
}

static int choose_frames(struct view *view, enum view_frames frames,
			 const struct unspool_stack **stack, struct unspool_error *error)
{
	const struct unspool_stack *whole = *stack;

	if (frames != VIEW_ALL && frames != VIEW_RUNTIME && !has_interpreted_frames(whole))
		frames = VIEW_ALL;
	view->has_origins =
		frames != VIEW_ALL || view->options.no_kernel || view->options.hidden.texts.count;
	if (!view->has_origins)
		return 0;
	if (!vector_reserve(&view->frames, whole->frame_count) ||
	    !vector_reserve(&view->origins, whole->frame_count))
		return fail_memory(error);
	view->stack = *whole;
	view->stack.frames = view->frames.items;
	view->stack.frame_count = 0;
	view->stack.key = whole->stop;
	for (size_t i = 0; i < whole->frame_count; i++) {
		if (!shows(frames, whole, i) || is_hidden(view, &whole->frames[i]))
			continue;
		view->origins.items[view->stack.frame_count] = i;
		view->frames.items[view->stack.frame_count++] = whole->frames[i];
		view->stack.key = hash_mix(view->stack.key, whole->frames[i].key);
	}
	*stack = &view->stack;
	return 0;
}

bool view_can_weigh(const struct view_options *options, const struct unspool_sample *sample)
{
	if (options->weight == VIEW_ARGUMENT)
		return options->argument <= sample->arguments.count;
	return options->weight == VIEW_OWN_WEIGHT || sample->has_returned;
}

int view_apply(struct view *view, bool for_sums, const struct unspool_stack **stack,
	       struct unspool_error *error)
{
	const struct view_options *options = &view->options;

	TRY(choose_frames(view, options->frames ?: for_sums ? VIEW_MIXED : VIEW_ALL, stack, error));
	if (options->weight == VIEW_OWN_WEIGHT)
		return 0;
	view->sample = *(*stack)->sample;
	view->sample.unit =
		options->weight == VIEW_DURATION ? UNSPOOL_UNIT_CALL_NS : UNSPOOL_UNIT_AMOUNT;
	view->sample.weight = options->weight == VIEW_DURATION
				      ? view->sample.duration_ns
				      : word_at(view->sample.arguments, options->argument - 1);
	if (!view->has_origins)
		view->stack = **stack;
	view->stack.sample = &view->sample;
	*stack = &view->stack;
	return 0;
}

void view_free(struct view *view)
{
	table_free(&view->verdicts);
	free(view->frames.items);
	free(view->origins.items);
}
