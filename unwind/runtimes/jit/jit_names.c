#include "unwind/runtimes/jit/jit_names.h"

#include "formats/recording/jitdump.h"
#include "unwind/runtimes/jit/jit_table.h"
#include "unwind/space/space.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>

struct jit_process {
	struct jit_table dump, map;
};

/* Pids are reused, so a file at the recorded path needn't be the recorded process's. */
static bool may_use_host_file(const struct reader *reader, const char *path)
{
	const char *host = reader->recording.host;
	struct utsname names;
	struct statx file;
	struct stat input;

	if (reader->format == &spool_format || reader->paths_are_relative)
		return false;
	if (host && *host && uname(&names) == 0 && strcmp(host, names.nodename) != 0)
		return false;
	if (statx(AT_FDCWD, path, 0, STATX_BTIME, &file) < 0 || fstat(reader->fd, &input) < 0)
		return false;
	return !(file.stx_mask & STATX_BTIME) || file.stx_btime.tv_sec <= input.st_mtime + 1;
}

/* Returns whether the file could be read. It is copied, as its process may still be writing it. */
static int load_path(const char *path, struct blob *content, struct unspool_error *error)
{
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(path, &status, error);

	if (fd >= 0 && (uint64_t)status.st_size > JIT_FILE_LIMIT)
		return false;
	if (fd >= 0 && blob_allocate(content, (size_t)status.st_size, error) == 0 &&
	    file_read_at(fd, path, 0, content->data, content->size, error) == 0)
		return true;
	blob_free(content);
	return error_is_fatal(error) ? error->status : 0;
}

static int load_from_disk(const struct spaces *spaces, const char *recorded, struct blob *content,
			  struct unspool_error *error)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};
	struct search_path *search = &spaces->session->search;
	struct unspool_map map = {.path = recorded};

	pthread_mutex_lock(&search->lock);

	int status = search_path_binaries(search, &map, &candidates, error);

	pthread_mutex_unlock(&search->lock);
	for (size_t i = 0; !status && i < candidates.paths.count; i++) {
		const char *path = candidates.paths.items[i];
		/* The recorded path comes last, unless the user's own folders lead to it too. */
		bool on_host = i + 1 == candidates.paths.count && strcmp(path, recorded) == 0;

		if (!on_host || may_use_host_file(spaces->reader, path))
			status = load_path(path, content, error);
	}
	return MIN(status, 0);
}

int jit_load_file(const struct space *space, const struct attachment_key *key, struct blob *content,
		  struct unspool_error *error)
{
	const struct reader *reader = space->owner->reader;
	const struct file_request request = {.key = *key};
	char map_path[32];
	const char *recorded = key->kind == ATTACHMENT_JITDUMP ? space->jitdump : map_path;

	snprintf(map_path, sizeof(map_path), "/tmp/perf-%u.map", key->pid);
	if (!reader->format->find_file || !reader->format->find_file(reader, &request))
		return recorded ? load_from_disk(space->owner, recorded, content, error) : 0;
	if (reader->format->load_file(reader, &request, content, error) < 0 &&
	    error_is_fatal(error))
		return error->status;
	return 0;
}

static int load_process(const struct space *space, uint32_t pid, struct jit_process *process,
			struct unspool_error *error)
{
	CLEANUP(blob_free) struct blob dump = {0}, map = {0};
	struct attachment_key key = jit_attachment_key(ATTACHMENT_JITDUMP, pid, space->life);

	TRY(jit_load_file(space, &key, &dump, error));
	key.kind = ATTACHMENT_PERF_MAP;
	TRY(jit_load_file(space, &key, &map, error));
	TRY(jitdump_parse(&process->dump, cursor_over(dump.data, dump.size), error));
	return perf_map_parse(&process->map, cursor_over(map.data, map.size), error);
}

static void free_process(struct jit_process *process)
{
	jit_table_free(&process->dump);
	jit_table_free(&process->map);
	free(process);
}

static struct jit_process *add_process(const struct space *space, uint32_t pid, uint64_t key,
				       struct unspool_error *error)
{
	struct jit_process *process = calloc(1, sizeof(*process));
	int status = process ? load_process(space, pid, process, error) : fail_memory(error);

	if (!status && !table_put(&space->owner->jit.processes, key, process))
		status = fail_memory(error);
	if (status && process)
		free_process(process);
	return status ? NULL : process;
}

/* NULL on failure. */
static const struct jit_process *find_process(const struct space *space, uint32_t pid,
					      struct unspool_error *error)
{
	struct jit_names *names = &space->owner->jit;
	uint64_t key = hash_text(hash_mix(hash_mix(0, pid), space->life), space->jitdump);

	pthread_mutex_lock(&names->lock);

	const struct jit_process *process =
		table_get(&names->processes, key) ?: add_process(space, pid, key, error);

	pthread_mutex_unlock(&names->lock);
	return process;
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

int jit_name_frames(const struct space *space, const struct unspool_sample *sample,
		    const struct trace *trace, struct unspool_frame *frames,
		    struct unspool_error *error)
{
	const struct jit_process *process = NULL;

	if (!space->has_generated_code || !space->owner->reader ||
	    (space->owner->session->flags & UNSPOOL_NO_SYMBOLS))
		return 0;
	vector_for_each (found, &trace->frames) {
		while (frames->inlined)
			frames++;

		struct unspool_frame *frame = frames++;
		uint64_t address = found->pc - !found->exact;

		if (frame->has_address || !space_is_generated(space, address))
			continue;
		if (!process && !(process = find_process(space, sample->pid, error)))
			return error->status;
		if (!name_frame(&process->dump, address, sample->time_ns, frame))
			name_frame(&process->map, address, sample->time_ns, frame);
	}
	return 0;
}

void jit_names_free(struct jit_names *names)
{
	table_for_each (slot, &names->processes)
		free_process(slot->pointer);
	table_free(&names->processes);
}
