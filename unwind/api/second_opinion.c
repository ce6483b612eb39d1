/* A second opinion on an input's current sample. */
#include "unwind/api/input.h"

int unspool_unwind_with(struct unspool_input *input, enum unspool_engine engine,
			const struct unspool_stack **stack, struct unspool_error *error)
{
	struct owned_stack *second = &input->second;

	TRY(input_require_sample(input, error));
	if (!unspool_engine_name(engine))
		return fail_usage(error, "there is no engine number %d", (int)engine);
	if (!engine_applies(engine, input->stack->sample))
		return 0;
	second->stack = *input->stack;
	second->steps.count = 0;
	TRY(unwinder_run(input->unwinder, engine, input->origin.space, second, error));
	*stack = &second->stack;
	return 1;
}
