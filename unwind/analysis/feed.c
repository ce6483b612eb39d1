#include "unwind/analysis/feed.h"

#include "unwind/analysis/provenance.h"

int feed_begin(struct feed *feed, struct unspool_error *error)
{
	feed->profile.by_thread = feed->sink.format->shows_threads;
	return sink_begin(&feed->sink, error);
}

struct asking {
	struct feed *feed;
	const size_t *origins; /* NULL if all frames are shown */
	int status;
	struct unspool_error *error;
};

static size_t count_of(struct asking *asking, int result)
{
	asking->status = MIN(asking->status, result);
	return (size_t)MAX(result, 0);
}

static struct frame_contents ask_for_contents(void *context, size_t shown)
{
	struct asking *asking = context;
	const struct feed *feed = asking->feed;
	size_t frame = asking->origins ? asking->origins[shown] : shown;
	struct frame_contents contents = {0};

	if (feed->shows_variables)
		contents.variable_count =
			count_of(asking, unspool_variables(feed->input, frame, &contents.variables,
							   asking->error));
	if (feed->shows_registers)
		contents.register_count = count_of(
			asking, unspool_frame_registers(feed->input, frame, &contents.registers,
							asking->error));
	return contents;
}

static int add_single(struct feed *feed, const struct unspool_stack *stack,
		      struct unspool_error *error)
{
	struct asking asking = {feed, feed->view.has_origins ? feed->view.origins.items : NULL, 0,
				error};
	struct stack_extras *extras = &feed->sink.extras;

	extras->contents = feed->shows_variables || feed->shows_registers ? ask_for_contents : NULL;
	extras->context = &asking;

	int status = sink_add(&feed->sink, stack, error);

	extras->context = NULL;
	return status ?: asking.status;
}

int feed_add(struct feed *feed, const struct unspool_stack *stack, struct unspool_error *error)
{
	const struct sink_format *format = feed->sink.format;

	TRY(view_apply(&feed->view, !format->add || format->is_graph, &stack, error));
	if (format->add)
		return add_single(feed, stack, error);

	int entry = profile_add(&feed->profile, stack, 1, error);

	TRY(entry);
	if (format->shows_times && !timeline_add(&feed->timeline, entry, stack->sample))
		return fail_memory(error);
	return 0;
}

int feed_end_input(struct feed *feed, struct unspool_error *error)
{
	return feed->sink.format->shows_sources ? provenance_add(&feed->profile, feed->input, error)
						: 0;
}

int feed_finish(struct feed *feed, struct unspool_error *error)
{
	const struct sums sums = {.profile = &feed->profile, .timeline = &feed->timeline};

	return sink_finish(&feed->sink, &sums, error);
}

void feed_free(struct feed *feed)
{
	sink_free(&feed->sink);
	view_free(&feed->view);
	profile_free(&feed->profile);
	timeline_free(&feed->timeline);
}
