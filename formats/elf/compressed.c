/* Inflates the compressed sections of an image. */
#include "formats/elf/image.h"

#include <libdeflate.h>
#include <zstd.h>
#include <zstd_errors.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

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

		if (!state)
			return fail_memory(error);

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
	struct cursor packed =
		cursor_over(section->data, section->data ? section->header.sh_size : 0);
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
	TRY(blob_allocate(storage, size, error));
	TRY(inflate_section(type, packed, storage, error));
	*content = cursor_over(storage->data, storage->size);
	return 0;
}
