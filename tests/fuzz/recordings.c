/* Whole inputs: read, unwound, named, explained, packed and written in an output format. */
#include "formats/base/file.h"
#include "formats/base/id.h"
#include "formats/spool/file.h"
#include "tests/fuzz/targets.h"
#include "unwind/analysis/exporter.h"
#include "unwind/sinks/sink.h"
#include "unwind/unspool.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

/* A small compressed input can rightly hold millions. */
#define SAMPLE_LIMIT 64
#define SNAPSHOT_SEPARATOR "\n====\n"

static struct unspool_error error;

static int new_file(void)
{
	int fd = memfd_create("fuzz", MFD_CLOEXEC);

	require(fd >= 0);
	return fd;
}

static void consume(struct unspool_input *input, size_t choice)
{
	static const struct sink_format *const formats[] = {
		&text_format, &jsonl_format, &folded_format, &pprof_format, &perf_script_format};
	CLEANUP(exporter_free)
	struct exporter exporter = {.sink = {.format = formats[choice % ARRAY_SIZE(formats)]},
				    .shows_variables = choice % 2,
				    .shows_registers = choice % 2};
	struct unspool_pack_options options = {
		.size = sizeof(options), .name = "packed", .trim = choice % 16 == 0};
	AUTO_CLOSE int packed = new_file();
	const struct unspool_stack *stack;
	struct unspool_packer *packer;
	const char *text;
	int status = unspool_packer_new(input, packed, &options, &packer, &error)
			     ?: exporter_begin(&exporter, &error);

	for (int i = 0; !status && i < SAMPLE_LIMIT && unspool_next(input, &stack, &error) > 0;
	     i++) {
		status = exporter_add(&exporter, stack, &error)
				 ?: unspool_packer_add(packer, &error);
		if (i == 0 && unspool_explain(stack, &text, &error) == 0)
			touch_text(text);
	}
	if (!status && exporter_finish(&exporter, &error) == 0)
		unspool_packer_finish(packer, &error);
	unspool_packer_free(packer);
	unspool_find_modules(input, &error);

	const struct unspool_summary *summary = unspool_summarize(input);

	for (size_t i = 0; i < summary->warning_count; i++)
		touch_text(summary->warnings[i]);
	for (size_t i = 0; i < summary->module_count; i++)
		touch_text(summary->modules[i]->path);
}

/* `choice` varies the options. */
static void read_path(const char *path, size_t choice)
{
	struct unspool_options options = {
		.size = sizeof(options),
		.flags = UNSPOOL_IGNORE_HOST | (choice % 3 ? 0 : UNSPOOL_SCAN),
		.binaries = (const char *const[]){"testdata/format-v1", NULL},
	};
	struct unspool_input *input;
	struct unspool *session;

	require(unspool_new(&options, &session, &error) == 0);
	if (unspool_open(session, path, &input, &error) == 0) {
		consume(input, choice);
		unspool_close(input);
	}
	unspool_free(session);

	struct unspool_heap *heap;

	require(unspool_heap_new(&heap, &error) == 0);
	if (choice % 4 == 0)
		unspool_heap_read(heap, path, &error);
	unspool_heap_free(heap);
}

static void read_file(int fd, size_t choice)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	read_path(path, choice);
}

void fuzz_recording(struct cursor bytes)
{
	AUTO_CLOSE int fd = new_file();

	require(file_write(fd, "input", bytes.at, cursor_left(&bytes), &error) == 0);
	read_file(fd, cursor_left(&bytes));
}

static struct spool_label take_label(struct cursor *bytes)
{
	struct spool_label label = {.kind = cursor_u8(bytes)};

	label.flags = cursor_u8(bytes);
	label.attachment.kind = cursor_u8(bytes);
	label.attachment.pid = cursor_u32(bytes);

	struct cursor id = cursor_split(bytes, cursor_u8(bytes));

	label.attachment.id = id_from_bytes(id.at, cursor_left(&id));
	return label;
}

/* The bytes are chunks without compression or checksums: a short label, a size and records. */
void fuzz_records(struct cursor bytes)
{
	CLEANUP(spool_compressor_free) struct spool_compressor compressor = {.level = -5};
	AUTO_CLOSE int fd = new_file();
	size_t choice = cursor_left(&bytes);
	struct spool_file *file;

	require(spool_file_new(fd, "input", &file, &error) == 0);
	for (int i = 0; i < 16 && cursor_left(&bytes); i++) {
		struct spool_label label = take_label(&bytes);
		size_t size = cursor_u16(&bytes);
		struct buffer content = {.size = MIN(size, cursor_left(&bytes))};

		content.data = (uint8_t *)cursor_take(&bytes, content.size);
		require(spool_file_write(file, &compressor, label, &content, &error) == 0);
	}
	spool_file_free(file);
	read_file(fd, choice);
}

/* The bytes are the folder's files, with a separator between. */
void fuzz_snapshot(struct cursor bytes)
{
	static const char *const names[] = {"regs.txt", "maps.txt", "stack.data", "links.txt",
					    "stack1.data"};
	size_t choice = cursor_left(&bytes), count = 0;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/unspool-fuzz.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	require(mkdtemp(path));

	AUTO_CLOSE int folder = open(path, O_DIRECTORY | O_CLOEXEC);

	while (count < ARRAY_SIZE(names) && cursor_left(&bytes)) {
		const uint8_t *end = memmem(bytes.at, cursor_left(&bytes), SNAPSHOT_SEPARATOR,
					    strlen(SNAPSHOT_SEPARATOR));
		size_t size = (size_t)((end ?: bytes.end) - bytes.at);
		AUTO_CLOSE int fd = openat(folder, names[count++], O_WRONLY | O_CREAT, 0600);

		require(file_write(fd, path, cursor_take(&bytes, size), size, &error) == 0);
		cursor_take(&bytes, strlen(SNAPSHOT_SEPARATOR));
	}
	read_path(path, choice);
	while (count)
		unlinkat(folder, names[--count], 0);
	rmdir(path);
}
