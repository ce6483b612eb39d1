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

static uint64_t word(const uint8_t *words, size_t position)
{
	return load_u64(words + 8 * position);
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
	for (*offset = 0; section && *offset < section->header.sh_size; *offset += 8)
		if (go_table_open(table, cursor_over(section->data + *offset,
						     section->header.sh_size - *offset)))
			return section;
	return NULL;
}

static const uint8_t *find_module(const struct elf_image *image, uint64_t table, uint64_t names)
{
	const struct elf_section *section =
		elf_image_section(image, ".go.module") ?: elf_image_section(image, ".noptrdata");

	for (uint64_t at = 0;
	     section && range_fits(at, sizeof(uint64_t) * MODULE_WORDS, section->header.sh_size);
	     at += 8)
		if (word(section->data + at, MODULE_TABLE) == table &&
		    word(section->data + at, MODULE_NAMES) == names)
			return section->data + at;
	return NULL;
}

static uint64_t function_data_address(const uint8_t *module, enum go_format format)
{
	size_t types = format == GO_1_18 ? MODULE_TYPES_1_18 : MODULE_TYPES_1_20;
	/* Where a size follows the types' start, and not their end, there are three more words. */
	bool has_sizes = word(module, types + 1) < word(module, types);

	return word(module, types + (has_sizes ? 6 : 3));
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
	const uint8_t *module = find_module(image, base + offset,
					    base + (uint64_t)(table->names.at - section->data));

	if (module) {
		table->text = word(module, MODULE_TEXT);
		table->data = elf_image_at(image, function_data_address(module, table->format));
	}
	if (!table->text)
		*table = (struct go_table){0};
}
