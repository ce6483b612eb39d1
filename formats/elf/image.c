#include "formats/elf/image.h"

#include "formats/base/cache.h"
#include "formats/base/id.h"
#include "formats/base/table.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <pthread.h>
#include <zstd.h>
#include <zstd_errors.h>

bool elf_take_note(struct cursor *notes, uint64_t alignment, struct elf_note *note)
{
	const uint8_t *start = notes->at;
	size_t mask = alignment == 8 ? 7 : 3;

	if (!cursor_left(notes))
		return false;

	uint32_t owner_size = cursor_u32(notes), size = cursor_u32(notes);

	note->type = cursor_u32(notes);

	struct cursor owner = cursor_split(notes, owner_size);

	note->owner = cursor_string(&owner);
	cursor_take(notes, (size_t)(start - notes->at) & mask);
	note->content = cursor_split(notes, size);
	cursor_take(notes, MIN((size_t)(start - notes->at) & mask, cursor_left(notes)));
	return !notes->failed;
}

bool elf_notes_build_id(struct cursor notes, uint64_t alignment, struct unspool_id *id)
{
	for (struct elf_note note; elf_take_note(&notes, alignment, &note);) {
		if (note.type == NT_GNU_BUILD_ID && cursor_left(&note.content) &&
		    strcmp(note.owner, "GNU") == 0) {
			*id = id_from_bytes(note.content.at, cursor_left(&note.content));
			return true;
		}
	}
	return false;
}

#define SMALLEST_PAGE 4096
/* No linker puts code this far into a file; it bounds the search for an ELF header. */
#define CODE_OFFSET_LIMIT (1024 * MIB)

static void set_libelf_version(void)
{
	elf_version(EV_CURRENT);
}

static int libelf_failure(struct unspool_error *error)
{
	const char *reason = elf_errmsg(-1);

	/* libelf doesn't export its error numbers. */
	if (strcmp(reason, "out of memory") == 0)
		return fail_memory(error);
	return fail(error, "a damaged ELF file (%s)", reason);
}

static int read_segments(struct elf_image *image, struct unspool_error *error)
{
	struct cursor table =
		cursor_from(cursor_over(image->data, image->size), image->header.e_phoff);
	GElf_Phdr segment;

	for (size_t i = 0; i < image->header.e_phnum; i++)
		if (elf_take(&table, image->word_size, ELF_T_PHDR, &segment))
			TRY_ALLOC(vector_push(&image->segments, segment), error);
	return table.failed ? fail(error, "a truncated ELF file") : 0;
}

/* Sections are optional: a stripped or cut file can still be unwound from its segments. */
static int read_sections(struct elf_image *image, Elf *elf, struct unspool_error *error)
{
	size_t count, names;

	if (elf_getshdrnum(elf, &count) < 0 || elf_getshdrstrndx(elf, &names) < 0)
		return 0;
	for (size_t i = 0; i < count; i++) {
		struct elf_section section = {.name = ""};

		if (!gelf_getshdr(elf_getscn(elf, i), &section.header))
			return libelf_failure(error);
		if (section.header.sh_type != SHT_NOBITS && section.header.sh_type != SHT_NULL &&
		    range_fits(section.header.sh_offset, section.header.sh_size, image->size))
			section.data = image->data + section.header.sh_offset;
		TRY_ALLOC(vector_push(&image->sections, section), error);
	}
	if (names >= image->sections.count)
		return 0;
	vector_for_each (section, &image->sections)
		section->name = cursor_string_at(elf_section_bytes(&image->sections.items[names]),
						 section->header.sh_name);
	return 0;
}

static void find_build_id(struct elf_image *image)
{
	vector_for_each (section, &image->sections)
		if (section->header.sh_type == SHT_NOTE && section->data &&
		    elf_notes_build_id(elf_section_bytes(section), section->header.sh_addralign,
				       &image->build_id))
			return;
	vector_for_each (segment, &image->segments)
		if (segment->p_type == PT_NOTE &&
		    range_fits(segment->p_offset, segment->p_filesz, image->size) &&
		    elf_notes_build_id(
			    cursor_over(image->data + segment->p_offset, segment->p_filesz),
			    segment->p_align, &image->build_id))
			return;
}

static int read_tables(struct elf_image *image, Elf *elf, struct unspool_error *error)
{
	if (!elf || !gelf_getehdr(elf, &image->header))
		return libelf_failure(error);
	image->word_size = gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
	image->machine = machine_find(image->header.e_machine);
	if (image->machine && image->machine->word_size != image->word_size)
		image->machine = NULL;
	TRY(read_segments(image, error));
	TRY(read_sections(image, elf, error));
	find_build_id(image);
	return 0;
}

int elf_image_open(struct elf_image *image, void *data, size_t size, struct unspool_error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	*image = (struct elf_image){.data = data, .size = size};
	if (size < sizeof(GElf_Ehdr) || memcmp(data, ELFMAG, SELFMAG) != 0)
		return fail(error, "not an ELF file");
	if (image->data[EI_DATA] != ELFDATA2LSB)
		return fail(error, "a big-endian ELF file, which is not supported");
	pthread_once(&once, set_libelf_version);

	Elf *elf = elf_memory(data, size);
	int status = read_tables(image, elf, error);

	elf_end(elf);
	if (status < 0)
		elf_image_close(image);
	return status;
}

/* Returns 1 if the ELF file at `start` has code in the map, 0 if not, or a fatal error. */
static int open_if_mapped(struct elf_image *image, const struct blob *file, uint64_t start,
			  const struct unspool_map *map, struct unspool_error *error)
{
	if (start >= file->size || start > map->offset || file->data[start] != ELFMAG0)
		return 0;
	if (elf_image_open(image, file->data + start, file->size - start, error) < 0)
		return error_is_fatal(error) ? error->status : 0;
	if (elf_image_code_segment(image, map->offset - start, map->end - map->start))
		return 1;
	elf_image_close(image);
	return 0;
}

int elf_image_open_mapped(struct elf_image *image, const struct blob *file,
			  const struct unspool_map *map, struct unspool_error *error)
{
	int found = open_if_mapped(image, file, map->elf_offset, map, error);
	uint64_t start = MIN(map->offset, file->size) / SMALLEST_PAGE * SMALLEST_PAGE;

	for (; !found && start && map->offset - start < CODE_OFFSET_LIMIT; start -= SMALLEST_PAGE)
		found = open_if_mapped(image, file, start, map, error);
	if (found)
		return MIN(found, 0);
	/* Perhaps another build, with its code elsewhere: let the caller compare IDs. */
	return elf_image_open(image, file->data, file->size, error);
}

void elf_image_close(struct elf_image *image)
{
	free(image->segments.items);
	free(image->sections.items);
	*image = (struct elf_image){0};
}

const struct elf_section *elf_image_section(const struct elf_image *image, const char *name)
{
	vector_for_each (section, &image->sections)
		if (section->data && section->header.sh_size && strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

bool elf_image_is_debug_only(const struct elf_image *image)
{
	vector_for_each (section, &image->sections)
		if (section->header.sh_type == SHT_NOBITS &&
		    (section->header.sh_flags & SHF_EXECINSTR))
			return true;
	return false;
}

bool elf_image_has_dwarf(const struct elf_image *image)
{
	return elf_image_section(image, ".debug_info") || elf_image_section(image, ".zdebug_info");
}

const GElf_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type)
{
	vector_for_each (segment, &image->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const GElf_Phdr *elf_image_code_segment(const struct elf_image *image, uint64_t offset,
					uint64_t size)
{
	const GElf_Phdr *best = NULL;
	uint64_t most = 0;

	vector_for_each (segment, &image->segments) {
		uint64_t start = MAX(offset, segment->p_offset);
		uint64_t end = MIN(offset + size, segment->p_offset + segment->p_filesz);

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && start < end &&
		    end - start > most) {
			best = segment;
			most = end - start;
		}
	}
	return best;
}

struct cursor elf_image_at(const struct elf_image *image, uint64_t address)
{
	vector_for_each (segment, &image->segments) {
		uint64_t into = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || segment->p_offset >= image->size)
			continue;

		uint64_t present = MIN(segment->p_filesz, image->size - segment->p_offset);

		if (into < present)
			return cursor_over(image->data + segment->p_offset + into, present - into);
	}
	return cursor_over(NULL, 0);
}

struct cursor elf_image_dynamic(const struct elf_image *image)
{
	const GElf_Phdr *segment = elf_image_segment(image, PT_DYNAMIC);

	return segment ? elf_image_at(image, segment->p_vaddr) : cursor_over(NULL, 0);
}

bool elf_image_next_dynamic(const struct elf_image *image, struct cursor *entries, int64_t tag,
			    uint64_t *value)
{
	for (GElf_Dyn entry;
	     elf_take(entries, image->word_size, ELF_T_DYN, &entry) && entry.d_tag != DT_NULL;) {
		if (entry.d_tag == tag) {
			*value = entry.d_un.d_val;
			return true;
		}
	}
	return false;
}

bool elf_image_needs_library(const struct elf_image *image, const char *prefix)
{
	const struct cursor names = elf_image_dynamic_target(image, DT_STRTAB);
	struct cursor entries = elf_image_dynamic(image);

	for (uint64_t name; elf_image_next_dynamic(image, &entries, DT_NEEDED, &name);) {
		struct cursor text = cursor_from(names, name);

		text = cursor_split(&text, MIN(cursor_left(&text), NAME_MAX));
		if (starts_with(cursor_string(&text), prefix))
			return true;
	}
	return false;
}

struct cursor elf_image_dynamic_target(const struct elf_image *image, int64_t tag)
{
	struct cursor entries = elf_image_dynamic(image);
	uint64_t address;

	return elf_image_next_dynamic(image, &entries, tag, &address) ? elf_image_at(image, address)
								      : cursor_over(NULL, 0);
}

/* Inflates the compressed sections of an image. */

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif
#define SMALLEST_CACHED (64 * KIB)

static int inflate_section(uint32_t type, struct cursor packed, struct blob *storage,
			   struct unspool_error *error)
{
	if (type == ELFCOMPRESS_ZSTD) {
		size_t size = ZSTD_decompress(storage->data, storage->size, packed.at,
					      cursor_left(&packed));

		if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
			return fail_memory(error);
		if (size == storage->size)
			return 0;
	} else if (type == ELFCOMPRESS_ZLIB) {
		struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();

		TRY_ALLOC(state, error);

		enum libdeflate_result result = libdeflate_zlib_decompress(
			state, packed.at, cursor_left(&packed), storage->data, storage->size, NULL);

		libdeflate_free_decompressor(state);
		if (result == LIBDEFLATE_SUCCESS)
			return 0;
	}
	return fail(error, "a compressed section is damaged");
}

int elf_section_content(const struct elf_image *image, const struct elf_section *section,
			struct blob *storage, struct cursor *content, struct unspool_error *error)
{
	struct cursor packed = elf_section_bytes(section);
	uint32_t type = ELFCOMPRESS_ZLIB;
	uint64_t size;

	if (section->header.sh_flags & SHF_COMPRESSED) {
		GElf_Chdr header;

		elf_take(&packed, image->word_size, ELF_T_CHDR, &header);
		type = header.ch_type;
		size = header.ch_size;
	} else if (starts_with(section->name, ".zdebug")) {
		cursor_take(&packed, strlen("ZLIB"));
		size = __builtin_bswap64(cursor_u64(&packed));
	} else {
		*content = packed;
		return 0;
	}
	if (packed.failed || size > ELF_SECTION_LIMIT)
		return fail(error, "section %s is damaged, or past the limit of %zu MiB",
			    section->name, (size_t)(ELF_SECTION_LIMIT / MIB));

	const bool is_cached =
		image->is_cached && size >= SMALLEST_CACHED && size <= CACHE_ENTRY_LIMIT;
	const uint64_t key = is_cached ? hash_bytes(0, section->data, section->header.sh_size) : 0;
	char name[64];

	snprintf(name, sizeof(name), CACHED_SECTION "%016" PRIx64, key);
	*content = is_cached ? cache_load(name, key, storage) : (struct cursor){0};
	if (cursor_left(content))
		return 0;
	TRY(blob_allocate(storage, size, error));
	TRY(inflate_section(type, packed, storage, error));
	*content = cursor_over(storage->data, storage->size);
	if (is_cached)
		cache_save(name, key, *content);
	return 0;
}
