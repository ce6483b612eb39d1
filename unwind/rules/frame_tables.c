#include "unwind/rules/frame_tables.h"

static int open_debug_frames(struct frame_tables *tables, struct unspool_error *error)
{
	for (size_t i = 0; !tables->has_debug_frames && i < DEBUG_FRAME_LIMIT; i++) {
		frame_table_close(&tables->debug_frames[i]);
		TRY(frame_table_open_debug(&tables->debug_frames[i], tables->holders[i], error));
	}
	tables->has_debug_frames = true;
	return 0;
}

int frame_tables_find(struct frame_tables *tables, uint64_t address,
		      const struct frame_table **table, struct fde *fde,
		      struct unspool_error *error)
{
	*table = &tables->eh_frame;
	if (frame_table_find(*table, address, fde))
		return 0;
	TRY(open_debug_frames(tables, error));
	for (size_t i = 0; i < DEBUG_FRAME_LIMIT; i++) {
		*table = &tables->debug_frames[i];
		if (frame_table_find(*table, address, fde))
			return 0;
	}
	*table = NULL;
	return 0;
}

void frame_tables_close(struct frame_tables *tables)
{
	for (size_t i = 0; i < DEBUG_FRAME_LIMIT; i++)
		frame_table_close(&tables->debug_frames[i]);
	frame_table_close(&tables->eh_frame);
}
