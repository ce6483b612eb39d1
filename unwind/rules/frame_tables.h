/* All of a module's call frame information. */
#ifndef UNWIND_RULES_FRAME_TABLES_H
#define UNWIND_RULES_FRAME_TABLES_H

#include "formats/elf/frame_table.h"

#define DEBUG_FRAME_LIMIT 3

struct frame_tables {
	struct frame_table eh_frame;
	const struct elf_image *holders[DEBUG_FRAME_LIMIT]; /* of .debug_frame, the best first */
	bool has_debug_frames;				    /* they are opened on first need */
	struct frame_table debug_frames[DEBUG_FRAME_LIMIT];
};

/* Sets *table to the one that has an entry for the address, or to NULL. One thread at a time. */
int frame_tables_find(struct frame_tables *tables, uint64_t address,
		      const struct frame_table **table, struct fde *fde,
		      struct unspool_error *error);

void frame_tables_close(struct frame_tables *tables);

#endif
