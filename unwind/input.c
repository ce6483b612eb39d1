/* Follows a recording's events, and turns each of its samples into a stack. */
#include "formats/maps.h"
#include "formats/tasks.h"
#include "unwind/symbolize.h"
#include "unwind/walk.h"

struct unspool_input {
	struct unspool *session;
	struct reader *reader;
	struct tasks
		tasks; /* each process owns its space, and is marked with that space's version */
	struct spaces spaces;
	struct kernel_symbols kernel;
	struct unspool_summary summary;

	struct event event;
	struct trace trace;
	struct frames frames;
	struct unspool_stack stack;
	struct rule_cache rules;
	struct site_cache sites;
};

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
	free(input->trace.frames.items);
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
	if (event->kind == EVENT_MAP && event->map.executable &&
	    !maps_is_anonymous(event->map.path) && !spaces_add_file(&input->spaces, &event->map))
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

static int unwind(struct unspool_input *input, struct process *process, struct unspool_stack *stack,
		  struct unspool_error *error)
{
	const struct space *space = current_space(input, process);
	bool named = !(input->session->flags & UNSPOOL_NO_SYMBOLS);

	if (!space)
		return fail_memory(error);
	input->frames.list.count = 0;
	TRY(walk_sample(&input->rules, space, stack->sample, NULL, &input->trace, error));
	TRY(symbolize_kernel(named ? &input->kernel : NULL, stack->sample->kernel_chain,
			     &input->frames, error));
	TRY(symbolize_trace(&input->sites, space, &input->trace, &input->frames, error));
	stack->frames = input->frames.list.items;
	stack->frame_count = input->frames.list.count;
	stack->key = stack->stop = input->trace.stop;
	vector_for_each (frame, &input->frames.list)
		stack->key = hash_mix(stack->key, frame->key);
	input->summary.stops[stack->stop]++;
	blame_module(space, &input->trace);
	return 0;
}

int unspool_next(struct unspool_input *input, const struct unspool_stack **stack,
		 struct unspool_error *error)
{
	struct event *event = &input->event;
	int status;

	while ((status = input->reader->format->next(input->reader, event, error)) > 0 &&
	       event->kind != EVENT_SAMPLE)
		TRY(follow(input, event, error));
	if (status <= 0)
		return status;

	const struct thread *thread = tasks_thread(&input->tasks, event->pid, event->tid);

	if (!thread)
		return fail_memory(error);
	input->stack = (struct unspool_stack){
		.sample = &event->sample, .index = input->summary.samples++, .comm = thread->name};
	if (!(input->session->flags & UNSPOOL_NO_FRAMES))
		TRY(unwind(input, thread->process, &input->stack, error));
	*stack = &input->stack;
	return 1;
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
	summary->damaged = reader->damaged;
	summary->warnings = reader->warnings.items;
	summary->warning_count = reader->warnings.count;
	summary->modules = (const struct unspool_module *const *)input->spaces.reports.items;
	summary->module_count = input->spaces.reports.count;
	return summary;
}
