#include "unwind/unwinder.h"

int unwinder_run(struct unwinder *unwinder, const struct space *space, struct frames *frames,
		 size_t first, struct unspool_stack *stack, struct unspool_error *error)
{
	TRY(walk_sample(&unwinder->rules, space, stack->sample, NULL, &unwinder->trace, error));
	TRY(symbolize_trace(&unwinder->sites, space, &unwinder->trace, frames, error));
	stack->frame_count = frames->list.count - first;
	stack->key = stack->stop = unwinder->trace.stop;
	for (size_t i = first; i < frames->list.count; i++)
		stack->key = hash_mix(stack->key, frames->list.items[i].key);
	return 0;
}

void unwinder_free(struct unwinder *unwinder)
{
	free(unwinder->trace.frames.items);
}
