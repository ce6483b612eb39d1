/* Fails each allocation in turn. The sanitizer run adds the check that nothing leaks. */
#include "formats/base/file.h"
#include "unwind/analysis/exporter.h"
#include "unwind/unspool.h"

/* cmocka has a macro of the same name. */
#undef fail

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

/* The allocation that brings this to zero fails. */
static long countdown;

/* tests.mk links with --wrap for each of these. */
#define FAILING(name, failure, parameters, ...)                \
	void *real_##name parameters __asm__("__real_" #name); \
	void *wrap_##name parameters __asm__("__wrap_" #name); \
	void *wrap_##name parameters                           \
	{                                                      \
		if (--countdown)                               \
			return real_##name(__VA_ARGS__);       \
		errno = ENOMEM;                                \
		return failure;                                \
	}

FAILING(malloc, NULL, (size_t size), size)
FAILING(calloc, NULL, (size_t count, size_t size), count, size)
FAILING(realloc, NULL, (void *old, size_t size), old, size)
FAILING(reallocarray, NULL, (void *old, size_t count, size_t size), old, count, size)
FAILING(strdup, NULL, (const char *text), text)
FAILING(strndup, NULL, (const char *text, size_t size), text, size)
FAILING(mremap, MAP_FAILED, (void *old, size_t size, size_t wanted, int flags), old, size, wanted,
	flags)
FAILING(mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd, off_t offset), at,
	size, access, flags, fd, offset)

struct job {
	int (*write)(const struct job *job, struct unspool_error *error);
	const char *path, *format;
	uint32_t flags;
	bool trim;

	struct unspool *session;
	struct unspool_input *input;
	int fd;
};

static int print(const struct job *job, struct unspool_error *error)
{
	struct output output = {.fd = job->fd, .name = "out"};
	CLEANUP(exporter_free)
	struct exporter exporter = {
		.sink = {.format = sink_format_named(job->format), .output = &output}};
	const struct unspool_stack *stack;
	int status;

	TRY(exporter_begin(&exporter, error));
	while ((status = unspool_next(job->input, &stack, error)) > 0)
		TRY(exporter_add(&exporter, stack, error));
	return status ?: exporter_finish(&exporter, error);
}

static void packer_free(struct unspool_packer **packer)
{
	unspool_packer_free(*packer);
}

static int pack(const struct job *job, struct unspool_error *error)
{
	struct unspool_pack_options options = {.size = sizeof(options), .trim = job->trim};
	CLEANUP(packer_free) struct unspool_packer *packer = NULL;
	const struct unspool_stack *stack;
	int status;

	TRY(unspool_packer_new(job->input, job->fd, &options, &packer, error));
	while ((status = unspool_next(job->input, &stack, error)) > 0)
		TRY(unspool_packer_add(packer, error));
	return status ?: unspool_packer_finish(packer, error);
}

static void writer_free(struct unspool_writer **writer)
{
	unspool_writer_free(*writer);
}

static int rewrite_one(const struct job *job, struct unspool_error *error)
{
	CLEANUP(writer_free) struct unspool_writer *writer = NULL;
	const struct unspool_stack *stack;

	TRY(unspool_next(job->input, &stack, error));

	const struct unspool_sample *sample = stack->sample;

	TRY(unspool_writer_new(job->session, job->fd, sample->machine, NULL, &writer, error));
	TRY(unspool_writer_set_maps(writer, sample->pid, stack->frames[0].map, 1, error));
	TRY(unspool_writer_set_name(writer, sample->pid, sample->tid, "name", error));
	TRY(unspool_writer_add(writer, sample, error));
	return unspool_writer_finish(writer, error);
}

/* Returns 1 if the job makes too few allocations for the one named to fail. */
static int run(struct job job, long failing, struct buffer *output, struct unspool_error *error)
{
	const char *const binaries[] = {"testdata/binaries", "testdata/snapshot", NULL};
	struct unspool_options options = {.size = sizeof(options),
					  .flags = job.flags | UNSPOOL_IGNORE_HOST,
					  .binaries = binaries};
	AUTO_CLOSE int fd = memfd_create("out", 0);
	struct unspool_error ignored;

	job.fd = fd;
	countdown = failing;

	int status = unspool_new(&options, &job.session, error)
			     ?: unspool_open(job.session, job.path, &job.input, error)
				?: job.write(&job, error);

	unspool_close(job.input);
	unspool_free(job.session);

	long left = countdown;

	countdown = 0;
	output->size = 0;
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_int_equal(file_read_all(fd, "out", 64 * MIB, output, &ignored), 0);
	return left > 0 ? 1 : status;
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 256; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void fail_each_allocation(void **state)
{
	const struct job *job = *state;
	CLEANUP(buffer_free) struct buffer right = {0};
	CLEANUP(buffer_free) struct buffer output = {0};
	int descriptors = count_descriptors(), refusals = 0, status;
	struct unspool_error error;

	assert_int_equal(run(*job, 0, &right, &error), 0);
	assert_true(right.size > 0);
	for (long i = 1; (status = run(*job, i, &output, &error)) <= 0; i++) {
		if (status && !strstr(error.message, "memory"))
			fail_msg("allocation %ld: %s", i, error.message);
		if (!status &&
		    (output.size != right.size || memcmp(output.data, right.data, right.size) != 0))
			fail_msg("allocation %ld silently changes the output", i);
		refusals += status < 0;
	}
	assert_true(refusals > 10);
	assert_int_equal(count_descriptors(), descriptors);
}

#define JOB(title, ...)                                                                            \
	{                                                                                          \
		.name = (title), .test_func = fail_each_allocation, .initial_state = &(struct job) \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}
#define SPOOL "testdata/chain/dump.spool"

int main(void)
{
	const struct CMUnitTest tests[] = {
		JOB("text", print, SPOOL, .format = "text"),
		JOB("jsonl", print, "testdata/signal/dump.spool", .format = "jsonl"),
		JOB("folded", print, "testdata/forks/dump.spool", .format = "folded",
		    .flags = UNSPOOL_NO_LINES),
		JOB("html", print, SPOOL, .format = "html", .flags = UNSPOOL_NO_INLINE),
		JOB("pprof", print, SPOOL, .format = "pprof"),
		JOB("perf.data", print, "testdata/perf/pipe.data", .format = "perf-script"),
		JOB("core", print, "testdata/core/kernel.zst", .format = "jsonl"),
		JOB("snapshot", print, "testdata/snapshot", .format = "jsonl"),
		JOB("pack", pack, SPOOL, .flags = UNSPOOL_NO_SYMBOLS),
		JOB("trim", pack, SPOOL, .flags = UNSPOOL_NO_SYMBOLS, .trim = true),
		JOB("writer", rewrite_one, SPOOL, .flags = UNSPOOL_NO_SYMBOLS),
	};

	return cmocka_run_group_tests_name("allocation", tests, NULL, NULL);
}
