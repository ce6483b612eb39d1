#include "unwind/modules/object.h"

#include "formats/base/table.h"
#include "formats/recording/maps.h"

/*
 * Programs that aren't position-independent are linked below this, and the kernel chooses addresses
 * above it. Those are left out of the key, so that processes share what was found.
 */
#define FIXED_ADDRESS_LIMIT (1024 * MIB)
#define SMALLEST_PAGE (4 * KIB)

struct extent {
	uint64_t start, end;
};

static uint64_t fixed_address(const struct unspool_map *map)
{
	return map->start < FIXED_ADDRESS_LIMIT ? map->start : 0;
}

uint64_t layout_map_key(const struct unspool_map *map)
{
	return hash_mix(hash_mix(hash_mix(map->offset, map->elf_offset), map->end - map->start),
			fixed_address(map));
}

static bool is_code(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_filesz;
}

/* The code that such a program has at the map's addresses, or NULL. */
static const GElf_Phdr *code_linked_at(const struct elf_image *image, const struct unspool_map *map)
{
	if (image->header.e_type != ET_EXEC || !fixed_address(map))
		return NULL;
	vector_for_each (segment, &image->segments)
		if (is_code(segment) && segment->p_vaddr < map->end &&
		    map->start < segment->p_vaddr + segment->p_filesz)
			return segment;
	return NULL;
}

static struct extent pages_of(const GElf_Phdr *segment, uint64_t page)
{
	return (struct extent){segment->p_offset & -page,
			       (segment->p_offset + segment->p_filesz + page - 1) & -page};
}

/* Not every recording tells the size of a page. */
static uint64_t largest_page(const struct elf_image *image, struct extent mapped)
{
	uint64_t page = image->machine ? image->machine->largest_page : SMALLEST_PAGE;

	while (page > SMALLEST_PAGE && (mapped.start | mapped.end) % page)
		page /= 4;
	return page;
}

/*
 * A map may show a part of a segment, as after mprotect. It may also show more: loaders reserve
 * room for the whole file by mapping its first segment, and some pad the others.
 */
static bool may_show(const struct elf_image *image, const GElf_Phdr *code, struct extent mapped)
{
	struct extent pages = pages_of(code, largest_page(image, mapped));

	return !pages.start || (pages.start <= mapped.start && mapped.end <= pages.end) ||
	       (mapped.start <= code->p_offset && code->p_offset + code->p_filesz <= mapped.end);
}

/* The code segment that takes just as many pages as the map, unless several do. */
static const GElf_Phdr *code_of_size(const struct elf_image *image, struct extent mapped,
				     uint64_t page)
{
	const GElf_Phdr *found = NULL;

	vector_for_each (segment, &image->segments) {
		struct extent pages = pages_of(segment, page);

		if (!is_code(segment) || pages.end - pages.start != mapped.end - mapped.start)
			continue;
		if (found)
			return NULL;
		found = segment;
	}
	return found;
}

static enum fit fit_whole_image(const struct elf_image *image, uint64_t *offset_to_address)
{
	vector_for_each (segment, &image->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		*offset_to_address = segment->p_vaddr - segment->p_offset - MAPS_WHOLE_IMAGE;
		return FIT_SAME;
	}
	return FIT_NONE;
}

enum fit layout_fit_map(const struct elf_image *image, const struct unspool_map *map,
			uint64_t start, uint64_t *offset_to_address)
{
	uint64_t size = map->end - map->start;
	struct extent mapped = {map->offset - start, map->offset - start + size};
	const GElf_Phdr *code = code_linked_at(image, map);

	if (map->offset == MAPS_WHOLE_IMAGE)
		return fit_whole_image(image, offset_to_address);
	if (code) {
		*offset_to_address = map->start - map->offset;
		return *offset_to_address == code->p_vaddr - code->p_offset - start ? FIT_SAME
										    : FIT_MOVED;
	}
	code = elf_image_code_segment(image, mapped.start, size);
	if (code && may_show(image, code, mapped)) {
		*offset_to_address = code->p_vaddr - code->p_offset - start;
		return FIT_SAME;
	}
	for (uint64_t page = SMALLEST_PAGE; page <= largest_page(image, mapped); page *= 4) {
		code = code_of_size(image, mapped, page);
		if (code) {
			*offset_to_address = code->p_vaddr - code->p_offset % page - map->offset;
			return FIT_MOVED;
		}
	}
	return FIT_NONE;
}

/* The largest, with or without its bytes. */
static const GElf_Shdr *main_code_section(const struct elf_image *image)
{
	const GElf_Shdr *largest = NULL;

	vector_for_each (section, &image->sections)
		if ((section->header.sh_flags & SHF_EXECINSTR) &&
		    (!largest || section->header.sh_size > largest->sh_size))
			largest = &section->header;
	return largest;
}

static const GElf_Phdr *main_code_segment(const struct elf_image *image)
{
	const GElf_Phdr *largest = NULL;

	vector_for_each (segment, &image->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    (!largest || segment->p_memsz > largest->p_memsz))
			largest = segment;
	return largest;
}

bool layout_align_debug_file(struct elf_image *debug, const struct elf_image *binary)
{
	const GElf_Shdr *described = main_code_section(debug), *real = main_code_section(binary);
	const GElf_Phdr *listed = main_code_segment(debug), *loaded = main_code_segment(binary);

	if (described && real) {
		debug->shift = real->sh_addr - described->sh_addr;
		return real->sh_size == described->sh_size;
	}
	if (listed && loaded && listed->p_memsz == loaded->p_memsz) {
		debug->shift = loaded->p_vaddr - listed->p_vaddr;
		return true;
	}
	/* Tools that split a debug file off don't all keep its segments as they were. */
	return !described || !loaded ||
	       (debug->header.e_entry == binary->header.e_entry &&
		range_fits(described->sh_addr - loaded->p_vaddr, described->sh_size,
			   loaded->p_memsz));
}

/* A map that is a whole segment is just as long as its pages, and no other segment may be so. */
bool layout_fit_names(const struct elf_image *image, const struct unspool_map *map,
		      uint64_t *offset_to_address)
{
	size_t fits = 0;

	if (image->header.e_type == ET_NONE) {
		*offset_to_address = image->header.e_entry;
		return true;
	}
	for (uint64_t page = 4 * KIB; page <= 64 * KIB && !fits; page *= 4) {
		vector_for_each (segment, &image->segments) {
			uint64_t start = segment->p_vaddr & -page,
				 end = (segment->p_vaddr + segment->p_memsz + page - 1) & -page;

			if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
			    map->start % page == 0 && end - start == map->end - map->start) {
				*offset_to_address = start - map->offset;
				fits++;
			}
		}
	}
	return fits == 1;
}
