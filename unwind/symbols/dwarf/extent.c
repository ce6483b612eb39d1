#include "unwind/symbols/dwarf/extent.h"

/* A list item takes at least this many bytes. */
#define ITEM_COST (DW_ALLOWANCE_PER_BYTE * 2)
/* Replaces the base of discarded code, as offsets from 0 could reach into live code. */
#define DISCARDED UINT64_MAX

struct extent {
	const struct dw_unit *unit;
	struct dw_context *context;
	struct ranges *ranges;
	uint32_t value;
};

static void add(struct extent *extent, uint64_t start, uint64_t end)
{
	if (!dw_is_live(extent->context, start, end))
		return;
	dw_allocated(extent->context, ranges_add(extent->ranges, start, end, extent->value));
}

static void add_relative(struct extent *extent, uint64_t base, uint64_t start, uint64_t end)
{
	if (base <= UINT64_MAX - end)
		add(extent, base + start, base + end);
}

static void add_old_list(struct extent *extent, uint64_t offset)
{
	const struct dw_unit *unit = extent->unit, *skeleton = unit->skeleton;
	struct cursor list = skeleton ? dw_section_at(skeleton->file, DEBUG_RANGES,
						      skeleton->split_ranges_base + offset)
				      : dw_section_at(unit->file, DEBUG_RANGES, offset);
	size_t size = unit->encoding.address_size;
	uint64_t base = unit->base_address;

	while (dw_spend(extent->context, ITEM_COST)) {
		uint64_t start = cursor_uint(&list, size), end = cursor_uint(&list, size);

		if (list.failed || (!start && !end))
			return;
		if (start == (size == 4 ? UINT32_MAX : UINT64_MAX))
			base = end > 1 ? end : DISCARDED;
		else
			add_relative(extent, base, start, end);
	}
}

static uint64_t read_address(const struct dw_unit *unit, struct cursor *list, bool is_indexed)
{
	return is_indexed ? dw_indexed_address(unit, cursor_uleb(list))
			  : cursor_uint(list, unit->encoding.address_size);
}

static void add_list(struct extent *extent, uint64_t offset)
{
	const struct dw_unit *unit = extent->unit;
	struct cursor list = dw_section_at(unit->file, DEBUG_RNGLISTS, offset);
	uint64_t base = unit->base_address, start;

	while (dw_spend(extent->context, ITEM_COST)) {
		uint8_t kind = cursor_u8(&list);

		switch (kind) {
		case DW_RLE_base_addressx:
		case DW_RLE_base_address:
			start = read_address(unit, &list, kind == DW_RLE_base_addressx);
			base = start ? start : DISCARDED;
			break;
		case DW_RLE_offset_pair:
			start = cursor_uleb(&list);
			add_relative(extent, base, start, cursor_uleb(&list));
			break;
		case DW_RLE_startx_endx:
		case DW_RLE_start_end:
			start = read_address(unit, &list, kind == DW_RLE_startx_endx);
			add(extent, start, read_address(unit, &list, kind == DW_RLE_startx_endx));
			break;
		case DW_RLE_startx_length:
		case DW_RLE_start_length:
			start = read_address(unit, &list, kind == DW_RLE_startx_length);
			add(extent, start, start + cursor_uleb(&list));
			break;
		default:
			return;
		}
	}
}

static uint64_t list_offset(const struct dw_unit *unit, struct dw_value list)
{
	if (list.form != DW_FORM_rnglistx)
		return list.number;

	struct cursor offsets = dw_section_at(unit->file, DEBUG_RNGLISTS, unit->ranges_base);

	cursor_take_array(&offsets, list.number, unit->encoding.offset_size);

	uint64_t offset = cursor_uint(&offsets, unit->encoding.offset_size);

	return offsets.failed ? UINT64_MAX : unit->ranges_base + offset;
}

bool dw_add_extent(const struct dw_unit *unit, const struct dw_entry *entry, struct ranges *ranges,
		   uint32_t value)
{
	struct extent extent = {unit, unit->file->context, ranges, value};
	size_t before = ranges->list.count;
	struct dw_value list = entry->fields[FIELD_RANGES], high = entry->fields[FIELD_HIGH_PC];

	if (list.form && unit->encoding.version >= 5) {
		add_list(&extent, list_offset(unit, list));
	} else if (list.form) {
		add_old_list(&extent, list.number);
	} else {
		uint64_t low = dw_address(unit, entry->fields[FIELD_LOW_PC]);

		add(&extent, low, dw_is_address(high) ? dw_address(unit, high) : low + high.number);
	}
	return ranges->list.count > before;
}
