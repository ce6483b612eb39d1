/* What must be known of a unit of .debug_info to read its entries. */
#ifndef UNWIND_SYMBOLS_DWARF_UNIT_HEADER_H
#define UNWIND_SYMBOLS_DWARF_UNIT_HEADER_H

#include "unwind/symbols/dwarf/file.h"
#include "unwind/symbols/dwarf/form.h"

struct dw_unit {
	uint64_t offset; /* of the header, in the section */
	struct dw_file *file;
	struct cursor entries;
	struct dw_encoding encoding;
	uint64_t abbreviations_offset;
	const struct dw_abbreviations *abbreviations;
	uint64_t split_id;
	/* The rest is set by dw_open_unit. */
	bool is_open;
	const struct dw_unit *skeleton; /* of a split unit, else NULL */
	uint64_t base_address, strings_base, addresses_base, ranges_base, split_ranges_base;
};

#endif
