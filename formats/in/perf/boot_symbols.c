#include "formats/in/perf/boot_symbols.h"

#include "formats/base/output.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

#define BOOT_ID "/proc/sys/kernel/random/boot_id"
#define LAYOUT "boot symbols 1"
#define SIZE_LIMIT (64 * MIB)
/* Some functions lie below the anchor. */
#define ANCHOR_OFFSET BIT(62)

/* The entries follow it, and then the names. */
struct header {
	uint64_t checksum; /* of both, and of what they hold for */
	uint64_t count;
};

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

static bool is_own(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* Under sudo the home may be another user's, and nothing is left there. */
static bool find_path(char path[PATH_MAX], bool makes_folders)
{
	const char *chosen = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
	const bool is_chosen = chosen && *chosen == '/';
	const char *steps[] = {is_chosen ? "" : "/.cache", "/unspool"};

	if ((!is_chosen && (!home || !is_own(home))) ||
	    snprintf(path, PATH_MAX, "%s", is_chosen ? chosen : home) >= PATH_MAX - 64)
		return false;

	char *end = path + strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		end = stpcpy(end, steps[i]);
		if (makes_folders)
			mkdir(path, 0700);
		if (!is_own(path))
			return false;
	}
	stpcpy(end, "/kernel-symbols");
	return true;
}

static uint64_t checksum_of(uint64_t key, struct cursor entries, struct cursor names)
{
	return hash_bytes(hash_bytes(key, entries.at, cursor_left(&entries)), names.at,
			  cursor_left(&names));
}

static struct header split(const struct blob *file, struct cursor *entries, struct cursor *names)
{
	*names = cursor_over(file->data, file->size);

	struct header header = {.checksum = cursor_u64(names)};

	header.count = cursor_u64(names);
	*entries = cursor_split(names, MIN(header.count, SIZE_LIMIT) * sizeof(struct entry));
	return header;
}

bool boot_symbols_load(struct boot_symbols *symbols, const char *anchor, uint64_t anchor_address)
{
	const uint64_t key = boot_key(anchor);
	struct unspool_error ignored;
	struct cursor entries, names;
	struct stat status;
	char path[PATH_MAX];

	if (!key || !find_path(path, false))
		return false;

	AUTO_CLOSE int fd = file_open_regular(path, &status, &ignored);

	if (fd < 0 || status.st_uid != geteuid() || (uint64_t)status.st_size > SIZE_LIMIT ||
	    blob_map(&symbols->file, fd, path, (size_t)status.st_size, &ignored) < 0)
		return false;
	symbols->anchor_address = anchor_address;

	struct header header = split(&symbols->file, &entries, &names);

	if (!cursor_left(&names) || names.end[-1] ||
	    header.checksum != checksum_of(key, entries, names))
		blob_free(&symbols->file);
	return symbols->file.size;
}

bool boot_symbols_find(const struct boot_symbols *symbols, uint64_t address,
		       struct kernel_symbol *symbol)
{
	const uint64_t origin = symbols->anchor_address - ANCHOR_OFFSET;
	struct cursor entries, names;
	struct entry entry;

	split(&symbols->file, &entries, &names);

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
	const struct buffer *entries = &symbols->entries, *names = &symbols->names;
	const uint64_t key = boot_key(anchor);
	CLEANUP(output_close) struct output output = {0};
	struct unspool_error ignored;
	char path[PATH_MAX];

	if (!key || !names->size || entries->failed || names->failed || !find_path(path, true))
		return;

	struct header header = {checksum_of(key, cursor_over(entries->data, entries->size),
					    cursor_over(names->data, names->size)),
				entries->size / sizeof(struct entry)};

	if (output_open_replacement(&output, path, 0600, &ignored) == 0 &&
	    file_write(output.fd, path, &header, sizeof(header), &ignored) == 0 &&
	    file_write(output.fd, path, entries->data, entries->size, &ignored) == 0 &&
	    file_write(output.fd, path, names->data, names->size, &ignored) == 0)
		output_commit(&output, &ignored);
}

void boot_symbols_free(struct boot_symbols *symbols)
{
	buffer_free(&symbols->entries);
	buffer_free(&symbols->names);
	blob_free(&symbols->file);
}
