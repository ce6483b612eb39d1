#include "unwind/analysis/view.h"

#include "formats/base/table.h"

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

	if (frames == VIEW_MIXED)
		return !frame->machinery ||
		       (index + 1 == stack->frame_count && stack->stop == UNSPOOL_STOP_ROOT);
	return (frame->method == UNSPOOL_METHOD_RUNTIME) == (frames == VIEW_RUNTIME);
}

int view_apply(struct view *view, bool for_sums, const struct unspool_stack **stack,
	       struct unspool_error *error)
{
	const struct unspool_stack *whole = *stack;
	enum view_frames frames = view->options.frames ?: for_sums ? VIEW_MIXED : VIEW_ALL;

	if (frames == VIEW_ALL || (frames != VIEW_RUNTIME && !has_interpreted_frames(whole)))
		return 0;
	if (!vector_reserve(&view->frames, whole->frame_count) ||
	    !vector_reserve(&view->origins, whole->frame_count))
		return fail_memory(error);
	view->stack = *whole;
	view->stack.frames = view->frames.items;
	view->stack.frame_count = 0;
	view->stack.key = whole->stop;
	for (size_t i = 0; i < whole->frame_count; i++) {
		if (!shows(frames, whole, i))
			continue;
		view->origins.items[view->stack.frame_count] = i;
		view->frames.items[view->stack.frame_count++] = whole->frames[i];
		view->stack.key = hash_mix(view->stack.key, whole->frames[i].key);
	}
	*stack = &view->stack;
	return 0;
}

void view_free(struct view *view)
{
	free(view->frames.items);
	free(view->origins.items);
}
