#include "formats/runtimes/interpreter.h"

#include "formats/elf/symbols.h"

void recipe_begin(struct recipe_writer *writer, enum recipe_part part)
{
	writer->part = part;
}

struct recipe_step *recipe_do(struct recipe_writer *writer, enum recipe_operation operation,
			      uint8_t target, uint8_t a, uint8_t b, int64_t constant)
{
	uint32_t *starts = writer->recipe->starts, count = starts[RECIPE_PART_COUNT];

	writer->overflowed |=
		count == RECIPE_STEP_LIMIT || count - starts[writer->part] == RECIPE_PART_LIMIT;

	/* A recipe that has overflowed is never run, so any of its steps may be overwritten. */
	struct recipe_step *step = &writer->recipe->steps[count % RECIPE_STEP_LIMIT];

	*step = (struct recipe_step){
		operation, writer->unless,	writer->when ?: R_ONE, target, a,
		b,	   .constant = constant};
	writer->when = writer->unless = R_ZERO;
	for (size_t later = writer->part + 1; !writer->overflowed && later <= RECIPE_PART_COUNT;
	     later++)
		starts[later]++;
	return step;
}

void recipe_set(struct recipe_writer *writer, uint8_t target, uint8_t a, int64_t constant)
{
	recipe_do(writer, RECIPE_SUM, target, a, R_ZERO, constant);
}

void recipe_sum(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b, int8_t factor)
{
	recipe_do(writer, RECIPE_SUM, target, a, b, 0)->factor = factor;
}

void recipe_equal(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b,
		  int64_t constant)
{
	recipe_do(writer, RECIPE_EQUAL, target, b, a, constant)->factor = -1;
}

void recipe_bits(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t shift,
		 int64_t mask)
{
	recipe_do(writer, RECIPE_BITS, target, a, R_ZERO, mask)->size = shift;
}

void recipe_load(struct recipe_writer *writer, uint8_t target, uint8_t address, int64_t offset,
		 uint8_t size)
{
	recipe_do(writer, RECIPE_LOAD, target, address, R_ZERO, offset)->size = size;
}

void recipe_below(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b)
{
	recipe_do(writer, RECIPE_BELOW, target, a, b, 0);
}

void recipe_mix(struct recipe_writer *writer, uint8_t value)
{
	recipe_do(writer, RECIPE_MIX, R_IDENTITY, value, R_ZERO, 0);
}

void recipe_keep(struct recipe_writer *writer, uint8_t value)
{
	recipe_do(writer, RECIPE_KEEP, R_ZERO, value, R_ZERO, 0);
}

void recipe_copy(struct recipe_writer *writer, uint8_t address, int64_t offset, uint8_t size)
{
	recipe_do(writer, RECIPE_COPY, R_ZERO, address, size, offset);
}

void recipe_stop(struct recipe_writer *writer)
{
	recipe_do(writer, RECIPE_STOP, R_ZERO, R_ZERO, R_ZERO, 0);
}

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
		struct cursor all = elf_section_bytes(section);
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
