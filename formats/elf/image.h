/*
 * An ELF file in memory, with its tables checked against its size. Once opened it never changes, so
 * threads can share it.
 */
#ifndef FORMATS_ELF_IMAGE_H
#define FORMATS_ELF_IMAGE_H

#include "formats/base/file.h"
#include "formats/base/vector.h"
#include "formats/machine/machine.h"

#include <gelf.h>

/*
 * The records of a little-endian ELF file of either class, as libelf's GElf types. libelf itself
 * reads them only from the sections of an open file, and not from segments or a core's memory.
 * A class is given as its word size, 4 or 8.
 */

/* Each is for ELF_T_EHDR, _PHDR, _SHDR, _CHDR, _SYM, _DYN, _REL (as a GElf_Rela) and _RELA. */

size_t elf_record_size(size_t word_size, Elf_Type type);

/* False, with a zeroed record and a failed cursor, if too few bytes are left. */
bool elf_take(struct cursor *bytes, size_t word_size, Elf_Type type, void *record);

/* ELF_T_REL or ELF_T_RELA for a section of relocations that the loader reads; else ELF_T_NUM. */
static inline Elf_Type elf_relocation_type(const GElf_Shdr *section)
{
	if (!(section->sh_flags & SHF_ALLOC))
		return ELF_T_NUM;
	return section->sh_type == SHT_REL    ? ELF_T_REL
	       : section->sh_type == SHT_RELA ? ELF_T_RELA
					      : ELF_T_NUM;
}

/* Not for relocations. */
void elf_add(struct buffer *out, size_t word_size, Elf_Type type, const void *record);

/* Reads the header that the bytes start with. Returns the word size, or 0 if there is none. */
size_t elf_read_header(struct cursor bytes, GElf_Ehdr *header);

#define ELF_SECTION_LIMIT (UINT64_C(4096) * MIB) /* after decompression */

struct elf_section {
	const char *name;
	GElf_Shdr header;
	const uint8_t *data; /* sh_size bytes; NULL if they aren't in the file */
};

struct elf_image {
	uint8_t *data; /* from the ELF header to the end of the file; the caller's */
	size_t size;
	GElf_Ehdr header;
	size_t word_size;
	const struct machine *machine; /* NULL unless its code can be unwound */
	VECTOR(GElf_Phdr) segments;
	VECTOR(struct elf_section) sections;
	struct unspool_id build_id;
	bool is_cached; /* its larger sections are kept in the cache folder once they are inflated
			 */
	uint64_t shift; /* of a debug file: add to its addresses to get those of the binary */
};

/* data must be writable, as libelf requires, and outlive the image. */
int elf_image_open(struct elf_image *image, void *data, size_t size, struct unspool_error *error);

/*
 * Opens the ELF file whose code a map shows: the whole file, or one stored inside it as in an APK.
 * Its offset there is image->data - file->data.
 */
int elf_image_open_mapped(struct elf_image *image, const struct blob *file,
			  const struct unspool_map *map, struct unspool_error *error);

/* Safe on a zeroed image, and after a failed open. */
void elf_image_close(struct elf_image *image);

/* The first section of that name that has bytes in the file, or NULL. */
const struct elf_section *elf_image_section(const struct elf_image *image, const char *name);
/* As they are stored. Empty for NULL, and if they aren't in the file. */
static inline struct cursor elf_section_bytes(const struct elf_section *section)
{
	return section && section->data ? cursor_over(section->data, section->header.sh_size)
					: cursor_over(NULL, 0);
}

/* The first segment of that type, or NULL. */
const GElf_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type);

/* A separate debug file keeps the headers of code and unwind tables, but not their bytes. */
bool elf_image_is_debug_only(const struct elf_image *image);
bool elf_image_has_dwarf(const struct elf_image *image);

/*
 * The executable segment that most overlaps a range of the file, or NULL. The offset alone is not
 * enough: several segments can start in one page.
 */
const GElf_Phdr *elf_image_code_segment(const struct elf_image *image, uint64_t offset,
					uint64_t size);

/* The bytes from a virtual address to the end of its segment; none if the file doesn't hold it. */
struct cursor elf_image_at(const struct elf_image *image, uint64_t address);

/* The entries of the dynamic segment, and the value of the next of them that has a tag. */
struct cursor elf_image_dynamic(const struct elf_image *image);
bool elf_image_next_dynamic(const struct elf_image *image, struct cursor *entries, int64_t tag,
			    uint64_t *value);
/* Whether the loader must bring one whose name starts so; any, for "". */
bool elf_image_needs_library(const struct elf_image *image, const char *prefix);
/* The bytes that the first entry with a tag points to. */
struct cursor elf_image_dynamic_target(const struct elf_image *image, int64_t tag);

/*
 * A section's bytes. If it is compressed (zlib or zstd, or a .zdebug section) they are inflated
 * into `storage`, which the caller frees.
 */
int elf_section_content(const struct elf_image *image, const struct elf_section *section,
			struct blob *storage, struct cursor *content, struct unspool_error *error);

/* The content of a note section or segment, which is the same in both classes. */

struct elf_note {
	const char *owner;
	uint32_t type;
	struct cursor content;
};

/* False at the end; the cursor has then failed if a note was cut or malformed. */
bool elf_take_note(struct cursor *notes, uint64_t alignment, struct elf_note *note);

/* Looks for a GNU build ID. */
bool elf_notes_build_id(struct cursor notes, uint64_t alignment, struct unspool_id *id);

#endif
