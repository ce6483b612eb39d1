#include "unwind/stack/unwinder.h"

#define PREFETCH_SIZE (4 * KIB)

struct unwinder *unwinder_new(void)
{
	return calloc(1, sizeof(struct unwinder));
}

void sample_prefetch(const struct unspool_sample *sample)
{
	if (sample->span_count)
		prefetch_range(sample->spans->data, MIN(sample->spans->size, PREFETCH_SIZE));
}

int unwinder_run_with(struct unwinder *unwinder, enum unspool_engine engine,
		      const struct space *space, struct frames *frames, size_t first,
		      struct unspool_stack *stack, struct unspool_error *error)
{
	size_t user = frames->list.count;

	if (unwinder->finder_number != space->owner->finder->number) {
		engine_states_free(&unwinder->engines);
		unwinder->engines = (struct engine_states){0};
		unwinder->finder_number = space->owner->finder->number;
	}
	TRY(engine_walk(engine, &unwinder->engines, &unwinder->rules, space, stack->sample,
			&unwinder->trace, error));
	TRY(symbolize_trace(&unwinder->sites, space, &unwinder->trace, frames, error));
	if (frames->list.count > user)
		TRY(jit_name_frames(space, stack->sample, &unwinder->trace,
				    frames->list.items + user, error));
	stack->frame_count = frames->list.count - first;
	stack->key = stack->stop = unwinder->trace.stop;
	for (size_t i = first; i < frames->list.count; i++)
		stack->key = hash_mix(stack->key, frames->list.items[i].key);
	return 0;
}

int unwinder_run(struct unwinder *unwinder, const struct space *space, struct frames *frames,
		 size_t first, struct unspool_stack *stack, struct unspool_error *error)
{
	return unwinder_run_with(unwinder, space->owner->session->engine, space, frames, first,
				 stack, error);
}

void unwinder_free(struct unwinder *unwinder)
{
	engine_states_free(&unwinder->engines);
	free(unwinder->trace.frames.items);
	free(unwinder);
}
