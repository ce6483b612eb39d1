/* Follows a recording's events, and turns each of its samples into a stack. */
#include "unwind/api/input.h"

#include "formats/base/text.h"
#include "formats/in/reader.h"
#include "formats/recording/maps.h"
#include <inttypes.h>

static void release_space(void *space)
{
	space_release(space);
}

int unspool_open(struct unspool *session, const char *path, struct unspool_input **result,
		 struct unspool_error *error)
{
	struct reader *reader;

	*result = NULL;
	TRY(reader_open(path, &reader, error));

	struct unspool_input *input = calloc(1, sizeof(*input));

	if (!input) {
		reader_close(reader);
		return fail_memory(error);
	}
	input->session = session;
	input->reader = reader;
	reader->names_unwanted = session->flags & UNSPOOL_NO_SYMBOLS;
	reader->ignores_host = session->flags & UNSPOOL_IGNORE_HOST;
	input->tasks.release = release_space;
	input->spaces.catalog = &session->catalog;
	input->spaces.reader = reader;
	input->batches.session = session;
	input->spaces.runtimes = &input->runtimes;
	input->batches.runtimes = &input->runtimes;
	input->doubts = (struct doubts){.reader = reader, .tasks = &input->tasks};
	input->unwinder = session_borrow_unwinder(session);
	if (session->pool.width > 1)
		reader->pool = &session->pool;

	const struct runtime_input followed = {reader, &session->catalog.search, session->flags};

	if (!input->unwinder || runtimes_open(&input->runtimes, &followed, error) < 0 ||
	    spaces_renew_finder(&input->spaces, error) < 0) {
		unspool_close(input);
		return fail_memory(error);
	}
	*result = input;
	return 0;
}

void unspool_read_among(struct unspool_input *input, const char *const *paths, size_t count)
{
	input->reader->all_paths = paths;
	input->reader->all_path_count = count;
}

void unspool_close(struct unspool_input *input)
{
	if (!input)
		return;
	inspection_free(&input->inspection);
	batches_free(&input->batches);
	gaps_free(&input->gaps);
	runtimes_close(&input->runtimes);
	doubts_free(&input->doubts);
	tasks_free(&input->tasks);
	spaces_free(&input->spaces);
	kernel_symbols_free(&input->kernel);
	reader_close(input->reader);
	if (input->unwinder)
		session_return_unwinder(input->session, input->unwinder);
	buffer_free(&input->explanation);
	buffer_free(&input->notes);
	free(input->second_frames.list.items);
	free(input->frames.list.items);
	free(input->frees.items);
	free(input);
}

static int follow(struct unspool_input *input, const struct event *event,
		  struct unspool_error *error)
{
	struct unspool_summary *summary = &input->summary;
	uint64_t *const losses[] = {[LOSS_SAMPLES] = &summary->lost,
				    [LOSS_RECORDS] = &summary->lost_records,
				    [LOSS_SKIPPED] = &summary->skipped};

	if (event->kind == EVENT_LOSS)
		*losses[event->loss.kind] =
			add_saturating(*losses[event->loss.kind], event->loss.count);
	if (event->kind == EVENT_FREE)
		return !input->keeps_frees ||
				       vector_push(&input->frees,
						   (struct pending_free){event->freed,
									 input->samples_read})
			       ? 0
			       : fail_memory(error);
	doubts_follow(&input->doubts, event);
	TRY_RUNTIMES(&input->runtimes, follow, event, error);
	if (event->kind == EVENT_KERNEL_SYMBOL &&
	    !kernel_symbols_add(&input->kernel, &event->symbol))
		return fail_memory(error);
	if (event->kind == EVENT_MAP && event->map.executable && !maps_is_generated(&event->map) &&
	    !spaces_add_file(&input->spaces, &event->map))
		return fail_memory(error);
	return tasks_apply(&input->tasks, event, error) < 0
		       ? error_prefix(error, input->reader->name)
		       : 0;
}

static int update_space(struct unspool_input *input, struct process *process,
			struct unspool_error *error)
{
	struct space *space;

	TRY(doubts_mark(&input->doubts, process, error));
	if (process->mark == process->version)
		return 0;
	TRY_RUNTIMES(&input->runtimes, enter, process, error);
	TRY(spaces_get(&input->spaces, process, &space, error));
	if (process->owned)
		space_release(process->owned);
	process->owned = space;
	process->mark = process->version;
	return 0;
}

/* Reads up to the next sample, and sets input->read to its stack without the user frames. */
static int read_sample(struct unspool_input *input, struct space **space,
		       struct unspool_error *error)
{
	struct event *event = &input->event;
	uint32_t flags = input->session->flags;
	int status;

	while ((status = reader_next(input->reader, event, error)) > 0 &&
	       event->kind != EVENT_SAMPLE)
		TRY(follow(input, event, error));
	if (status <= 0)
		return status;
	if (!input->reader->pool)
		sample_prefetch(&event->sample);

	const struct thread *thread = tasks_thread(&input->tasks, event->pid, event->tid);

	if (!thread)
		return fail_memory(error);
	TRY(update_space(input, thread->process, error));
	*space = thread->process->owned;
	input->frames.list.count = 0;
	if (!(flags & UNSPOOL_NO_FRAMES))
		TRY(symbolize_kernel((flags & UNSPOOL_NO_SYMBOLS) ? NULL : &input->kernel,
				     event->sample.kernel_chain, &input->frames, error));
	input->read = (struct unspool_stack){
		.sample = &event->sample,
		.index = input->samples_read++,
		.comm = thread->name,
		.frames = input->frames.list.items,
		.frame_count = input->frames.list.count,
	};
	return 1;
}

static bool finder_is_full(const struct unspool_input *input)
{
	return catalog_finder_is_full(&input->session->catalog, input->spaces.finder);
}

/* These two return 1 and set input->stack and input->current, or 0 at the end. */

static int next_alone(struct unspool_input *input, struct unspool_error *error)
{
	struct space *space;
	int status = read_sample(input, &space, error);

	if (status <= 0)
		return status;
	if (finder_is_full(input))
		TRY(spaces_renew_finder(&input->spaces, error));
	input->current = (struct walked){space, &input->event.sample, NULL};
	if (!(input->session->flags & UNSPOOL_NO_FRAMES))
		TRY(unwinder_run(input->unwinder, &input->runtimes, &input->current, &input->frames,
				 0, &input->read, error));
	input->read.frames = input->frames.list.items;
	input->stack = &input->read;
	return 1;
}

static void queue_sample(struct unspool_input *input)
{
	struct space *space;
	int status = read_sample(input, &space, &input->failure);

	if (status > 0 &&
	    batches_add(&input->batches, input->reader, &input->read, space, &input->failure) == 0)
		return;
	input->ended = true;
	if (status == 0)
		input->failure.status = UNSPOOL_OK;
}

static int next_from_batches(struct unspool_input *input, struct unspool_error *error)
{
	const struct batch_item *item;
	int status;

	/* A full finder can be replaced only once the batches have run dry. */
	while (!input->ended && batches_have_room(&input->batches) && !finder_is_full(input))
		queue_sample(input);
	status = batches_take(&input->batches, &item, error);
	if (status == 0 && !input->ended) {
		TRY(spaces_renew_finder(&input->spaces, error));
		queue_sample(input);
		return next_from_batches(input, error);
	}
	if (status > 0) {
		input->stack = &item->stack;
		input->current = batch_item_walked(item);
	} else if (status == 0 && input->failure.status) {
		*error = input->failure;
		return error->status;
	}
	return status;
}

static void count_stop(struct unspool_input *input, const struct unspool_stack *stack)
{
	input->summary.stops[stack->stop]++;

	size_t count = stack->frame_count;

	while (count && stack->frames[count - 1].method == UNSPOOL_METHOD_RUNTIME)
		count--;
	if (count && stack->stop == UNSPOOL_STOP_NO_RULE)
		gaps_count_dead_end(&input->gaps, input->current.space, &stack->frames[count - 1]);
	if (stack->stop != UNSPOOL_STOP_MODULE_MISSING &&
	    stack->stop != UNSPOOL_STOP_MODULE_MISMATCH)
		return;

	const struct unspool_map *map = count ? stack->frames[count - 1].map : NULL;
	const struct region *region = map ? space_region(input->current.space, map->start) : NULL;

	if (region && region->file)
		region->file->report->stacks_stopped++;
}

int unspool_next(struct unspool_input *input, const struct unspool_stack **stack,
		 struct unspool_error *error)
{
	bool unwinds = !(input->session->flags & UNSPOOL_NO_FRAMES);

	input->stack = NULL;

	int status = unwinds && input->reader->pool ? next_from_batches(input, error)
						    : next_alone(input, error);

	if (!input->stack)
		return status;
	input->summary.samples++;
	input->unreturned += input->stack->sample->unreturned;
	if (unwinds)
		count_stop(input, input->stack);
	if (unwinds && !(input->session->flags & UNSPOOL_NO_SYMBOLS) &&
	    !gaps_count(&input->gaps, input->current.space, input->stack))
		return fail_memory(error);
	*stack = input->stack;
	return 1;
}

int input_require_sample(const struct unspool_input *input, struct unspool_error *error)
{
	return input->stack
		       ? 0
		       : fail_usage(error, "there is no current sample: call unspool_next first");
}

int unspool_find_modules(struct unspool_input *input, struct unspool_error *error)
{
	return spaces_find_all_modules(&input->spaces, error);
}

uint64_t unspool_frame_count(const struct unspool_input *input, bool only_named)
{
	return input->gaps.frames - (only_named ? input->gaps.unnamed : 0);
}

static int gather_notes(struct unspool_input *input, struct unspool_error *error)
{
	input->notes.size = 0;
	TRY_RUNTIMES(&input->runtimes, add_notes, &input->notes, error);
	gaps_add_notes(&input->gaps, &input->notes);
	if (input->unreturned)
		buffer_printf(&input->notes, "%" PRIu64 " timed call%s never returned%c",
			      input->unreturned, plural(input->unreturned), 0);
	if (input->inspection.asked && !input->inspection.answered)
		buffer_add_string(&input->notes,
				  "no frame has DWARF for its variables; build with -g, and name "
				  "the unstripped programs with --binaries");
	return 0;
}

const char *unspool_note(struct unspool_input *input, size_t index)
{
	struct unspool_error ignored;

	if (gather_notes(input, &ignored) < 0)
		return NULL;

	struct cursor notes = cursor_over(input->notes.data, input->notes.size);
	const char *note = cursor_string(&notes);

	for (; index && !notes.failed; index--)
		note = cursor_string(&notes);
	return notes.failed ? NULL : note;
}

const char *unspool_command(const struct unspool_input *input)
{
	return input->reader->recording.command;
}

const struct unspool_ending *unspool_ending(const struct unspool_input *input)
{
	return &input->reader->recording.ending;
}

const struct unspool_summary *unspool_summarize(struct unspool_input *input)
{
	const struct reader *reader = input->reader;
	struct unspool_summary *summary = &input->summary;

	spaces_update_reports(&input->spaces);
	summary->name = reader->name;
	summary->format = reader->format->name;
	summary->format_version = reader->version;
	summary->arch = machine_name(reader->recording.machine);
	summary->kernel_release = reader->recording.kernel_release;
	summary->host = reader->recording.host;
	summary->recorder = reader->recording.recorder;
	summary->page_size = reader->recording.page_size;
	summary->clock_base_ns = reader->recording.clock_base_ns;
	summary->progress = reader->progress;
	summary->damaged = reader->damaged;
	summary->warnings = reader->warnings.items;
	summary->warning_count = reader->warnings.count;
	summary->modules = (const struct unspool_module *const *)input->spaces.reports.items;
	summary->module_count = input->spaces.reports.count;
	return summary;
}
