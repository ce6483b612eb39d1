/* Finds the Go table in an ELF file, and what the runtime's moduledata adds to it. */
#include "unwind/runtimes/go/table.h"

/* Positions of words in moduledata. */
enum {
	MODULE_TABLE = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_TYPES_1_18 = 35,
	MODULE_TYPES_1_20 = 37,
	MODULE_WORDS = 44,
};

static uint64_t word(const struct go_table *table, const uint8_t *words, size_t position)
{
	return table->word_size == 8 ? load_u64(words + 8 * position)
				     : load_u32(words + 4 * position);
}

/* A C linker merges the table of a position-independent program into a larger section. */
static const struct elf_section *find_table(struct go_table *table, const struct elf_image *image,
					    uint64_t *offset)
{
	const struct elf_section *section =
		elf_image_section(image, ".gopclntab")
			?: elf_image_section(image, ".data.rel.ro.gopclntab");

	if (!section && elf_image_section(image, ".go.buildinfo"))
		section = elf_image_section(image, ".data.rel.ro");
	for (*offset = 0; section && *offset < section->header.sh_size; *offset += image->word_size)
		if (go_table_open(table, cursor_over(section->data + *offset,
						     section->header.sh_size - *offset)))
			return section;
	return NULL;
}

/* lld leaves 0 in the words that the loader fills in. Returns whether the first two are as given.
 */
static bool relocate_module(const struct elf_image *image, uint64_t address, uint64_t names,
			    uint64_t words[MODULE_WORDS])
{
	const struct elf_section *section = elf_image_section(image, ".rela.dyn");
	const struct elf_section *holder =
		elf_image_section(image, ".go.module") ?: elf_image_section(image, ".noptrdata");

	if (!section || !holder || image->word_size != 8)
		return false;

	struct cursor all = cursor_over(section->data, section->header.sh_size), rest = all;
	GElf_Rela first, next;

	while (elf_take(&rest, 8, ELF_T_RELA, &first))
		if ((uint64_t)first.r_addend == address &&
		    first.r_offset - holder->header.sh_addr < holder->header.sh_size)
			break;

	struct cursor stored = elf_image_at(image, first.r_offset);

	for (size_t i = 0; i < MODULE_WORDS; i++)
		words[i] = cursor_u64(&stored);
	while (elf_take(&all, 8, ELF_T_RELA, &next))
		if ((next.r_offset - first.r_offset) / 8 < MODULE_WORDS)
			words[(next.r_offset - first.r_offset) / 8] = (uint64_t)next.r_addend;
	return !rest.failed && words[MODULE_NAMES] == names;
}

static const uint8_t *find_module(const struct go_table *table, const struct elf_image *image,
				  uint64_t address, uint64_t names)
{
	const struct elf_section *section =
		elf_image_section(image, ".go.module") ?: elf_image_section(image, ".noptrdata");

	for (uint64_t at = 0; section && range_fits(at, (uint64_t)table->word_size * MODULE_WORDS,
						    section->header.sh_size);
	     at += table->word_size)
		if (word(table, section->data + at, MODULE_TABLE) == address &&
		    word(table, section->data + at, MODULE_NAMES) == names)
			return section->data + at;
	return NULL;
}

static uint64_t function_data_address(const struct go_table *table, const uint8_t *module)
{
	size_t types = table->format == GO_1_18 ? MODULE_TYPES_1_18 : MODULE_TYPES_1_20;
	/* Where a size follows the types' start, and not their end, there are three more words. */
	bool has_sizes = word(table, module, types + 1) < word(table, module, types);

	return word(table, module, types + (has_sizes ? 6 : 3));
}

void go_table_open_image(struct go_table *table, const struct elf_image *image)
{
	uint64_t offset;

	*table = (struct go_table){0};

	const struct elf_section *section = find_table(table, image, &offset);

	if (!section)
		return;
	if (table->format == GO_1_16) {
		const struct elf_section *data = elf_image_section(image, ".rodata");

		table->data_origin = data ? data->header.sh_addr : 0;
		table->data = data ? cursor_over(data->data, data->header.sh_size) : table->data;
		return;
	}

	uint64_t base = section->header.sh_addr,
		 names = base + (uint64_t)(table->names.at - section->data);
	const uint8_t *module = find_module(table, image, base + offset, names);
	uint64_t relocated[MODULE_WORDS];

	if (!module && relocate_module(image, base + offset, names, relocated))
		module = (const uint8_t *)relocated;
	if (module) {
		table->text = word(table, module, MODULE_TEXT);
		table->data = elf_image_at(image, function_data_address(table, module));
	}
	if (!table->text)
		*table = (struct go_table){0};
}
