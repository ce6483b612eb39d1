#include "capture/triggers/semaphore.h"

#include "capture/system/proc.h"
#include "capture/triggers/startup.h"

#include <fcntl.h>
#include <stdio.h>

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

int semaphore_watch(const struct binary *binary, struct trigger *trigger, uint64_t address,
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
	if (!vector_push(&trigger->strays,
			 (struct stray_semaphore){status.st_ino, offset, address - stray}))
		return fail_memory(error);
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
	struct maps_line line;
	uint64_t previous = 0;
	bool mended = false;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/mem", pid);

	AUTO_CLOSE int memory = open(path, O_RDWR | O_CLOEXEC);

	if (memory < 0 || proc_read(&text, &ignored, "/proc/%u/maps", pid) < 0)
		return false;
	for (char *rest = (char *)text.data; proc_next_map(&rest, &line);) {
		uint64_t within = semaphore->offset - line.map.offset;
		uint64_t address = line.map.start + within;

		if (line.inode != semaphore->inode || line.map.executable ||
		    within >= line.map.end - line.map.start)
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

static bool mend_at_stop(const void *triggers, uint32_t pid)
{
	return semaphores_mend(triggers, pid);
}

void semaphores_mend_at_start(const trigger_list *triggers, uint32_t pid)
{
	bool needed = false;

	vector_for_each (trigger, triggers)
		needed |= trigger->strays.count > 0;
	if (needed)
		startup_watch(pid, mend_at_stop, triggers);
}
