/* Names for generated code. They depend on the process and the time, and not just the address. */
#include "unwind/runtimes/jit/files.h"
#include "unwind/runtimes/jit/jit_rules.h"
#include "unwind/space/space.h"
#include "unwind/walk/trace.h"

/* How far a pid has come towards sharing a perf map. Only the recorder keeps them apart. */
enum pid_state {
	PID_SAMPLED = 1,
	PID_REPLACED,
};

struct jit {
	struct runtime_input input;
	struct table pids;	/* sampled with generated code */
	pthread_mutex_t lock;	/* for the rest */
	struct table processes; /* each read on first need */
	struct jit_rules rules;
	_Atomic bool has_skipped_callers;
};

struct jit_process {
	struct jit_table dump, map, copies;
	struct blob dump_file, copies_file;
};

static int load_process(struct jit *jit, const struct space *space, uint32_t pid,
			struct jit_process *process, struct unspool_error *error)
{
	CLEANUP(blob_free) struct blob map = {0};
	struct blob *dump = &process->dump_file, *copies = &process->copies_file;
	struct attachment_key key = jit_attachment_key(ATTACHMENT_JITDUMP, pid, space->generation);

	TRY(jit_load_file(&jit->input, &key, space->jitdump, dump, error));
	key.kind = ATTACHMENT_CODE;
	TRY(jit_load_file(&jit->input, &key, NULL, copies, error));
	key.kind = ATTACHMENT_PERF_MAP;
	TRY(jit_load_file(&jit->input, &key, space->jitdump, &map, error));
	TRY(jitdump_parse(&process->dump, cursor_over(dump->data, dump->size), error));
	TRY(jitdump_parse(&process->copies, cursor_over(copies->data, copies->size), error));
	return perf_map_parse(&process->map, cursor_over(map.data, map.size), error);
}

static void free_process(struct jit_process *process)
{
	jit_table_free(&process->dump);
	jit_table_free(&process->map);
	jit_table_free(&process->copies);
	blob_free(&process->dump_file);
	blob_free(&process->copies_file);
	free(process);
}

static struct jit_process *add_process(struct jit *jit, const struct space *space, uint32_t pid,
				       uint64_t key, struct unspool_error *error)
{
	struct jit_process *process = calloc(1, sizeof(*process));
	int status = process ? load_process(jit, space, pid, process, error) : fail_memory(error);

	if (!status && !table_put(&jit->processes, key, process))
		status = fail_memory(error);
	if (status && process)
		free_process(process);
	return status ? NULL : process;
}

/* NULL on failure. */
static const struct jit_process *find_process(struct jit *jit, const struct space *space,
					      uint32_t pid, struct unspool_error *error)
{
	uint64_t key = hash_text(hash_mix(hash_mix(0, pid), space->generation), space->jitdump);

	pthread_mutex_lock(&jit->lock);

	const struct jit_process *process =
		table_get(&jit->processes, key) ?: add_process(jit, space, pid, key, error);

	pthread_mutex_unlock(&jit->lock);
	return process;
}

static int find_generated_rule(void *state, const struct walked *walked, struct place place,
			       const struct rule **rule, struct unspool_error *error)
{
	struct jit *jit = state;
	const struct unspool_sample *sample = walked->sample;
	const struct jit_process *process = find_process(jit, walked->space, sample->pid, error);
	int status = process ? 0 : error->status;

	for (int i = 0; process && i < 2 && !status && !*rule; i++) {
		const struct jit_code *code =
			jit_table_find(i ? &process->copies : &process->dump,
				       place_instruction(place), sample->time_ns);

		if (!code || (!cursor_left(&code->bytes) && !cursor_left(&code->unwinding)))
			continue;
		pthread_mutex_lock(&jit->lock);
		status = jit_rules_find(&jit->rules, machine_of_sample(sample), code, place, rule,
					error);
		pthread_mutex_unlock(&jit->lock);
	}
	return status;
}

static bool name_frame(const struct jit_table *table, uint64_t address, uint64_t time_ns,
		       struct unspool_frame *frame)
{
	const struct jit_code *code = jit_table_find(table, address, time_ns);

	if (!code)
		return false;

	const struct jit_line *line = jit_table_line(table, code, address);

	frame->jit = true;
	frame->function = code->name;
	frame->function_offset = (uint32_t)(frame->pc - code->start);
	frame->key = hash_mix(hash_mix(frame->key, code->key), code->start);
	if (line) {
		frame->file = line->file;
		frame->line = line->line;
		frame->key = hash_text(hash_mix(frame->key, line->line), line->file);
	}
	return true;
}

static int add_frames(void *state, const struct walked *walked, struct trace *trace,
		      struct unspool_error *error)
{
	struct jit *jit = state;
	const struct space *space = walked->space;
	const struct unspool_sample *sample = walked->sample;
	const struct jit_process *process = NULL;

	if (!space->has_generated_code || (jit->input.flags & UNSPOOL_NO_SYMBOLS))
		return 0;
	for (size_t i = 0; i < trace->frames.count; i++) {
		const struct trace_frame *found = &trace->frames.items[i];
		const uint64_t address = found->pc - !found->exact;

		if (trace_named(trace, i)->has_address || !space_is_generated(space, address))
			continue;
		if (!process && !(process = find_process(jit, space, sample->pid, error)))
			return error->status;

		struct unspool_frame frame = *trace_named(trace, i);

		frame.pc = found->pc;
		if (!name_frame(&process->dump, address, sample->time_ns, &frame) &&
		    !name_frame(&process->map, address, sample->time_ns, &frame))
			continue;
		if (!vector_push(&trace->renamed, (struct added_frame){i, frame}))
			return fail_memory(error);
		if (frame.function && !jit->has_skipped_callers && strstr(frame.function, "OSR]"))
			jit->has_skipped_callers = true;
	}
	return 0;
}

static int follow(void *state, const struct event *event, struct unspool_error *error)
{
	struct jit *jit = state;

	if (event->kind == EVENT_FORK && event_starts_program(event) &&
	    table_get_number(&jit->pids, event->pid) &&
	    !table_put_number(&jit->pids, event->pid, PID_REPLACED))
		return fail_memory(error);
	return 0;
}

static int warn_of_reuse(struct jit *jit, uint32_t pid, struct unspool_error *error)
{
	struct attachment_key key = jit_attachment_key(ATTACHMENT_PERF_MAP, pid, 0);
	CLEANUP(blob_free) struct blob map = {0};

	table_remove(&jit->pids, pid);
	TRY(jit_load_file(&jit->input, &key, NULL, &map, error));
	if (map.size)
		reader_warn(jit->input.reader,
			    "several programs with generated code had the pid %u, and share one "
			    "perf map, so some may have another's names",
			    pid);
	return 0;
}

static int enter(void *state, const struct process *process, struct unspool_error *error)
{
	struct jit *jit = state;

	if (process->generation || !map_set_totals(&process->maps).has_jit_code)
		return 0;
	if (table_get_number(&jit->pids, process->pid) == PID_REPLACED)
		return warn_of_reuse(jit, process->pid, error);
	return table_put_number(&jit->pids, process->pid, PID_SAMPLED) ? 0 : fail_memory(error);
}

static int offer_file(const struct jit *jit, const struct space *space, struct attachment_key key,
		      const struct file_taker *taker, struct unspool_error *error)
{
	CLEANUP(blob_free) struct blob content = {0};
	int wanted = taker->wants(taker->context, &key, error);

	if (wanted <= 0)
		return wanted;
	TRY(jit_load_file(&jit->input, &key, space->jitdump, &content, error));
	return content.size ? taker->take(taker->context, &key, &content, error) : 0;
}

static int offer_files(void *jit, const struct space *space, uint32_t pid,
		       const struct file_taker *taker, struct unspool_error *error)
{
	static const enum attachment_kind kinds[] = {ATTACHMENT_PERF_MAP, ATTACHMENT_JITDUMP,
						     ATTACHMENT_CODE};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		TRY(offer_file(jit, space, jit_attachment_key(kinds[i], pid, space->generation),
			       taker, error));
	return 0;
}

/* Such code links its frame to the caller's, past the record of the method that it continues. */
static int add_notes(void *state, struct buffer *notes, struct unspool_error *error)
{
	const struct jit *jit = state;

	(void)error;
	if (jit->has_skipped_callers)
		buffer_add_string(
			notes,
			"stacks lack the caller of each method that .NET replaced while it ran "
			"(OSR); run it with DOTNET_TC_QuickJitForLoops=0");
	return 0;
}

static void *open_input(const struct runtime_input *input)
{
	struct jit *jit = malloc(sizeof(*jit));

	if (jit)
		*jit = (struct jit){.input = *input, .lock = PTHREAD_MUTEX_INITIALIZER};
	return jit;
}

static void close_input(void *state)
{
	struct jit *jit = state;

	table_for_each (slot, &jit->processes)
		free_process(slot->pointer);
	table_free(&jit->processes);
	table_free(&jit->pids);
	jit_rules_free(&jit->rules);
	free(jit);
}

const struct runtime jit_runtime = {
	.open = open_input,
	.close = close_input,
	.follow = follow,
	.enter = enter,
	.find_generated_rule = find_generated_rule,
	.add_frames = add_frames,
	.add_notes = add_notes,
	.offer_files = offer_files,
};
