/* What holds for any recording, tried on random ones. The seeds are fixed. */
#include "formats/in/reader.h"
#include "formats/spool/writer.h"
#include "unwind/unspool.h"

#include <elf.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include <cmocka.h>

#define OK(call)                                       \
	do {                                           \
		if ((call) < 0)                        \
			fail_msg("%s", error.message); \
	} while (0)

static struct unspool_error error;
static unsigned short seed[3];

static uint64_t below(uint64_t limit)
{
	return (uint64_t)nrand48(seed) % limit;
}

/* Of any width, so that every length of encoding occurs. */
static uint64_t any(void)
{
	uint64_t high = (uint64_t)jrand48(seed) << 32, bits = high | (uint32_t)jrand48(seed);

	return bits >> below(64);
}

/* Bytes without a NUL, but for the last. */
static char noise[4096];

static const char *any_text(void)
{
	return noise + sizeof(noise) - 2 - below(40);
}

static struct unspool_words any_words(void)
{
	size_t count = below(40);

	return (struct unspool_words){noise + below(1000), count};
}

struct scratch {
	int fd;
	char path[32];
};

static struct scratch scratch_new(void)
{
	struct scratch file = {.fd = memfd_create("spool", MFD_CLOEXEC)};

	assert_true(file.fd >= 0);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

static void fill_sample(struct event *event, struct arena *arena)
{
	struct unspool_span spans[4];
	struct unspool_string strings[2];
	struct unspool_sample *sample = &event->sample;
	uint64_t address = any() >> 1;

	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		spans[i] = (struct unspool_span){address, below(3000), noise + i};
		address += spans[i].size + (any() >> 8);
	}
	for (unsigned i = 0; i < ARRAY_SIZE(strings); i++)
		strings[i] = (struct unspool_string){i + 1, any_text()};
	*sample = (struct unspool_sample){.time_ns = event->time_ns,
					  .pid = event->pid,
					  .tid = event->tid,
					  .spans = arena_copy(arena, spans, sizeof(spans)),
					  .strings = arena_copy(arena, strings, sizeof(strings))};
	sample->event = any_text();
	sample->weight = any();
	sample->unit = below(UNSPOOL_UNIT_BLOCKED_NS + 1);
	sample->signal = (int)below(65);
	sample->flags = below(UNSPOOL_SAMPLE_PAC_KNOWN);
	sample->registers.layout = below(UNSPOOL_REGISTERS_NAMED);
	sample->registers.mask = any();
	sample->registers.values = any_words();
	sample->kernel_chain = any_words();
	sample->user_chain = any_words();
	sample->arguments = any_words();
	sample->span_count = below(ARRAY_SIZE(spans) + 1);
	sample->string_count = below(ARRAY_SIZE(strings) + 1);
}

static void fill_map(struct unspool_map *map)
{
	*map = (struct unspool_map){.start = any() >> 1};
	map->end = map->start + (any() >> 2) + 1;
	map->offset = any();
	map->elf_offset = any();
	map->path = any_text();
	map->executable = below(2);
	map->id.size = below(sizeof(map->id.bytes) + 1);
	map->id.is_hash = below(2);
	memcpy(map->id.bytes, noise + below(1000), map->id.size);
}

static struct event any_event(uint64_t after_ns, struct arena *arena)
{
	struct event event = {.kind = below(3) ? below(EVENT_KERNEL_SYMBOL) : EVENT_SAMPLE};

	event.time_ns = after_ns + 1 + (any() >> 12);
	event.pid = below(4) * 0x55555555;
	event.tid = event.pid ^ below(3);
	if (event.kind == EVENT_SAMPLE) {
		fill_sample(&event, arena);
	} else if (event.kind == EVENT_MAP) {
		fill_map(&event.map);
	} else if (event.kind == EVENT_FORK) {
		event.parent.pid = below(4) * 0x55555555;
		event.parent.tid = event.parent.pid ^ below(3);
	} else if (event.kind == EVENT_NAME) {
		event.name = any_text();
	} else if (event.kind == EVENT_LOSS) {
		event.loss.kind = below(LOSS_KIND_COUNT);
		event.loss.count = any();
	}
	return event;
}

#define SAME(field) assert_int_equal(a->field, b->field)
#define SAME_TEXT(field) assert_string_equal(a->field, b->field)
#define SAME_BYTES(field, size) (SAME(size), assert_memory_equal(a->field, b->field, a->size))

static void compare_words(const struct unspool_words *a, const struct unspool_words *b)
{
	SAME(count);
	assert_memory_equal(a->data, b->data, 8 * a->count);
}

static void compare_samples(const struct unspool_sample *a, const struct unspool_sample *b)
{
	SAME_TEXT(event);
	SAME(weight);
	SAME(unit);
	SAME(signal);
	SAME(flags);
	SAME(registers.layout);
	SAME(registers.mask);
	compare_words(&a->registers.values, &b->registers.values);
	compare_words(&a->kernel_chain, &b->kernel_chain);
	compare_words(&a->user_chain, &b->user_chain);
	compare_words(&a->arguments, &b->arguments);
	SAME(span_count);
	for (size_t i = 0; i < a->span_count; i++) {
		SAME(spans[i].address);
		SAME_BYTES(spans[i].data, spans[i].size);
	}
	SAME(string_count);
	for (size_t i = 0; i < a->string_count; i++) {
		SAME(strings[i].argument);
		SAME_TEXT(strings[i].text);
	}
}

static void compare_events(const struct event *a, const struct event *b)
{
	SAME(time_ns);
	SAME(pid);
	SAME(tid);
	if (a->kind == EVENT_SAMPLE) {
		compare_samples(&a->sample, &b->sample);
	} else if (a->kind == EVENT_MAP) {
		SAME(map.start);
		SAME(map.end);
		SAME(map.offset);
		SAME(map.elf_offset);
		SAME(map.executable);
		SAME(map.replaced);
		SAME(map.id.is_hash);
		SAME_BYTES(map.id.bytes, map.id.size);
		SAME_TEXT(map.path);
	} else if (a->kind == EVENT_FORK) {
		SAME(parent.pid);
		SAME(parent.tid);
	} else if (a->kind == EVENT_NAME) {
		SAME_TEXT(name);
	} else if (a->kind == EVENT_LOSS) {
		SAME(loss.kind);
		SAME(loss.count);
	}
}

static void write_events(int fd, const struct event *events, size_t count)
{
	struct spool_writer *writer;
	struct spool_file *file;

	OK(spool_file_new(fd, "random", &file, &error));
	OK(spool_writer_new(file, &(struct recording){.machine = EM_X86_64}, 1, &writer, &error));
	for (size_t i = 0; i < count; i++) {
		OK(spool_writer_add(writer, &events[i], &error));
		if (!below(100))
			OK(spool_writer_flush(writer, &error));
	}
	OK(spool_writer_finish(writer, &error));
	spool_writer_free(writer);
	spool_file_free(file);
}

static void events_read_back_as_written(void **state)
{
	CLEANUP(arena_free) struct arena arena = {0};
	static struct event events[3000];
	struct scratch file = scratch_new();
	struct reader *reader;
	struct event read;

	(void)state;
	for (size_t i = 0; i + 1 < sizeof(noise); i++)
		noise[i] = (char)(1 + below(255));
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		events[i] = any_event(i ? events[i - 1].time_ns : 0, &arena);
	write_events(file.fd, events, ARRAY_SIZE(events));
	OK(reader_open(file.path, &reader, &error));
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		/* Before a sample, the writer may repeat its process's maps and name. */
		do
			assert_int_equal(reader_next(reader, &read, &error), 1);
		while (events[i].kind == EVENT_SAMPLE && read.kind != EVENT_SAMPLE);
		assert_int_equal(read.kind, events[i].kind);
		compare_events(&events[i], &read);
	}
	assert_int_equal(reader_next(reader, &read, &error), 0);
	assert_false(reader->damaged);
	reader_close(reader);
	close(file.fd);
}

/* Mostly with values that a walk might follow: another word of the sample, or one near this one. */
static const void *damage(const void *data, size_t size, struct unspool_words registers,
			  struct arena *arena)
{
	size_t count = size / 8;
	uint8_t *copy = count ? arena_copy(arena, data, size) : NULL;

	for (uint64_t left = copy ? below(2 + count / 16) : 0; left; left--) {
		uint8_t *at = copy + 8 * below(count);
		uint64_t values[5] = {0, any()};

		values[2] = load_u64(at) + below(129) - 64;
		values[3] = load_u64(copy + 8 * below(count));
		values[4] = registers.count ? word_at(registers, below(registers.count)) : 0;
		memcpy(at, &values[below(ARRAY_SIZE(values))], 8);
	}
	return copy ?: data;
}

static void add_damaged(struct spool_writer *writer, struct event event)
{
	CLEANUP(arena_free) struct arena arena = {0};
	struct unspool_sample *sample = &event.sample;
	struct unspool_words registers = sample->registers.values;
	struct unspool_span spans[16];

	sample->span_count = MIN(sample->span_count, ARRAY_SIZE(spans));
	sample->registers.values.data =
		damage(registers.data, 8 * registers.count, registers, &arena);
	for (size_t i = 0; i < sample->span_count; i++) {
		spans[i] = sample->spans[i];
		spans[i].data = damage(spans[i].data, spans[i].size, registers, &arena);
	}
	if (sample->span_count && !below(6)) {
		spans[sample->span_count - 1].size = below(spans[sample->span_count - 1].size + 1);
		sample->flags |= below(2) ? UNSPOOL_SAMPLE_STACK_CUT : 0;
	}
	sample->spans = spans;
	OK(spool_writer_add(writer, &event, &error));
}

/* The first samples of a recording, many times over, and each time damaged in another way. */
static struct scratch damaged_copy(const char *path)
{
	struct scratch copy = scratch_new();
	struct spool_writer *writer = NULL;
	struct spool_file *file;
	struct reader *reader;
	struct event event;

	OK(reader_open(path, &reader, &error));
	OK(spool_file_new(copy.fd, "damaged", &file, &error));
	for (int samples = 0; samples < 10 && reader_next(reader, &event, &error) > 0;) {
		if (!writer)
			OK(spool_writer_new(file, &reader->recording, 1, &writer, &error));
		OK(spool_writer_add(writer, &event, &error));
		samples += event.kind == EVENT_SAMPLE;
		for (int i = 0; event.kind == EVENT_SAMPLE && i < 40; i++)
			add_damaged(writer, event);
	}
	OK(spool_writer_finish(writer, &error));
	spool_writer_free(writer);
	spool_file_free(file);
	reader_close(reader);
	return copy;
}

static struct unspool *new_session(uint32_t flags, const char *const *binaries)
{
	struct unspool_options options = {.size = sizeof(options),
					  .flags = flags | UNSPOOL_IGNORE_HOST | UNSPOOL_NO_INLINE,
					  .binaries = binaries};
	struct unspool *session;

	OK(unspool_new(&options, &session, &error));
	return session;
}

/* With whole files: a damaged return address can lead into code that the tables leave out. */
static void pack(struct unspool *session, const char *path, int fd, bool trim)
{
	struct unspool_pack_options options = {
		.size = sizeof(options), .embed = UNSPOOL_EMBED_FULL, .trim = trim};
	const struct unspool_stack *stack;
	struct unspool_packer *packer;
	struct unspool_input *input;

	OK(unspool_open(session, path, &input, &error));
	OK(unspool_packer_new(input, fd, &options, &packer, &error));
	while (unspool_next(input, &stack, &error) > 0)
		OK(unspool_packer_add(packer, &error));
	OK(unspool_packer_finish(packer, &error));
	unspool_packer_free(packer);
	unspool_close(input);
}

static const char *describe(const struct unspool_stack *stack, struct buffer *text)
{
	text->size = 0;
	buffer_printf(text, "sample %" PRIu64 "\n", stack->index);
	for (const struct unspool_frame *frame = stack->frames;
	     frame && frame < stack->frames + stack->frame_count; frame++)
		buffer_printf(text, "%s %" PRIx64 " %s\n", unspool_method_name(frame->method),
			      frame->pc, frame->function ?: "?");
	buffer_add_text(text, unspool_stop_name(stack->stop));
	return buffer_text(text);
}

/* The packed file is read without the binaries. Returns a bit for each reason to stop. */
static uint64_t check_packing(const char *path, uint32_t flags, bool trim)
{
	static const char *const binaries[] = {"testdata/binaries", "testdata/aarch64-spool",
					       "testdata/x86_64/modules", NULL};
	struct unspool *home = new_session(flags, binaries), *away = new_session(flags, NULL);
	struct scratch packed = scratch_new();
	struct buffer wanted = {0}, got = {0};
	struct unspool_input *before, *after;
	const struct unspool_stack *a, *b;
	uint64_t stops = 0;

	pack(home, path, packed.fd, trim);
	OK(unspool_open(home, path, &before, &error));
	OK(unspool_open(away, packed.path, &after, &error));
	while (unspool_next(before, &a, &error) > 0) {
		assert_int_equal(unspool_next(after, &b, &error), 1);
		assert_string_equal(describe(a, &wanted), describe(b, &got));
		stops |= BIT(a->stop);
	}
	assert_int_equal(unspool_next(after, &b, &error), 0);
	buffer_free(&wanted);
	buffer_free(&got);
	unspool_close(before);
	unspool_close(after);
	unspool_free(home);
	unspool_free(away);
	close(packed.fd);
	return stops;
}

static void check_stored_dumps(uint32_t flags, bool trim)
{
	static const char *const names[] = {"chain", "signal", "realigned", "noreturn",
					    "hole",  "vdso",   "syscalls",  "aarch64-spool"};
	const uint64_t telling = BIT(UNSPOOL_STOP_ROOT) | BIT(UNSPOOL_STOP_STACK_CUT) |
				 BIT(UNSPOOL_STOP_MEMORY_MISSING);
	uint64_t stops = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char path[64];

		snprintf(path, sizeof(path), "testdata/%s/dump.spool", names[i]);

		struct scratch damaged = damaged_copy(path);

		stops |= check_packing(damaged.path, flags, trim);
		close(damaged.fd);
	}
	assert_int_equal(stops & telling, telling);
}

static void packing_changes_no_stack(void **state)
{
	(void)state;
	check_stored_dumps(0, false);
}

static void trimming_changes_no_stack(void **state)
{
	(void)state;
	check_stored_dumps(0, true);
	check_stored_dumps(UNSPOOL_SCAN, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_read_back_as_written),
		cmocka_unit_test(packing_changes_no_stack),
		cmocka_unit_test(trimming_changes_no_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
