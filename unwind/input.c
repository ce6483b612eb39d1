/* Follows a recording's events, and turns each of its samples into a stack. */
#include "unwind/input.h"

#include "formats/maps.h"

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
	input->spaces.session = session;
	input->spaces.reader = reader;
	*result = input;
	return 0;
}

void unspool_close(struct unspool_input *input)
{
	if (!input)
		return;
	tasks_free(&input->tasks);
	spaces_free(&input->spaces);
	kernel_symbols_free(&input->kernel);
	reader_close(input->reader);
	unwinder_free(&input->unwinder);
	buffer_free(&input->explanation);
	free(input->second_frames.list.items);
	free(input->frames.list.items);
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
		*losses[event->loss.kind] += event->loss.count;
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

static struct space *current_space(struct unspool_input *input, struct process *process)
{
	if (process->mark == process->version)
		return process->owned;

	struct space *space = spaces_get(&input->spaces, process->maps.items, process->maps.count);

	if (!space)
		return NULL;
	if (process->owned)
		space_release(process->owned);
	process->owned = space;
	process->mark = process->version;
	return space;
}

static void blame_module(const struct space *space, const struct trace *trace)
{
	if (trace->stop != UNSPOOL_STOP_MODULE_MISSING &&
	    trace->stop != UNSPOOL_STOP_MODULE_MISMATCH)
		return;

	const struct trace_frame *last = &trace->frames.items[trace->frames.count - 1];
	const struct region *region = space_region(space, last->pc - !last->exact);

	if (region && region->file)
		region->file->report->stacks_stopped++;
}

static int unwind(struct unspool_input *input, struct unspool_stack *stack,
		  struct unspool_error *error)
{
	bool named = !(input->session->flags & UNSPOOL_NO_SYMBOLS);

	input->frames.list.count = 0;
	TRY(symbolize_kernel(named ? &input->kernel : NULL, stack->sample->kernel_chain,
			     &input->frames, error));
	TRY(unwinder_run(&input->unwinder, input->space, &input->frames, 0, stack, error));
	stack->frames = input->frames.list.items;
	input->summary.stops[stack->stop]++;
	blame_module(input->space, &input->unwinder.trace);
	return 0;
}

int unspool_next(struct unspool_input *input, const struct unspool_stack **stack,
		 struct unspool_error *error)
{
	struct event *event = &input->event;
	int status;

	input->space = NULL;
	while ((status = input->reader->format->next(input->reader, event, error)) > 0 &&
	       event->kind != EVENT_SAMPLE)
		TRY(follow(input, event, error));
	if (status <= 0)
		return status;

	const struct thread *thread = tasks_thread(&input->tasks, event->pid, event->tid);

	input->space = thread ? current_space(input, thread->process) : NULL;
	if (!input->space)
		return fail_memory(error);
	input->stack = (struct unspool_stack){
		.sample = &event->sample, .index = input->summary.samples++, .comm = thread->name};
	if (!(input->session->flags & UNSPOOL_NO_FRAMES))
		TRY(unwind(input, &input->stack, error));
	*stack = &input->stack;
	return 1;
}

int input_require_sample(const struct unspool_input *input, struct unspool_error *error)
{
	return input->space
		       ? 0
		       : fail_usage(error, "there is no current sample: call unspool_next first");
}

int unspool_find_modules(struct unspool_input *input, struct unspool_error *error)
{
	return spaces_find_all_modules(&input->spaces, error);
}

const struct unspool_summary *unspool_summarize(struct unspool_input *input)
{
	const struct reader *reader = input->reader;
	struct unspool_summary *summary = &input->summary;

	spaces_update_reports(&input->spaces);
	summary->name = reader->name;
	summary->format = reader->format->name;
	summary->format_version = reader->version;
	summary->arch = arch_machine_name(reader->recording.machine);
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
