#include "unwind/symbols/plt.h"

#include "formats/base/table.h"
#include "formats/elf/symbols.h"
#include "unwind/arch/arch.h"

struct plt_reader {
	const struct elf_image *image;
	struct table by_slot; /* the address of a GOT slot -> its relocation */
	struct cursor lazy;   /* .rela.plt or .rel.plt */
	Elf_Type type;	      /* of the relocations; a file has only one */
	uint64_t got;
	struct elf_symbols symbols;
};

static bool fills_function_slot(const struct machine *machine, uint32_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(machine->relocations.function_slots); i++)
		if (machine->relocations.function_slots[i] == type)
			return true;
	return false;
}

static bool index_relocations(struct plt_reader *reader, const struct elf_section *section)
{
	struct cursor all = cursor_over(section->data, section->header.sh_size);
	const struct elf_image *image = reader->image;
	GElf_Rela relocation;

	reader->type = elf_relocation_type(&section->header);
	if (ends_with(section->name, ".plt"))
		reader->lazy = all;
	if (!reader->symbols.count)
		reader->symbols = elf_symbols_of_section(reader->image, section->header.sh_link);
	for (const uint8_t *at = all.at;
	     elf_take(&all, image->word_size, reader->type, &relocation); at = all.at)
		if (fills_function_slot(image->machine, GELF_R_TYPE(relocation.r_info)) &&
		    !table_put(&reader->by_slot, relocation.r_offset, at))
			return false;
	return true;
}

static bool find_relocation(const struct plt_reader *reader, const struct plt_stub *stub,
			    GElf_Rela *relocation)
{
	size_t word_size = reader->image->word_size,
	       size = elf_record_size(word_size, reader->type);
	struct cursor record = reader->lazy;

	if (stub->is_lazy) {
		cursor_take_array(&record, stub->target, size);
	} else {
		const uint8_t *found = table_get(
			&reader->by_slot,
			stub->is_in_got ? (uint32_t)(reader->got + stub->target) : stub->target);

		record = cursor_over(found, found ? size : 0);
	}
	return elf_take(&record, word_size, reader->type, relocation);
}

/* Without an addend, the slot itself has it. */
static uint64_t resolver_of(const struct plt_reader *reader, const GElf_Rela *relocation)
{
	const struct elf_image *image = reader->image;
	struct cursor slot = elf_image_at(image, relocation->r_offset);
	GElf_Sym resolver = {.st_value = reader->type == ELF_T_RELA
						 ? (uint64_t)relocation->r_addend
						 : cursor_uint(&slot, image->word_size)};

	return elf_function_address(image, &resolver);
}

static bool read_entries(const struct plt_reader *reader, const struct elf_section *section,
			 struct plt_entries *entries)
{
	const struct arch *arch = arch_of(reader->image->machine);
	uint64_t size = section->header.sh_size;

	for (uint64_t offset = 0, step; offset < size; offset += step) {
		struct plt_entry entry = {.start = section->header.sh_addr + offset};
		struct plt_stub stub = {0};
		GElf_Rela relocation;
		GElf_Sym symbol;

		step = arch->plt_alignment;
		if (!arch->read_plt_stub(cursor_over(section->data + offset, size - offset),
					 entry.start, &stub) ||
		    !find_relocation(reader, &stub, &relocation))
			continue;
		step = stub.stride;
		entry.end = entry.start + stub.size;
		entry.name =
			elf_symbols_get(&reader->symbols, GELF_R_SYM(relocation.r_info), &symbol);
		entry.resolver = resolver_of(reader, &relocation);
		if (!vector_push(&entries->list, entry))
			return false;
	}
	return true;
}

bool plt_read(const struct elf_image *image, struct plt_entries *entries)
{
	static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	struct plt_reader reader = {.image = image, .type = ELF_T_RELA};
	struct cursor dynamic = elf_image_dynamic(image);
	bool ok = true;

	if (!image->machine)
		return true;
	elf_image_next_dynamic(image, &dynamic, DT_PLTGOT, &reader.got);
	vector_for_each (section, &image->sections)
		if (elf_relocation_type(&section->header) != ELF_T_NUM && section->data)
			ok = ok && index_relocations(&reader, section);
	for (size_t i = 0; ok && i < ARRAY_SIZE(names); i++) {
		const struct elf_section *section = elf_image_section(image, names[i]);

		ok = !section || read_entries(&reader, section, entries);
	}
	table_free(&reader.by_slot);
	return ok;
}
