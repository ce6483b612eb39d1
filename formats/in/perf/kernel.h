/* Names for kernel addresses, from a kallsyms that is provably that of the recorded kernel. */
#ifndef FORMATS_IN_PERF_KERNEL_H
#define FORMATS_IN_PERF_KERNEL_H

#include "formats/in/perf/host.h"

#define PERF_KERNEL_NAME "[kernel.kallsyms]"

struct perf_kernel_symbol {
	struct kernel_symbol symbol;
	bool given;
};

/* All zeroes is one of which nothing is known. */
struct perf_kernel {
	struct unspool_id id;
	char anchor[32]; /* the symbol whose address was recorded, as kernels are placed at random
			  */
	uint64_t anchor_address;
	VECTOR(struct unspool_map) modules;

	bool loaded;
	VECTOR(struct perf_kernel_symbol) symbols; /* ascending */
	struct buffer text;			   /* which they point into */
	struct arena arena;
};

/* Takes note of a map of the kernel or of a module. */
int perf_kernel_add_map(struct perf_kernel *kernel, const struct unspool_map *map,
			struct unspool_error *error);

/* Whether the recorded kernel is the build that runs here. */
bool perf_kernel_runs_here(const struct perf_kernel *kernel, const struct perf_host *host,
			   const struct recording *recording);

/* Reads kallsyms, on the first call. Having none that fits is not an error. */
int perf_kernel_load(struct perf_kernel *kernel, const struct perf_host *host,
		     const struct recording *recording, struct unspool_error *error);

/* The function at an address, if it has not been returned before; otherwise NULL. */
const struct kernel_symbol *perf_kernel_new_symbol(struct perf_kernel *kernel, uint64_t address);

void perf_kernel_free(struct perf_kernel *kernel);

#endif
