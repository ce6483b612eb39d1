#include "formats/runtimes/thread_local.h"

#include "formats/elf/symbols.h"

#define AARCH64_HEADER_SIZE 16
#define BLOCK_ENTRY_SIZE 16

static bool take_relocation(const struct elf_image *image, const GElf_Rela *relocation,
			    size_t index, struct thread_variable *variable)
{
	const bool is_x86 = image->header.e_machine == EM_X86_64;
	const uint64_t type = GELF_R_TYPE(relocation->r_info),
		       symbol = GELF_R_SYM(relocation->r_info);
	const bool is_descriptor = type == (is_x86 ? R_X86_64_TLSDESC : R_AARCH64_TLSDESC);

	if (symbol && symbol != index)
		return false;
	variable->slot = relocation->r_offset + (is_descriptor ? sizeof(uint64_t) : 0);
	if (type == (is_x86 ? R_X86_64_DTPMOD64 : R_AARCH64_TLS_DTPMOD)) {
		variable->way = THREAD_VARIABLE_MODULE;
		return true;
	}
	if (!is_descriptor && type != (is_x86 ? R_X86_64_TPOFF64 : R_AARCH64_TLS_TPREL))
		return false;
	variable->way = THREAD_VARIABLE_OFFSET;
	/* Without a symbol, the slot is that of some other place in the same block. */
	variable->offset = (symbol ? 0 : variable->offset) - relocation->r_addend;
	return true;
}

bool thread_variable_find(const struct elf_image *image, const char *name,
			  struct thread_variable *variable)
{
	const GElf_Phdr *block = elf_image_segment(image, PT_TLS);
	const bool is_x86 = image->header.e_machine == EM_X86_64;
	GElf_Sym symbol;
	size_t index;

	if (!block || !elf_find_symbol(image, name, &symbol, &index) ||
	    GELF_ST_TYPE(symbol.st_info) != STT_TLS)
		return false;
	*variable = (struct thread_variable){.offset = (int64_t)(uint32_t)symbol.st_value,
					     .blocks_at = is_x86 ? 8 : 0};
	if (image->header.e_type == ET_EXEC || elf_image_segment(image, PT_INTERP)) {
		uint64_t alignment = MAX(block->p_align, UINT64_C(1));
		uint64_t size = is_x86 ? block->p_memsz : AARCH64_HEADER_SIZE;
		int64_t distance = (uint32_t)((size + alignment - 1) & -alignment);

		variable->offset += is_x86 ? -distance : distance;
		return true;
	}
	vector_for_each (section, &image->sections) {
		struct cursor all =
			cursor_over(section->data, section->data ? section->header.sh_size : 0);
		GElf_Rela next;

		while (elf_relocation_type(&section->header) == ELF_T_RELA &&
		       elf_take(&all, image->word_size, ELF_T_RELA, &next))
			if (next.r_addend == (int32_t)next.r_addend &&
			    take_relocation(image, &next, index, variable))
				return true;
	}
	return false;
}

void thread_variable_load(const struct thread_variable *variable, struct recipe_writer *out,
			  uint8_t target, uint8_t scratch)
{
	if (variable->way != THREAD_VARIABLE_FIXED)
		recipe_load(out, scratch, R_BASE, (int64_t)variable->slot, 8);
	if (variable->way == THREAD_VARIABLE_MODULE) {
		recipe_load(out, target, R_THREAD_POINTER, variable->blocks_at, 8);
		recipe_sum(out, target, target, scratch, BLOCK_ENTRY_SIZE);
		recipe_load(out, target, target, 0, 8);
	} else {
		recipe_sum(out, target, R_THREAD_POINTER, scratch,
			   variable->way == THREAD_VARIABLE_OFFSET);
	}
	recipe_load(out, target, target, variable->offset, 8);
}
