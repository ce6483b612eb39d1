/* The notes of a Linux core. */
#include "formats/in/core/core.h"

#define STATUS_SIGNAL 12
#define TLS_BASE 4 /* in the first struct user_desc of NT_386_TLS */

/* Offsets in struct elf_prstatus and struct elf_prpsinfo. */
struct note_layout {
	uint8_t tid, registers, pid, name;
};

static struct note_layout layout_of(const struct core *core)
{
	return core->word_size == 8 ? (struct note_layout){32, 112, 24, 40}
				    : (struct note_layout){24, 72, 12, 28};
}

/* One word follows the registers. */
static int read_thread(struct reader *reader, struct core *core, struct cursor content,
		       struct unspool_error *error)
{
	const struct machine *machine = machine_find(reader->recording.machine);
	const uint8_t *status = cursor_take(&content, layout_of(core).registers);

	if (cursor_left(&content) <= core->word_size) {
		reader_damage(reader, "left out a thread whose note has no registers");
		return 0;
	}

	struct core_thread thread = {
		.tid = load_u32(status + layout_of(core).tid),
		.signal = (uint16_t)load_u32(status + STATUS_SIGNAL),
		.register_count =
			MIN(cursor_left(&content) / core->word_size - 1, CORE_REGISTER_LIMIT),
	};

	for (size_t i = 0; i < thread.register_count; i++)
		thread.registers[i] = cursor_uint(&content, core->word_size);
	if (machine && machine->thread_pointer_word)
		thread.thread_pointer = thread.registers[machine->thread_pointer_word];
	return vector_push(&core->threads, thread) ? 0 : fail_memory(error);
}

static uint64_t field_at(struct cursor content, size_t offset, size_t size)
{
	cursor_take(&content, offset);
	return cursor_uint(&content, size);
}

/* These follow their thread's status. */
static void read_thread_note(const struct machine *machine, struct core_thread *thread,
			     struct elf_note note)
{
	const struct vector_registers *vectors = &machine->vectors;

	if (note.type == NT_SIGINFO)
		thread->signal_info = signal_info_read(note.content, machine->word_size);
	if (note.type == NT_ARM_TLS || note.type == NT_386_TLS)
		thread->thread_pointer =
			thread->thread_pointer
				?: field_at(note.content, note.type == NT_386_TLS ? TLS_BASE : 0,
					    machine->word_size);
	if (note.type == machine->vector_length.note)
		thread->vector_length = field_at(note.content, machine->vector_length.note_offset,
						 sizeof(uint16_t));
	if (note.type != vectors->note)
		return;
	cursor_take(&note.content, vectors->note_offset);
	thread->vectors = (struct unspool_words){
		note.content.at,
		MIN(cursor_left(&note.content), (size_t)vectors->size * vectors->count) /
			sizeof(uint64_t)};
}

static void read_process(struct core *core, struct cursor content)
{
	const struct note_layout layout = layout_of(core);
	const uint8_t *process = cursor_take(&content, layout.name + sizeof(core->name) - 1);

	if (!process)
		return;
	core->pid = load_u32(process + layout.pid);
	memcpy(core->name, process + layout.name, sizeof(core->name) - 1);
}

static void read_auxiliary_vector(struct reader *reader, struct core *core, struct cursor content)
{
	for (uint64_t type; (type = cursor_uint(&content, core->word_size)) != AT_NULL;) {
		uint64_t value = cursor_uint(&content, core->word_size);

		if (type == AT_SYSINFO_EHDR)
			core->vdso_address = value;
		else if (type == AT_PAGESZ)
			reader->recording.page_size = (uint32_t)value;
	}
}

/* The mask for data pointers comes before the one for code. */
static void read_pac_mask(struct recording *recording, struct cursor content)
{
	cursor_u64(&content);
	recording->pac_mask = cursor_u64(&content);
	recording->pac_known = !content.failed;
}

static int read_note(struct reader *reader, struct core *core, struct elf_note note,
		     struct unspool_error *error)
{
	const struct machine *machine = machine_find(reader->recording.machine);

	if (strcmp(note.owner, "VMCOREINFO") == 0)
		return fail(error,
			    "a dump of a kernel, not the core of a process; use drgn or crash");
	if (strcmp(note.owner, "LINUX") == 0 && note.type == NT_ARM_PAC_MASK)
		read_pac_mask(&reader->recording, note.content);
	if (machine && core->threads.count &&
	    (strcmp(note.owner, "LINUX") == 0 || strcmp(note.owner, "CORE") == 0))
		read_thread_note(machine, &core->threads.items[core->threads.count - 1], note);
	if (strcmp(note.owner, "CORE") != 0)
		return 0;
	if (note.type == NT_PRSTATUS)
		return read_thread(reader, core, note.content, error);
	if (note.type == NT_PRPSINFO)
		read_process(core, note.content);
	else if (note.type == NT_AUXV)
		read_auxiliary_vector(reader, core, note.content);
	else if (note.type == NT_FILE)
		core->file_list = note.content;
	return 0;
}

int core_read_notes(struct reader *reader, struct core *core, struct cursor notes,
		    struct unspool_error *error)
{
	struct elf_note note;

	while (elf_take_note(&notes, 4, &note))
		TRY(read_note(reader, core, note, error));
	if (notes.failed)
		reader_damage(
			reader,
			"the notes are cut or damaged after %zu thread(s); any others are lost",
			core->threads.count);
	return 0;
}
