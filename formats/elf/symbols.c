#include "formats/elf/symbols.h"

static struct elf_symbols table_over(const struct elf_image *image, const uint8_t *entries,
				     size_t count, const uint8_t *strings, size_t size)
{
	const uint8_t *last = strings ? memrchr(strings, 0, size) : NULL;

	if (!entries || !last || image->header.e_ident[EI_CLASS] != ELFCLASS64)
		return (struct elf_symbols){0};
	return (struct elf_symbols){entries, count, (const char *)strings, last + 1 - strings};
}

struct elf_symbols elf_symbols_of_section(const struct elf_image *image, size_t index)
{
	const struct elf_section *sections = image->sections.items;

	if (index >= image->sections.count)
		return (struct elf_symbols){0};

	const Elf64_Shdr *header = &sections[index].header;

	if ((header->sh_type != SHT_SYMTAB && header->sh_type != SHT_DYNSYM) ||
	    header->sh_link >= image->sections.count)
		return (struct elf_symbols){0};
	return table_over(image, sections[index].data, header->sh_size / sizeof(Elf64_Sym),
			  sections[header->sh_link].data, sections[header->sh_link].header.sh_size);
}

/* The bytes that a dynamic entry points to. */
static struct cursor dynamic_target(const struct elf_image *image, uint64_t wanted)
{
	const Elf64_Phdr *segment = elf_image_segment(image, PT_DYNAMIC);
	struct cursor entries = cursor_over(NULL, 0);
	uint64_t tag;

	if (segment)
		entries = elf_image_at(image, segment->p_vaddr);
	while ((tag = cursor_u64(&entries)) != DT_NULL) {
		uint64_t address = cursor_u64(&entries);

		if (tag == wanted)
			return elf_image_at(image, address);
	}
	return cursor_over(NULL, 0);
}

/* The table doesn't state its size: the last symbol ends the chain of the highest bucket. */
static size_t count_by_gnu_hash(struct cursor hash)
{
	uint32_t buckets = cursor_u32(&hash), first = cursor_u32(&hash);
	uint32_t filter_words = cursor_u32(&hash);
	size_t last = 0;

	cursor_u32(&hash);
	cursor_take_array(&hash, filter_words, sizeof(uint64_t));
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
	struct cursor entries = dynamic_target(image, DT_SYMTAB);
	struct cursor strings = dynamic_target(image, DT_STRTAB);
	struct cursor hash = dynamic_target(image, DT_HASH);

	cursor_u32(&hash);

	size_t count = cursor_u32(&hash);

	if (!count)
		count = count_by_gnu_hash(dynamic_target(image, DT_GNU_HASH));
	return table_over(image, entries.at, MIN(count, cursor_left(&entries) / sizeof(Elf64_Sym)),
			  strings.at, cursor_left(&strings));
}
