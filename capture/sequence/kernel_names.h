/* Names the kernel's frames, each by the code that was at its address when it was sampled. */
#ifndef CAPTURE_SEQUENCE_KERNEL_NAMES_H
#define CAPTURE_SEQUENCE_KERNEL_NAMES_H

#include "capture/sources/sideband.h"
#include "capture/sources/source.h"
#include "formats/spool/writer.h"

struct module_range {
	uint64_t start, end, name_hash;
};

typedef VECTOR(struct module_range) module_ranges;

/* Set the first two members, and zero the rest. */
struct kernel_names {
	const struct backend *backend;
	const struct sideband *sideband;

	/* The addresses named: in the kernel proper, and where code comes and goes. */
	struct table fixed, passing;
	struct kernel_symbols announced; /* by the kernel's records, as BPF programs are */
	uint64_t advanced_ns, modules_read_ns;
	module_ranges modules;
	module_ranges changed; /* between the last two readings, so that no name there is sure */
};

/* To be called before each run of samples is drained. */
int kernel_names_advance(struct kernel_names *names, struct unspool_error *error);

/* To be shown each symbol that the sideband announces, in its turn. */
int kernel_names_follow(struct kernel_names *names, const struct kernel_symbol *symbol,
			struct unspool_error *error);

/* Gives the writer the symbols that a sample needs, before it is given the sample. */
int kernel_names_state(struct kernel_names *names, const struct unspool_sample *sample,
		       struct spool_writer *writer, struct unspool_error *error);

void kernel_names_close(struct kernel_names *names);

#endif
