#include "capture/sources/bpf/blocked.h"

#include <bpf/bpf.h>

#define HELD_LIMIT (24 * MIB)

/* The bytes that the capture points to follow it. */
struct wait {
	struct capture capture;
	uint64_t since_ns; /* what came before has been handed on */
	bool is_wanted;	   /* this part of it */
	size_t size;
	uint64_t stated; /* the ID of that part's provisional sample, or 0 */
	bool seems_over;
	uint64_t copies[];
};

static void forget(struct blocked *blocked, uint64_t task)
{
	struct wait *wait = table_get(&blocked->waits, task);

	if (!wait)
		return;
	blocked->size -= wait->size;
	table_remove(&blocked->waits, task);
	free(wait);
}

int blocked_hold(struct blocked *blocked, uint64_t task, const struct capture *capture,
		 struct unspool_error *error)
{
	const size_t raw_size = capture->raw_chain.count * sizeof(*capture->raw_frames);
	const size_t sample_size = sample_copy_size(&capture->sample, SAMPLE_ALL);
	const size_t size = sizeof(struct wait) + sample_size + raw_size;
	const struct wait *earlier = table_get(&blocked->waits, task);

	/* A wait whose end was lost, which the program has counted. */
	if (earlier && earlier->stated && !vector_push(&blocked->orphans, earlier->stated))
		return fail_memory(error);
	forget(blocked, task);
	if (blocked->size + size > HELD_LIMIT) {
		blocked->lost++;
		return 0;
	}

	struct wait *wait = malloc(size);

	if (!wait || !table_put(&blocked->waits, task, wait)) {
		free(wait);
		return fail_memory(error);
	}
	*wait = (struct wait){.capture = *capture,
			      .since_ns = capture->sample.time_ns,
			      .is_wanted = capture->sample.weight ||
					   capture->trigger + 1 != blocked->runqueue_trigger,
			      .size = size};
	wait->capture.sample.arguments = (struct unspool_words){0};
	sample_take_copies(&wait->capture.sample, SAMPLE_ALL, wait->copies);
	if (raw_size)
		wait->capture.raw_frames =
			memcpy((char *)wait->copies + sample_size, capture->raw_frames, raw_size);
	blocked->size += size;
	return 0;
}

static int settle(uint64_t *stated, capture_handler *handler, void *context,
		  struct unspool_error *error)
{
	uint64_t id = *stated;

	*stated = 0;
	return id ? handler(context, &(struct capture){.settled = id}, error) : 0;
}

static int hand_on(struct wait *wait, uint64_t time_ns, capture_handler *handler, void *context,
		   struct unspool_error *error)
{
	struct capture capture = wait->capture;

	TRY(settle(&wait->stated, handler, context, error));
	if (time_ns <= wait->since_ns)
		return 0;
	capture.sample.time_ns = time_ns;
	capture.sample.weight = time_ns - wait->since_ns;
	wait->since_ns = time_ns;
	return wait->is_wanted ? handler(context, &capture, error) : 0;
}

int blocked_wake(struct blocked *blocked, uint64_t task, uint64_t time_ns, capture_handler *handler,
		 void *context, struct unspool_error *error)
{
	struct wait *wait = table_get(&blocked->waits, task);

	if (!wait || (wait->is_wanted && wait->capture.trigger + 1 == blocked->runqueue_trigger))
		return 0;
	TRY(hand_on(wait, time_ns, handler, context, error));
	wait->capture.trigger = blocked->runqueue_trigger - 1;
	wait->is_wanted = true;
	return 0;
}

int blocked_resume(struct blocked *blocked, uint64_t task, uint64_t time_ns,
		   capture_handler *handler, void *context, struct unspool_error *error)
{
	struct wait *wait = table_get(&blocked->waits, task);
	int status = wait ? hand_on(wait, time_ns, handler, context, error) : 0;

	forget(blocked, task);
	return status;
}

/* The record of its end may have been lost. */
static bool goes_on(const struct blocked *blocked, uint64_t task, const struct wait *wait)
{
	uint64_t start_ns;

	return bpf_map_lookup_elem(blocked->map_fd, &task, &start_ns) == 0 &&
	       start_ns == wait->capture.sample.time_ns;
}

static int state(const struct blocked *blocked, uint64_t task, struct wait *wait,
		 capture_handler *handler, void *context, struct unspool_error *error)
{
	/* The record of a wait that has only just ended gets until the next time to arrive. */
	if (wait->seems_over)
		return settle(&wait->stated, handler, context, error);
	wait->seems_over = !goes_on(blocked, task, wait);
	if (wait->seems_over || wait->stated)
		return 0;

	struct capture capture = wait->capture;

	wait->stated = hash_mix(hash_mix(0, task), wait->since_ns) | 1;
	capture.pending = (struct pending){wait->stated, wait->since_ns};
	return handler(context, &capture, error);
}

int blocked_report(struct blocked *blocked, uint64_t time_ns, enum wait_report report,
		   capture_handler *handler, void *context, struct unspool_error *error)
{
	while (blocked->orphans.count)
		TRY(settle(&blocked->orphans.items[--blocked->orphans.count], handler, context,
			   error));
	if (report == WAITS_HOLD)
		return 0;
	table_for_each (slot, &blocked->waits) {
		struct wait *wait = slot->pointer;

		if (report == WAITS_CUT)
			TRY(goes_on(blocked, slot->key, wait)
				    ? hand_on(wait, time_ns, handler, context, error)
				    : settle(&wait->stated, handler, context, error));
		else if (wait->is_wanted && time_ns >= wait->since_ns + PROVISIONAL_AFTER_NS)
			TRY(state(blocked, slot->key, wait, handler, context, error));
	}
	return 0;
}

void blocked_free(struct blocked *blocked)
{
	table_for_each (slot, &blocked->waits)
		free(slot->pointer);
	table_free(&blocked->waits);
	free(blocked->orphans.items);
}
