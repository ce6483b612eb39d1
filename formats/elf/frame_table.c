#include "formats/elf/frame_table.h"

#include <dwarf.h>

#define ONE_FRAME_SIZE (8 * KIB)
#define HEADER_ENTRY_SIZE 8

/* `here` is the virtual address of the cursor's next byte. */
static uint64_t take_pointer(struct cursor *cursor, uint8_t encoding, uint64_t here,
			     size_t word_size)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;

	if ((encoding & 0x70) == DW_EH_PE_aligned)
		cursor_take(cursor, -here & (word_size - 1));
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return base + cursor_uint(cursor, word_size);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_u64(cursor);
	case DW_EH_PE_udata4:
		return base + cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return base + (uint64_t)(int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata2:
		return base + cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return base + (uint64_t)(int16_t)cursor_u16(cursor);
	case DW_EH_PE_uleb128:
		return base + cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return base + (uint64_t)cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t frame_table_pointer(const struct frame_table *table, struct cursor *cursor,
			     uint8_t encoding)
{
	uint64_t here = table->address + (uint64_t)(cursor->at - table->section.at);
	uint64_t pointer = take_pointer(cursor, encoding, here, table->word_size);

	return table->shift + (table->word_size == 4 ? (uint32_t)pointer : pointer);
}

struct entry {
	struct cursor body; /* after the CIE ID or pointer */
	uint64_t cie_offset, next_offset;
	bool is_cie;
};

/* False at the end of the section. */
static bool read_entry(const struct frame_table *table, uint64_t offset, struct entry *entry)
{
	struct cursor rest = table->section;

	cursor_take(&rest, offset);

	uint64_t length = cursor_u32(&rest);
	bool wide = length == UINT32_MAX;

	if (wide)
		length = cursor_u64(&rest);
	entry->body = cursor_split(&rest, length);
	if (rest.failed)
		return false;

	uint64_t id_offset = (uint64_t)(entry->body.at - table->section.at);
	uint64_t id = cursor_uint(&entry->body, wide && table->is_debug_frame ? 8 : 4);

	entry->next_offset = id_offset + length;
	entry->is_cie = id == (!table->is_debug_frame ? 0 : wide ? UINT64_MAX : UINT32_MAX);
	entry->cie_offset = table->is_debug_frame ? id : id_offset - id;
	return length || table->is_debug_frame;
}

static void read_augmentation(const struct frame_table *table, const char *letters,
			      struct cursor data, struct fde *fde)
{
	for (; *letters; letters++) {
		if (*letters == 'R') {
			fde->pointer_encoding = cursor_u8(&data);
		} else if (*letters == 'P') {
			uint8_t encoding = cursor_u8(&data);

			frame_table_pointer(table, &data, encoding);
		} else if (*letters == 'L') {
			cursor_u8(&data);
			fde->has_handlers = true;
		} else if (*letters == 'S') {
			fde->is_signal_frame = true;
		} else if (*letters != 'B' &&
			   *letters != 'G') { /* aarch64's B key and tagged stack */
			return;
		}
	}
}

static bool read_cie(const struct frame_table *table, uint64_t offset, struct fde *fde,
		     bool *has_data)
{
	struct entry cie;

	if (!read_entry(table, offset, &cie) || !cie.is_cie)
		return false;

	struct cursor *body = &cie.body;
	uint8_t version = cursor_u8(body);
	const char *augmentation = cursor_string(body);

	if (version >= 4 && cursor_u16(body) != table->word_size) /* and no segments */
		return false;
	*fde = (struct fde){.code_alignment = cursor_uleb(body)};
	fde->data_alignment = cursor_sleb(body);
	fde->return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	*has_data = augmentation[0] == 'z';
	if (*has_data)
		read_augmentation(table, augmentation + 1, cursor_split(body, cursor_uleb(body)),
				  fde);
	else if (strcmp(augmentation, "S") == 0)
		fde->is_signal_frame = true;
	else if (*augmentation)
		return false;
	fde->initial_instructions = *body;
	return !body->failed && version >= 1 && version <= 5;
}

static bool read_fde(const struct frame_table *table, struct entry *entry, struct fde *fde)
{
	struct cursor *body = &entry->body;
	bool has_data;

	if (entry->is_cie || !read_cie(table, entry->cie_offset, fde, &has_data))
		return false;
	fde->start = frame_table_pointer(table, body, fde->pointer_encoding);
	fde->end =
		fde->start + take_pointer(body, fde->pointer_encoding & 0x0f, 0, table->word_size);
	if (has_data)
		cursor_take(body, cursor_uleb(body));
	fde->instructions = *body;
	return !body->failed && fde->start <= fde->end;
}

static int build_index(struct frame_table *table, const struct elf_image *image,
		       struct unspool_error *error)
{
	struct entry entry;
	struct fde fde;

	for (uint64_t offset = 0; read_entry(table, offset, &entry); offset = entry.next_offset) {
		/* Linkers leave the entries of discarded functions at address 0. */
		if (!read_fde(table, &entry, &fde) || fde.start == fde.end ||
		    (fde.start == table->shift && image->header.e_type != ET_REL))
			continue;
		TRY_ALLOC(vector_push(&table->index, (struct frame_index_entry){fde.start, offset}),
			  error);
	}
	vector_sort(&table->index, compare_leading_u64);
	table->count = table->index.count;
	return 0;
}

static uint64_t header_field(const struct frame_table *table, size_t index, size_t field)
{
	return table->header_address +
	       (uint64_t)(int32_t)load_u32(table->header_entries + index * HEADER_ENTRY_SIZE +
					   field * 4);
}

static uint64_t header_start(const void *table, size_t index)
{
	return header_field(table, index, 0);
}

static void read_header(struct frame_table *table, const struct elf_image *image, uint64_t address)
{
	struct cursor header = elf_image_at(image, address);
	uint8_t version = cursor_u8(&header), section_encoding = cursor_u8(&header);
	uint8_t count_encoding = cursor_u8(&header), entry_encoding = cursor_u8(&header);
	uint64_t section_address =
		take_pointer(&header, section_encoding, address + 4, table->word_size);

	if (header.failed || version != 1)
		return;
	if (!table->section.at) {
		table->section = elf_image_at(image, section_address);
		table->address = section_address;
	}

	uint64_t count = take_pointer(&header, count_encoding, 0, table->word_size);
	const uint8_t *entries = cursor_take_array(&header, count, HEADER_ENTRY_SIZE);

	if (!header.failed && count && entry_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
		table->header_entries = entries;
		table->header_address = address;
		table->count = count;
		address_index_build(&table->starts, table, count, header_start);
	}
}

int frame_table_open_eh(struct frame_table *table, const struct elf_image *image,
			struct unspool_error *error)
{
	const struct elf_section *section = elf_image_section(image, ".eh_frame");
	const GElf_Phdr *header = elf_image_segment(image, PT_GNU_EH_FRAME);

	*table = (struct frame_table){.word_size = image->word_size};
	if (section) {
		table->section = elf_section_bytes(section);
		table->address = section->header.sh_addr;
	}
	if (header)
		read_header(table, image, header->p_vaddr);
	return table->count ? 0 : build_index(table, image, error);
}

int frame_table_open_debug(struct frame_table *table, const struct elf_image *image,
			   struct unspool_error *error)
{
	const struct elf_section *section = elf_image_section(image, ".debug_frame")
						    ?: elf_image_section(image, ".zdebug_frame");

	*table = (struct frame_table){
		.word_size = image->word_size, .shift = image->shift, .is_debug_frame = true};
	if (!section)
		return 0;
	if (elf_section_content(image, section, &table->storage, &table->section, error) < 0)
		return error_is_fatal(error) ? error->status : 0;
	return build_index(table, image, error);
}

int frame_table_open_bytes(struct frame_table *table, struct cursor bytes, size_t word_size,
			   struct unspool_error *error)
{
	/* Far from 0, where an entry would pass for that of a discarded function. */
	*table = (struct frame_table){.section = bytes, .address = BIT(30), .word_size = word_size};
	return build_index(table, &(struct elf_image){0}, error);
}

void frame_table_close(struct frame_table *table)
{
	blob_free(&table->storage);
	free(table->index.items);
	free(table->starts.counts);
	*table = (struct frame_table){0};
}

size_t frame_table_rank(const struct frame_table *table, uint64_t address)
{
	size_t low = 0, count = table->count;

	if (!table->header_entries)
		return count_at_most(table->index.items, count, sizeof(*table->index.items),
				     address);
	low = address_index_narrow(&table->starts, address, &count);
	for (size_t half; (half = count / 2); count -= half)
		low += header_field(table, low + half, 0) <= address ? half : 0;
	return low + (count && header_field(table, low, 0) <= address);
}

uint64_t frame_table_start_before(const struct frame_table *table, uint64_t address)
{
	const size_t rank = frame_table_rank(table, address);

	if (!rank)
		return 0;
	return table->header_entries ? header_field(table, rank - 1, 0)
				     : table->index.items[rank - 1].start;
}

bool frame_table_entry(const struct frame_table *table, size_t index, struct fde *fde)
{
	uint64_t offset = table->header_entries ? header_field(table, index, 1) - table->address
						: table->index.items[index].offset;
	struct entry entry;

	return read_entry(table, offset, &entry) && read_fde(table, &entry, fde);
}

bool frame_table_find(const struct frame_table *table, uint64_t address, struct fde *fde)
{
	size_t rank = frame_table_rank(table, address);

	/* An empty function can sort after the real one at its address. */
	for (int tries = 0; rank && tries < 4 && frame_table_entry(table, --rank, fde); tries++)
		if (fde->start < fde->end)
			return fde->start <= address && address < fde->end;
	return false;
}

bool fde_needs_code(const struct fde *fde, const struct machine *machine)
{
	struct cursor code = fde->instructions;

	/* Such an entry has only these instructions: nothing in it undoes a prologue. */
	while (machine->cfi_may_skip_steps && cursor_left(&code)) {
		uint8_t opcode = cursor_u8(&code);

		if (opcode == DW_CFA_undefined)
			return true;
		if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_offset_extended)
			cursor_uleb(&code);
		if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_offset_extended ||
		    opcode == DW_CFA_def_cfa_offset || (opcode & 0xc0) == DW_CFA_offset) {
			if (cursor_uleb(&code) == 0 && opcode == DW_CFA_def_cfa_offset)
				return false;
		} else if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4) {
			cursor_take(&code, BIT(opcode - DW_CFA_advance_loc1));
		} else if (opcode != DW_CFA_nop && opcode != DW_CFA_AARCH64_negate_ra_state &&
			   (opcode & 0xc0) != DW_CFA_advance_loc) {
			return false;
		}
	}
	return machine->cfi_may_skip_steps;
}

bool fde_is_one_frame(const struct fde *fde)
{
	struct cursor code = fde->instructions;
	bool has_frame = false;

	while (fde->end - fde->start >= ONE_FRAME_SIZE && cursor_left(&code)) {
		uint8_t opcode = cursor_u8(&code);

		if (opcode == DW_CFA_def_cfa_offset || (opcode & 0xc0) == DW_CFA_offset)
			cursor_uleb(&code);
		else if (opcode != DW_CFA_nop)
			return false;
		has_frame |= opcode == DW_CFA_def_cfa_offset;
	}
	return has_frame;
}
