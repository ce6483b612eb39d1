/* What the parts of the ELF core reader share. Pointers into the core last until it is closed. */
#ifndef FORMATS_IN_CORE_CORE_H
#define FORMATS_IN_CORE_CORE_H

#include "formats/elf/image.h"
#include "formats/in/reader.h"

#define CORE_SEGMENT_LIMIT (1 << 24)
#define CORE_REGISTER_LIMIT 36 /* those after that play no part */

struct core_thread {
	uint32_t tid;
	int signal;
	uint64_t registers[CORE_REGISTER_LIMIT];
	size_t register_count;
	uint64_t thread_pointer, vector_length;
	struct unspool_words vectors;
	struct unspool_siginfo signal_info;
};

struct core {
	struct blob file;
	size_t word_size;
	VECTOR(GElf_Phdr) segments;	   /* the PT_LOAD ones, in address order */
	VECTOR(struct unspool_span) spans; /* as much of them as the file holds */

	/* From the notes. */
	VECTOR(struct core_thread) threads;
	uint32_t pid;
	char name[17];
	uint64_t vdso_address;
	struct cursor file_list; /* the content of NT_FILE */

	VECTOR(struct unspool_map) maps; /* the executable ones */
	struct cursor vdso;
	size_t events_read;
};

/* Fills `maps` and `vdso` from the rest. */
int core_find_maps(struct reader *reader, struct core *core, struct unspool_error *error);

#endif
