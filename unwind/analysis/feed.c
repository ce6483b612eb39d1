#include "unwind/analysis/feed.h"

int feed_begin(struct feed *feed, struct unspool_error *error)
{
	feed->profile.by_thread = feed->sink.format->shows_threads;
	return sink_begin(&feed->sink, error);
}

int feed_add(struct feed *feed, const struct unspool_stack *stack, struct unspool_error *error)
{
	const struct sink_format *format = feed->sink.format;

	TRY(view_apply(&feed->view, !format->add, &stack, error));
	if (format->add)
		return sink_add(&feed->sink, stack, error);

	int entry = profile_add(&feed->profile, stack, 1, error);

	TRY(entry);
	if (format->shows_times &&
	    !timeline_add(&feed->timeline, &feed->profile, entry, stack->sample))
		return fail_memory(error);
	return 0;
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
