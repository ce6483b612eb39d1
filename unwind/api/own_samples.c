/* A caller's own maps and samples: a process unwinds them, and a writer stores them. */
#include "formats/recording/maps.h"
#include "formats/spool/writer.h"
#include "unwind/api/origin.h"
#include "unwind/pack/attachments.h"
#include "unwind/pack/trim.h"

/* Leaves room in a chunk for the samples before it, and for its maps. */
#define SAMPLE_LIMIT (SPOOL_CHUNK_LIMIT / 2)
#define SPAN_HEADER_SIZE 16
#define CHAIN_FRAME_SIZE 24

/* As a reader would have. */
static int check_sample(const struct unspool_sample *sample, struct unspool_error *error)
{
	const struct unspool_registers *registers = &sample->registers;
	uint64_t floor = 0;

	if (registers->layout > UNSPOOL_REGISTERS_NAMED ||
	    (registers->layout == UNSPOOL_REGISTERS_NAMED && !registers->names))
		return fail_usage(error,
				  "the sample's registers have no known layout, or no names");
	if ((unsigned)sample->kind >= UNSPOOL_EVENT_KIND_COUNT ||
	    (unsigned)sample->unit > UNSPOOL_UNIT_AMOUNT ||
	    (sample->has_returned && sample->unreturned))
		return fail_usage(error,
				  "the sample has no known kind or unit, or its call both did "
				  "and did not return");
	for (size_t i = 0; i < sample->span_count; i++) {
		const struct unspool_span *span = &sample->spans[i];

		if (span->address < floor || !range_fits(span->address, span->size, UINT64_MAX))
			return fail_usage(error,
					  "span %zu of the sample overlaps or precedes the one "
					  "before it; sort them by address",
					  i);
		floor = span->address + span->size;
	}
	return 0;
}

static int make_map_event(uint32_t pid, const struct unspool_map *map, struct event *event,
			  struct unspool_error *error)
{
	*event = (struct event){.kind = EVENT_MAP, .pid = pid, .tid = pid, .map = *map};
	event->map.path = map->path ?: "";
	if (map->end <= map->start || map->id.size > sizeof(map->id.bytes))
		return fail_usage(error,
				  "the map of \"%s\" ends before it starts, or its ID is too long",
				  event->map.path);
	return 0;
}

struct unspool_process {
	struct unspool_origin origin;
	struct space *space;
	uint64_t sample_count;
};

/* The maps may come in any order, and later ones replace what they overlap. */
static int make_space(struct unspool_process *process, const struct unspool_map *maps, size_t count,
		      struct unspool_error *error)
{
	const struct thread *thread = tasks_thread(&process->origin.tasks, 0, 0);
	struct event event;

	TRY_ALLOC(thread, error);
	for (size_t i = 0; i < count; i++) {
		TRY(make_map_event(0, &maps[i], &event, error));
		TRY(tasks_apply(&process->origin.tasks, &event, error));
	}
	TRY(spaces_get(&process->origin.spaces, thread->process, &process->space, error));
	thread->process->owned = process->space;
	return 0;
}

int unspool_process_new(struct unspool *session, const struct unspool_map *maps, size_t count,
			struct unspool_process **result, struct unspool_error *error)
{
	struct unspool_process *process = calloc(1, sizeof(*process));

	*result = NULL;
	TRY_ALLOC(process, error);

	int status = origin_open(&process->origin, session, NULL, error)
			     ?: make_space(process, maps, count, error);

	if (status < 0)
		unspool_process_free(process);
	else
		*result = process;
	return status;
}

int unspool_unwind(struct unspool_process *process, const struct unspool_sample *sample,
		   const struct unspool_stack **stack, struct unspool_error *error)
{
	struct unspool_origin *origin = &process->origin;

	origin->stack.sample = NULL;
	TRY(check_sample(sample, error));
	if (spaces_are_full(&origin->spaces))
		TRY(spaces_renew_finder(&origin->spaces, error));
	origin->made.stack = (struct unspool_stack){
		.sample = sample, .index = process->sample_count++, .origin = origin};
	TRY(unwinder_start(origin->unwinder, process->space, NULL, &origin->made, error));
	TRY(unwinder_run(origin->unwinder, origin->session->engine, process->space, &origin->made,
			 error));
	*stack = origin_hand_out(origin, &origin->made.stack, process->space);
	return 0;
}

void unspool_process_free(struct unspool_process *process)
{
	if (process)
		origin_close(&process->origin);
	free(process);
}

struct unspool_writer {
	struct unspool *session;
	struct recording recording;
	struct attachments attachments;
	struct spool_writer *spool;
	struct trimmed trimmed;
	uint64_t time_ns;
};

int unspool_writer_new(struct unspool *session, int fd, uint16_t machine,
		       const struct unspool_pack_options *given, struct unspool_writer **result,
		       struct unspool_error *error)
{
	struct unspool_pack_options options = {0};

	*result = NULL;
	TRY(options_copy(&options, sizeof(options), given, error));
	if (options.trim)
		return fail_usage(error, "only a packer can trim");

	struct unspool_writer *writer = calloc(1, sizeof(*writer));

	TRY_ALLOC(writer, error);
	writer->session = session;
	writer->recording =
		(struct recording){.machine = machine, .recorder = "libunspool " UNSPOOL_VERSION};

	int status = attachments_open(&writer->attachments, fd, &options, error)
			     ?: spool_writer_new(writer->attachments.file, &writer->recording, 0,
						 &writer->spool, error);

	if (status < 0)
		unspool_writer_free(writer);
	else
		*result = writer;
	return status;
}

static int add_event(struct unspool_writer *writer, struct event event, struct unspool_error *error)
{
	event.time_ns = writer->time_ns;
	return spool_writer_add(writer->spool, &event, error);
}

/* Gives the map its file's ID, and sends the file along. One that isn't found is left for the
 * reader to find. */
static int add_file(struct unspool_writer *writer, struct finder *finder, struct unspool_map *map,
		    struct unspool_error *error)
{
	const struct finding *finding;

	if (!map->executable || maps_is_anonymous(map->path))
		return 0;
	TRY(finder_find(finder, NULL, map, &finding, error));
	if (!finding->module)
		return 0;
	map->id = finding->report.found_id;
	map->elf_offset = finding->elf_offset;
	return attachments_add_module(&writer->attachments, finding, error);
}

static int add_maps(struct unspool_writer *writer, struct finder *finder, uint32_t pid,
		    const struct unspool_map *maps, size_t count, struct unspool_error *error)
{
	struct event event = {.kind = EVENT_RESET, .pid = pid, .tid = pid}, checked;

	/* A bad map must not cost the process those that it has. */
	for (size_t i = 0; i < count; i++)
		TRY(make_map_event(pid, &maps[i], &checked, error));
	TRY(add_event(writer, event, error));
	for (size_t i = 0; i < count; i++) {
		TRY(make_map_event(pid, &maps[i], &event, error));
		TRY(add_file(writer, finder, &event.map, error));
		TRY(add_event(writer, event, error));
	}
	return 0;
}

int unspool_writer_set_maps(struct unspool_writer *writer, uint32_t pid,
			    const struct unspool_map *maps, size_t count,
			    struct unspool_error *error)
{
	struct finder *finder = catalog_hold_finder(&writer->session->catalog);
	int status =
		finder ? add_maps(writer, finder, pid, maps, count, error) : fail_memory(error);

	catalog_release_finder(&writer->session->catalog, finder);
	return status;
}

int unspool_writer_set_name(struct unspool_writer *writer, uint32_t pid, uint32_t tid,
			    const char *name, struct unspool_error *error)
{
	return add_event(
		writer,
		(struct event){.kind = EVENT_NAME, .pid = pid, .tid = tid, .name = name ?: ""},
		error);
}

/* A reader would take a larger sample for damage, and drop its neighbours with it. */
static bool fits_in_chunk(const struct unspool_sample *sample)
{
	const struct unspool_words words[] = {sample->registers.values, sample->vectors,
					      sample->kernel_chain, sample->user_chain,
					      sample->arguments};
	uint64_t size = strlen(sample->event ?: "") +
			CHAIN_FRAME_SIZE * (sample->chain ? sample->chain->count : 0);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		size += 8 * MIN(words[i].count, SAMPLE_LIMIT);
	if (sample->span_count > SPOOL_SPAN_LIMIT || sample->string_count > SPOOL_STRING_LIMIT)
		return false;
	for (size_t i = 0; i < sample->string_count; i++)
		size += strlen(sample->strings[i].text ?: "");
	for (size_t i = 0; i < sample->span_count; i++)
		size += SPAN_HEADER_SIZE + MIN(sample->spans[i].size, SAMPLE_LIMIT);
	return size <= SAMPLE_LIMIT;
}

int unspool_writer_add(struct unspool_writer *writer, const struct unspool_sample *sample,
		       struct unspool_error *error)
{
	TRY(check_sample(sample, error));
	if (sample->machine != writer->recording.machine)
		return fail_usage(error, "the sample is of another machine than the file");
	if (sample->time_ns < writer->time_ns)
		return fail_usage(error, "the sample is earlier than the one before it");
	if (!fits_in_chunk(sample))
		return fail_usage(error,
				  "a sample in a spool file holds at most %d MiB and %d strings",
				  (int)(SAMPLE_LIMIT / MIB), SPOOL_STRING_LIMIT);
	writer->time_ns = sample->time_ns;
	TRY(trim_environment(&writer->trimmed, sample, error));
	return add_event(writer,
			 (struct event){.kind = EVENT_SAMPLE,
					.pid = sample->pid,
					.tid = sample->tid,
					.sample = writer->trimmed.sample},
			 error);
}

int unspool_writer_finish(struct unspool_writer *writer, struct unspool_error *error)
{
	return spool_writer_finish(writer->spool, error);
}

void unspool_writer_free(struct unspool_writer *writer)
{
	if (!writer)
		return;
	spool_writer_free(writer->spool);
	attachments_free(&writer->attachments);
	trimmed_free(&writer->trimmed);
	free(writer);
}
