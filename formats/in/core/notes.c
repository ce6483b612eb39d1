/* The notes of a 64-bit Linux core. */
#include "formats/elf/notes.h"
#include "formats/in/core/core.h"

/* Offsets in struct elf_prstatus, and the size of what follows its registers. */
#define STATUS_SIGNAL 12
#define STATUS_TID 32
#define STATUS_REGISTERS 112
#define STATUS_TAIL 8
/* Offsets in struct elf_prpsinfo. */
#define PROCESS_PID 24
#define PROCESS_NAME 40

static int read_thread(struct reader *reader, struct core *core, struct cursor content,
		       struct unspool_error *error)
{
	const uint8_t *status = cursor_take(&content, STATUS_REGISTERS);

	if (cursor_left(&content) <= STATUS_TAIL) {
		reader_damage(reader, "left out a thread whose note has no registers");
		return 0;
	}

	struct core_thread thread = {
		.tid = load_u32(status + STATUS_TID),
		.signal = (uint16_t)load_u32(status + STATUS_SIGNAL),
		.registers = {content.at, (cursor_left(&content) - STATUS_TAIL) / 8},
	};

	const struct machine *machine = machine_find(reader->recording.machine);

	if (machine && machine->thread_pointer_word &&
	    machine->thread_pointer_word < thread.registers.count)
		thread.thread_pointer = word_at(thread.registers, machine->thread_pointer_word);
	return vector_push(&core->threads, thread) ? 0 : fail_memory(error);
}

/* These follow their thread's status. */
static void read_thread_note(const struct reader *reader, struct core_thread *thread,
			     struct elf_note note)
{
	const struct machine *machine = machine_find(reader->recording.machine);

	if (note.type == NT_SIGINFO)
		thread->signal_info = signal_info_read(note.content);
	if (note.type != NT_PRFPREG || !machine)
		return;
	cursor_take(&note.content, machine->vectors.note_offset);
	thread->vectors = (struct unspool_words){
		note.content.at, MIN(cursor_left(&note.content) / 8, 2U * machine->vectors.count)};
}

static void read_process(struct core *core, struct cursor content)
{
	const uint8_t *process = cursor_take(&content, PROCESS_NAME + sizeof(core->name) - 1);

	if (!process)
		return;
	core->pid = load_u32(process + PROCESS_PID);
	memcpy(core->name, process + PROCESS_NAME, sizeof(core->name) - 1);
}

static void read_auxiliary_vector(struct reader *reader, struct core *core, struct cursor content)
{
	for (uint64_t type; (type = cursor_u64(&content)) != AT_NULL;) {
		uint64_t value = cursor_u64(&content);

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
	if (strcmp(note.owner, "VMCOREINFO") == 0)
		return fail(error,
			    "a dump of a kernel, not the core of a process; use drgn or crash");
	if (strcmp(note.owner, "LINUX") == 0 && note.type == NT_ARM_PAC_MASK)
		read_pac_mask(&reader->recording, note.content);
	if (strcmp(note.owner, "LINUX") == 0 && note.type == NT_ARM_TLS && core->threads.count)
		core->threads.items[core->threads.count - 1].thread_pointer =
			cursor_uint(&note.content, core->word_size);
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
	else if (core->threads.count)
		read_thread_note(reader, &core->threads.items[core->threads.count - 1], note);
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
