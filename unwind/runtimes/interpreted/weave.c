#include "unwind/runtimes/interpreted/weave.h"

#include "formats/recording/maps.h"

/* An evaluator has linked in its frame within this many bytes of its start. */
#define PROLOGUE_SIZE 512
#define NOWHERE SIZE_MAX

#define UNREADABLE "unreadable"
#define TOO_DEEP "too deep"
#define MISPLACED "order unsure"

/* Native frames go by their index in the trace. */
struct weaver {
	struct sources *sources;
	const struct interpreter *interpreter;
	struct trace *trace;
	size_t next; /* the first native frame that may still run something */
	bool lacks_evaluators, marked, failed;
};

typedef VECTOR(size_t) index_list;

static void add(struct weaver *weaver, size_t runner, const struct unspool_frame *frame)
{
	weaver->failed |= !vector_push(&weaver->trace->added, (struct added_frame){runner, *frame});
}

static void add_mark(struct weaver *weaver, size_t runner, const char *reason)
{
	struct unspool_frame frame;

	weaver->marked = true;
	weaver->failed |= !sources_mark(weaver->sources, weaver->interpreter, reason, &frame);
	add(weaver, runner, &frame);
}

static void add_run(struct weaver *weaver, size_t runner, const struct chain_frame *run,
		    size_t count)
{
	struct unspool_frame frame;

	for (const struct chain_frame *from = run; from < run + count && !weaver->failed; from++) {
		if (!(from->flags & CHAIN_FRAME_HAS_CODE))
			continue;
		weaver->failed |= !sources_decode(weaver->sources, weaver->interpreter,
						  weaver->trace->chain.version, from, &frame);
		if (frame.function)
			add(weaver, runner, &frame);
		else
			add_mark(weaver, runner, UNREADABLE);
	}
}

static bool is_evaluator_at(const struct weaver *weaver, size_t index)
{
	return is_evaluator(weaver->interpreter, trace_named(weaver->trace, index));
}

/* The count of native frames if there is none from `first` on. */
static size_t next_evaluator(const struct weaver *weaver, size_t first)
{
	size_t index = MIN(first, weaver->trace->frames.count);

	while (index < weaver->trace->frames.count && !is_evaluator_at(weaver, index))
		index++;
	return index;
}

static bool is_in_prologue(const struct weaver *weaver)
{
	const struct unspool_frame *leaf = trace_named(weaver->trace, 0);

	return leaf->function && !strcmp(leaf->function, weaver->interpreter->evaluator) &&
	       leaf->function_offset < PROLOGUE_SIZE;
}

/* The count of native frames if the walk ended before it. */
static size_t find_holder(const struct weaver *weaver, uint64_t address)
{
	const struct trace_frame *native = weaver->trace->frames.items;
	size_t count = weaver->trace->frames.count;

	for (size_t i = weaver->next; i + 1 < count; i++)
		if (native[i].sp && native[i].sp <= address && address < native[i + 1].sp &&
		    native[i + 1].method != UNSPOOL_METHOD_SIGNAL)
			return i;
	return weaver->trace->stop == UNSPOOL_STOP_ROOT ? NOWHERE : count;
}

static bool is_broken(const struct chain_frame *run, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (run[i].flags & CHAIN_FRAME_BROKEN)
			return true;
	return false;
}

static bool has_code(const struct chain_frame *run, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (run[i].flags & CHAIN_FRAME_HAS_CODE)
			return true;
	return false;
}

/* Returns false if the chain is not to be trusted any further. */
static bool place_run(struct weaver *weaver, const struct chain_frame *run, size_t count)
{
	size_t runner = find_holder(weaver, run[count - 1].anchor);

	if (runner == NOWHERE)
		return false;
	if (!is_broken(run, count))
		add_run(weaver, runner, run, count);
	else if (runner || !is_in_prologue(weaver)) /* which runs nothing yet */
		add_mark(weaver, runner, UNREADABLE);
	weaver->next = runner;
	return true;
}

static void place_by_address(struct weaver *weaver, const struct unspool_chain *chain)
{
	const struct chain_frame *run = chain->frames;
	size_t count = 0, placed = 0;
	bool trusted = true;

	for (size_t i = 0; i < chain->count && trusted; i++) {
		if (!run[count++].anchor)
			continue;
		trusted = place_run(weaver, run, count);
		placed += trusted;
		run += count;
		count = 0;
	}
	/* With no run at all, an evaluator that has called something must have been missed. */
	if (trusted && chain->end == CHAIN_WHOLE && !has_code(run, count) &&
	    !is_broken(run, count) &&
	    (placed || next_evaluator(weaver, 1) == weaver->trace->frames.count))
		return;

	size_t runner = next_evaluator(weaver, placed ? weaver->next + 1 : 0);

	if (trusted && chain->end == CHAIN_TOO_DEEP && !is_broken(run, count))
		add_run(weaver, runner, run, count);
	add_mark(weaver, runner, trusted && chain->end == CHAIN_TOO_DEEP ? TOO_DEEP : UNREADABLE);
}

static uint64_t frame_size(const struct trace *trace, size_t index)
{
	return index + 1 < trace->frames.count
		       ? trace->frames.items[index + 1].sp - trace->frames.items[index].sp
		       : 0;
}

static bool is_generated(const struct unspool_frame *frame)
{
	return !frame->has_address && frame->map && maps_is_generated(frame->map);
}

/* Compiled code may keep its evaluator's frame pointer, which then leads past that. */
static bool may_hide_evaluator(const struct weaver *weaver, const struct unspool_frame *frame,
			       size_t index)
{
	return is_generated(frame) && index + 1 < weaver->trace->frames.count &&
	       weaver->trace->frames.items[index + 1].method == UNSPOOL_METHOD_FRAME_POINTER &&
	       !is_evaluator_at(weaver, index + 1);
}

/* Compiled code says where it is only before a call, so the innermost line would be an old one. */
static void drop_stale_line(struct weaver *weaver)
{
	struct added_frame *innermost = weaver->trace->added.items;

	for (size_t i = 0; weaver->trace->added.count && innermost->frame.line &&
			   i <= innermost->native && i < weaver->trace->frames.count;
	     i++) {
		if (!is_generated(trace_named(weaver->trace, i)))
			continue;
		innermost->frame.line = 0;
		innermost->frame.key++;
	}
}

/* In a stripped file the cold part of an evaluator has no name, but its frame is the same size. */
static void list_evaluators(struct weaver *weaver, uint64_t nameless_size, index_list *list)
{
	size_t last = NOWHERE;

	list->count = 0;
	for (size_t i = 0; i < weaver->trace->frames.count; i++) {
		const struct unspool_frame *frame = trace_named(weaver->trace, i);

		if (!is_evaluator(weaver->interpreter, frame) &&
		    !(weaver->lacks_evaluators && may_hide_evaluator(weaver, frame, i)) &&
		    !(nameless_size && frame->machinery && !frame->function &&
		      frame_size(weaver->trace, i) == nameless_size))
			continue;
		if (!weaver->interpreter->reenters || last == NOWHERE || i != last + 2)
			weaver->failed |= !vector_push(list, i);
		last = i;
	}
}

/* Returns how many frames are on this native stack. */
static size_t count_runs(const struct unspool_chain *chain, size_t *runs)
{
	size_t count = 0;

	for (*runs = 0; count < chain->count && chain->frames[count].anchor != CHAIN_OTHER_STACK;
	     count++)
		*runs += chain->frames[count].anchor != 0;
	return count;
}

/*
 * Each run has an evaluator to itself, except that the innermost of either may be without the other
 * for a moment. Frames beyond the last run go with that.
 */
static void place_by_count(struct weaver *weaver, const struct unspool_chain *chain)
{
	AUTO_FREE index_list evaluators = {0};
	size_t runs, own = count_runs(chain, &runs), end = weaver->trace->frames.count;

	if (chain->end == CHAIN_UNREADABLE || is_broken(chain->frames, chain->count)) {
		add_mark(weaver, next_evaluator(weaver, 0), UNREADABLE);
		return;
	}
	list_evaluators(weaver, 0, &evaluators);
	weaver->lacks_evaluators = evaluators.count < runs;
	if (weaver->lacks_evaluators)
		list_evaluators(
			weaver,
			evaluators.count
				? frame_size(weaver->trace, evaluators.items[evaluators.count - 1])
				: 0,
			&evaluators);

	bool both_whole = (chain->end == CHAIN_WHOLE || own < chain->count) &&
			  weaver->trace->stop == UNSPOOL_STOP_ROOT;
	size_t idle = both_whole && evaluators.count == runs + 1;
	size_t early =
		both_whole && weaver->interpreter->pushes_early && evaluators.count + 1 == runs;
	bool fits = !both_whole || evaluators.count + early == runs + idle;
	size_t runner = end;

	for (size_t i = 0, run = 0; i < own && (evaluators.count || !both_whole || !fits); i++) {
		size_t index = fits ? MIN(run, MAX(runs, (size_t)1) - 1) + idle : 0;

		index = MIN(index - MIN(index, early),
			    both_whole ? evaluators.count - 1 : SIZE_MAX);
		runner = index < evaluators.count ? evaluators.items[index] : end;
		add_run(weaver, runner, &chain->frames[i], 1);
		run += chain->frames[i].anchor != 0;
	}
	if (!fits)
		add_mark(weaver, runner, MISPLACED);
	add_run(weaver, end, chain->frames + own, chain->count - own);
	if (chain->end == CHAIN_TOO_DEEP)
		add_mark(weaver, own < chain->count ? end : runner, TOO_DEEP);
	if (weaver->interpreter->pushes_early)
		drop_stale_line(weaver);
}

static bool may_be_interpreting(const struct weaver *weaver)
{
	for (size_t i = 0; i < weaver->trace->frames.count; i++)
		if (trace_named(weaver->trace, i)->machinery)
			return true;
	return weaver->trace->stop != UNSPOOL_STOP_ROOT;
}

int weave_chain(struct sources *sources, const struct interpreter *interpreter, struct trace *trace,
		struct unspool_error *error)
{
	struct weaver weaver = {.sources = sources, .interpreter = interpreter, .trace = trace};
	const struct unspool_chain *chain = &trace->chain;

	/* A thread on its way out can still seem to have frames, in memory that was freed. */
	if (!may_be_interpreting(&weaver))
		return 0;
	if (chain->count &&
	    (interpreter->pushes_early || chain->frames->anchor == CHAIN_NEXT_EVALUATOR))
		place_by_count(&weaver, chain);
	else
		place_by_address(&weaver, chain);
	return weaver.failed ? fail_memory(error) : weaver.marked;
}
