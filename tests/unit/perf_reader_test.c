/* Builds perf.data files byte by byte, and checks the events that come out. */
#include "formats/in/perf/header.h"
#include "formats/in/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <zstd.h>

#include <setjmp.h>
#include <stdarg.h>

/* cmocka has a macro of the same name. */
#undef fail
#include <cmocka.h>

#define BUFFER(name) CLEANUP(buffer_free) struct buffer name = {0}
#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})
#define TASK(pid, tid) ((uint64_t)(tid) << 32 | (pid))
#define USER PERF_RECORD_MISC_USER
#define BASIC (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define TEXT_AB 0x6261
#define TEXT_CD 0x6463
#define KERNEL PERF_RECORD_MISC_KERNEL
#define CONTEXT_DEFERRED ((uint64_t)-640)

static const struct perf_event_attr basic = {.sample_type = BASIC, .sample_id_all = 1};

static void add_record(struct buffer *out, uint32_t type, uint16_t misc, const void *body,
		       size_t size)
{
	buffer_add_uint(out, type, 4);
	buffer_add_uint(out, misc, 2);
	buffer_add_uint(out, size + 8, 2);
	buffer_add(out, body, size);
}

static void add_sample(struct buffer *out, uint64_t time)
{
	add_record(out, PERF_RECORD_SAMPLE, USER, WORDS(0x10, TASK(1, 1), time));
}

static void add_attr(struct buffer *out, struct perf_event_attr attr, uint32_t size)
{
	attr.size = size;
	for (size_t i = 0; i < size; i++)
		buffer_add_uint(out, i < sizeof(attr) ? ((const uint8_t *)&attr)[i] : 0, 1);
}

static void add_pipe_event(struct buffer *out, struct perf_event_attr attr, uint64_t id)
{
	BUFFER(body);

	if (!out->size) {
		buffer_add_text(out, PERF_MAGIC);
		buffer_add_uint(out, 16, 8);
	}
	add_attr(&body, attr, 128);
	buffer_add_uint(&body, id, 8);
	add_record(out, PERF_TOOL_ATTR, 0, body.data, body.size);
}

static void add_file_header(struct buffer *out, uint32_t attr_size, uint64_t data_size,
			    uint64_t features)
{
	uint64_t stride = attr_size + 16;

	buffer_add_text(out, PERF_MAGIC);
	buffer_add(out, WORDS(104, stride, 104, stride, 104 + stride, data_size, 0, 0, features, 0,
			      0, 0));
	add_attr(out, basic, attr_size);
	buffer_add(out, WORDS(0, 0));
}

static void describe_words(struct buffer *out, const char *label, struct unspool_words words)
{
	for (size_t i = 0; i < words.count; i++)
		buffer_printf(out, "%s%" PRIx64, i ? "," : label, word_at(words, i));
}

static void describe_sample(struct buffer *out, const struct unspool_sample *sample)
{
	buffer_printf(out, "%s@%" PRIu64, sample->event, sample->time_ns);
	if (sample->weight != 1)
		buffer_printf(out, " x%" PRIu64, sample->weight);
	if (sample->unit == UNSPOOL_UNIT_BLOCKED_NS)
		buffer_printf(out, " blocked %u/%u", sample->pid, sample->tid);
	describe_words(out, " k=", sample->kernel_chain);
	describe_words(out, " u=", sample->user_chain);
	describe_words(out, " r=", sample->registers.values);
	if (sample->span_count)
		describe_words(
			out, " s=",
			(struct unspool_words){sample->spans->data, sample->spans->size / 8});
	buffer_add_text(out, sample->flags & UNSPOOL_SAMPLE_STACK_CUT ? " cut" : "");
	buffer_add_text(out, sample->flags & UNSPOOL_SAMPLE_32_BIT ? " 32" : "");
}

static void describe(struct buffer *out, const struct event *event)
{
	static const char *const names[] = {[EVENT_FORK] = "fork",
					    [EVENT_EXEC] = "exec",
					    [EVENT_EXIT] = "exit",
					    [EVENT_NAME] = "name"};
	static const char *const losses[] = {
		[LOSS_SAMPLES] = "lost", [LOSS_RECORDS] = "lost maps", [LOSS_SKIPPED] = "skipped"};

	if (event->kind == EVENT_SAMPLE)
		describe_sample(out, &event->sample);
	else if (event->kind == EVENT_MAP)
		buffer_printf(out, "map %s id=%u:%x", event->map.path, event->map.id.size,
			      event->map.id.bytes[0]);
	else if (event->kind == EVENT_LOSS)
		buffer_printf(out, "%s %" PRIu64, losses[event->loss.kind], event->loss.count);
	else if (event->kind == EVENT_KERNEL_SYMBOL)
		buffer_printf(out, "symbol %" PRIx64 "-%" PRIx64 " '%s'", event->symbol.start,
			      event->symbol.end, event->symbol.name);
	else
		buffer_printf(out, "%s %u", names[event->kind], event->tid);
	buffer_add_text(out, "; ");
}

/* Leaves the events as text, then "damaged" or an error's message. */
static const char *read_all(const struct buffer *file, size_t size, struct buffer *out,
			    struct buffer *warnings)
{
	struct unspool_error error;
	AUTO_CLOSE int fd = file_temporary(&error);
	struct reader *reader;
	struct event event;
	char path[64];

	assert_int_equal(file_write(fd, "test", file->data, size, &error), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	int status = reader_open(path, &reader, &error);

	while (status >= 0 && (status = reader_next(reader, &event, &error)) > 0)
		describe(out, &event);
	buffer_add_text(out, status < 0 ? error.message : reader->damaged ? "damaged" : "");
	if (warnings && status >= 0)
		vector_for_each (warning, &reader->warnings)
			buffer_printf(warnings, "%s\n", *warning);
	reader_close(reader);
	return buffer_text(out);
}

static void expect(const struct buffer *file, const char *events)
{
	BUFFER(out);

	assert_string_equal(read_all(file, file->size, &out, NULL), events);
}

static void expect_part(const struct buffer *file, size_t size, const char *part)
{
	BUFFER(out);

	if (!strstr(read_all(file, size, &out, NULL), part))
		assert_string_equal(buffer_text(&out), part);
}

/* There is one warning, of which `part` is a part; or none, if that is NULL. */
static void expect_warning(const struct buffer *file, const char *part)
{
	BUFFER(out);
	BUFFER(warnings);

	read_all(file, file->size, &out, &warnings);

	const char *text = buffer_text(&warnings);

	if (!part || !strstr(text, part) || strchr(text, '\n')[1])
		assert_string_equal(text, part ?: "");
}

static void attributes_have_any_size(void **state)
{
	(void)state;
	for (uint32_t size = 64; size <= 256; size += 8) {
		BUFFER(file);

		add_file_header(&file, size, 32, 0);
		add_sample(&file, 5);
		expect(&file, "cycles@5 u=10; ");
	}
}

static void every_combination_of_fields_is_stepped_over(void **state)
{
	(void)state;
	static const struct {
		uint64_t bit;
		size_t count;
		uint64_t words[9];
	} fields[] = {
		{PERF_SAMPLE_IDENTIFIER, 1, {7}},
		{0, 3, {0x10, TASK(1, 1), 5}},
		{PERF_SAMPLE_ADDR, 1, {9}},
		{PERF_SAMPLE_ID, 1, {7}},
		{PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU, 2, {9, 9}},
		{PERF_SAMPLE_PERIOD, 1, {1}},
		{PERF_SAMPLE_READ, 8, {2, 9, 1, 7, 9, 0, 7, 9}},
		{PERF_SAMPLE_CALLCHAIN, 1, {0}},
		{PERF_SAMPLE_RAW, 2, {12, 9}},
		{PERF_SAMPLE_BRANCH_STACK, 6, {1, 9, 9, 9, 9, 9}},
		{0, 7, {PERF_SAMPLE_REGS_ABI_64, 0xa, 0xb, 16, 0xc, 0xd, 8}},
		{PERF_SAMPLE_DATA_SRC, 1, {9}},
	};

	for (unsigned chosen = 0; chosen < BIT(ARRAY_SIZE(fields)); chosen += 3) {
		struct perf_event_attr attr = {
			.sample_type = BASIC | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
			.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				       PERF_FORMAT_ID | BIT(4),
			.branch_sample_type = BIT(17) | BIT(19),
			.sample_regs_user = 0x180,
		};
		BUFFER(file);
		BUFFER(body);

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
			if (!fields[i].bit || (chosen & BIT(i))) {
				attr.sample_type |= fields[i].bit;
				buffer_add(&body, fields[i].words, 8 * fields[i].count);
			}
		}
		add_pipe_event(&file, attr, 7);
		add_record(&file, PERF_RECORD_SAMPLE, USER, body.data, body.size);
		expect(&file, "cycles@5 u=10 r=a,b s=c; ");
	}
}

static void events_differ_in_their_fields(void **state)
{
	(void)state;
	struct perf_event_attr attr = {.sample_type = BASIC | PERF_SAMPLE_IDENTIFIER};
	BUFFER(file);

	add_pipe_event(&file, attr, 7);
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	add_pipe_event(&file, attr, 8);
	add_record(&file, PERF_TOOL_EVENT_UPDATE, 0, WORDS(2, 8, TEXT_AB));
	add_record(&file, SIMPLEPERF_EVENT_ID, 0, WORDS(1, 1, 9));
	add_record(&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
		   WORDS(7, 0x10, TASK(1, 1), 1));
	add_record(
		&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
		WORDS(9, 1, TASK(1, 1), 2, 6, PERF_CONTEXT_KERNEL, 1, 2, PERF_CONTEXT_USER, 3, 4));
	expect(&file, "cycles@1 k=10; ab@2 k=1,2 u=3,4; ");
	add_record(&file, PERF_RECORD_SAMPLE, USER, WORDS(99, 0x10, TASK(1, 1), 3));
	expect(&file, "cycles@1 k=10; ab@2 k=1,2 u=3,4; damaged");
}

static void add_compressed(struct buffer *file, uint32_t type, const struct buffer *records,
			   size_t piece)
{
	uint8_t packed[1024];
	ZSTD_CCtx *zstd = ZSTD_createCCtx();

	for (size_t at = 0; at < records->size; at += piece) {
		ZSTD_inBuffer in = {records->data + at, MIN(piece, records->size - at), 0};
		ZSTD_outBuffer out = {packed + 8, sizeof(packed) - 16, 0};

		memset(packed, 0, sizeof(packed));
		assert_int_equal(ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush), 0);
		memcpy(packed, &out.pos, 8);
		if (type == PERF_TOOL_COMPRESSED)
			add_record(file, type, 0, packed + 8, out.pos);
		else
			add_record(file, type, 0, packed, 8 + roundup(out.pos, 8));
	}
	ZSTD_freeCCtx(zstd);
}

static void build_compressed(struct buffer *file, uint32_t type, size_t piece)
{
	BUFFER(records);

	add_pipe_event(file,
		       (struct perf_event_attr){.sample_type = PERF_SAMPLE_TIME |
							       PERF_SAMPLE_REGS_USER |
							       PERF_SAMPLE_STACK_USER,
						.sample_regs_user = 1},
		       7);
	add_record(&records, PERF_RECORD_SAMPLE, USER, WORDS(3, 2, 0xa, 24, 1, 2, 3, 8));
	add_record(&records, PERF_RECORD_SAMPLE, USER, WORDS(2, 1, 0xb, 16, 4, 5, 16));
	add_record(&records, PERF_RECORD_SAMPLE, USER, WORDS(1, 0, 0));
	add_compressed(file, type, &records, piece);
}

static void records_span_compressed_ones_of_both_forms(void **state)
{
	(void)state;
	for (size_t piece = 1; piece < 200; piece += 11) {
		BUFFER(file);

		build_compressed(&file, piece % 2 ? PERF_TOOL_COMPRESSED : PERF_TOOL_COMPRESSED2,
				 piece);
		expect(&file, "cycles@1; cycles@2 r=b s=4,5 cut 32; cycles@3 r=a s=1; ");
	}
}

static void payloads_and_closing_messages_are_skipped(void **state)
{
	(void)state;
	static const uint8_t large[0x10010];
	BUFFER(file);

	add_pipe_event(&file, basic, 7);
	add_record(&file, PERF_TOOL_TRACING_DATA, 0, WORDS(8));
	buffer_add(&file, WORDS(UINT64_MAX));
	add_record(&file, PERF_TOOL_TRACING_DATA, 0, WORDS(16, 1, 2, 3)); /* as in simpleperf */
	add_record(&file, PERF_TOOL_AUXTRACE, 0, WORDS(16, 0, 0, 0, 0));
	buffer_add(&file, WORDS(0, 0));
	add_record(&file, SIMPLEPERF_FIRST + 1, 1, large, sizeof(large));
	add_record(&file, 99, 0, "odd", 3);
	add_sample(&file, 5);
	buffer_add_text(&file, "[ perf record: Woken up 1 times to write data ]\n");
	expect(&file, "cycles@5 u=10; ");
}

static void records_come_in_time_order(void **state)
{
	(void)state;
	static const uint64_t times[] = {4, 2, 0, 6, 3, 0, 1, 7, 0, 5, 0, 8};
	BUFFER(file);

	add_pipe_event(&file, basic, 7);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		if (times[i])
			add_record(&file, PERF_RECORD_EXIT, 0, WORDS(1, times[i], 0, 1, times[i]));
		else
			add_record(&file, PERF_TOOL_FINISHED_ROUND, 0, NULL, 0);
	}
	expect(&file, "exit 1; exit 2; exit 3; exit 4; exit 5; exit 6; exit 7; exit 8; ");
}

static void tasks_and_losses(void **state)
{
	(void)state;
	BUFFER(file);

	add_pipe_event(&file, basic, 7);
	add_record(&file, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC,
		   WORDS(TASK(2, 1), TASK(2, 1), 0, 0, 0));
	add_record(&file, PERF_RECORD_FORK, 0, WORDS(TASK(3, 2), TASK(3, 2), 1, 0, 1));
	add_record(&file, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC,
		   WORDS(TASK(3, 3), TEXT_AB, 0, 2));
	add_record(&file, PERF_RECORD_LOST, 0, WORDS(7, 10, 0, 3));
	add_record(&file, PERF_RECORD_LOST_SAMPLES, 0, WORDS(12, 0, 0));
	expect(&file, "lost 12; fork 3; exec 3; name 3; ");
}

static void a_full_ring_may_have_lost_maps(void **state)
{
	(void)state;
	struct perf_event_attr attr = basic;
	BUFFER(file);

	attr.mmap2 = 1;
	add_pipe_event(&file, attr, 7);
	add_sample(&file, 1);
	add_record(&file, PERF_RECORD_LOST, 0, WORDS(7, 10, 0, 2));
	add_record(&file, PERF_RECORD_LOST_SAMPLES, 0, WORDS(3, 0, 3));
	add_record(&file, PERF_RECORD_LOST_SAMPLES, 0x8000, WORDS(4, 0, 4));
	expect(&file, "cycles@1 u=10; lost 10; lost maps 0; lost 3; skipped 4; ");
}

static void add_named_event(struct buffer *file, struct perf_event_attr attr, uint64_t id,
			    const char *name)
{
	uint64_t update[4] = {2, id};

	memcpy(update + 2, name, strlen(name));
	add_pipe_event(file, attr, id);
	add_record(file, PERF_TOOL_EVENT_UPDATE, 0, update, sizeof(update));
}

static void add_group_sample(struct buffer *file, uint32_t tid, uint64_t time, uint64_t leader,
			     uint64_t member)
{
	add_record(file, PERF_RECORD_SAMPLE, USER,
		   WORDS(0x10, TASK(1, tid), time, 7, 2, leader, 7, member, 8));
}

static void build_group(struct buffer *file, bool inherit)
{
	struct perf_event_attr attr = {.sample_type = BASIC | PERF_SAMPLE_ID | PERF_SAMPLE_READ,
				       .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
				       .sample_period = 100,
				       .inherit = inherit};

	add_named_event(file, attr, 7, "a");
	attr.sample_period = 0;
	add_named_event(file, attr, 8, "b");
	add_group_sample(file, 1, 1, 100, 5);
	add_group_sample(file, 1, 2, 210, 5);
	add_group_sample(file, 2, 3, 300, 8);
}

static void a_groups_members_weigh_what_their_counts_grew_by(void **state)
{
	(void)state;
	BUFFER(shared);
	BUFFER(inherited);

	build_group(&shared, false);
	expect(&shared, "a@1 x100 u=10; b@1 x5 u=10; a@2 x110 u=10; a@3 x90 u=10; b@3 x3 u=10; ");
	expect_warning(&shared, NULL);
	build_group(&inherited, true);
	expect(&inherited,
	       "a@1 x100 u=10; b@1 x5 u=10; a@2 x110 u=10; a@3 x300 u=10; b@3 x8 u=10; ");
}

static void add_deferring_sample(struct buffer *file, uint32_t tid, uint64_t time, uint64_t cookie)
{
	add_record(
		file, PERF_RECORD_SAMPLE, KERNEL,
		WORDS(1, TASK(1, tid), time, 4, PERF_CONTEXT_KERNEL, 1, CONTEXT_DEFERRED, cookie));
}

static void add_deferred_chain(struct buffer *file, uint32_t tid, uint64_t time, uint64_t cookie,
			       uint64_t pc)
{
	add_record(file, PERF_KERNEL_CALLCHAIN_DEFERRED, USER,
		   WORDS(cookie, 2, pc, pc + 1, TASK(1, tid), time));
}

static void start_deferring(struct buffer *file)
{
	struct perf_event_attr attr = basic;

	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	add_pipe_event(file, attr, 7);
}

static void build_deferred(struct buffer *file)
{
	start_deferring(file);
	add_deferring_sample(file, 1, 1, 50);
	add_deferring_sample(file, 2, 2, 50);
	add_deferring_sample(file, 1, 3, 50);
	add_deferred_chain(file, 2, 4, 50, 0x20);
	for (uint64_t time = 5; time < 10; time++) {
		add_record(file, PERF_RECORD_LOST_SAMPLES, 0, WORDS(0, 0, time));
		add_record(file, PERF_TOOL_FINISHED_ROUND, 0, NULL, 0);
	}
	add_deferred_chain(file, 1, 10, 50, 0x10);
	add_deferring_sample(file, 1, 11, 50);
}

static void deferred_chains_join_their_threads_samples(void **state)
{
	(void)state;
	BUFFER(file);

	build_deferred(&file);
	expect(&file, "cycles@1 k=1 u=10,11; cycles@2 k=1 u=20,21; cycles@3 k=1 u=10,11; "
		      "cycles@11 k=1 u=10,11; ");
	expect_warning(&file, NULL);
	add_deferring_sample(&file, 1, 12, 51);
	expect_part(&file, file.size, "; cycles@12 k=1; ");
	expect_warning(&file, "deferred user frames of 1 sample");
}

static void a_chain_deferred_past_an_exec_is_the_new_programs(void **state)
{
	(void)state;
	BUFFER(file);

	start_deferring(&file);
	add_deferring_sample(&file, 1, 1, 50);
	add_record(&file, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC,
		   WORDS(TASK(1, 1), TEXT_AB, TASK(1, 1), 2));
	add_deferring_sample(&file, 1, 3, 50);
	add_deferred_chain(&file, 1, 4, 50, 0x10);
	expect(&file, "cycles@1 k=1; exec 1; name 1; cycles@3 k=1 u=10,11; ");
}

static void add_wait(struct buffer *file, uint64_t time, uint64_t task, uint64_t chain_size)
{
	BUFFER(body);

	buffer_add(&body, WORDS(0xdead, TASK(9, 9), time, 1));
	buffer_add_uint(&body, 52, 4);
	buffer_add(&body, WORDS(task, 700, chain_size, PERF_CONTEXT_USER, 0x10, 0x20));
	buffer_add_uint(&body, 0, 4);
	add_record(file, PERF_RECORD_SAMPLE, KERNEL, body.data, body.size);
}

static void build_waits(struct buffer *file)
{
	struct perf_event_attr attr = basic;

	attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	add_named_event(file, attr, 7, "offcpu-time");
	add_record(file, PERF_RECORD_FORK, 0, WORDS(TASK(3, 3), TASK(4, 3), 1, 0, 1));
	add_wait(file, 1000, TASK(3, 4), 3);
	add_wait(file, 2000, TASK(4, 3), 3);
}

static void off_cpu_samples_are_read_from_their_raw_field(void **state)
{
	(void)state;
	BUFFER(file);

	build_waits(&file);
	expect(&file, "fork 4; offcpu-time@1000 x700 blocked 3/4 u=10,20; "
		      "offcpu-time@2000 x700 blocked 3/4 u=10,20; ");
	expect_warning(&file, NULL);
	add_wait(&file, UINT64_MAX << 32, TASK(3, 3), 3);
	expect_part(&file, file.size, "@2000 x700 blocked 3/3 u=10,20; ");
	expect_warning(&file, "without their times");
	add_wait(&file, 3000, TASK(3, 3), 4);
	expect_part(&file, file.size, "damaged");
}

static void add_map(struct buffer *file, uint16_t mode, uint64_t start, uint64_t name,
		    uint64_t time)
{
	add_record(file, PERF_RECORD_MMAP, mode,
		   WORDS(TASK(1, 1), start, 0x1000, 0, name, 0, time));
}

static void a_map_is_a_guests_only_after_a_guests_kernel(void **state)
{
	(void)state;
	BUFFER(file);

	add_pipe_event(&file, basic, 7);
	add_map(&file, PERF_RECORD_MISC_GUEST_USER, 0x1000, TEXT_AB, 1);
	add_map(&file, PERF_RECORD_MISC_GUEST_KERNEL, 0x2000, TEXT_CD, 2);
	add_map(&file, PERF_RECORD_MISC_GUEST_USER, 0x3000, TEXT_CD, 3);
	expect(&file, "map ab id=0:0; ");
}

static void add_kernel_symbol(struct buffer *file, uint64_t start, uint32_t size, uint16_t flags,
			      uint64_t name, uint64_t time)
{
	add_record(file, PERF_RECORD_KSYMBOL, 0,
		   WORDS(start, TASK(size, flags << 16 | PERF_RECORD_KSYMBOL_TYPE_BPF), name, 0,
			 time));
}

static void kernel_names_end_with_their_code(void **state)
{
	(void)state;
	BUFFER(file);

	add_pipe_event(&file, basic, 7);
	add_map(&file, KERNEL, 0x5000, TEXT_AB, 0);
	add_kernel_symbol(&file, 0x100, 0x40, 0, TEXT_AB, 1);
	add_kernel_symbol(&file, 0x100, 0x40, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, TEXT_AB, 2);
	add_kernel_symbol(&file, 0x120, 0x40, 0, TEXT_CD, 3);
	add_map(&file, KERNEL, 0x5800, TEXT_CD, 4);
	expect(&file, "symbol 100-140 'ab'; symbol 100-140 ''; symbol 120-160 'cd'; "
		      "symbol 5000-6000 ''; ");
}

static void records_that_are_left_out_are_named_once(void **state)
{
	(void)state;
	static const struct {
		uint32_t type;
		uint16_t misc;
		const char *warning;
	} cases[] = {
		{PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, NULL},
		{PERF_RECORD_THROTTLE, 0, "(record type THROTTLE)"},
		{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_GUEST_USER, "(processor mode GUEST_USER)"},
		{PERF_RECORD_SAMPLE, USER | BIT(5), "record flag 5 is unknown"},
		{PERF_TOOL_AUXTRACE, 0, "hardware trace is not decoded"},
		{60, 0, "record type 60 is unknown"},
		{100, 0, "record type 100 is unknown"},
		{SIMPLEPERF_FIRST + 99, 0, "simpleperf record type 99 is unknown"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		BUFFER(file);

		add_pipe_event(&file, basic, 7);
		add_record(&file, cases[i].type, cases[i].misc, WORDS(0, 0, 0));
		add_record(&file, cases[i].type, cases[i].misc, WORDS(0, 0, 0));
		expect_warning(&file, cases[i].warning);
	}
}

static void fields_that_are_left_out_are_named(void **state)
{
	(void)state;
	static const struct {
		struct perf_event_attr attr;
		const char *warning;
	} cases[] = {
		{{.sample_type = (PERF_SAMPLE_MAX - 1) & ~PERF_SAMPLE_AUX}, NULL},
		{{.sample_type = PERF_SAMPLE_AUX}, "(sample field AUX)"},
		{{.sample_type = BIT(50)}, "sample field 50 is unknown"},
		{{.sample_type = PERF_SAMPLE_READ, .read_format = BIT(9)}, "counter field 9 is"},
		{{.sample_type = PERF_SAMPLE_READ, .read_format = PERF_FORMAT_GROUP},
		 "without IDs"},
		{{.sample_type = PERF_SAMPLE_BRANCH_STACK,
		  .branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK},
		 "--call-graph lbr"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		BUFFER(file);

		add_pipe_event(&file, cases[i].attr, 7);
		expect_warning(&file, cases[i].warning);
	}
}

static void every_record_in_the_kernels_header_is_known(void **state)
{
	(void)state;
	for (uint32_t type = 1; type < PERF_RECORD_MAX; type++) {
		BUFFER(file);
		BUFFER(out);
		BUFFER(warnings);

		add_pipe_event(&file, basic, 7);
		add_record(&file, type, 0, WORDS(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
		read_all(&file, file.size, &out, &warnings);
		assert_null(strstr(buffer_text(&warnings), "is unknown"));
	}
}

static void build_with_maps(struct buffer *file)
{
	BUFFER(data);

	add_record(&data, PERF_RECORD_MMAP, USER,
		   WORDS(TASK(1, 1), 0x1000, 0x1000, 0, TEXT_AB, 0, 1));
	add_record(&data, PERF_RECORD_MMAP2, USER | 0x4000,
		   WORDS(TASK(1, 1), 0x2000, 0x1000, 0, TASK(16, 0xbb), 0, 0, 5, TEXT_AB, 0, 2));
	add_file_header(file, 128, data.size, BIT(2));
	buffer_add(file, data.data, data.size);
	buffer_add(file, WORDS(file->size + 16, 48));
	add_record(file, 0, USER | 0x8000, WORDS(TASK(1, 0xaa), 0, 0, TASK(8, TEXT_AB), 0));
}

static void build_ids_come_from_the_map_or_the_table(void **state)
{
	(void)state;
	BUFFER(file);

	build_with_maps(&file);
	expect(&file, "map ab id=8:aa; map ab id=16:bb; ");
}

static void cut_and_unfinished_files_give_their_whole_records(void **state)
{
	(void)state;
	for (uint64_t stated = 0; stated <= 64; stated += 64) {
		BUFFER(file);

		add_file_header(&file, 128, stated, BIT(2));
		add_sample(&file, 1);
		add_sample(&file, 2);
		for (size_t cut = 1; cut <= 32; cut++)
			expect_part(&file, file.size - cut, "cycles@1 u=10; damaged");
		expect(&file, "cycles@1 u=10; cycles@2 u=10; damaged");
		expect_part(&file, 50, "header is cut");
		expect_part(&file, 150, "description of an event is cut");
	}
}

static void other_machines_are_refused(void **state)
{
	(void)state;
	BUFFER(file);

	add_pipe_event(&file, basic, 7);
	add_record(&file, PERF_TOOL_FEATURE, 0, WORDS(6, TASK(4, TEXT_AB)));
	expect_part(&file, file.size, "recorded on ab; only x86_64, i386");
	memcpy(file.data, PERF_MAGIC_SWAPPED, PERF_MAGIC_SIZE);
	expect_part(&file, file.size, "big-endian");
}

/* Of most use under the sanitizers. */
static void any_wrong_byte_is_survived(void **state)
{
	(void)state;
	struct buffer files[5] = {0};

	build_with_maps(&files[0]);
	build_compressed(&files[1], PERF_TOOL_COMPRESSED2, 50);
	build_group(&files[2], true);
	build_deferred(&files[3]);
	build_waits(&files[4]);
	for (struct buffer *file = files; file < files + ARRAY_SIZE(files); file++) {
		for (size_t i = 0; i < file->size; i++) {
			BUFFER(out);

			file->data[i] ^= 0xff;
			assert_non_null(read_all(file, file->size, &out, NULL));
			file->data[i] ^= 0xff;
		}
		buffer_free(file);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(attributes_have_any_size),
		cmocka_unit_test(every_combination_of_fields_is_stepped_over),
		cmocka_unit_test(events_differ_in_their_fields),
		cmocka_unit_test(records_span_compressed_ones_of_both_forms),
		cmocka_unit_test(payloads_and_closing_messages_are_skipped),
		cmocka_unit_test(records_come_in_time_order),
		cmocka_unit_test(tasks_and_losses),
		cmocka_unit_test(a_full_ring_may_have_lost_maps),
		cmocka_unit_test(a_groups_members_weigh_what_their_counts_grew_by),
		cmocka_unit_test(deferred_chains_join_their_threads_samples),
		cmocka_unit_test(a_chain_deferred_past_an_exec_is_the_new_programs),
		cmocka_unit_test(off_cpu_samples_are_read_from_their_raw_field),
		cmocka_unit_test(a_map_is_a_guests_only_after_a_guests_kernel),
		cmocka_unit_test(kernel_names_end_with_their_code),
		cmocka_unit_test(records_that_are_left_out_are_named_once),
		cmocka_unit_test(fields_that_are_left_out_are_named),
		cmocka_unit_test(every_record_in_the_kernels_header_is_known),
		cmocka_unit_test(build_ids_come_from_the_map_or_the_table),
		cmocka_unit_test(cut_and_unfinished_files_give_their_whole_records),
		cmocka_unit_test(other_machines_are_refused),
		cmocka_unit_test(any_wrong_byte_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
