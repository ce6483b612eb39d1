/* Random recordings under random filters: passing chunks over changes nothing but the time taken.
 */
#include "formats/in/reader.h"
#include "formats/spool/writer.h"
#include "unwind/analysis/filter.h"

/* cmocka has a macro of the same name. */
#undef fail

#include <elf.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include <cmocka.h>

#define RECORDINGS 40
#define FILTERS 10
#define EVENTS 600
#define START_NS (5 * NS_PER_SECOND)
#define LENGTH_NS (EVENTS * NS_PER_MS)
#define BASE_NS (1700000000 * NS_PER_SECOND)
#define KERNEL UINT64_C(0xffffffff81000000)

static struct unspool_error error;
static unsigned seed;

#define OK(call) assert_true((call) >= 0)

static uint64_t below(uint64_t limit)
{
	return ((uint64_t)rand_r(&seed) << 31 | (uint64_t)rand_r(&seed)) % limit;
}

/* Some share a bit in a label. */
static uint32_t some_pid(uint64_t era)
{
	return (uint32_t)(100 + era + below(2) + 160 * !below(8));
}

static void add_sample(struct spool_writer *writer, struct event event, uint64_t *pending)
{
	const uint64_t user = 0x10800 + 0x1000 * below(3), kernel = KERNEL + below(0x400);
	const uint64_t length_ns = 1 + below(below(40) ? 3 * NS_PER_MS : 8 * NS_PER_SECOND);
	const bool waits = !below(4), returns = !waits && !below(4);

	event.kind = EVENT_SAMPLE;
	event.time_ns = below(400) ? event.time_ns - below(2 * NS_PER_MS) : 0;
	event.sample = (struct unspool_sample){
		.time_ns = event.time_ns,
		.wall_time_ns = below(400) ? 0 : BASE_NS + START_NS + below(LENGTH_NS),
		.pid = event.pid,
		.tid = event.tid,
		.event = waits ? "offcpu" : "cpu",
		.unit = waits ? UNSPOOL_UNIT_BLOCKED_NS : UNSPOOL_UNIT_EVENTS,
		.weight = waits ? length_ns : 1,
		.has_returned = returns,
		.duration_ns = returns ? length_ns : 0,
		.signal = below(200) ? 0 : 11,
		.user_chain = {&user, 1},
		.kernel_chain = {&kernel, 1},
	};
	if (waits && !below(15))
		event.pending = (struct pending){++*pending, event.time_ns};
	OK(spool_writer_add(writer, &event, &error));
}

static void add_other(struct spool_writer *writer, struct event event, uint64_t pending)
{
	const uint64_t choice = below(40), start = 0x10000 + 0x1000 * below(3);
	char name[32];

	snprintf(name, sizeof(name), "/none/%d", (int)below(10000));
	if (choice < 16) {
		event.kind = EVENT_MAP;
		event.map = (struct unspool_map){
			.start = start, .end = start + 0x1000, .executable = true, .path = name};
	} else if (choice < 24) {
		event.kind = EVENT_NAME;
		event.name = name;
	} else if (choice < 28) {
		event.kind = EVENT_FORK;
		event.parent.pid = event.parent.tid = event.pid - (uint32_t)below(2);
	} else if (choice < 32) {
		event.kind = choice % 2 ? EVENT_EXEC : EVENT_EXIT;
	} else if (choice < 35) {
		event.kind = EVENT_KERNEL_SYMBOL;
		event.symbol = (struct kernel_symbol){KERNEL + 0x100 * below(4), 0, name, ""};
		event.symbol.end = event.symbol.start + 0x100;
	} else if (choice < 37) {
		event.kind = EVENT_FREE;
		event.freed = (struct unspool_allocation){.series = 1, .id = 1 + below(100)};
	} else if (choice < 38) {
		event.kind = EVENT_LOSS;
		event.loss.kind = below(LOSS_KIND_COUNT);
		event.loss.count = 1 + below(9);
	} else {
		event.kind = EVENT_SETTLED;
		event.settled = pending - below(2);
	}
	OK(spool_writer_add(writer, &event, &error));
}

/* `joined` keeps its processes and provisional samples apart from an earlier one's. */
static void append_recording(int fd, uint32_t joined)
{
	struct recording recording = {.machine = EM_X86_64,
				      .clock_base_ns = below(6) ? BASE_NS : 0};
	struct spool_writer *writer;
	struct spool_file *file;
	uint64_t pending = 1 + joined;

	OK(spool_file_new(fd, "test", &file, &error));
	OK(spool_writer_new(file, &recording, 0, &writer, &error));
	if (below(2))
		spool_writer_be_sparse(writer);
	for (uint64_t i = 0; i < 4; i++) {
		const struct event event = {
			.kind = EVENT_KERNEL_SYMBOL,
			.symbol = {KERNEL + 0x100 * i, KERNEL + 0x100 * (i + 1), "first", ""}};

		OK(spool_writer_add(writer, &event, &error));
	}
	for (uint64_t i = 0; i < EVENTS; i++) {
		struct event event = {.time_ns = START_NS + i * NS_PER_MS,
				      .pid = some_pid(i / 50 % 6) + joined};

		event.tid = event.pid + 10000 * (uint32_t)below(2);
		if (below(3))
			add_sample(writer, event, &pending);
		else
			add_other(writer, event, pending);
		if (!below(12))
			OK(spool_writer_mark_progress(writer, event.time_ns, &error));
		if (!below(400)) {
			recording.clock_base_ns = BASE_NS - LENGTH_NS / 2 + below(LENGTH_NS);
			OK(spool_writer_describe(writer, &recording, &error));
		}
	}
	OK(below(4) ? spool_writer_finish(writer, &error) : spool_writer_flush(writer, &error));
	spool_writer_free(writer);
	spool_file_free(file);
}

static void choose_filter(struct filter *filter)
{
	*filter = (struct filter){.is_set = true, .unwinds_signals = below(2)};
	if (below(2)) {
		filter->has_from = below(4);
		filter->from_ns = filter->has_from ? below(LENGTH_NS) : 0;
		filter->until_ns =
			below(4) ? filter->from_ns + 1 + below(LENGTH_NS / 4) : UINT64_MAX;
	}
	if (below(2)) {
		const uint64_t date_ns = below(10) ? BASE_NS + START_NS + below(LENGTH_NS) : 1;

		filter->since_date_ns = below(4) ? date_ns : 0;
		filter->until_date_ns = below(4) ? date_ns + 1 + below(LENGTH_NS / 4) : UINT64_MAX;
	}
	for (uint64_t count = below(3); count--;)
		assert_true(vector_push(&filter->wanted[KEY_PROCESS],
					(struct key_value){.number = some_pid(below(6))}));
}

static void describe(struct buffer *out, const struct unspool_stack *stack)
{
	buffer_printf(out, "%d %s %d", (int)stack->index, stack->comm ?: "-", stack->stop);
	for (size_t i = 0; i < stack->frame_count; i++)
		buffer_printf(out, " %s %s", stack->frames[i].function ?: "-",
			      stack->frames[i].map ? stack->frames[i].map->path : "-");
	buffer_printf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", stack->sample->time_ns,
		      stack->sample->wall_time_ns, stack->sample->weight);
}

/* Describes all that comes of reading and packing it, and returns how many modules were seen. */
static size_t read_all(struct unspool *session, int fd, struct filter *filter, int packed,
		       struct buffer *out)
{
	const struct unspool_stack *stack;
	struct unspool_packer *packer = NULL;
	struct unspool_input *input;
	char path[32];
	int status;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	OK(unspool_open(session, path, &input, &error));
	OK(filter_attach(filter, input, &error));
	if (packed >= 0)
		OK(unspool_packer_new(input, packed, NULL, &packer, &error));
	while ((status = unspool_next(input, &stack, &error)) > 0) {
		describe(out, stack);
		if (!filter_pass(filter, &stack, &error))
			continue;
		describe(out, stack);
		if (packer)
			OK(unspool_packer_add(packer, &error));
	}
	OK(status);
	if (unspool_summarize(input)->samples)
		assert_int_equal(unspool_select(input, NULL, &error), UNSPOOL_ERROR_USAGE);
	if (packer)
		OK(unspool_packer_finish(packer, &error));

	const struct unspool_summary *summary = unspool_summarize(input);
	const uint64_t numbers[] = {
		summary->samples,
		summary->passed_over,
		summary->lost,
		summary->lost_records,
		summary->skipped,
		summary->damaged,
		filter->undated,
		filter->until_ns ? filter->untimed : 0,
		filter->until_ns ? filter->origin_ns : 0,
		filter->until_ns ? filter->earliest_ns : 0,
	};
	const size_t module_count = summary->module_count;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		buffer_printf(out, "%" PRIu64 " ", numbers[i]);
	for (size_t i = 0; i < summary->warning_count; i++)
		buffer_printf(out, "%s\n", summary->warnings[i]);
	unspool_packer_free(packer);
	unspool_close(input);
	return module_count;
}

/* And their places among the samples. */
static void describe_frees(int fd, struct buffer *out)
{
	struct reader *reader;
	struct event event;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	OK(reader_open(path, &reader, &error));
	while (reader_next(reader, &event, &error) > 0)
		if (event.kind == EVENT_FREE || event.kind == EVENT_SAMPLE)
			buffer_printf(out, "%d\n",
				      event.kind == EVENT_FREE ? (int)event.freed.id : 0);
	reader_close(reader);
}

static void assert_same_lines(const char *actual, const char *expected)
{
	size_t line = 0;

	for (size_t i = 0; actual[i] && actual[i] == expected[i]; i++)
		if (actual[i] == '\n')
			line = i + 1;
	if (strcmp(actual, expected) != 0)
		fail_msg("got\n%.200s\nin the place of\n%.200s", actual + line, expected + line);
}

/* Returns whether any chunk was seen to be passed over. */
static bool compare(struct unspool *sessions[2], int fd)
{
	struct buffer results[3] = {0};
	size_t modules[3];
	struct filter filter;
	const bool packs = !below(4);

	choose_filter(&filter);
	for (int i = 0; i < 3; i++) {
		AUTO_CLOSE int packed = packs ? memfd_create("packed", 0) : -1;

		filter.reads_all = i == 0;
		modules[i] = read_all(sessions[i / 2], fd, &filter, packed, &results[i]);
		if (packs) {
			read_all(sessions[0], packed, &(struct filter){0}, -1, &results[i]);
			describe_frees(packed, &results[i]);
		}
		assert_same_lines(buffer_text(&results[i]), buffer_text(&results[0]));
	}
	assert_int_equal(modules[1], modules[2]);
	for (int i = 0; i < 3; i++)
		buffer_free(&results[i]);
	filter_free(&filter);
	return modules[1] < modules[0];
}

/* Damage within a chunk is noticed only if the chunk is read. */
static void damage_a_label(int fd)
{
	const size_t size = (size_t)lseek(fd, 0, SEEK_END), from = below(size);
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	assert_ptr_not_equal(bytes, MAP_FAILED);

	char *label = memmem(bytes + from, size - from, SPOOL_MAGIC, SPOOL_MAGIC_SIZE);

	if (label)
		label[below(SPOOL_LABEL_SIZE)] ^= 1;
	munmap(bytes, size);
}

static void skipping_changes_no_result(void **state)
{
	struct unspool_options options = {.size = sizeof(options), .flags = UNSPOOL_IGNORE_HOST};
	struct unspool *sessions[2];
	size_t skipping = 0;

	(void)state;
	OK(unspool_new(&options, &sessions[0], &error));
	options.threads = 3;
	OK(unspool_new(&options, &sessions[1], &error));
	for (unsigned round = 0; round < RECORDINGS; round++) {
		AUTO_CLOSE int fd = memfd_create("recording", 0);

		seed = round;
		append_recording(fd, 0);
		if (!below(3))
			append_recording(fd, 160 * 5);
		if (!below(3))
			damage_a_label(fd);
		for (int i = 0; i < FILTERS; i++)
			skipping += compare(sessions, fd);
	}
	assert_true(skipping > RECORDINGS * FILTERS / 4);
	unspool_free(sessions[0]);
	unspool_free(sessions[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(skipping_changes_no_result)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
