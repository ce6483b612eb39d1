/* Debugging information entries, and the abbreviations that give their layout. */
#ifndef UNWIND_SYMBOLS_DWARF_ENTRY_H
#define UNWIND_SYMBOLS_DWARF_ENTRY_H

#include "unwind/symbols/dwarf/unit_header.h"

/* The attributes that are kept. */
enum dw_field {
	FIELD_IGNORED,
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_ORIGIN, /* the abstract instance or the declaration */
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_DECLARED_LINE,
	FIELD_LINES,
	FIELD_DIRECTORY,
	FIELD_SPLIT_NAME,
	FIELD_SPLIT_ID,
	FIELD_SPLIT_RANGES_BASE,
	FIELD_STRINGS_BASE,
	FIELD_ADDRESSES_BASE,
	FIELD_RANGES_BASE,
	FIELD_COUNT,
};

struct dw_entry {
	struct dw_value fields[FIELD_COUNT];
};

struct dw_attribute {
	uint32_t form;
	int16_t size; /* -1 if it varies */
	uint16_t field;
	int64_t constant;
};

struct dw_abbreviation {
	uint64_t code;
	const struct dw_attribute *attributes;
	uint32_t tag;
	int16_t size;		/* of the values; -1 if it varies */
	bool ends_with_sibling; /* as 4 bytes, which is how gcc writes it */
	uint8_t count;
	bool has_children, has_code;
};

struct dw_abbreviations {
	size_t count;
	struct dw_abbreviation items[]; /* by code */
};

/* Reads the code that starts an entry. NULL at the end of a list of children, and on failure. */
const struct dw_abbreviation *dw_begin_entry(struct dw_unit *unit, struct cursor *data);
/* One of these two follows. */
void dw_read_entry(const struct dw_unit *unit, const struct dw_abbreviation *abbreviation,
		   struct cursor *data, struct dw_entry *entry);
void dw_skip_entry(const struct dw_unit *unit, const struct dw_abbreviation *abbreviation,
		   struct cursor *data);

/* Reads a unit's first entry without building its table of abbreviations. */
bool dw_read_root(const struct dw_unit *unit, struct dw_entry *entry);

#endif
