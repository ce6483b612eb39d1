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

	uint64_t base = section->header.sh_addr;
	const uint8_t *module = find_module(table, image, base + offset,
					    base + (uint64_t)(table->names.at - section->data));

	if (module) {
		table->text = word(table, module, MODULE_TEXT);
		table->data = elf_image_at(image, function_data_address(table, module));
	}
	if (!table->text)
		*table = (struct go_table){0};
}
