/* A second opinion on an input's current sample. */
#include "unwind/api/input.h"

int unspool_unwind_with(struct unspool_input *input, enum unspool_engine engine,
			const struct unspool_stack **stack, struct unspool_error *error)
{
	struct frames *frames = &input->second_frames;

	TRY(input_require_sample(input, error));
	if (!unspool_engine_name(engine))
		return fail_usage(error, "there is no engine number %d", (int)engine);
	if (!engine_applies(engine, input->stack->sample))
		return 0;
	input->second_stack = *input->stack;
	frames->list.count = 0;
	TRY(unwinder_run_with(input->unwinder, engine, &input->runtimes, &input->current, frames, 0,
			      &input->second_stack, error));
	input->second_stack.frames = frames->list.items;
	*stack = &input->second_stack;
	return 1;
}
