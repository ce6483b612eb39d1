#include "unwind/stack/unwinder.h"

#define PREFETCH_SIZE (4 * KIB)

struct unwinder *unwinder_new(uint32_t flags, enum unspool_engine engine)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));

	if (unwinder) {
		unwinder->engine = engine;
		unwinder->walker.scans = flags & UNSPOOL_SCAN;
		unwinder->sites.flags = flags;
	}
	return unwinder;
}

void sample_prefetch(const struct unspool_sample *sample)
{
	if (sample->span_count)
		prefetch_range(sample->spans->data, MIN(sample->spans->size, PREFETCH_SIZE));
}

static int name_frames(struct unwinder *unwinder, const struct runtimes *runtimes,
		       const struct walked *walked, struct frames *frames,
		       struct unspool_error *error)
{
	struct trace *trace = &unwinder->trace;
	size_t user = frames->list.count;

	trace->added.count = 0;
	trace->chain = walked->sample->chain ? *walked->sample->chain : (struct unspool_chain){0};
	TRY(symbolize_trace(&unwinder->sites, walked->space, trace, frames, error));
	if (!trace->frames.count)
		return 0;
	TRY_RUNTIMES(runtimes, name_frames, walked, trace, frames->list.items + user, error);
	TRY_RUNTIMES(runtimes, add_frames, walked, trace, frames->list.items + user, error);
	return symbolize_added(trace, frames, error);
}

int unwinder_observe(struct unwinder *unwinder, const struct runtimes *runtimes,
		     const struct walked *walked, struct unspool_error *error)
{
	unwinder->unwanted.list.count = 0;
	TRY(walk_sample(&unwinder->walker, walked->space, walked->sample, walked->observer,
			&unwinder->trace, error));
	return name_frames(unwinder, runtimes, walked, &unwinder->unwanted, error);
}

int unwinder_run_with(struct unwinder *unwinder, enum unspool_engine engine,
		      const struct runtimes *runtimes, const struct walked *walked,
		      struct frames *frames, size_t first, struct unspool_stack *stack,
		      struct unspool_error *error)
{
	const struct space *space = walked->space;

	if (unwinder->finder_number != space->owner->finder->number) {
		engine_states_free(&unwinder->engines);
		unwinder->engines = (struct engine_states){0};
		unwinder->finder_number = space->owner->finder->number;
	}
	TRY(engine_walk(engine, &unwinder->engines, &unwinder->walker, space, walked->sample,
			&unwinder->trace, error));
	TRY(name_frames(unwinder, runtimes, walked, frames, error));
	stack->frame_count = frames->list.count - first;
	stack->key = stack->stop = unwinder->trace.stop;
	for (size_t i = first; i < frames->list.count; i++)
		stack->key = hash_mix(stack->key, frames->list.items[i].key);
	return 0;
}

int unwinder_run(struct unwinder *unwinder, const struct runtimes *runtimes,
		 const struct walked *walked, struct frames *frames, size_t first,
		 struct unspool_stack *stack, struct unspool_error *error)
{
	return unwinder_run_with(unwinder, unwinder->engine, runtimes, walked, frames, first, stack,
				 error);
}

void unwinder_free(struct unwinder *unwinder)
{
	engine_states_free(&unwinder->engines);
	free(unwinder->trace.frames.items);
	free(unwinder->trace.added.items);
	chain_store_free(&unwinder->trace.chain_store);
	free(unwinder->unwanted.list.items);
	free(unwinder);
}
