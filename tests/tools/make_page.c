/*
 * Writes the page of made-up samples: make_page SAMPLES, or make_page BEFORE AFTER. A sample is a
 * run of NUL-terminated fields: time, thread ID, thread name, event, unit as a number, weight,
 * stop reason as a number, the frames from the innermost, and an empty field. A frame's first
 * letter says whether it is native, inlined, kernel or JIT, and the rest is also its file and
 * module. make_page -f FORMAT SAMPLES writes another format.
 */
#include "tests/unit/frames.h"
#include "unwind/analysis/exporter.h"
#include "unwind/sinks/sink.h"

#include <stdio.h>
#include <unistd.h>

struct reader {
	FILE *file;
	char *field;
	size_t capacity;
	struct arena arena;
	VECTOR(struct unspool_frame) frames;
};

static void require(bool condition)
{
	if (!condition)
		abort();
}

static const char *read_text(struct reader *reader)
{
	ssize_t size = getdelim(&reader->field, &reader->capacity, 0, reader->file);
	const char *text = arena_text(&reader->arena, size > 0 ? reader->field : "", MAX(size, 0));

	require(text);
	return text;
}

static uint64_t read_number(struct reader *reader)
{
	return strtoull(read_text(reader), NULL, 10);
}

static void read_frames(struct reader *reader, struct unspool_stack *stack)
{
	reader->frames.count = 0;
	for (const char *text; *(text = read_text(reader));) {
		struct unspool_map map = {.path = text + 1};
		struct unspool_frame frame = {
			.key = hash_text(0, text),
			.map = arena_copy(&reader->arena, &map, sizeof(map)),
			.function = text + 1,
			.file = text + 1,
			.line = 7,
			.method = *text == 'k' ? UNSPOOL_METHOD_KERNEL : UNSPOOL_METHOD_CFI,
			.inlined = *text == 'i',
			.jit = *text == 'j',
		};

		require(vector_push(&reader->frames, frame));
		stack->key = hash_mix(stack->key, frame.key);
	}
	stack->frames = reader->frames.items;
	stack->frame_count = reader->frames.count;
}

static void read_samples(const char *path, struct exporter *exporter)
{
	struct reader reader = {.file = fopen(path, "r")};
	struct unspool_error error;

	require(reader.file && exporter_begin(exporter, &error) == 0);
	for (const char *time; *(time = read_text(&reader)); arena_free(&reader.arena)) {
		struct unspool_sample sample = {.time_ns = strtoull(time, NULL, 10), .pid = 1};
		struct unspool_stack stack = {.sample = &sample};

		sample.tid = read_number(&reader);
		stack.comm = read_text(&reader);
		sample.event = read_text(&reader);
		sample.unit = read_number(&reader);
		sample.kind = event_kind_infer(sample.event, sample.unit);
		sample.weight = read_number(&reader);
		stack.key = stack.stop = read_number(&reader);
		read_frames(&reader, &stack);
		if (exporter->sink.format->add) {
			require(exporter_add(exporter, &stack, &error) == 0);
			continue;
		}

		int node = profile_find_node(&exporter->profile, stack.frames, stack.frame_count,
					     &error);

		require(node >= 0);

		int entry = profile_add(&exporter->profile, node, &stack, 1, sample.weight, &error);

		require(entry >= 0 && timeline_add(&exporter->timeline, entry, &sample));
	}
	fclose(reader.file);
	arena_free(&reader.arena);
	free(reader.field);
	free(reader.frames.items);
}

int main(int argc, char **argv)
{
	struct output output = {.fd = STDOUT_FILENO, .name = "page"};
	CLEANUP(exporter_free)
	struct exporter first = {.sink = {.format = &html_format, .output = &output}};
	CLEANUP(exporter_free) struct exporter second = first;
	struct unspool_error error;

	if (argc == 4) {
		first.sink.format = sink_format_named(argv[2]);
		argv += 2;
		argc = 2;
	}
	require(first.sink.format && (argc == 2 || argc == 3));
	read_samples(argv[1], &first);
	if (argc == 2)
		return exporter_finish(&first, &error) < 0;
	read_samples(argv[2], &second);
	return sink_finish(&first.sink,
			   &(struct sums){.profile = &second.profile, .before = &first.profile},
			   &error) < 0;
}
