/* Finds symbols by name, for probes. */
#include "formats/elf/symbols.h"
#include "capture/triggers/binary.h"

/* In .symtab a version is part of the name. */
static bool matches(const struct symbol_search *search, const char *name)
{
	const struct elf_image *image = &search->binary->image;
	size_t length = strcspn(search->name, "@");
	const char *wanted = search->name + length + strspn(search->name + length, "@");

	if (strncmp(name, search->name, length) != 0 || (name[length] && name[length] != '@'))
		return false;
	if (!*wanted)
		return true;
	if (image->sections.items[search->section].header.sh_type == SHT_DYNSYM)
		return !strcmp(wanted, elf_symbol_version(image, search->index));
	return !strcmp(wanted, name + length + strspn(name + length, "@"));
}

bool symbol_search_next(struct symbol_search *search, GElf_Sym *symbol)
{
	const struct elf_image *image = &search->binary->image;

	for (; search->section < image->sections.count; search->section++, search->index = 0) {
		struct elf_symbols table = elf_symbols_of_section(image, search->section);

		while (++search->index < table.count)
			if (matches(search, elf_symbols_get(&table, search->index, symbol)) &&
			    symbol->st_shndx != SHN_UNDEF)
				return true;
	}
	return false;
}

const char *symbol_function_at(const struct binary *binary, uint64_t address)
{
	const struct elf_image *image = &binary->image;
	const struct elf_section *section = elf_image_section(image, ".symtab");
	struct elf_symbols table = elf_symbols_of_section(
		image, section ? (size_t)(section - image->sections.items) : 0);
	GElf_Sym symbol;

	for (size_t i = 1; i < table.count; i++) {
		const char *name = elf_symbols_get(&table, i, &symbol);

		if (symbol.st_value == address && symbol.st_size &&
		    GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			return name;
	}
	return NULL;
}
