/* What this machine knows of a perf.data file that it may have recorded. */
#ifndef FORMATS_IN_PERF_HOST_H
#define FORMATS_IN_PERF_HOST_H

#include "formats/base/id.h"
#include "formats/in/reader.h"
#include "formats/recording/kernel_symbols.h"
#include "formats/recording/maps.h"

#include <limits.h>
#include <sys/utsname.h>

/* What this machine can prove about a recording that may have been made on it. */

struct perf_host {
	struct utsname names;
	struct unspool_id kernel_id;
	struct unspool_id vdso_id;
	struct cursor vdso;

	/* Of the recording's files, in nanoseconds since 1970. */
	uint64_t created, modified, changed;

	bool has_mapped_file; /* one of the recorded inodes is here, at its path */
	struct table ages;    /* hash of a path and inode -> enum file_age */
};

enum file_age {
	FILE_AS_RECORDED = 1, /* for all we can tell */
	FILE_REPLACED_DURING,
	FILE_REPLACED_AFTER,
};

int perf_host_init(struct perf_host *host, struct unspool_error *error);
/* To be called for each file of the recording. */
void perf_host_note_times(struct perf_host *host, int fd);

/* Of the module of that name that is loaded now; of size 0 if there is none. */
struct unspool_id perf_host_module_id(const char *name);

/* Whether the recording is of this machine and kernel release, and was written since it booted. */
bool perf_host_is_origin(const struct perf_host *host, const struct recording *recording);

/* Compares a map's inode with the file now at its path. Returns an enum file_age. */
int perf_host_file_age(struct perf_host *host, const struct recording *recording,
		       const struct maps_line *line, uint64_t generation,
		       struct unspool_error *error);

void perf_host_free(struct perf_host *host);

/* perf's build-ID cache, where perf record and perf archive leave copies of what was running. */

/* Where the cache would have `name` ("/elf", "/vdso", "/debug", "/kallsyms") of a build, if
 * anywhere. */
bool perf_cache_path(const struct unspool_id *id, const char *name, char path[PATH_MAX]);

/*
 * The functions of the running kernel, without its modules, kept in the user's cache folder until
 * the next boot: the kernel takes longer to print them than most recordings take to unwind.
 */

/* Addresses count from an anchor, so the file doesn't tell where the kernel lies. */
struct boot_symbols {
	struct buffer entries, names;		/* while they are being added */
	struct blob file;			/* once they are loaded */
	struct cursor kept_entries, kept_names; /* in that */
	uint64_t anchor_address;
};

/* False unless the cache is this user's, sound, and of this boot and anchor. */
bool boot_symbols_load(struct boot_symbols *symbols, const char *anchor, uint64_t anchor_address);
bool boot_symbols_find(const struct boot_symbols *symbols, uint64_t address,
		       struct kernel_symbol *symbol);

/* In ascending order. */
void boot_symbols_add(struct boot_symbols *symbols, const struct kernel_symbol *symbol,
		      uint64_t anchor_address);
/* Once, after the last. */
void boot_symbols_save(struct boot_symbols *symbols, const char *anchor);

void boot_symbols_free(struct boot_symbols *symbols);

#endif
