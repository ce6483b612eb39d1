#include "unwind/symbols/dwarf/scopes.h"

#include "unwind/symbols/dwarf/extent.h"

/* Compilers need three steps: to the abstract instance, its early twin and the declaration. */
#define ORIGIN_LIMIT 16

/* Returns the new scope counted from 1, or 0 for a discarded function. */
static uint32_t add_scope(struct dw_scopes *scopes, const struct dw_entry *entry,
			  const uint8_t *start, uint32_t caller)
{
	struct dw_scope scope = {.entry = start,
				 .caller = caller,
				 .call_file = entry->fields[FIELD_CALL_FILE].number,
				 .call_line = entry->fields[FIELD_CALL_LINE].number};

	/* An inlined call whose own ranges are empty can still have callees with code. */
	if (!dw_add_extent(scopes->unit, entry, &scopes->ranges, scopes->list.count) && !caller)
		return 0;
	if (!dw_allocated(scopes->unit->file->context, vector_push(&scopes->list, scope)))
		return 0;
	return scopes->list.count;
}

/* Steps over an entry. Scopes are counted from 1; returns the one that its children are in. */
static uint32_t visit(struct dw_scopes *scopes, const struct dw_abbreviation *abbreviation,
		      const uint8_t *start, struct cursor *data, uint32_t current)
{
	bool is_function = abbreviation->tag == DW_TAG_subprogram;
	bool is_call = abbreviation->tag == DW_TAG_inlined_subroutine && current;
	struct dw_entry entry;

	if (!is_call && !(is_function && abbreviation->has_code)) {
		dw_skip_entry(scopes->unit, abbreviation, data);
		return is_function ? 0 : current;
	}
	dw_read_entry(scopes->unit, abbreviation, data, &entry);
	return add_scope(scopes, &entry, start, is_call ? current : 0);
}

void dw_scopes_read(struct dw_scopes *scopes, struct dw_unit *unit)
{
	struct dw_context *context = unit->file->context;
	AUTO_FREE VECTOR(uint32_t) enclosing = {0};
	struct cursor data = unit->entries;
	uint32_t current = 0;

	scopes->unit = unit;
	while (cursor_left(&data) && !context->failed) {
		const uint8_t *start = data.at;
		const struct dw_abbreviation *abbreviation = dw_begin_entry(unit, &data);

		if (!abbreviation) {
			current = enclosing.count ? enclosing.items[--enclosing.count] : 0;
			continue;
		}

		uint32_t inner = visit(scopes, abbreviation, start, &data, current);

		if (abbreviation->has_children &&
		    dw_allocated(context, vector_push(&enclosing, current)))
			current = inner;
	}
	if (context->failed || !dw_allocated(context, ranges_sort(&scopes->ranges)))
		ranges_free(&scopes->ranges);
	ranges_link(&scopes->ranges);
}

void dw_scopes_free(struct dw_scopes *scopes)
{
	free(scopes->list.items);
	ranges_free(&scopes->ranges);
}

struct dw_scope *dw_scopes_find(const struct dw_scopes *scopes, uint64_t address)
{
	const struct range *range = ranges_find(&scopes->ranges, address);

	return range ? &scopes->list.items[range->value] : NULL;
}

const char *dw_scope_name(const struct dw_scopes *scopes, struct dw_scope *scope)
{
	struct dw_unit *unit = scopes->unit;
	struct cursor data = {.at = scope->entry, .end = unit->entries.end};

	if (scope->name)
		return scope->name;
	for (int step = 0; unit && step < ORIGIN_LIMIT; step++) {
		const struct dw_abbreviation *abbreviation = dw_begin_entry(unit, &data);
		struct dw_entry entry;

		if (!abbreviation)
			break;
		dw_read_entry(unit, abbreviation, &data, &entry);

		const char *linkage_name = dw_string(unit, entry.fields[FIELD_LINKAGE_NAME]);

		if (!scope->start_line)
			scope->start_line = (uint32_t)entry.fields[FIELD_DECLARED_LINE].number;
		if (linkage_name)
			return scope->name = linkage_name;
		if (!scope->name)
			scope->name = dw_string(unit, entry.fields[FIELD_NAME]);
		unit = dw_follow(unit, entry.fields[FIELD_ORIGIN], &data);
	}
	return scope->name;
}
