#include "formats/in/perf/host.h"

#include "formats/elf/notes.h"

#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <time.h>

#define NANOSECONDS(time) ((uint64_t)(time).tv_sec * NS_PER_SECOND + (uint64_t)(time).tv_nsec)

static struct unspool_id id_in_notes(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t notes[4 * KIB];
	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));
	struct unspool_id id = {0};

	if (size > 0)
		elf_notes_build_id(cursor_over(notes, (size_t)size), 4, &id);
	return id;
}

struct unspool_id perf_host_module_id(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", name);
	return id_in_notes(path);
}

static void find_vdso(struct perf_host *host)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes it as a number */
	const uint8_t *start = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)start;

	if (!start)
		return;

	const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(start + header->e_phoff);

	host->vdso = cursor_over(start, header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)));
	for (size_t i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_NOTE)
			elf_notes_build_id(
				cursor_over(start + segments[i].p_offset, segments[i].p_filesz), 4,
				&host->vdso_id);
}

int perf_host_init(struct perf_host *host, struct unspool_error *error)
{
	host->kernel_id = id_in_notes("/sys/kernel/notes");
	find_vdso(host);
	return uname(&host->names) < 0 ? fail_errno(error, "cannot learn this machine's name") : 0;
}

void perf_host_note_times(struct perf_host *host, int fd)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
		return;
	host->modified = MAX(host->modified, NANOSECONDS(status.stx_mtime));
	host->changed = MAX(host->changed, NANOSECONDS(status.stx_ctime));
	host->created = status.stx_mask & STATX_BTIME ? NANOSECONDS(status.stx_btime) : UINT64_MAX;
}

static bool is_same_machine(const struct perf_host *host, const struct recording *recording)
{
	/* An unfinished file has no names. */
	if (!recording->host || !recording->kernel_release)
		return host->has_mapped_file;
	return strcmp(recording->host, host->names.nodename) == 0 &&
	       strcmp(recording->kernel_release, host->names.release) == 0;
}

bool perf_host_is_origin(const struct perf_host *host, const struct recording *recording)
{
	struct timespec now, uptime;

	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return is_same_machine(host, recording) &&
	       host->modified >= NANOSECONDS(now) - NANOSECONDS(uptime);
}

/* A file system reuses the number of a deleted inode at once, but with a new generation. */
static bool is_other_generation(const char *path, uint64_t recorded)
{
	struct unspool_error ignored;
	struct stat status;
	long generation = 0;
	AUTO_CLOSE int fd = recorded ? file_open_regular(path, &status, &ignored) : -1;

	return fd >= 0 && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	       (uint32_t)generation != (uint32_t)recorded;
}

static enum file_age judge(struct perf_host *host, const struct recording *recording,
			   const struct maps_line *line, uint64_t generation)
{
	struct stat status;

	if (!line->inode || stat(line->map.path, &status) < 0 || status.st_dev != line->device)
		return FILE_AS_RECORDED;

	bool same_inode =
		status.st_ino == line->inode && !is_other_generation(line->map.path, generation);
	uint64_t changed = NANOSECONDS(status.st_ctim);

	host->has_mapped_file |= same_inode;
	/* Copying a recording only makes it seem younger, so this raises no false alarm. */
	if (same_inode && MIN(changed, NANOSECONDS(status.st_mtim)) <= host->changed)
		return FILE_AS_RECORDED;
	if (!is_same_machine(host, recording))
		return FILE_AS_RECORDED;
	return changed > host->created && changed <= host->modified ? FILE_REPLACED_DURING
								    : FILE_REPLACED_AFTER;
}

int perf_host_file_age(struct perf_host *host, const struct recording *recording,
		       const struct maps_line *line, uint64_t generation,
		       struct unspool_error *error)
{
	uint64_t key = hash_text(hash_mix(hash_mix(line->inode, generation), host->has_mapped_file),
				 line->map.path);
	uint64_t age =
		table_get_number(&host->ages, key) ?: judge(host, recording, line, generation);

	return table_put_number(&host->ages, key, age) ? (int)age : fail_memory(error);
}

void perf_host_free(struct perf_host *host)
{
	table_free(&host->ages);
}
