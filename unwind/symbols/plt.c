#include "unwind/symbols/plt.h"

#include "formats/base/table.h"
#include "formats/elf/symbols.h"

#define X86_ENTRY_SIZE 16
#define A64_BTI_C 0xd503245f
#define A64_BR_X17 0xd61f0220

struct plt_reader {
	const struct elf_image *image;
	struct table by_slot; /* the address of a GOT slot -> its relocation */
	struct cursor lazy;   /* .rela.plt */
	struct elf_symbols symbols;
};

static bool fills_function_slot(uint16_t machine, uint32_t type)
{
	if (machine == EM_X86_64)
		return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
		       type == R_X86_64_IRELATIVE;
	return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT ||
	       type == R_AARCH64_IRELATIVE;
}

static bool index_relocations(struct plt_reader *reader, const struct elf_section *section)
{
	struct cursor all = cursor_over(section->data, section->header.sh_size);
	const uint8_t *relocation;

	if (strcmp(section->name, ".rela.plt") == 0)
		reader->lazy = all;
	if (!reader->symbols.count)
		reader->symbols = elf_symbols_of_section(reader->image, section->header.sh_link);
	while ((relocation = cursor_take(&all, sizeof(Elf64_Rela))))
		if (fills_function_slot(reader->image->header.e_machine,
					load_u32(relocation + offsetof(Elf64_Rela, r_info))) &&
		    !table_put(&reader->by_slot, load_u64(relocation), relocation))
			return false;
	return true;
}

static bool skip_bytes(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0 &&
	       cursor_take(code, size);
}

/* The decoders return the relocation of the entry that starts at `code`, or NULL. */
static const uint8_t *decode_x86_64(const struct plt_reader *reader, struct cursor *code,
				    uint64_t address)
{
	struct cursor entry = cursor_split(code, MIN(cursor_left(code), X86_ENTRY_SIZE));
	const uint8_t *start = entry.at;

	/* endbr64; push $index: the lazy half of an entry in .plt.sec */
	if (skip_bytes(&entry, "\xf3\x0f\x1e\xfa") && skip_bytes(&entry, "\x68")) {
		struct cursor lazy = reader->lazy;

		cursor_take_array(&lazy, cursor_u32(&entry), sizeof(Elf64_Rela));
		return cursor_take(&lazy, sizeof(Elf64_Rela));
	}
	/* mov slot(%rip), %r11: a retpoline's entry, twice as long if it is lazy and so calls */
	if (skip_bytes(&entry, "\x4c\x8b\x1d")) {
		int32_t distance = (int32_t)cursor_u32(&entry);
		uint64_t slot = address + (entry.at - start) + distance;

		if (skip_bytes(&entry, "\xe8"))
			cursor_take(code, MIN(cursor_left(code), X86_ENTRY_SIZE));
		return table_get(&reader->by_slot, slot);
	}
	if (skip_bytes(&entry, "\x41\xbb")) /* mov $index, %r11d */
		cursor_u32(&entry);
	skip_bytes(&entry, "\xf2");	     /* bnd */
	if (!skip_bytes(&entry, "\xff\x25")) /* jmp *slot(%rip) */
		return NULL;

	int32_t distance = (int32_t)cursor_u32(&entry);

	return table_get(&reader->by_slot, address + (entry.at - start) + distance);
}

static const uint8_t *decode_aarch64(const struct plt_reader *reader, struct cursor *code,
				     uint64_t address)
{
	uint32_t adrp = cursor_u32(code);

	if (adrp == A64_BTI_C) {
		adrp = cursor_u32(code);
		address += sizeof(adrp);
	}

	uint32_t load = cursor_u32(code);

	/* adrp x16, page; ldr x17, [x16, offset] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return NULL;
	for (int rest = 0; rest < 3; rest++) /* add, perhaps autia1716, and the branch */
		if (cursor_u32(code) == A64_BR_X17)
			break;

	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	uint64_t page = (address >> 12) + (pages ^ BIT(20)) - BIT(20);

	return table_get(&reader->by_slot, (page << 12) + (load >> 10 & 0xfff) * sizeof(uint64_t));
}

static bool read_entries(const struct plt_reader *reader, const struct elf_section *section,
			 struct plt_entries *entries)
{
	bool is_x86 = reader->image->header.e_machine == EM_X86_64;
	uint64_t size = section->header.sh_size;

	for (uint64_t offset = 0, step; offset < size; offset += step) {
		struct cursor code = cursor_over(section->data + offset, size - offset);
		struct plt_entry entry = {.start = section->header.sh_addr + offset};
		const uint8_t *found = is_x86 ? decode_x86_64(reader, &code, entry.start)
					      : decode_aarch64(reader, &code, entry.start);
		uint64_t length = code.at - section->data - offset;
		Elf64_Rela relocation;
		Elf64_Sym symbol;

		step = is_x86 ? X86_ENTRY_SIZE / 2 : found ? length : sizeof(uint32_t);
		if (!found)
			continue;
		memcpy(&relocation, found, sizeof(relocation));
		entry.end = entry.start + length;
		entry.name =
			elf_symbols_get(&reader->symbols, ELF64_R_SYM(relocation.r_info), &symbol);
		entry.resolver = relocation.r_addend;
		if (!vector_push(&entries->list, entry))
			return false;
	}
	return true;
}

bool plt_read(const struct elf_image *image, struct plt_entries *entries)
{
	static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	struct plt_reader reader = {.image = image};
	bool ok = true;

	if (image->header.e_machine != EM_X86_64 && image->header.e_machine != EM_AARCH64)
		return true;
	vector_for_each (section, &image->sections)
		if (section->header.sh_type == SHT_RELA && (section->header.sh_flags & SHF_ALLOC) &&
		    section->data)
			ok = ok && index_relocations(&reader, section);
	for (size_t i = 0; ok && i < ARRAY_SIZE(names); i++) {
		const struct elf_section *section = elf_image_section(image, names[i]);

		ok = !section || read_entries(&reader, section, entries);
	}
	table_free(&reader.by_slot);
	return ok;
}
