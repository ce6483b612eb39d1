#include "formats/in/perf/host.h"

#include "formats/base/cache.h"
#include "formats/elf/image.h"

#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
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

bool perf_cache_path(const struct unspool_id *id, const char *name, char path[PATH_MAX])
{
	const char *chosen = secure_getenv("PERF_BUILDID_DIR"), *home = secure_getenv("HOME");
	struct id_text hex = id_text(id);

	if (id->size < 2 || (!chosen && !home))
		return false;
	return snprintf(path, PATH_MAX, "%s%s/.build-id/%.2s/%s%s", chosen ?: home,
			chosen ? "" : "/.debug", hex.text, hex.text + 2, name) < PATH_MAX;
}

#define BOOT_ID "/proc/sys/kernel/random/boot_id"
#define LAYOUT "boot symbols 2"
/* Some functions lie below the anchor. */
#define ANCHOR_OFFSET BIT(62)

/* They are followed by their names, and then by their number. */
struct entry {
	uint64_t start;
	uint32_t size, name;
};

/* 0 if there is no telling which boot this is, or something else lies over the kernel's list. */
static uint64_t boot_key(const char *anchor)
{
	CLEANUP(buffer_free) struct buffer id = {0};
	struct unspool_error ignored;
	struct statfs system;
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(BOOT_ID, &status, &ignored);

	if (fd < 0 || file_read_all(fd, BOOT_ID, KIB, &id, &ignored) < 0 || !id.size ||
	    statfs("/proc/kallsyms", &system) < 0 || system.f_type != PROC_SUPER_MAGIC)
		return 0;
	return hash_text(hash_text(hash_bytes(0, id.data, id.size), anchor), LAYOUT) | 1;
}

bool boot_symbols_load(struct boot_symbols *symbols, const char *anchor, uint64_t anchor_address)
{
	const uint64_t key = boot_key(anchor);
	struct cursor rest =
		key ? cache_load(CACHED_KERNEL, key, &symbols->file) : (struct cursor){0};
	struct cursor content = cursor_split(&rest, cursor_left(&rest) - sizeof(uint32_t));

	symbols->anchor_address = anchor_address;
	symbols->kept_entries = cursor_split(&content, cursor_u32(&rest) * sizeof(struct entry));
	symbols->kept_names = content;
	return cursor_left(&content);
}

bool boot_symbols_find(const struct boot_symbols *symbols, uint64_t address,
		       struct kernel_symbol *symbol)
{
	const uint64_t origin = symbols->anchor_address - ANCHOR_OFFSET;
	struct cursor entries = symbols->kept_entries, names = symbols->kept_names;
	struct entry entry;
	size_t count = count_at_most(entries.at, cursor_left(&entries) / sizeof(entry),
				     sizeof(entry), address - origin);

	if (!count)
		return false;
	memcpy(&entry, entries.at + (count - 1) * sizeof(entry), sizeof(entry));
	cursor_take(&names, entry.name);
	*symbol = (struct kernel_symbol){origin + entry.start, origin + entry.start + entry.size,
					 cursor_string(&names), ""};
	return address < symbol->end;
}

void boot_symbols_add(struct boot_symbols *symbols, const struct kernel_symbol *symbol,
		      uint64_t anchor_address)
{
	struct entry entry = {symbol->start - anchor_address + ANCHOR_OFFSET,
			      (uint32_t)MIN(symbol->end - symbol->start, UINT32_MAX),
			      (uint32_t)symbols->names.size};

	buffer_add(&symbols->entries, &entry, sizeof(entry));
	buffer_add_string(&symbols->names, symbol->name);
}

void boot_symbols_save(struct boot_symbols *symbols, const char *anchor)
{
	struct buffer *content = &symbols->entries;
	const uint32_t count = (uint32_t)(content->size / sizeof(struct entry));
	const uint64_t key = boot_key(anchor);

	buffer_add(content, symbols->names.data, symbols->names.size);
	buffer_add(content, &count, sizeof(count));
	if (key && count && !content->failed && !symbols->names.failed)
		cache_save(CACHED_KERNEL, key, cursor_over(content->data, content->size));
}

void boot_symbols_free(struct boot_symbols *symbols)
{
	buffer_free(&symbols->entries);
	buffer_free(&symbols->names);
	blob_free(&symbols->file);
}
