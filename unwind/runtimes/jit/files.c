#include "unwind/runtimes/jit/files.h"

#include "formats/in/reader.h"
#include "formats/recording/jitdump.h"
#include "unwind/modules/search_path.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>

/* Pids are reused, so a file at the recorded path needn't be the recorded process's. */
static bool may_use_host_file(const struct reader *reader, const char *path)
{
	const char *host = reader->recording.host;
	struct utsname names;
	struct statx file;
	struct stat input;

	if (reader->format->carries_jit_names || reader->paths_are_relative)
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

static int load_from_disk(const struct runtime_input *input, const char *recorded,
			  struct blob *content, struct unspool_error *error)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};
	struct search_path *search = input->search;
	struct unspool_map map = {.path = recorded};

	pthread_mutex_lock(&search->lock);

	int status = search_path_binaries(search, &map, &candidates, error);

	pthread_mutex_unlock(&search->lock);
	for (size_t i = 0; !status && i < candidates.paths.count; i++) {
		const char *path = candidates.paths.items[i];
		/* The recorded path comes last, unless the user's own folders lead to it too. */
		bool on_host = i + 1 == candidates.paths.count && strcmp(path, recorded) == 0;

		if (!on_host || may_use_host_file(input->reader, path))
			status = load_path(path, content, error);
	}
	return MIN(status, 0);
}

int jit_load_file(const struct runtime_input *input, const struct attachment_key *key,
		  const char *jitdump, struct blob *content, struct unspool_error *error)
{
	const struct reader *reader = input->reader;
	const struct file_request request = {.key = *key};
	char map_path[32];
	const char *recorded = key->kind == ATTACHMENT_JITDUMP	  ? jitdump
			       : key->kind == ATTACHMENT_PERF_MAP ? map_path
								  : NULL;

	snprintf(map_path, sizeof(map_path), "/tmp/perf-%u.map", key->pid);
	if (!reader->format->find_file || !reader->format->find_file(reader, &request))
		return recorded ? load_from_disk(input, recorded, content, error) : 0;
	if (reader->format->load_file(reader, &request, content, error) < 0 &&
	    error_is_fatal(error))
		return error->status;
	return 0;
}
