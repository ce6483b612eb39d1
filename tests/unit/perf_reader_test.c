/* Builds perf.data files byte by byte, and checks the events that come out. */
#include "formats/in/perf/header.h"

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

	if (event->kind == EVENT_SAMPLE)
		describe_sample(out, &event->sample);
	else if (event->kind == EVENT_MAP)
		buffer_printf(out, "map %s id=%u:%x", event->map.path, event->map.id.size,
			      event->map.id.bytes[0]);
	else if (event->kind == EVENT_LOSS)
		buffer_printf(out, "lost %" PRIu64, event->loss.count);
	else
		buffer_printf(out, "%s %u", names[event->kind], event->tid);
	buffer_add_text(out, "; ");
}

/* Leaves the events as text, then "damaged" or an error's message. */
static const char *read_all(const struct buffer *file, size_t size, struct buffer *out)
{
	struct unspool_error error;
	AUTO_CLOSE int fd = file_temporary(&error);
	struct reader *reader;
	struct event event;
	char path[64];

	assert_int_equal(file_write(fd, "test", file->data, size, &error), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	int status = reader_open(path, &reader, &error);

	while (status >= 0 && (status = reader->format->next(reader, &event, &error)) > 0)
		describe(out, &event);
	buffer_add_text(out, status < 0 ? error.message : reader->damaged ? "damaged" : "");
	reader_close(reader);
	return buffer_text(out);
}

static void expect(const struct buffer *file, const char *events)
{
	BUFFER(out);

	assert_string_equal(read_all(file, file->size, &out), events);
}

static void expect_part(const struct buffer *file, size_t size, const char *part)
{
	BUFFER(out);

	if (!strstr(read_all(file, size, &out), part))
		assert_string_equal(buffer_text(&out), part);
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
		{PERF_SAMPLE_PERIOD, 1, {9}},
		{PERF_SAMPLE_READ, 8, {2, 9, 9, 9, 9, 9, 9, 9}},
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
	expect_part(&file, file.size, "recorded on ab; only x86_64 and aarch64");
	memcpy(file.data, PERF_MAGIC_SWAPPED, PERF_MAGIC_SIZE);
	expect_part(&file, file.size, "big-endian");
}

/* Of most use under the sanitizers. */
static void any_wrong_byte_is_survived(void **state)
{
	(void)state;
	struct buffer files[2] = {0};

	build_with_maps(&files[0]);
	build_compressed(&files[1], PERF_TOOL_COMPRESSED2, 50);
	for (struct buffer *file = files; file < files + ARRAY_SIZE(files); file++) {
		for (size_t i = 0; i < file->size; i++) {
			BUFFER(out);

			file->data[i] ^= 0xff;
			assert_non_null(read_all(file, file->size, &out));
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
		cmocka_unit_test(build_ids_come_from_the_map_or_the_table),
		cmocka_unit_test(cut_and_unfinished_files_give_their_whole_records),
		cmocka_unit_test(other_machines_are_refused),
		cmocka_unit_test(any_wrong_byte_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
