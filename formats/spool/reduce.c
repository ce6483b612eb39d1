#include "formats/spool/reduce.h"

#include "formats/elf/cfi.h"
#include "formats/elf/frame_table.h"
#include "formats/runtimes/go/go.h"
#include "formats/runtimes/interpreter.h"

#include <dwarf.h>

/* Reading a gap in the CFI may lead into the function on either side. Larger ones are left out. */
#define NEIGHBOUR_LIMIT 512
/* A function this short may be where makecontext has a coroutine return to, known by its code. */
#define STUB_LIMIT 32
/* Where the move and the return are in a retpoline of gcc's, and their size with a trap. */
#define RETPOLINE_EXIT 12
#define RETPOLINE_EXIT_LIMIT 7
/* Up to this much code, every gap is looked at. Beyond, it would mean reading the whole file. */
#define INTERPRETER_CODE MIB
#define SMALL_CODE (4 * MIB)

struct reducer {
	const struct elf_image *image;
	struct frame_table cfi;
	struct elf_parts *parts;
	bool keeps_frame_code, failed;
};

static uint64_t table_size(const struct elf_image *image, Elf_Type type, size_t count)
{
	return count * elf_record_size(image->word_size, type);
}

uint64_t elf_parts_size(const struct elf_image *image)
{
	uint64_t end =
		MAX(table_size(image, ELF_T_EHDR, 1),
		    image->header.e_phoff + table_size(image, ELF_T_PHDR, image->segments.count));

	if (image->sections.count)
		end = MAX(end, image->header.e_shoff +
				       table_size(image, ELF_T_SHDR, image->sections.count));
	vector_for_each (segment, &image->segments)
		end = MAX(end, MIN(segment->p_offset, image->size) +
				       MIN(segment->p_filesz, image->size));
	vector_for_each (section, &image->sections)
		if (section->data)
			end = MAX(end, section->header.sh_offset + section->header.sh_size);
	return MIN(end, image->size);
}

static void keep(struct reducer *reducer, uint64_t offset, uint64_t size)
{
	const struct elf_image *image = reducer->image;

	if (size && offset < image->size)
		reducer->failed |=
			!vector_push(&reducer->parts->list,
				     (struct unspool_span){offset, MIN(size, image->size - offset),
							   image->data + offset});
}

static void keep_addresses(struct reducer *reducer, uint64_t start, uint64_t end)
{
	struct cursor bytes = elf_image_at(reducer->image, start);

	if (cursor_left(&bytes))
		keep(reducer, (uint64_t)(bytes.at - reducer->image->data),
		     MIN(end - start, cursor_left(&bytes)));
}

/* .eh_frame_hdr is a sixth of all once compressed, and is quickly made again. */
static bool is_wanted(const struct elf_image *image, const struct elf_section *section)
{
	static const char *const names[] = {
		".eh_frame", ".debug_frame", ".zdebug_frame", ".gnu_debuglink", ".gnu_debugdata",
		".init",     ".fini",	     ".plt",	      ".plt.sec",	".plt.got",
		".iplt",     ".rela.plt",    ".rel.plt",      ".ARM.exidx",	".ARM.extab",
	};
	uint32_t type = section->header.sh_type;

	if (is_among(section->name, names, ARRAY_SIZE(names)) || go_needs_section(image, section))
		return true;
	if (type == SHT_STRTAB)
		return !starts_with(section->name, ".stab");
	return type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_DYNAMIC || type == SHT_NOTE;
}

/* PLT entries are named by relocations. Most of the others only move pointers, and name nothing. */
static void keep_naming_relocations(struct reducer *reducer, const struct elf_section *section)
{
	const struct elf_image *image = reducer->image;
	const uint32_t *pointers = image->machine->relocations.pointers;
	struct cursor all = cursor_over(section->data, section->header.sh_size);
	Elf_Type type = elf_relocation_type(&section->header);
	uint64_t size = table_size(image, type, 1), at = section->header.sh_offset;

	for (GElf_Rela next; elf_take(&all, image->word_size, type, &next); at += size)
		if (GELF_R_TYPE(next.r_info) != pointers[0] &&
		    GELF_R_TYPE(next.r_info) != pointers[1])
			keep(reducer, at, size);
}

static bool is_padding(const struct reducer *reducer, uint64_t start, uint64_t end,
		       bool looks_closely)
{
	struct cursor code = elf_image_at(reducer->image, start);

	if (!looks_closely && end - start < 16 && end % 16 == 0)
		return true;
	for (uint64_t i = 0; i < MIN(end - start, cursor_left(&code)); i++)
		if (!strchr(reducer->image->machine->padding_bytes, code.at[i]))
			return false;
	return true;
}

static void keep_if_small(struct reducer *reducer, const struct fde *fde)
{
	if (fde->end - fde->start <= NEIGHBOUR_LIMIT)
		keep_addresses(reducer, fde->start, fde->end);
}

/* It may say yes by chance, which costs only room. */
static bool may_count_from_fp(const struct fde *fde, uint8_t fp)
{
	const uint8_t *bytes = fde->instructions.at;

	for (size_t i = 1; i < cursor_left(&fde->instructions); i++)
		if (bytes[i] == DW_OP_breg0 + fp ||
		    (bytes[i] == fp &&
		     (bytes[i - 1] == DW_CFA_def_cfa || bytes[i - 1] == DW_CFA_def_cfa_register)))
			return true;
	return false;
}

/* Any function can be the one that a link register pointed into. Padding joins neighbours up. */
static void keep_frame_code(struct reducer *reducer, const struct fde *fde)
{
	const struct machine *machine = reducer->image->machine;
	struct cursor code = elf_image_at(reducer->image, fde->start);

	if ((!machine->call_push || may_count_from_fp(fde, machine->fp)) && cursor_u32(&code))
		keep_addresses(reducer, fde->start, fde->end + -fde->end % 16);
}

/* The CFI of gcc's counts a pushed word only for its last two instructions. */
static bool may_be_retpoline(const struct reducer *reducer, const struct fde *fde)
{
	const uint64_t exit = fde->start + RETPOLINE_EXIT;
	const int64_t push = reducer->image->machine->call_push;
	struct row before, after;

	return push && fde->end > exit && fde->end - exit <= RETPOLINE_EXIT_LIMIT &&
	       cfi_row_at(&reducer->cfi, fde, exit, &after) && after.cfa.offset == 2 * push &&
	       cfi_row_at(&reducer->cfi, fde, exit - 1, &before) && before.cfa.offset == push;
}

static void keep_undescribed_code(struct reducer *reducer, uint64_t start, uint64_t size)
{
	const struct frame_table *cfi = &reducer->cfi;
	struct fde previous = {.start = start, .end = start}, fde;
	uint64_t end = start + size;
	size_t index = frame_table_rank(cfi, start);
	bool may_hold_libc = size <= SMALL_CODE || !elf_image_segment(reducer->image, PT_DYNAMIC);

	if (may_hold_libc && reducer->image->machine->cfi_errs_in_libc) {
		keep_addresses(reducer, start, end);
		return;
	}
	for (index -= index > 0; previous.end < end; index++) {
		if (index >= cfi->count)
			fde = (struct fde){.start = end, .end = end};
		else if (!frame_table_entry(cfi, index, &fde) || fde.end <= previous.end)
			continue;
		else if (fde.start < end && (fde.is_signal_frame || fde_is_one_frame(&fde) ||
					     (may_hold_libc && fde.end - fde.start <= STUB_LIMIT) ||
					     may_be_retpoline(reducer, &fde) ||
					     fde_needs_code(&fde, reducer->image->machine)))
			keep_addresses(reducer, fde.start, fde.end);
		if (reducer->keeps_frame_code && fde.start < end)
			keep_frame_code(reducer, &fde);
		/* Its frames are known by the calls that lead into it. */
		if (size <= INTERPRETER_CODE && fde.start < end && fde_is_one_frame(&fde))
			keep_addresses(reducer, start, end);
		if (fde.start > previous.end &&
		    !is_padding(reducer, previous.end, MIN(fde.start, end), size <= SMALL_CODE)) {
			keep_addresses(reducer, previous.end, MIN(fde.start, end));
			keep_if_small(reducer, &previous);
			keep_if_small(reducer, &fde);
		} else if (may_hold_libc && fde.start > previous.end &&
			   previous.end - previous.start <= STUB_LIMIT) {
			/* glibc's __memcpy_chk and the like run on through the padding. */
			keep_addresses(reducer, previous.end, MIN(fde.start, end));
		}
		previous = fde;
	}
}

static void keep_sections(struct reducer *reducer)
{
	vector_for_each (section, &reducer->image->sections) {
		GElf_Shdr header = section->header;

		if (section->data && is_wanted(reducer->image, section))
			keep(reducer, header.sh_offset, header.sh_size);
		else if (section->data && !reducer->image->machine)
			header.sh_type =
				header.sh_flags & SHF_EXECINSTR ? header.sh_type : SHT_NOBITS;
		else if (section->data && (header.sh_flags & SHF_EXECINSTR))
			keep_undescribed_code(reducer, header.sh_addr, header.sh_size);
		else if (section->data && elf_relocation_type(&header) != ELF_T_NUM)
			keep_naming_relocations(reducer, section);
		else if (section->data)
			header.sh_type = SHT_NOBITS;
		elf_add(&reducer->parts->section_headers, reducer->image->word_size, ELF_T_SHDR,
			&header);
	}
}

/* Without sections there is no telling tables from data, so all that is loaded read-only stays. */
static void keep_segments(struct reducer *reducer)
{
	bool has_sections = reducer->image->sections.count > 1;

	vector_for_each (segment, &reducer->image->segments)
		if (segment->p_type == PT_DYNAMIC || segment->p_type == PT_NOTE ||
		    (segment->p_type == PT_LOAD && !has_sections && !(segment->p_flags & PF_W)))
			keep(reducer, segment->p_offset, segment->p_filesz);
}

static void keep_interpreter(struct reducer *reducer)
{
	const struct interpreter *interpreter = interpreter_in(reducer->image);
	struct address_range ranges[INTERPRETER_RANGE_LIMIT] = {0};

	if (interpreter)
		interpreter->list_needs(reducer->image, ranges);
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		keep_addresses(reducer, ranges[i].address, ranges[i].address + ranges[i].size);
}

static void merge(struct elf_parts *parts)
{
	struct unspool_span *last = NULL;

	vector_sort(&parts->list, compare_leading_u64);
	vector_for_each (part, &parts->list) {
		if (last && part->address <= last->address + last->size)
			last->size = MAX(last->size, part->address + part->size - last->address);
		else
			*(last = last ? last + 1 : parts->list.items) = *part;
	}
	parts->list.count = last ? (size_t)(last - parts->list.items) + 1 : 0;
}

int elf_parts_choose(struct elf_parts *parts, const struct elf_image *image,
		     enum unspool_embed embed, bool keeps_frame_code, struct unspool_error *error)
{
	struct reducer reducer = {
		.image = image, .parts = parts, .keeps_frame_code = keeps_frame_code};
	const struct buffer *headers = &parts->section_headers;

	*parts = (struct elf_parts){0};
	if (embed == UNSPOOL_EMBED_FULL) {
		keep(&reducer, 0, elf_parts_size(image));
		return reducer.failed ? fail_memory(error) : 0;
	}

	int status = frame_table_open_eh(&reducer.cfi, image, error);

	if (status == 0) {
		keep(&reducer, 0, table_size(image, ELF_T_EHDR, 1));
		keep(&reducer, image->header.e_phoff,
		     table_size(image, ELF_T_PHDR, image->segments.count));
		keep_segments(&reducer);
		keep_sections(&reducer);
		keep_interpreter(&reducer);
		merge(parts);
	}
	frame_table_close(&reducer.cfi);
	TRY(status);
	if (headers->size && range_fits(image->header.e_shoff, headers->size, image->size))
		reducer.failed |= !vector_push(
			&parts->list,
			(struct unspool_span){image->header.e_shoff, headers->size, headers->data});
	return reducer.failed || headers->failed ? fail_memory(error) : 0;
}

void elf_parts_free(struct elf_parts *parts)
{
	free(parts->list.items);
	buffer_free(&parts->section_headers);
}
