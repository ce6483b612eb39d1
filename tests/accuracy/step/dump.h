/* Writes dumps as a perf.data file. Any failure ends the program. */
#ifndef TESTS_ACCURACY_STEP_DUMP_H
#define TESTS_ACCURACY_STEP_DUMP_H

#include "tests/accuracy/step/cpu.h"

#include <stdio.h>

#define RED_ZONE_LIMIT 128

/* The bytes just below SP, which perf.data cannot hold. PREFIX.zones has one for each sample. */
struct red_zone {
	uint64_t sp, size;
	uint8_t bytes[RED_ZONE_LIMIT];
};

struct dump {
	const char *prefix;
	FILE *file, *red_zones;
	pid_t pid;
	uint64_t count;	    /* of samples; each one's time is its number, from 1 */
	uint64_t stack_top; /* of the first thread, just above the argument count */
	void *known_maps;
};

/* Opens PREFIX.SUFFIX for writing. */
FILE *create_output(const char *prefix, const char *suffix);
void close_output(FILE *file);

void dump_open(struct dump *dump, const char *prefix, pid_t pid);
/* Adds the maps that are new. The vDSO is saved as PREFIX.vdso, and appears under that name. */
void dump_maps(struct dump *dump, const struct cpu *cpu);
void dump_sample(struct dump *dump, const struct cpu *cpu);
void dump_close(struct dump *dump);

#endif
