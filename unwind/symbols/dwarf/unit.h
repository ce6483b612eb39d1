/* The units of .debug_info, and the meaning of values within one. */
#ifndef UNWIND_SYMBOLS_DWARF_UNIT_H
#define UNWIND_SYMBOLS_DWARF_UNIT_H

#include "unwind/symbols/dwarf/file.h"
#include "unwind/symbols/dwarf/form.h"

struct dw_entry;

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

/* Fills file->units with all but type units, in order, if that has not been done. */
void dw_list_units(struct dw_file *file);
/* Reads the first entry, on which the meaning of the unit's values depends. */
bool dw_open_unit(struct dw_unit *unit, struct dw_entry *root);

/* NULL if absent or empty. */
const char *dw_string(const struct dw_unit *unit, struct dw_value value);
bool dw_is_address(struct dw_value value);
/* These give 0 if it is absent. */
uint64_t dw_address(const struct dw_unit *unit, struct dw_value value);
uint64_t dw_indexed_address(const struct dw_unit *unit, uint64_t index);

/* Returns the open unit that a reference leads to, with `entry` at its target, or NULL. */
struct dw_unit *dw_follow(struct dw_unit *unit, struct dw_value reference, struct cursor *entry);

#endif
