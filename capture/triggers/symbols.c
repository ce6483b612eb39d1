#include "capture/triggers/binary.h"

#define VERSION_INDEX_MASK 0x7fff
#define VERSION_LIMIT 4096

static struct cursor section_from(const struct elf_section *section, uint64_t offset)
{
	struct cursor bytes = section && section->data
				      ? cursor_over(section->data, section->header.sh_size)
				      : cursor_over("", 0);

	cursor_take(&bytes, offset);
	return bytes;
}

static bool read_at(const struct elf_section *section, uint64_t offset, void *to, size_t size)
{
	struct cursor bytes = section_from(section, offset);
	const uint8_t *from = cursor_take(&bytes, size);

	return from && memcpy(to, from, size);
}

static const char *string_at(const struct elf_image *image, const struct elf_section *user,
			     uint32_t offset)
{
	if (user->header.sh_link >= image->sections.count)
		return "";

	struct cursor bytes = section_from(&image->sections.items[user->header.sh_link], offset);

	return cursor_string(&bytes);
}

static const char *dynamic_version(const struct elf_image *image, size_t symbol)
{
	const struct elf_section *definitions = elf_image_section(image, ".gnu.version_d");
	Elf64_Verdef definition;
	Elf64_Verdaux name;
	uint16_t index;
	uint64_t at = 0;

	if (!read_at(elf_image_section(image, ".gnu.version"), symbol * sizeof(index), &index,
		     sizeof(index)))
		return "";
	for (int i = 0;
	     i < VERSION_LIMIT && read_at(definitions, at, &definition, sizeof(definition)); i++) {
		if (definition.vd_ndx == (index & VERSION_INDEX_MASK) &&
		    read_at(definitions, at + definition.vd_aux, &name, sizeof(name)))
			return string_at(image, definitions, name.vda_name);
		at += definition.vd_next;
	}
	return "";
}

/* In .symtab a version is part of the name. */
static bool matches(const struct symbol_search *search, const struct elf_section *table,
		    const Elf64_Sym *symbol)
{
	const struct elf_image *image = &search->binary->image;
	const char *name = string_at(image, table, symbol->st_name);
	size_t length = strcspn(search->name, "@");
	const char *wanted = search->name + length + strspn(search->name + length, "@");

	if (strncmp(name, search->name, length) != 0 || (name[length] && name[length] != '@'))
		return false;
	if (!*wanted)
		return true;
	if (table->header.sh_type == SHT_DYNSYM)
		return !strcmp(wanted, dynamic_version(image, search->index));
	return !strcmp(wanted, name + length + strspn(name + length, "@"));
}

bool symbol_search_next(struct symbol_search *search, Elf64_Sym *symbol)
{
	const struct elf_image *image = &search->binary->image;

	for (; search->section < image->sections.count; search->section++, search->index = 0) {
		const struct elf_section *table = &image->sections.items[search->section];

		if (table->header.sh_type != SHT_SYMTAB && table->header.sh_type != SHT_DYNSYM)
			continue;
		while (read_at(table, ++search->index * sizeof(*symbol), symbol, sizeof(*symbol)))
			if (symbol->st_shndx != SHN_UNDEF && matches(search, table, symbol))
				return true;
	}
	return false;
}

const char *symbol_function_at(const struct binary *binary, uint64_t address)
{
	const struct elf_section *table = elf_image_section(&binary->image, ".symtab");
	Elf64_Sym symbol;

	for (size_t i = 1; read_at(table, i * sizeof(symbol), &symbol, sizeof(symbol)); i++)
		if (symbol.st_value == address && symbol.st_size &&
		    ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
			return string_at(&binary->image, table, symbol.st_name);
	return NULL;
}
