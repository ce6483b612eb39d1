#include "formats/elf/symbols.h"

#define VERSION_INDEX_MASK 0x7fff
#define VERSION_LIMIT 4096

static struct elf_symbols table_over(const struct elf_image *image, const uint8_t *entries,
				     size_t entries_size, const uint8_t *strings, size_t size)
{
	const uint8_t *last = strings ? memrchr(strings, 0, size) : NULL;

	if (!entries || !last)
		return (struct elf_symbols){0};
	return (struct elf_symbols){.entries = entries,
				    .count = entries_size /
					     elf_record_size(image->word_size, ELF_T_SYM),
				    .word_size = image->word_size,
				    .strings = (const char *)strings,
				    .strings_size = last + 1 - strings};
}

struct elf_symbols elf_symbols_of_section(const struct elf_image *image, size_t index)
{
	const struct elf_section *sections = image->sections.items;

	if (index >= image->sections.count)
		return (struct elf_symbols){0};

	const GElf_Shdr *header = &sections[index].header;

	if ((header->sh_type != SHT_SYMTAB && header->sh_type != SHT_DYNSYM) ||
	    header->sh_link >= image->sections.count)
		return (struct elf_symbols){0};
	return table_over(image, sections[index].data, header->sh_size,
			  sections[header->sh_link].data, sections[header->sh_link].header.sh_size);
}

/* The table doesn't state its size: the last symbol ends the chain of the highest bucket. */
static size_t count_by_gnu_hash(struct cursor hash, size_t word_size)
{
	uint32_t buckets = cursor_u32(&hash), first = cursor_u32(&hash);
	uint32_t filter_words = cursor_u32(&hash);
	size_t last = 0;

	cursor_u32(&hash);
	cursor_take_array(&hash, filter_words, word_size);
	for (uint32_t i = 0; i < buckets && !hash.failed; i++) {
		size_t head = cursor_u32(&hash);

		last = MAX(last, head);
	}
	if (last < first)
		return 0;
	cursor_take_array(&hash, last - first, sizeof(uint32_t));
	while (!(cursor_u32(&hash) & 1) && !hash.failed)
		last++;
	return hash.failed ? 0 : last + 1;
}

struct elf_symbols elf_symbols_of_segments(const struct elf_image *image)
{
	struct cursor entries = elf_image_dynamic_target(image, DT_SYMTAB);
	struct cursor strings = elf_image_dynamic_target(image, DT_STRTAB);
	struct cursor hash = elf_image_dynamic_target(image, DT_HASH);

	cursor_u32(&hash);

	size_t count = cursor_u32(&hash);

	if (!count)
		count = count_by_gnu_hash(elf_image_dynamic_target(image, DT_GNU_HASH),
					  image->word_size);
	return table_over(
		image, entries.at,
		MIN(count * elf_record_size(image->word_size, ELF_T_SYM), cursor_left(&entries)),
		strings.at, cursor_left(&strings));
}

const char *elf_symbols_get(const struct elf_symbols *table, size_t index, GElf_Sym *symbol)
{
	if (index >= table->count) {
		*symbol = (GElf_Sym){0};
		return "";
	}

	struct cursor narrow =
		cursor_over(table->entries + index * sizeof(Elf32_Sym), sizeof(Elf32_Sym));

	if (table->word_size == 8)
		memcpy(symbol, table->entries + index * sizeof(*symbol), sizeof(*symbol));
	else
		elf_take(&narrow, table->word_size, ELF_T_SYM, symbol);
	return symbol->st_name < table->strings_size ? table->strings + symbol->st_name : "";
}

/* Returns its index, or 0. */
static size_t find_defined(const struct elf_symbols *table, const char *name, GElf_Sym *symbol)
{
	if (!table->count || !memmem(table->strings, table->strings_size, name, strlen(name) + 1))
		return 0;
	for (size_t i = 1; i < table->count; i++)
		if (!strcmp(elf_symbols_get(table, i, symbol), name) &&
		    symbol->st_shndx != SHN_UNDEF)
			return i;
	return 0;
}

static struct elf_symbols symbols_in(const struct elf_image *image,
				     const struct elf_section *section)
{
	return section ? elf_symbols_of_section(image, (size_t)(section - image->sections.items))
		       : elf_symbols_of_segments(image);
}

bool elf_find_symbol(const struct elf_image *image, const char *name, GElf_Sym *symbol,
		     size_t *dynamic_index)
{
	const struct elf_symbols exported = symbols_in(image, elf_image_section(image, ".dynsym"));
	const struct elf_symbols all = symbols_in(image, elf_image_section(image, ".symtab"));

	*dynamic_index = find_defined(&exported, name, symbol);
	return *dynamic_index || find_defined(&all, name, symbol);
}

/* By the filter of the GNU hash table, which has every symbol that is exported. */
static bool is_surely_absent(const struct elf_image *image, const char *name)
{
	struct cursor table = elf_image_dynamic_target(image, DT_GNU_HASH);
	const uint32_t buckets = cursor_u32(&table), first = cursor_u32(&table);
	const uint32_t words = cursor_u32(&table), shift = cursor_u32(&table);
	const uint32_t bits = 8 * (uint32_t)image->word_size;
	uint32_t hash = 5381;

	if (!buckets || !first || !words || shift >= 32)
		return false;
	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;
	cursor_take_array(&table, hash / bits % words, image->word_size);

	const uint64_t word = cursor_uint(&table, image->word_size);

	return !table.failed && !(word >> hash % bits & word >> (hash >> shift) % bits & 1);
}

uint64_t elf_defined_address(const struct elf_image *image, const char *name)
{
	bool is_static = !elf_image_needs_library(image, "");
	const struct elf_section *section = (is_static ? elf_image_section(image, ".symtab") : NULL)
						    ?: elf_image_section(image, ".dynsym");
	const struct elf_symbols table = symbols_in(image, section);
	GElf_Sym symbol;

	return (is_static || !is_surely_absent(image, name)) && find_defined(&table, name, &symbol)
		       ? symbol.st_value
		       : 0;
}

static bool read_at(const struct elf_section *section, uint64_t offset, void *to, size_t size)
{
	struct cursor bytes = cursor_from(elf_section_bytes(section), offset);

	return cursor_copy(&bytes, to, size);
}

static const char *string_at(const struct elf_image *image, const struct elf_section *user,
			     uint32_t offset)
{
	if (user->header.sh_link >= image->sections.count)
		return "";
	return cursor_string_at(elf_section_bytes(&image->sections.items[user->header.sh_link]),
				offset);
}

const char *elf_symbol_version(const struct elf_image *image, size_t symbol)
{
	const struct elf_section *definitions = elf_image_section(image, ".gnu.version_d");
	GElf_Verdef definition;
	GElf_Verdaux name;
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

static bool is_function_type(const struct machine *machine, uint32_t type)
{
	for (size_t i = 0; type && i < ARRAY_SIZE(machine->relocations.function_slots); i++)
		if (machine->relocations.function_slots[i] == type)
			return true;
	return false;
}

/* Most relocations are for data. Those from `start` to `end` are kept whatever their type. */
static bool index_section(struct got *got, const struct elf_section *section, uint64_t start,
			  uint64_t end, uint64_t skipped)
{
	struct cursor all = elf_section_bytes(section);
	GElf_Rela next;

	got->type = elf_relocation_type(&section->header);
	cursor_take_array(&all, skipped, elf_record_size(got->image->word_size, got->type));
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

/* The linker puts the relative ones first, and counts them. A large library has little else. */
static uint64_t count_relative(const struct elf_image *image, const struct elf_section *section)
{
	const bool has_addends = elf_relocation_type(&section->header) == ELF_T_RELA;
	struct cursor entries = elf_image_dynamic(image);
	uint64_t count = 0;

	if (ends_with(section->name, ".dyn"))
		elf_image_next_dynamic(image, &entries, has_addends ? DT_RELACOUNT : DT_RELCOUNT,
				       &count);
	return count;
}

bool got_open(struct got *got, const struct elf_image *image, bool only_functions)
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
		    section->data &&
		    !index_section(got, section, start, end,
				   only_functions ? count_relative(image, section) : 0))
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
