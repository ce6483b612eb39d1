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
	input->lost_maps = (struct lost_maps){.reader = reader, .tasks = &input->tasks};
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
	name_coverage_free(&input->names);
	runtimes_close(&input->runtimes);
	lost_maps_free(&input->lost_maps);
	tasks_free(&input->tasks);
	spaces_free(&input->spaces);
	kernel_symbols_free(&input->kernel);
	reader_close(input->reader);
	if (input->unwinder)
		session_return_unwinder(input->session, input->unwinder);
	buffer_free(&input->explanation);
	buffer_free(&input->notes);
	owned_stack_free(&input->second);
	owned_stack_free(&input->read);
	free(input->origin.frames.items);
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
	lost_maps_follow(&input->lost_maps, event);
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

	TRY(lost_maps_mark(&input->lost_maps, process, error));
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

/* Reads up to the next sample, and sets input->read to its stack without the user steps. */
static int read_sample(struct unspool_input *input, struct space **space,
		       struct unspool_error *error)
{
	struct event *event = &input->event;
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
	input->read.stack = (struct unspool_stack){.sample = &event->sample,
						   .index = input->samples_read++,
						   .comm = thread->name,
						   .origin = &input->origin};
	TRY(unwinder_start(input->unwinder, *space, &input->kernel, &input->read, error));
	return owned_stack_complete(&input->read, *space, false);
}

/* These two return 1 and set input->stack and its space, or 0 at the end. */

static int next_alone(struct unspool_input *input, struct unspool_error *error)
{
	struct space *space;

	if (spaces_are_full(&input->spaces))
		TRY(spaces_renew_finder(&input->spaces, error));

	int status = read_sample(input, &space, error);

	if (status <= 0)
		return status;
	if (!(input->session->flags & UNSPOOL_NO_FRAMES))
		TRY(unwinder_run(input->unwinder, input->session->engine, space, &input->read,
				 error));
	input->stack = &input->read.stack;
	input->origin.space = space;
	return 1;
}

static void queue_sample(struct unspool_input *input)
{
	struct space *space;
	int status = read_sample(input, &space, &input->failure);

	if (status > 0 && batches_add(&input->batches, input->reader, &input->read.stack, space,
				      &input->failure) == 0)
		return;
	input->ended = true;
	if (status == 0)
		input->failure.status = UNSPOOL_OK;
}

static int next_from_batches(struct unspool_input *input, struct unspool_error *error)
{
	const struct batch_item *item;
	int status;

	/* Full caches can be replaced only once the batches have run dry. */
	while (!input->ended && batches_have_room(&input->batches) &&
	       !spaces_are_full(&input->spaces))
		queue_sample(input);
	status = batches_take(&input->batches, &item, error);
	if (status == 0 && !input->ended) {
		TRY(spaces_renew_finder(&input->spaces, error));
		queue_sample(input);
		return next_from_batches(input, error);
	}
	if (status > 0) {
		input->stack = &item->owned.stack;
		input->origin.space = item->space;
	} else if (status == 0 && input->failure.status) {
		*error = input->failure;
		return error->status;
	}
	return status;
}

static void count_stop(struct unspool_input *input, const struct unspool_stack *stack)
{
	input->summary.stops[stack->stop]++;

	size_t count = stack->step_count;

	while (count && stack->steps[count - 1].method == UNSPOOL_METHOD_RUNTIME)
		count--;
	if (!count || stack->stop == UNSPOOL_STOP_ROOT)
		return;

	const struct unspool_step *last = &stack->steps[count - 1];
	const struct space *space = input->origin.space;

	if (stack->stop == UNSPOOL_STOP_NO_RULE)
		name_coverage_count_dead_end(&input->names, space, last);
	if (stack->stop != UNSPOOL_STOP_MODULE_MISSING &&
	    stack->stop != UNSPOOL_STOP_MODULE_MISMATCH)
		return;

	const struct region *region = space_region(space, last->pc - !last->exact);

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
	    !name_coverage_count(&input->names, input->origin.space, input->stack))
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
	return input->names.frames - (only_named ? input->names.unnamed : 0);
}

static int gather_notes(struct unspool_input *input, struct unspool_error *error)
{
	input->notes.size = 0;
	TRY_RUNTIMES(&input->runtimes, add_notes, &input->notes, error);
	name_coverage_add_notes(&input->names, &input->notes);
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
