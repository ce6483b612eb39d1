/* What this machine can prove about a recording that may have been made on it. */
#ifndef FORMATS_IN_PERF_HOST_H
#define FORMATS_IN_PERF_HOST_H

#include "formats/in/reader.h"
#include "formats/recording/maps.h"

#include <sys/utsname.h>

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

#endif
