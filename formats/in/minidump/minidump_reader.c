/* Reads the minidump of a Linux process as one sample for each thread. */
#include "formats/in/minidump/minidump.h"
#include "formats/recording/sample.h"

#include <signal.h>

#define DIRECTORY_ENTRY_SIZE 12
#define THREAD_SIZE 48
#define NAME_SIZE 12
#define RANGE_SIZE 16
#define PLATFORM_LINUX 0x8201
#define PLATFORM_ANDROID 0x8203

struct dumped_thread {
	uint32_t tid;
	struct cursor context;
	uint64_t registers[REGISTER_COUNT];
};

struct minidump_reader {
	struct minidump dump;
	const struct machine *machine;
	uint32_t pid;
	const char *name;
	struct table names; /* by tid */
	VECTOR(struct dumped_thread) threads;
	int signal; /* that the first of them took */
	struct unspool_siginfo signal_info;
	size_t events_read;
};

static bool minidump_recognize(const struct reader *reader, struct cursor head)
{
	(void)reader;
	return cursor_left(&head) >= 6 && memcmp(head.at, "MDMP\x93\xa7", 6) == 0;
}

static const char *platform_name(uint32_t platform)
{
	switch (platform) {
	case 0 ... 3:
		return "Windows";
	case 0x8101:
		return "macOS";
	case 0x8102:
		return "iOS";
	case 0x8206:
		return "Fuchsia";
	default:
		return "another system";
	}
}

static int read_system(struct minidump_reader *self, struct unspool_error *error)
{
	struct cursor system = minidump_stream(&self->dump, STREAM_SYSTEM);
	uint16_t processor = cursor_u16(&system);

	cursor_take(&system, 18); /* the processors' details and the system's version */

	uint32_t platform = cursor_u32(&system);

	if (system.failed)
		return fail(error, "a minidump that is cut or damaged where it should name its "
				   "system; copy it again");
	if (platform != PLATFORM_LINUX && platform != PLATFORM_ANDROID)
		return fail(error,
			    "a minidump from %s; only those of Linux and Android can be unwound, "
			    "so use that system's debugger",
			    platform_name(platform));
	for (size_t i = 0; (self->machine = machine_at(i)); i++)
		if (self->machine->word_size &&
		    (processor == self->machine->minidump.processors[0] ||
		     processor == self->machine->minidump.processors[1]))
			return 0;
	return fail(error, "the minidump of another kind of processor; only " MACHINE_NAMES
			   " can be unwound, so use lldb");
}

static int add_span(struct minidump *dump, uint64_t address, struct cursor bytes,
		    struct unspool_error *error)
{
	struct unspool_span span = {address, cursor_left(&bytes), bytes.at};

	return !span.size || !range_fits(address, span.size, UINT64_MAX) ||
			       vector_push(&dump->spans, span)
		       ? 0
		       : fail_memory(error);
}

static int take_span(struct minidump *dump, struct cursor *fields, struct unspool_error *error)
{
	uint64_t address = cursor_u64(fields);

	return add_span(dump, address, minidump_follow(dump, fields), error);
}

static int read_memory(struct minidump *dump, struct unspool_error *error)
{
	struct cursor large = minidump_stream(dump, STREAM_LARGE_MEMORY);
	uint64_t count = cursor_u64(&large), offset = cursor_u64(&large);

	for (struct cursor list = minidump_list(dump, STREAM_MEMORY, RANGE_SIZE);
	     cursor_left(&list);)
		TRY(take_span(dump, &list, error));
	for (count = MIN(count, MINIDUMP_LIST_LIMIT); count && cursor_left(&large); count--) {
		uint64_t address = cursor_u64(&large), size = cursor_u64(&large);

		TRY(add_span(dump, address, minidump_range(dump, offset, size), error));
		offset = add_saturating(offset, size);
	}
	dump->spans.count = spans_put_in_order(dump->spans.items, dump->spans.count);
	return 0;
}

static int read_threads(struct minidump_reader *self, struct unspool_error *error)
{
	for (struct cursor list = minidump_list(&self->dump, STREAM_THREADS, THREAD_SIZE);
	     cursor_left(&list);) {
		struct dumped_thread thread = {.tid = cursor_u32(&list)};

		cursor_take(&list, 20); /* what only Windows has */
		TRY(take_span(&self->dump, &list, error));
		thread.context = minidump_follow(&self->dump, &list);
		if (!vector_push(&self->threads, thread))
			return fail_memory(error);
	}
	return self->threads.count ? 0
				   : fail(error, "a minidump that is cut or damaged where its "
						 "threads should be, so no stack can be recovered");
}

/* The thread's own context may be that of the handler which asked for the dump. */
static void read_exception(struct minidump_reader *self)
{
	struct cursor fields = minidump_stream(&self->dump, STREAM_EXCEPTION);
	uint32_t tid = (uint32_t)cursor_u64(&fields), signal = cursor_u32(&fields);
	int32_t code = (int32_t)cursor_u32(&fields);

	cursor_u64(&fields); /* a nested exception */

	uint64_t address = cursor_u64(&fields);

	cursor_take(&fields, 128); /* parameters */

	struct cursor context = minidump_follow(&self->dump, &fields);

	vector_for_each (thread, &self->threads) {
		if (fields.failed || thread->tid != tid)
			continue;

		struct dumped_thread crashed = {
			tid, cursor_left(&context) ? context : thread->context, {0}};

		memmove(self->threads.items + 1, self->threads.items,
			(size_t)(thread - self->threads.items) * sizeof(*thread));
		self->threads.items[0] = crashed;
		self->signal = signal < NSIG ? (int)signal : 0;
		/* lldb gives no code, and the pc for an address. */
		self->signal_info =
			(struct unspool_siginfo){code != 0, code, code > 0 ? address : 0};
		return;
	}
}

/* The value of a line of /proc/PID/status, or "". */
static const char *status_field(struct cursor status, const char *label, char value[static 64])
{
	const uint8_t *at = cursor_left(&status)
				    ? memmem(status.at, cursor_left(&status), label, strlen(label))
				    : NULL;
	size_t size = at ? MIN((size_t)(status.end - at) - strlen(label), 63) : 0;

	memcpy(value, at ? (const char *)at + strlen(label) : "", size);
	value[size] = 0;
	value[strcspn(value, "\n")] = 0;
	return value;
}

static int read_names(struct reader *reader, struct minidump_reader *self,
		      struct unspool_error *error)
{
	struct cursor status = minidump_stream(&self->dump, STREAM_LINUX_STATUS);
	struct cursor process = minidump_stream(&self->dump, STREAM_PROCESS);
	bool has_pid = cursor_u64(&process) >> 32 & 1;
	char value[64];

	self->pid = has_pid ? cursor_u32(&process)
			    : (uint32_t)strtoul(status_field(status, "\nTgid:\t", value), NULL, 10);
	self->pid = self->pid ?: self->threads.items[0].tid;
	self->name = strings_intern(&reader->strings, status_field(status, "Name:\t", value));
	for (struct cursor list = minidump_list(&self->dump, STREAM_THREAD_NAMES, NAME_SIZE);
	     cursor_left(&list);) {
		uint32_t tid = cursor_u32(&list);
		const char *name = minidump_text(reader, &self->dump, cursor_u64(&list));

		if (!name || !table_put(&self->names, tid, name))
			return fail_memory(error);
	}
	return self->name ? 0 : fail_memory(error);
}

static int read_dump(struct reader *reader, struct minidump_reader *self,
		     struct unspool_error *error)
{
	struct minidump *dump = &self->dump;
	struct cursor header = minidump_range(dump, 8, 16);
	uint64_t count = cursor_u32(&header), offset = cursor_u32(&header);

	cursor_u32(&header); /* a checksum */
	reader->recording.clock_base_ns = cursor_u32(&header) * NS_PER_SECOND;
	dump->directory = minidump_range(dump, offset,
					 MIN(count, MINIDUMP_LIST_LIMIT) * DIRECTORY_ENTRY_SIZE);
	TRY(read_system(self, error));
	reader->recording.machine = self->machine->id;
	TRY(read_threads(self, error));
	TRY(read_names(reader, self, error));
	read_exception(self);
	TRY(read_memory(dump, error));
	TRY(minidump_find_maps(reader, dump, error));
	if (dump->lacks_bytes)
		reader_damage(reader, "the minidump is cut or damaged, so stacks may end early");
	return 0;
}

static int minidump_open(struct reader *reader, struct unspool_error *error)
{
	struct minidump_reader *self = calloc(1, sizeof(*self));

	if (!self)
		return fail_memory(error);
	reader->state = self;
	reader->memory_is_stable = true;
	TRY(blob_map(&self->dump.file, reader->fd, reader->name, reader->size, error));
	return read_dump(reader, self, error) < 0 ? error_prefix(error, reader->name) : 0;
}

static struct unspool_registers registers_of(const struct machine *machine,
					     struct dumped_thread *thread)
{
	struct register_list order = machine->minidump.order;
	struct cursor context = thread->context;
	struct registers registers = {0};

	cursor_take(&context, machine->minidump.offset);
	for (const uint8_t *number = order.numbers; number < order.numbers + order.count;
	     number++) {
		uint64_t value = cursor_uint(&context, machine->word_size);

		if (*number != NO_REGISTER) {
			registers.value[*number] = value;
			registers.known |= BIT(*number);
		}
	}
	return context.failed ? (struct unspool_registers){0}
			      : registers_encode(&registers, UINT64_MAX, thread->registers);
}

/* The maps, and then a name and a sample for each thread. */
static int minidump_next(struct reader *reader, struct event *event, struct unspool_error *error)
{
	struct minidump_reader *self = reader->state;
	const struct minidump *dump = &self->dump;
	size_t index = self->events_read;

	(void)error;
	if (index == dump->maps.count + 2 * self->threads.count)
		return 0;
	self->events_read++;
	*event = (struct event){.kind = EVENT_MAP, .pid = self->pid, .tid = self->pid};
	if (index < dump->maps.count) {
		event->map = dump->maps.items[index];
		return 1;
	}
	index -= dump->maps.count;

	struct dumped_thread *thread = &self->threads.items[index / 2];

	event->tid = thread->tid;
	event->kind = index % 2 ? EVENT_SAMPLE : EVENT_NAME;
	if (event->kind == EVENT_NAME) {
		event->name = table_get(&self->names, thread->tid) ?: self->name;
		return 1;
	}
	event->sample = (struct unspool_sample){
		.pid = self->pid,
		.tid = thread->tid,
		.event = "minidump",
		.kind = UNSPOOL_EVENT_CRASH,
		.weight = 1,
		.signal = thread == self->threads.items ? self->signal : 0,
		.machine = self->machine->id,
		.registers = registers_of(self->machine, thread),
		.spans = dump->spans.items,
		.span_count = dump->spans.count,
	};
	if (event->sample.signal)
		event->sample.siginfo = self->signal_info;
	return 1;
}

static void minidump_close(struct reader *reader)
{
	struct minidump_reader *self = reader->state;

	if (!self)
		return;
	blob_free(&self->dump.file);
	free(self->dump.spans.items);
	free(self->dump.maps.items);
	free(self->threads.items);
	table_free(&self->names);
	free(self);
}

const struct reader_format minidump_format = {
	.name = "minidump",
	.has_all_memory = true,
	.recognize = minidump_recognize,
	.open = minidump_open,
	.next = minidump_next,
	.close = minidump_close,
};
