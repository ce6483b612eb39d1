/* Stored dumps, cut and damaged: what is intact is read, the rest is reported, nothing is wrong. */
#include "formats/base/file.h"
#include "formats/base/table.h"
#include "formats/base/vector.h"
#include "formats/spool/file.h"
#include "unwind/unspool.h"

/* cmocka has a macro of the same name. */
#undef fail

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include <cmocka.h>

struct reading {
	VECTOR(uint64_t) stacks; /* a hash of each */
	bool refused, warned;
};

struct subject {
	struct unspool *session;
	struct buffer bytes;
	int copy;
	struct reading whole, last;
};

static uint64_t hash_stack(const struct unspool_stack *stack)
{
	uint64_t hash = hash_mix(hash_mix(stack->sample->time_ns, stack->sample->tid), stack->stop);

	for (size_t i = 0; i < stack->frame_count; i++)
		hash = hash_text(hash_mix(hash, stack->frames[i].pc),
				 stack->frames[i].function ?: "");
	return hash;
}

static void read_copy(struct subject *subject, struct reading *reading)
{
	const struct unspool_stack *stack;
	struct unspool_input *input;
	struct unspool_error error;
	char path[32];
	int status;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", subject->copy);
	reading->stacks.count = 0;
	reading->refused = reading->warned = unspool_open(subject->session, path, &input, &error);
	if (reading->refused)
		return;
	while ((status = unspool_next(input, &stack, &error)) > 0)
		assert_true(vector_push(&reading->stacks, hash_stack(stack)));
	reading->refused = status < 0;

	const struct unspool_summary *summary = unspool_summarize(input);

	reading->warned = reading->refused || (summary->damaged && summary->warning_count);
	unspool_close(input);
}

static int load(void **state)
{
	const char *const binaries[] = {"testdata/binaries", NULL};
	struct unspool_options options = {.size = sizeof(options),
					  .flags = UNSPOOL_IGNORE_HOST | UNSPOOL_NO_LINES |
						   UNSPOOL_NO_INLINE,
					  .binaries = binaries};
	AUTO_CLOSE int fd = open(*state, O_RDONLY);
	struct subject *subject = calloc(1, sizeof(*subject));
	struct unspool_error error;

	*state = subject;
	if (!subject)
		return -1;
	subject->copy = memfd_create("copy", 0);
	TRY(unspool_new(&options, &subject->session, &error));
	TRY(file_read_all(fd, "dump", MIB, &subject->bytes, &error));
	TRY(file_write(subject->copy, "copy", subject->bytes.data, subject->bytes.size, &error));
	read_copy(subject, &subject->whole);
	return subject->whole.warned || !subject->whole.stacks.count;
}

static int unload(void **state)
{
	struct subject *subject = *state;

	unspool_free(subject->session);
	buffer_free(&subject->bytes);
	close(subject->copy);
	free(subject->whole.stacks.items);
	free(subject->last.stacks.items);
	free(subject);
	return 0;
}

/* The last reading has all stacks but `count` from `first` on. */
static void assert_lost(const struct subject *subject, size_t first, size_t count)
{
	assert_int_equal(subject->last.stacks.count, subject->whole.stacks.count - count);
	for (size_t i = 0; i < subject->last.stacks.count; i++)
		assert_int_equal(subject->last.stacks.items[i],
				 subject->whole.stacks.items[i < first ? i : i + count]);
}

static struct spool_label chunk_around(const struct subject *subject, size_t offset)
{
	struct spool_label label;

	for (size_t at = 0;; at += SPOOL_LABEL_SIZE + label.frame_size) {
		assert_true(spool_label_decode(subject->bytes.data + at, &label));
		if (offset < at + SPOOL_LABEL_SIZE + label.frame_size)
			return label;
	}
}

static void cut(struct subject *subject, size_t size)
{
	assert_int_equal(ftruncate(subject->copy, (off_t)size), 0);
	read_copy(subject, &subject->last);
}

static void a_spool_cut_at_any_length_gives_its_whole_chunks(void **state)
{
	struct subject *subject = *state;

	for (size_t size = subject->bytes.size; size--;) {
		size_t kept = chunk_around(subject, size).samples_before;

		cut(subject, size);
		assert_true(subject->last.warned);
		assert_lost(subject, kept, subject->whole.stacks.count - kept);
	}
}

static void damage_costs_only_the_chunk_that_it_hits(void **state)
{
	struct subject *subject = *state;

	for (size_t at = 0; at < subject->bytes.size; at += 13) {
		struct spool_label label = chunk_around(subject, at);
		uint8_t wrong = subject->bytes.data[at] ^ 1 << at % 8;

		assert_int_equal(pwrite(subject->copy, &wrong, 1, (off_t)at), 1);
		read_copy(subject, &subject->last);
		assert_false(subject->last.refused);
		assert_true(subject->last.warned);
		assert_lost(subject, label.samples_before, label.sample_count);
		assert_int_equal(pwrite(subject->copy, subject->bytes.data + at, 1, (off_t)at), 1);
	}
}

/*
 * Each CPU's samples are written apart, so a cut takes some from the middle. A pipe's perf.data has
 * no mark at its end, so a cut between records can't be noticed.
 */
static void cut_perf_data_gives_no_wrong_stack(void **state)
{
	struct subject *subject = *state;

	for (size_t size = subject->bytes.size - 1; size > 3; size -= 3) {
		size_t found = 0;

		cut(subject, size);
		vector_for_each (stack, &subject->whole.stacks)
			found += found < subject->last.stacks.count &&
				 subject->last.stacks.items[found] == *stack;
		assert_int_equal(found, subject->last.stacks.count);
	}
}

#define ON(test, path) cmocka_unit_test_prestate_setup_teardown(test, load, unload, path)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON(a_spool_cut_at_any_length_gives_its_whole_chunks, "testdata/paced/dump.spool"),
		ON(damage_costs_only_the_chunk_that_it_hits, "testdata/paced/dump.spool"),
		ON(cut_perf_data_gives_no_wrong_stack, "testdata/perf/pipe.data"),
	};

	return cmocka_run_group_tests_name("damage", tests, NULL, NULL);
}
