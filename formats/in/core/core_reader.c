/* Reads an ELF core as one sample for each thread. Only the pages that a stack needs are touched.
 */
#include "formats/in/core/core.h"

#include <inttypes.h>

static bool core_has_magic(struct cursor head)
{
	const uint8_t *ident = cursor_take(&head, EI_NIDENT);
	uint16_t type = cursor_u16(&head);

	return !head.failed && memcmp(ident, ELFMAG, SELFMAG) == 0 &&
	       (ident[EI_DATA] == ELFDATA2MSB ? __builtin_bswap16(type) : type) == ET_CORE;
}

static bool read_record(const struct core *core, uint64_t offset, Elf_Type type, void *record)
{
	struct cursor rest = blob_range(&core->file, offset, UINT64_MAX);

	return elf_take(&rest, core->word_size, type, record);
}

static int read_header(struct core *core, GElf_Ehdr *header, struct unspool_error *error)
{
	const uint8_t *ident = core->file.data;

	if (ident[EI_DATA] == ELFDATA2MSB)
		return fail(error, "the core of a big-endian process; only " MACHINE_NAMES
				   " can be unwound, so use gdb");
	core->word_size = elf_read_header(blob_range(&core->file, 0, UINT64_MAX), header);
	if (!core->word_size || header->e_phentsize != elf_record_size(core->word_size, ELF_T_PHDR))
		return fail(error, "a core whose ELF header is cut or damaged");

	const struct machine *machine = machine_find(header->e_machine);

	if (core->word_size != (machine ? machine->word_size : 8))
		return fail(error,
			    "the core of a %zu-bit %s process; only " MACHINE_NAMES
			    " can be unwound, so use gdb",
			    8 * core->word_size, machine_name(header->e_machine));
	return 0;
}

/*
 * A count that is too large for the header is in the first section header. That comes last in the
 * file, so a cut core has lost it; but the kernel's notes start where the table ends.
 */
static uint64_t count_segments(const struct core *core, const GElf_Ehdr *header)
{
	GElf_Shdr section;
	GElf_Phdr notes;

	if (header->e_phnum != PN_XNUM)
		return header->e_phnum;
	if (header->e_shoff && read_record(core, header->e_shoff, ELF_T_SHDR, &section))
		return section.sh_info;
	if (read_record(core, header->e_phoff, ELF_T_PHDR, &notes) &&
	    notes.p_offset > header->e_phoff)
		return (notes.p_offset - header->e_phoff) / header->e_phentsize;
	return 0;
}

static int read_segments(struct reader *reader, struct core *core, const GElf_Ehdr *header,
			 struct unspool_error *error)
{
	uint64_t count = count_segments(core, header), full_size = 0, notes_size = 0;
	GElf_Phdr segment;

	if (count > CORE_SEGMENT_LIMIT)
		return fail(error, "a core that claims %" PRIu64 " segments; the limit is %d",
			    count, CORE_SEGMENT_LIMIT);
	for (uint64_t i = 0;
	     i < count &&
	     read_record(core, header->e_phoff + i * header->e_phentsize, ELF_T_PHDR, &segment);
	     i++) {
		struct cursor content = blob_range(&core->file, segment.p_offset, segment.p_filesz);

		if (segment.p_filesz)
			full_size =
				MAX(full_size, add_saturating(segment.p_offset, segment.p_filesz));
		if (segment.p_type == PT_LOAD && segment.p_memsz &&
		    !vector_push(&core->segments, segment))
			return fail_memory(error);
		if (segment.p_type != PT_NOTE)
			continue;
		notes_size += cursor_left(&content);
		if (notes_size > core->file.size)
			return fail(error, "a damaged core: its note segments overlap");
		TRY(core_read_notes(reader, core, content, error));
	}
	if (full_size > core->file.size)
		reader_damage(
			reader,
			"the core is cut: it has %zu of its %" PRIu64
			" bytes, so stacks may end early; "
			"check `ulimit -c`, the limits in coredump.conf and the free disk space",
			core->file.size, full_size);
	return 0;
}

static int compare_segments(const void *a, const void *b)
{
	return COMPARE(((const GElf_Phdr *)a)->p_vaddr, ((const GElf_Phdr *)b)->p_vaddr);
}

static int find_spans(struct reader *reader, struct core *core, struct unspool_error *error)
{
	uint64_t end = 0;
	size_t kept = 0;

	vector_sort(&core->segments, compare_segments);
	vector_for_each (segment, &core->segments) {
		struct cursor content = blob_range(&core->file, segment->p_offset,
						   MIN(segment->p_filesz, segment->p_memsz));
		struct unspool_span span = {segment->p_vaddr, cursor_left(&content), content.at};

		if (segment->p_vaddr < end ||
		    !range_fits(segment->p_vaddr, segment->p_memsz, UINT64_MAX))
			continue;
		end = segment->p_vaddr + segment->p_memsz;
		core->segments.items[kept++] = *segment;
		if (span.size && !vector_push(&core->spans, span))
			return fail_memory(error);
	}
	if (kept < core->segments.count)
		reader_damage(reader, "left out %zu segment(s) whose addresses overlap",
			      core->segments.count - kept);
	core->segments.count = kept;
	return 0;
}

static int read_core(struct reader *reader, struct core *core, struct unspool_error *error)
{
	GElf_Ehdr header;

	TRY(read_header(core, &header, error));
	reader->recording.machine = header.e_machine;
	TRY(read_segments(reader, core, &header, error));
	if (!core->threads.count)
		return fail(error, "a core that is cut or damaged where its threads' registers "
				   "should be, so no stack can be recovered");
	core->pid = core->pid ?: core->threads.items[0].tid;
	TRY(find_spans(reader, core, error));
	return core_find_maps(reader, core, error);
}

static int core_open(struct reader *reader, struct unspool_error *error)
{
	struct core *core = reader->state;

	reader->memory_is_stable = true;
	TRY(blob_map(&core->file, reader->fd, reader->name, reader->size, error));
	return read_core(reader, core, error) < 0 ? error_prefix(error, reader->name) : 0;
}

static struct unspool_sample sample_of(const struct reader *reader, const struct core *core,
				       const struct core_thread *thread)
{
	return (struct unspool_sample){
		.pid = core->pid,
		.tid = thread->tid,
		.event = "core",
		.kind = UNSPOOL_EVENT_CRASH,
		.weight = 1,
		/* The thread that took the signal is written first, but all of them repeat it. */
		.signal = thread == core->threads.items ? thread->signal : 0,
		.flags = reader->recording.pac_known ? UNSPOOL_SAMPLE_PAC_KNOWN : 0,
		.machine = reader->recording.machine,
		.pac_mask = reader->recording.pac_mask,
		.registers = {.layout = UNSPOOL_REGISTERS_ELF,
			      .values = {thread->registers, thread->register_count}},
		.spans = core->spans.items,
		.span_count = core->spans.count,
	};
}

/* The maps, and then a name and a sample for each thread. */
static int core_next(struct reader *reader, struct event *event, struct unspool_error *error)
{
	struct core *core = reader->state;
	size_t index = core->events_read;

	(void)error;
	if (index == core->maps.count + 2 * core->threads.count)
		return 0;
	core->events_read++;
	*event = (struct event){.pid = core->pid, .tid = core->pid};
	if (index < core->maps.count) {
		event->kind = EVENT_MAP;
		event->map = core->maps.items[index];
		return 1;
	}
	index -= core->maps.count;

	const struct core_thread *thread = &core->threads.items[index / 2];

	event->tid = thread->tid;
	event->kind = index % 2 ? EVENT_SAMPLE : EVENT_NAME;
	if (event->kind == EVENT_NAME) {
		event->name = core->name;
		return 1;
	}
	event->sample = sample_of(reader, core, thread);
	sample_add_vector_length(&event->sample, thread->vector_length,
				 core->threads.items[index / 2].registers);
	event->sample.thread_pointer = thread->thread_pointer;
	event->sample.vectors = thread->vectors;
	if (event->sample.signal)
		event->sample.siginfo = thread->signal_info;
	event->sample.is_only_thread = core->threads.count == 1;
	return 1;
}

static uint64_t core_find_file(const struct reader *reader, const struct file_request *request)
{
	const struct core *core = reader->state;
	size_t size = cursor_left(&core->vdso);

	if (request->key.kind != ATTACHMENT_ELF || !size ||
	    strcmp(request->map->path, "[vdso]") != 0)
		return 0;
	return hash_bytes(0, core->vdso.at, size) | 1;
}

static int core_load_file(const struct reader *reader, const struct file_request *request,
			  struct blob *content, struct unspool_error *error)
{
	const struct core *core = reader->state;

	(void)request;
	return blob_copy(content, core->vdso, error);
}

static void core_close(struct reader *reader)
{
	struct core *core = reader->state;

	blob_free(&core->file);
	free(core->segments.items);
	free(core->spans.items);
	free(core->threads.items);
	free(core->maps.items);
}

const struct reader_format core_format = {
	.name = "core",
	.has_all_memory = true,
	.title = "an ELF core",
	.has_magic = core_has_magic,
	/* systemd-coredump's are core.COMMAND.UID.BOOT.PID.TIME. */
	.file_names = "core|*.core|core.*.+([0-9]).*.+([0-9]).+([0-9])",
	.state_size = sizeof(struct core),
	.open = core_open,
	.next = core_next,
	.find_file = core_find_file,
	.load_file = core_load_file,
	.close = core_close,
};
