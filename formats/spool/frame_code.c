#include "formats/spool/frame_code.h"

#include "formats/elf/frame_table.h"

/* Functions this near each other make one part. */
#define GAP_LIMIT 64

/* It may say yes by chance, which costs only room. */
static bool may_count_from_fp(const struct fde *fde, uint8_t fp)
{
	enum {
		DEF_CFA = 0x0c,
		DEF_CFA_REGISTER,
		BREG0 = 0x70
	};
	const uint8_t *bytes = fde->instructions.at;

	for (size_t i = 1; i < cursor_left(&fde->instructions); i++)
		if ((bytes[i] == fp &&
		     (bytes[i - 1] == DEF_CFA || bytes[i - 1] == DEF_CFA_REGISTER)) ||
		    bytes[i] == BREG0 + fp)
			return true;
	return false;
}

static bool add(struct elf_parts *parts, const struct elf_image *image, uint64_t start,
		uint64_t end)
{
	const struct cursor code = elf_image_at(image, start);
	const uint64_t size = MIN(end - start, cursor_left(&code));

	return !size ||
	       vector_push(&parts->list,
			   (struct unspool_span){(uint64_t)(code.at - image->data), size, code.at});
}

static int add_framed_functions(struct elf_parts *parts, const struct elf_image *image,
				struct unspool_error *error)
{
	CLEANUP(frame_table_close) struct frame_table table = {0};
	uint64_t start = 0, end = 0;
	struct fde fde;

	TRY(frame_table_open_eh(&table, image, error));
	for (size_t i = 0; i < table.count; i++) {
		if (!frame_table_entry(&table, i, &fde) || fde.start < end ||
		    !may_count_from_fp(&fde, image->machine->fp))
			continue;
		if (fde.start - end > GAP_LIMIT) {
			if (!add(parts, image, start, end))
				return fail_memory(error);
			start = fde.start;
		}
		end = fde.end;
	}
	return add(parts, image, start, end) ? 0 : fail_memory(error);
}

/* Any function can be the one that a link register pointed into. */
int frame_code_add(struct elf_parts *parts, const struct elf_image *image,
		   struct unspool_error *error)
{
	if (!image->machine)
		return 0;
	if (image->machine->call_push)
		return add_framed_functions(parts, image, error);
	vector_for_each (section, &image->sections) {
		const GElf_Shdr *header = &section->header;

		if (section->data && (header->sh_flags & SHF_EXECINSTR) &&
		    !add(parts, image, header->sh_addr, header->sh_addr + header->sh_size))
			return fail_memory(error);
	}
	return 0;
}
