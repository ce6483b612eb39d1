#include "capture/sequence/calls.h"

#define HELD_LIMIT (512 * MIB)
/* Past this, as in a deep recursion, a call keeps only the innermost of its stack. */
#define WHOLE_STACKS_LIMIT (64 * MIB)
#define SHORT_STACK_SIZE 256

/* A call is in a list of its process's, and unless it may move, in one of its thread's. */
enum {
	OF_PROCESS,
	OF_THREAD,
	LISTS
};

/* All that the event points to follows it. */
struct held_call {
	struct event event;
	struct wire_call_key key;
	uint64_t number;
	struct held_call *before[LISTS], *after[LISTS];
	size_t size;
	uint64_t stated; /* the ID of its provisional sample, or 0 */
	bool seems_over, may_move;
	bool has_tail_call; /* which is held too, and with which it ends */
	uint64_t outer;	    /* the number of the call whose tail call this is, or 0 */
	uint64_t before_tail_call_ns;
	uint64_t copies[];
};

static uint64_t owner_key(uint32_t pid, uint32_t tid)
{
	return (uint64_t)pid << 32 | tid;
}

static uint64_t list_key(const struct held_call *call, int list)
{
	return owner_key(call->event.pid, list == OF_THREAD ? call->event.tid : 0);
}

static bool enlist(struct calls *calls, struct held_call *call, int list)
{
	call->after[list] = table_get(&calls->latest, list_key(call, list));
	if (call->after[list])
		call->after[list]->before[list] = call;
	return table_put(&calls->latest, list_key(call, list), call);
}

static void delist(struct calls *calls, const struct held_call *call, int list)
{
	struct held_call *before = call->before[list], *after = call->after[list];

	if (after)
		after->before[list] = before;
	if (before)
		before->after[list] = after;
	else if (after)
		table_probe(&calls->latest, list_key(call, list))->pointer = after;
	else
		table_remove(&calls->latest, list_key(call, list));
}

static void cut_stack(struct event *event, struct unspool_span *kept)
{
	struct unspool_sample *sample = &event->sample;
	const uint64_t sp = sample_sp(sample);
	const struct cursor stack = spans_memory_at(sample->spans, sample->span_count, sp);

	*kept = (struct unspool_span){sp, MIN(cursor_left(&stack), SHORT_STACK_SIZE), stack.at};
	sample->spans = kept;
	sample->span_count = kept->size > 0;
	sample->flags |= UNSPOOL_SAMPLE_STACK_CUT;
	sample->chain = NULL;
}

int calls_hold(struct calls *calls, const struct capture *capture, const struct event *whole,
	       struct unspool_error *error)
{
	struct event event = *whole;
	struct unspool_span short_stack;

	if (calls->size > WHOLE_STACKS_LIMIT && event.sample.span_count)
		cut_stack(&event, &short_stack);

	const size_t size = sizeof(struct held_call) + sample_copy_size(&event.sample, SAMPLE_ALL);

	if (calls->size + size > HELD_LIMIT || table_get(&calls->held, capture->call)) {
		calls->lost++;
		return 0;
	}

	struct held_call *call = table_alloc(&calls->held, capture->call, size);

	TRY_ALLOC(call, error);
	*call = (struct held_call){.event = event,
				   .key = capture->call_key,
				   .number = capture->call,
				   .may_move = capture->call_may_move,
				   .size = size};
	sample_take_copies(&call->event.sample, SAMPLE_ALL, call->copies);
	calls->size += call->size;
	TRY_ALLOC(enlist(calls, call, OF_PROCESS), error);
	TRY_ALLOC((call->may_move || enlist(calls, call, OF_THREAD)), error);
	return 0;
}

static void forget(struct calls *calls, uint64_t number)
{
	struct held_call *call = table_get(&calls->held, number);

	calls->size -= call->size;
	delist(calls, call, OF_PROCESS);
	if (!call->may_move)
		delist(calls, call, OF_THREAD);
	table_remove(&calls->held, number);
	free(call);
}

static int write_free(struct calls *calls, uint64_t number, uint64_t time_ns,
		      struct unspool_error *error)
{
	struct event event = {.kind = EVENT_FREE, .time_ns = time_ns, .freed = calls->heap};

	event.freed.id = number;
	calls->heap.frees++;
	return calls->write(calls->context, &event, error);
}

static int write_call(struct calls *calls, struct event *event, const struct wire_outcome *outcome,
		      struct unspool_error *error)
{
	const bool has_returned = outcome->kind == WIRE_RETURN;
	const uint64_t duration_ns =
		has_returned ? outcome->duration_ns
			     : outcome->time_ns - MIN(outcome->time_ns, event->time_ns);

	event->time_ns = event->sample.time_ns = outcome->time_ns;
	if (event->sample.kind == UNSPOOL_EVENT_ALLOC) {
		event->sample.allocation = calls->heap;
		event->sample.allocation.id = outcome->is_followed ? outcome->call : 0;
		return outcome->value ? calls->write(calls->context, event, error) : 0;
	}
	if (outcome->kind == WIRE_UNTIMED) {
		calls->untimed++;
		return calls->least_duration_ns ? 0 : calls->write(calls->context, event, error);
	}
	if (has_returned && duration_ns < calls->least_duration_ns) {
		calls->too_quick++;
		return 0;
	}
	event->sample.has_returned = has_returned;
	event->sample.unreturned = !has_returned;
	event->sample.duration_ns = duration_ns;
	event->sample.returned = outcome->value;
	return calls->write(calls->context, event, error);
}

static int withdraw(struct calls *calls, struct held_call *call, struct unspool_error *error)
{
	if (!call->stated)
		return 0;

	struct event event = {.kind = EVENT_SETTLED, .settled = call->stated};

	call->stated = 0;
	return calls->write(calls->context, &event, error);
}

static int write_provisional(struct calls *calls, const struct held_call *call,
			     struct unspool_error *error)
{
	struct event event = call->event;

	event.sample.unreturned = true;
	event.pending = (struct pending){call->stated, event.time_ns};
	return calls->write(calls->context, &event, error);
}

int calls_state(struct calls *calls, uint64_t time_ns, uint64_t age_ns, struct unspool_error *error)
{
	table_for_each (slot, &calls->held) {
		struct held_call *call = slot->pointer;

		if (call->event.sample.kind == UNSPOOL_EVENT_ALLOC ||
		    (!call->stated &&
		     time_ns < call->event.time_ns + MAX(age_ns, calls->least_duration_ns)))
			continue;
		/* Its return was lost, or it would have arrived since the last time. */
		if (call->seems_over) {
			TRY(withdraw(calls, call, error));
			continue;
		}
		call->seems_over = !call->has_tail_call &&
				   !calls->tracker->is_open(calls->tracker, &call->key, slot->key);
		if (call->seems_over || call->stated)
			continue;
		call->stated = hash_mix(calls->heap.series, slot->key) | 1;
		TRY(write_provisional(calls, call, error));
	}
	return 0;
}

int calls_restate(struct calls *calls, struct unspool_error *error)
{
	table_for_each (slot, &calls->held)
		if (((struct held_call *)slot->pointer)->stated)
			TRY(write_provisional(calls, slot->pointer, error));
	return 0;
}

/* If there was no room for the tail call, its caller takes its number. */
static int join_tail_call(struct calls *calls, struct held_call *call,
			  const struct wire_outcome *outcome, struct unspool_error *error)
{
	struct held_call *inner = table_get(&calls->held, outcome->value);

	call->before_tail_call_ns += outcome->duration_ns;
	if (inner) {
		call->has_tail_call = true;
		inner->outer = outcome->call;
		return 0;
	}
	TRY_ALLOC(table_put(&calls->held, outcome->value, call), error);
	table_remove(&calls->held, outcome->call);
	call->number = outcome->value;
	return 0;
}

/* Ends a call, and those whose tail call it is. An outcome of no kind is one that was lost. */
static int finish(struct calls *calls, struct wire_outcome outcome, struct unspool_error *error)
{
	for (struct held_call *call; (call = table_get(&calls->held, outcome.call));) {
		const uint64_t outer = call->outer;

		outcome.duration_ns += call->before_tail_call_ns;
		TRY(withdraw(calls, call, error));
		if (outcome.kind)
			TRY(write_call(calls, &call->event, &outcome, error));
		forget(calls, outcome.call);
		outcome.call = outer;
	}
	return 0;
}

int calls_settle(struct calls *calls, const struct wire_outcome *outcome,
		 struct unspool_error *error)
{
	struct held_call *call = table_get(&calls->held, outcome->call);

	if (outcome->kind == WIRE_FREE)
		return write_free(calls, outcome->call, outcome->time_ns, error);
	return call && outcome->kind == WIRE_TAIL_CALL ? join_tail_call(calls, call, outcome, error)
						       : finish(calls, *outcome, error);
}

struct open_call {
	uint64_t start_ns, number;
};

typedef VECTOR(struct open_call) open_calls;

static bool list_if_open(open_calls *open, const struct held_call *call, uint64_t time_ns)
{
	return call->event.time_ns > time_ns || call->has_tail_call ||
	       vector_push(open, (struct open_call){call->event.time_ns, call->number});
}

/* One that the source no longer knows has returned, and it has counted that record as lost. */
int calls_abandon(struct calls *calls, uint32_t pid, uint32_t tid, uint64_t time_ns,
		  struct unspool_error *error)
{
	AUTO_FREE open_calls open = {0};

	for (const struct held_call *call = table_get(&calls->latest, owner_key(pid, tid)); call;
	     call = call->after[tid ? OF_THREAD : OF_PROCESS])
		TRY_ALLOC(list_if_open(&open, call, time_ns), error);
	if (!pid)
		table_for_each (slot, &calls->held)
			TRY_ALLOC(list_if_open(&open, slot->pointer, time_ns), error);
	vector_sort(&open, compare_leading_u64);
	vector_for_each (each, &open) {
		const struct held_call *call = table_get(&calls->held, each->number);
		const struct wire_outcome outcome = {
			.time_ns = time_ns,
			.kind = calls->tracker->close(calls->tracker, &call->key, each->number),
			.call = each->number};

		TRY(finish(calls, outcome, error));
	}
	return 0;
}

int calls_note_lost_frees(struct calls *calls, struct unspool_error *error)
{
	const uint64_t lost = calls->tracker ? calls->tracker->count_lost_frees(calls->tracker) : 0;

	if (lost == calls->lost_frees)
		return 0;
	calls->lost_frees = lost;
	calls->heap.frees++;
	return write_free(calls, 0, 0, error);
}

void calls_free(struct calls *calls)
{
	table_free_all(&calls->held);
	table_free(&calls->latest);
}
