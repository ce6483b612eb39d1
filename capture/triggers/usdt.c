#include "capture/triggers/usdt.h"

#include "capture/arch/arch.h"
#include "capture/system/host.h"
#include "capture/system/proc.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define ADVICE "; link it with -z separate-loadable-segments"

/* The address at which the kernel finds an offset while all segments are as they were mapped. */
static uint64_t first_writable_address(const struct elf_image *image, uint64_t offset)
{
	uint64_t page_size = (uint64_t)getpagesize();

	vector_for_each (segment, &image->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && segment->p_filesz &&
		    offset >= segment->p_offset - segment->p_offset % page_size &&
		    offset < roundup(segment->p_offset + segment->p_filesz, page_size))
			return segment->p_vaddr + (offset - segment->p_offset);
	return 0;
}

/* The loader protects only whole pages. */
static bool becomes_read_only(const struct elf_image *image, uint64_t address)
{
	const GElf_Phdr *relro = elf_image_segment(image, PT_GNU_RELRO);
	uint64_t mask = -(uint64_t)getpagesize();

	return relro && address >= (relro->p_vaddr & mask) &&
	       address < ((relro->p_vaddr + relro->p_memsz) & mask);
}

/* Returns whether there is code at the address. */
static int add_load_site(const struct binary *binary, struct trigger *trigger, uint64_t address,
			 struct unspool_error *error)
{
	struct probe_site site = {.offset = address ? binary_offset(binary, address, PF_X) : 0,
				  .tells_of_load = true};

	if (!site.offset)
		return false;
	vector_for_each (known, &trigger->sites)
		if (known->tells_of_load && known->offset == site.offset)
			return true;
	return vector_push(&trigger->sites, site) ? true : fail_memory(error);
}

static int add_load_sites(const struct binary *binary, struct trigger *trigger, uint64_t stray,
			  struct unspool_error *error)
{
	const struct elf_image *image = &binary->image;
	const struct elf_section *init = elf_image_section(image, ".init");
	bool is_program = image->header.e_type == ET_EXEC || elf_image_segment(image, PT_INTERP);
	int found = add_load_site(binary, trigger, init ? init->header.sh_addr : 0, error);

	if (!found && is_program)
		found = add_load_site(binary, trigger, image->header.e_entry, error);
	TRY(found);
	if (!found)
		trigger->caveat =
			"its semaphore stays down in a process that loads the file later, "
			"unless the command does as it starts" ADVICE;
	else if (!becomes_read_only(image, stray))
		trigger->caveat = "its semaphore stays down in a process that has loaded the file, "
				  "and rises late in any but the command that does so" ADVICE;
	else
		trigger->caveat =
			"its semaphore rises about 50 ms late in a process that loads the "
			"file later, unless the command does as it starts" ADVICE;
	return 0;
}

/*
 * If the semaphore at an address will need mending, notes it, and adds sites that tell when a
 * process has loaded the file. The probe's own site must have been added.
 */
static int semaphore_watch(const struct binary *binary, struct trigger *trigger, uint64_t address,
			   struct unspool_error *error)
{
	uint64_t offset = binary_offset(binary, address, PF_W);
	uint64_t stray = first_writable_address(&binary->image, offset);
	struct stat status;

	if (stray == address)
		return 0;
	vector_for_each (known, &trigger->strays)
		if (known->offset == offset)
			return 0;
	if (stat(binary->path, &status) < 0)
		return fail_errno(error, "%s", binary->path);
	TRY_ALLOC(vector_push(&trigger->strays,
			      (struct stray_semaphore){status.st_ino, offset, address - stray}),
		  error);
	return add_load_sites(binary, trigger, stray, error);
}

static bool read_count(int memory, uint64_t address, uint16_t *count)
{
	return pread(memory, count, sizeof(*count), (off_t)address) == sizeof(*count);
}

/* The stray count is gone if it lay in the zeroes that end its segment, as with mold. */
static bool copy_count(int memory, uint64_t from, uint64_t to)
{
	uint16_t count, stray;

	if (!read_count(memory, to, &count) || !read_count(memory, from, &stray))
		return false;
	stray = MAX(stray, 1);
	return count || pwrite(memory, &stray, sizeof(stray), (off_t)to) == sizeof(stray);
}

/* The memory is opened first, so that after an exec nothing is written to the new program. */
static bool mend(const struct stray_semaphore *semaphore, uint32_t pid)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct unspool_error ignored;
	AUTO_FREE line_list lines = {0};
	uint64_t previous = 0;
	bool mended = false;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/mem", pid);

	AUTO_CLOSE int memory = open(path, O_RDWR | O_CLOEXEC);

	if (memory < 0 || proc_maps(pid, &text, &lines, &ignored) < 0)
		return false;
	vector_for_each (line, &lines) {
		uint64_t within = semaphore->offset - line->map.offset;
		uint64_t address = line->map.start + within;

		if (line->inode != semaphore->inode || line->map.executable ||
		    within >= line->map.end - line->map.start)
			continue;
		if (previous && address - previous == semaphore->distance)
			mended |= copy_count(memory, previous, address);
		previous = address;
	}
	return mended;
}

bool semaphores_mend(const trigger_list *triggers, uint32_t pid)
{
	bool all = true;

	vector_for_each (trigger, triggers)
		vector_for_each (semaphore, &trigger->strays)
			all &= mend(semaphore, pid);
	return all;
}

/* For where the loader is the C library too, or there is none. */
#define STOP_LIMIT 16384
#define CLOSE_32_BIT 6
#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)
#define SYSCALL_STOP (SIGTRAP | 0x80)

/*
 * Tries to mend them after the next exec, and whenever the dynamic loader is done with a file,
 * until other code makes a system call. Returns the signal, if any, that the process must then be
 * given.
 */
static long follow_loader(pid_t pid, const trigger_list *triggers)
{
	struct maps_line loader = {0};
	struct unspool_error ignored;
	int status;

	for (int i = 0; i < STOP_LIMIT && waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);
	     i++) {
		struct __ptrace_syscall_info call = {0};
		bool is_exec = status >> 8 == EXEC_STOP;

		if (!is_exec && status >> 8 != SYSCALL_STOP)
			return status >> 16 ? 0 : WSTOPSIG(status);
		ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call);
		if (is_exec)
			proc_map_at((uint32_t)pid, call.instruction_pointer, &loader, &ignored);

		bool is_close = call.op == PTRACE_SYSCALL_INFO_ENTRY &&
				call.entry.nr ==
					(call.arch & __AUDIT_ARCH_64BIT ? SYS_close : CLOSE_32_BIT);

		if (((is_exec || is_close) && semaphores_mend(triggers, (uint32_t)pid)) ||
		    call.instruction_pointer - loader.map.start >=
			    loader.map.end - loader.map.start)
			break;
		ptrace(PTRACE_SYSCALL, pid, NULL, NULL);
	}
	return 0;
}

/* Closing its descriptors tells the recorder to go on. Its exit would let the process go too. */
static _Noreturn void run_tracer(pid_t pid, const trigger_list *triggers)
{
	long seized =
		ptrace(PTRACE_SEIZE, pid, NULL, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD));

	closefrom(0);
	if (seized == 0)
		ptrace(PTRACE_DETACH, pid, NULL, follow_loader(pid, triggers));
	_exit(0);
}

void semaphores_mend_at_start(const trigger_list *triggers, uint32_t pid)
{
	bool needed = false;
	int ends[2];
	char nothing;

	vector_for_each (trigger, triggers)
		needed |= trigger->strays.count > 0;
	if (!needed || pipe2(ends, O_CLOEXEC) < 0)
		return;

	AUTO_CLOSE int ready = ends[0];

	if (host_fork_detached())
		run_tracer((pid_t)pid, triggers);
	close(ends[1]);
	(void)!read(ready, &nothing, 1);
}

/* Finds the sites of a statically defined probe in a file's .note.stapsdt. */

#define NT_STAPSDT 3

struct note {
	const struct binary *binary;
	uint64_t address, semaphore;
	const char *provider, *name, *operands;
};

/* A note gives .stapsdt.base's address as linked, to show whether the file has been moved since. */
static void read_description(struct note *note, struct cursor description)
{
	const struct elf_section *base = elf_image_section(&note->binary->image, ".stapsdt.base");
	size_t word = note->binary->image.word_size;
	uint64_t address = cursor_uint(&description, word),
		 linked_base = cursor_uint(&description, word);
	uint64_t semaphore = cursor_uint(&description, word);
	uint64_t moved = base && linked_base ? base->header.sh_addr - linked_base : 0;

	note->address = address + moved;
	note->semaphore = semaphore ? semaphore + moved : 0;
	note->provider = cursor_string(&description);
	note->name = cursor_string(&description);
	note->operands = cursor_string(&description);
}

/* A name that several files of the program define locally says nothing of which is meant. */
static bool find_distance(void *context, const char *name, int64_t *distance)
{
	const struct note *note = context;
	struct symbol_search search = {.binary = note->binary, .name = name};
	GElf_Sym first, other;

	if (!symbol_search_next(&search, &first))
		return false;
	while (symbol_search_next(&search, &other))
		if (other.st_value != first.st_value)
			return false;
	*distance = (int64_t)(first.st_value - note->address);
	return true;
}

static int add_note(struct trigger *trigger, struct note *note, struct unspool_error *error)
{
	struct probe_site site = {
		.offset = binary_offset(note->binary, note->address, PF_X),
		.semaphore =
			note->semaphore ? binary_offset(note->binary, note->semaphore, PF_W) : 0,
		.wire = arguments_of_usdt(note->binary->image.machine, note->operands,
					  find_distance, note),
	};

	if (!site.offset) /* the linker dropped its function */
		return 0;
	if (note->semaphore && !site.semaphore)
		return fail(error, "its semaphore is not in the data of %s", note->binary->path);
	TRY(binary_add_site(note->binary, trigger, site, error));
	return note->semaphore ? semaphore_watch(note->binary, trigger, note->semaphore, error) : 0;
}

int probe_usdt(struct trigger *trigger, char *text, const struct options *options,
	       struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary binary = {0};
	const char *name = split_last_field(text), *provider = split_last_field(text);
	struct note note = {.binary = &binary};
	struct elf_note next;

	TRY(binary_find(&binary, text, options, error));

	const struct elf_section *section = elf_image_section(&binary.image, ".note.stapsdt");

	if (!section)
		return fail(error, "%s has no USDT probes", binary.path);
	for (struct cursor notes = elf_section_bytes(section); elf_take_note(&notes, 4, &next);) {
		if (next.type != NT_STAPSDT)
			continue;
		read_description(&note, next.content);
		if (!strcmp(note.provider, provider) && !strcmp(note.name, name))
			TRY(add_note(trigger, &note, error));
	}
	if (!trigger->sites.count)
		return fail(error, "%s has no such probe; readelf -n lists those that it has",
			    binary.path);
	return 0;
}
