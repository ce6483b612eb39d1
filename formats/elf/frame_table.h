/* The entries of .eh_frame or .debug_frame, by address. Their instructions are not run here. */
#ifndef FORMATS_ELF_FRAME_TABLE_H
#define FORMATS_ELF_FRAME_TABLE_H

#include "formats/base/address_index.h"
#include "formats/elf/image.h"

struct frame_index_entry {
	uint64_t start, offset;
};

/* All zeroes is an empty table. It never changes once opened. */
struct frame_table {
	struct cursor section;
	uint64_t address;
	size_t word_size;
	uint64_t shift; /* the image's, which the addresses of entries include */
	bool is_debug_frame;
	struct blob storage;
	/* The linker's sorted table from .eh_frame_hdr, or else our own. */
	const uint8_t *header_entries;
	uint64_t header_address;
	VECTOR(struct frame_index_entry) index;
	size_t count;
	struct address_index starts; /* of the linker's table */
};

/* A frame description entry, with what it inherits from its CIE. */
struct fde {
	uint64_t start, end;
	struct cursor initial_instructions, instructions;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool is_signal_frame;
	bool has_handlers; /* for exceptions, or may have */
};

/* A missing or damaged section gives an empty table; only lack of memory fails. */
int frame_table_open_eh(struct frame_table *table, const struct elf_image *image,
			struct unspool_error *error);
int frame_table_open_debug(struct frame_table *table, const struct elf_image *image,
			   struct unspool_error *error);
/* An .eh_frame that is in no file, at some address. */
int frame_table_open_bytes(struct frame_table *table, struct cursor bytes, size_t word_size,
			   struct unspool_error *error);
void frame_table_close(struct frame_table *table);

/* How many of the table's `count` entries start at or before an address. */
size_t frame_table_rank(const struct frame_table *table, uint64_t address);
/* Where the last of those starts, which takes no look at the entry; or 0. */
uint64_t frame_table_start_before(const struct frame_table *table, uint64_t address);
/* The entry at an index in address order. False if it is malformed. */
bool frame_table_entry(const struct frame_table *table, size_t index, struct fde *fde);
/* False if no sound entry covers the address. */
bool frame_table_find(const struct frame_table *table, uint64_t address, struct fde *fde);

/*
 * Whether the entry may hold only at calls, so that an interrupted instruction needs the code too.
 * Such an entry describes neither epilogues nor the steps of a prologue.
 */
bool fde_needs_code(const struct fde *fde, const struct machine *machine);

/*
 * Whether the entry gives one frame to a great deal of code, as to an interpreter in assembly. The
 * helpers that this calls lie under it too, and so may the code that it generates.
 */
bool fde_is_one_frame(const struct fde *fde);

/* Reads a pointer in a DW_EH_PE encoding from a cursor within the table's section. */
uint64_t frame_table_pointer(const struct frame_table *table, struct cursor *cursor,
			     uint8_t encoding);

#endif
