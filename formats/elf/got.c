#include "formats/elf/got.h"

static bool is_function_type(const struct machine *machine, uint32_t type)
{
	for (size_t i = 0; type && i < ARRAY_SIZE(machine->relocations.function_slots); i++)
		if (machine->relocations.function_slots[i] == type)
			return true;
	return false;
}

/* Most relocations are for data. Those from `start` to `end` are kept whatever their type. */
static bool index_section(struct got *got, const struct elf_section *section, uint64_t start,
			  uint64_t end)
{
	struct cursor all = cursor_over(section->data, section->header.sh_size);
	GElf_Rela next;

	got->type = elf_relocation_type(&section->header);
	if (ends_with(section->name, ".plt"))
		got->lazy = all;
	if (!got->symbols.count)
		got->symbols = elf_symbols_of_section(got->image, section->header.sh_link);
	for (const uint8_t *at = all.at; elf_take(&all, got->image->word_size, got->type, &next);
	     at = all.at)
		if (((next.r_offset >= start && next.r_offset < end) ||
		     is_function_type(got->image->machine, GELF_R_TYPE(next.r_info))) &&
		    !table_put(&got->by_slot, next.r_offset, at))
			return false;
	return true;
}

bool got_open(struct got *got, const struct elf_image *image)
{
	struct cursor dynamic = elf_image_dynamic(image);
	uint64_t start = UINT64_MAX, end = 0;

	*got = (struct got){.image = image, .type = ELF_T_RELA};
	elf_image_next_dynamic(image, &dynamic, DT_PLTGOT, &got->address);
	vector_for_each (section, &image->sections) {
		if (starts_with(section->name, ".got")) {
			start = MIN(start, section->header.sh_addr);
			end = MAX(end, section->header.sh_addr + section->header.sh_size);
		}
	}
	vector_for_each (section, &image->sections)
		if (image->machine && elf_relocation_type(&section->header) != ELF_T_NUM &&
		    section->data && !index_section(got, section, start, end))
			return false;
	return true;
}

/* `slot` serves if there is no record. */
static struct got_entry read_entry(const struct got *got, struct cursor record, uint64_t slot)
{
	const struct elf_image *image = got->image;
	GElf_Rela relocation;
	GElf_Sym symbol;
	const bool found = elf_take(&record, image->word_size, got->type, &relocation);
	const uint32_t type = GELF_R_TYPE(relocation.r_info);
	struct cursor content = elf_image_at(image, found ? relocation.r_offset : slot);

	return (struct got_entry){
		type, is_function_type(image->machine, type),
		elf_symbols_get(&got->symbols, GELF_R_SYM(relocation.r_info), &symbol),
		found && got->type == ELF_T_RELA ? (uint64_t)relocation.r_addend
						 : cursor_uint(&content, image->word_size)};
}

struct got_entry got_entry_at(const struct got *got, uint64_t slot)
{
	const uint8_t *record = table_get(&got->by_slot, slot);
	const size_t size = elf_record_size(got->image->word_size, got->type);

	return read_entry(got, cursor_over(record, record ? size : 0), slot);
}

struct got_entry got_lazy_entry(const struct got *got, uint64_t number)
{
	struct cursor records = got->lazy;

	cursor_take_array(&records, number, elf_record_size(got->image->word_size, got->type));
	return read_entry(got, records, 0);
}
