/* The functions and inlined calls of one unit, by address. */
#ifndef UNWIND_SYMBOLS_DWARF_SCOPES_H
#define UNWIND_SYMBOLS_DWARF_SCOPES_H

#include "unwind/symbols/dwarf/unit.h"
#include "unwind/symbols/ranges.h"

struct dw_scope {
	const uint8_t *entry;
	const char *name; /* see dw_scope_name */
	uint32_t caller;  /* 1 + the index of the scope that this is inlined into, or 0 */
	uint32_t call_file, call_line;
	uint32_t start_line; /* set by dw_scope_name */
};

struct dw_scopes {
	struct dw_unit *unit;
	VECTOR(struct dw_scope) list;
	struct ranges ranges;
};

void dw_scopes_read(struct dw_scopes *scopes, struct dw_unit *unit);
void dw_scopes_free(struct dw_scopes *scopes);

/* The innermost scope at an address, or NULL. */
struct dw_scope *dw_scopes_find(const struct dw_scopes *scopes, uint64_t address);
/* The linkage name, or else the plain one, or else NULL. */
const char *dw_scope_name(const struct dw_scopes *scopes, struct dw_scope *scope);

static inline struct dw_scope *dw_scope_caller(const struct dw_scopes *scopes,
					       const struct dw_scope *scope)
{
	return scope->caller ? &scopes->list.items[scope->caller - 1] : NULL;
}

#endif
