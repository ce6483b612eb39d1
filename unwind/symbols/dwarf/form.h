/* How attribute values are stored. */
#ifndef UNWIND_SYMBOLS_DWARF_FORM_H
#define UNWIND_SYMBOLS_DWARF_FORM_H

#include "formats/base/cursor.h"

#include <dwarf.h>

struct dw_encoding {
	uint16_t version;
	uint8_t offset_size, address_size;
};

/* As stored; it may be an index or an offset. The form is 0 if the attribute is absent. */
struct dw_value {
	uint32_t form;
	union {
		uint64_t number;
		const char *text; /* for DW_FORM_string */
	};
};

/* -1 if it varies, or the form is unknown. */
int dw_form_size(uint32_t form, struct dw_encoding encoding);
/* Blocks are stepped over. An unknown form fails the cursor. */
struct dw_value dw_read_value(struct cursor *data, uint32_t form, struct dw_encoding encoding);

#endif
