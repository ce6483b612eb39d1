#include "capture/code/code_file.h"

#include "capture/arch/arch.h"
#include "formats/elf/cfi.h"

#define RESOLVER_SIZE_LIMIT (4 * KIB)
#define LONGEST_PLT_ENTRY 5 /* in instructions */
/* Read from the wrong byte, x86 code falls into step after a few instructions. */
#define RUN_UP (64 * KIB)

int code_add_symbols(struct code_file *code, const struct elf_image *symbols,
		     struct unspool_error *error)
{
	for (size_t section = 0; section < symbols->sections.count; section++) {
		struct elf_symbols table = elf_symbols_of_section(symbols, section);
		GElf_Sym symbol;
		struct fde fde;

		for (size_t i = 1; i < table.count; i++) {
			elf_symbols_get(&table, i, &symbol);

			const struct extent function = {
				symbol.st_value, add_saturating(symbol.st_value, symbol.st_size)};

			if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size &&
			    symbol.st_shndx != SHN_UNDEF &&
			    !frame_table_find(&code->frames, function.start, &fde))
				TRY_ALLOC(vector_push(&code->functions, function), error);
		}
	}
	vector_sort(&code->functions, compare_leading_u64);
	return 0;
}

/* The section that holds an address, if its name has this part. */
static bool is_in_section(const struct elf_image *image, uint64_t address, const char *part)
{
	vector_for_each (section, &image->sections)
		if (address - section->header.sh_addr < section->header.sh_size &&
		    section->header.sh_flags & SHF_ALLOC && section->data)
			return strstr(section->name, part);
	return false;
}

int code_open(struct code_file *code, const struct elf_image *image, struct unspool_error *error)
{
	*code = (struct code_file){.image = image};
	TRY_ALLOC(got_open(&code->got, image, false), error);
	TRY(frame_table_open_eh(&code->frames, image, error));
	return code_add_symbols(code, image, error);
}

void code_close(struct code_file *code)
{
	frame_table_close(&code->frames);
	free(code->functions.items);
	table_free(&code->got.by_slot);
	*code = (struct code_file){0};
}

static const GElf_Phdr *segment_at(const struct code_file *code, uint64_t address)
{
	vector_for_each (segment, &code->image->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    address - segment->p_vaddr < segment->p_filesz &&
		    range_fits(segment->p_offset, segment->p_filesz, code->image->size))
			return segment;
	return NULL;
}

struct decoded code_decode(const struct code_file *code, uint64_t address)
{
	const struct machine *machine = code->image->machine;
	const GElf_Phdr *segment = segment_at(code, address);
	struct decoded instruction = {.address = address, .size = 1};

	if (!segment)
		return instruction;

	const size_t before = address - segment->p_vaddr;
	const struct code_place place = {machine,
					 cursor_over(code->image->data + segment->p_offset + before,
						     segment->p_filesz - before),
					 before, code->image->header.e_type == ET_EXEC,
					 code->got.address};

	if (machine == &machine_x86_64 || machine == &machine_i386)
		decode_x86(&place, &instruction);
	else if (machine == &machine_aarch64)
		decode_aarch64(&place, &instruction);
	else if (machine == &machine_riscv64)
		decode_riscv64(&place, &instruction);
	return instruction;
}

/* The last to start at or before an address, which it need not reach; or an empty one. */
static struct extent function_before(const struct code_file *code, uint64_t address)
{
	const size_t rank = frame_table_rank(&code->frames, address);
	const struct extent *named = vector_floor(&code->functions, address);
	struct extent found = {0};
	struct fde fde;

	if (rank && frame_table_entry(&code->frames, rank - 1, &fde))
		found = (struct extent){fde.start, fde.end};
	/* The entry of a signal trampoline starts a byte early. */
	found.start += found.end && fde.is_signal_frame && found.start < address;
	return named && named->start > found.start ? *named : found;
}

static bool is_in_one_segment(const struct code_file *code, struct extent function)
{
	const GElf_Phdr *segment = segment_at(code, function.start);

	return segment && function.end > function.start &&
	       segment == segment_at(code, function.end - 1);
}

struct extent code_function_at(const struct code_file *code, uint64_t address)
{
	struct extent function = function_before(code, address);

	return extent_holds(function, address) && is_in_one_segment(code, function)
		       ? function
		       : (struct extent){0};
}

struct extent code_next_function(const struct code_file *code, uint64_t address)
{
	const size_t rank = frame_table_rank(&code->frames, address);
	const size_t named = vector_rank(&code->functions, address);
	struct extent next =
		named < code->functions.count ? code->functions.items[named] : (struct extent){0};
	struct fde fde;

	for (size_t i = rank; i < code->frames.count; i++)
		if (frame_table_entry(&code->frames, i, &fde) && fde.start > address) {
			next = next.end && next.start < fde.start
				       ? next
				       : (struct extent){fde.start, fde.end};
			break;
		}
	if (!is_in_one_segment(code, next))
		next.end = next.start;
	return next;
}

bool code_has_handlers(const struct code_file *code, uint64_t address)
{
	struct fde fde;

	return frame_table_find(&code->frames, address, &fde) && fde.has_handlers;
}

bool code_starts_instruction(const struct code_file *code, uint64_t known, uint64_t address)
{
	const GElf_Phdr *segment = segment_at(code, address);
	struct extent function = function_before(code, address);
	uint64_t at = MAX(function.start, segment ? segment->p_vaddr : address);

	if (code->image->machine == &machine_aarch64 || code->image->machine == &machine_arm)
		return address % 4 == 0;
	if (known) {
		at = MAX(at, known);
	} else if (!extent_holds(function, address)) {
		vector_for_each (section, &code->image->sections)
			if (section->header.sh_flags & SHF_EXECINSTR &&
			    section->header.sh_addr <= address)
				at = MAX(at, section->header.sh_addr);
		at = MAX(MAX(at, function.end), (address - MIN(address, RUN_UP)) & -UINT64_C(16));
	}
	if (!segment)
		return false;
	while (at < address)
		at += code_decode(code, at).size;
	return at == address && code_decode(code, address).control != CONTROL_INVALID;
}

bool code_is_plain(const struct code_file *code, struct extent function)
{
	enum {
		STARTS = 1,
		IS_TARGET
	};
	AUTO_FREE uint8_t *marks = calloc(function.end - function.start + 1, 1);
	uint64_t at = function.start;

	while (marks && at < function.end) {
		const struct decoded next = code_decode(code, at);

		if (next.control == CONTROL_INVALID ||
		    (extent_holds(function, next.reference) && next.reference != function.start) ||
		    (next.target && next.control != CONTROL_CALL && !segment_at(code, next.target)))
			return false;
		marks[at - function.start] |= STARTS;
		if (extent_holds(function, next.target))
			marks[next.target - function.start] |= IS_TARGET;
		at += next.size;
	}
	return marks && at == function.end &&
	       !memchr(marks, IS_TARGET, function.end - function.start);
}

bool code_has_frame(const struct code_file *code, uint64_t address)
{
	const struct machine *machine = code->image->machine;
	struct fde fde;
	struct row row;

	return frame_table_find(&code->frames, address, &fde) &&
	       cfi_row_at(&code->frames, &fde, address, &row) &&
	       (row.cfa.kind != LOCATION_IS_REGISTER || row.cfa.source != machine->sp ||
		row.cfa.offset > machine->call_push);
}

static struct callee callee_in_slot(const struct code_file *code, uint64_t slot)
{
	const struct elf_image *image = code->image;
	const struct got_entry entry = got_entry_at(&code->got, slot);

	if (!is_in_section(image, slot, ".got"))
		return (struct callee){0};
	if (*entry.name)
		return (struct callee){.name = entry.name};
	if (entry.type == image->machine->relocations.function_slots[2])
		return (struct callee){.resolver = entry.addend};
	return (struct callee){.address = entry.addend};
}

struct callee code_callee(const struct code_file *code, const struct decoded *instruction)
{
	if (!instruction->target)
		return instruction->slot ? callee_in_slot(code, instruction->slot)
					 : (struct callee){0};
	if (!is_in_section(code->image, instruction->target, "plt"))
		return (struct callee){.address = instruction->target};

	struct decoded next = code_decode(code, instruction->target);

	for (int i = 1; i < LONGEST_PLT_ENTRY && next.control == CONTROL_NEXT; i++)
		next = code_decode(code, decoded_end(&next));
	return next.slot ? callee_in_slot(code, next.slot) : (struct callee){0};
}

int code_implementations(const struct code_file *code, struct extent resolver,
			 address_list *functions, struct unspool_error *error)
{
	const struct elf_image *image = code->image;
	const struct host_arch *arch = host_arch_of(image->machine);
	struct address_scan scan = {.is_fixed = image->header.e_type == ET_EXEC,
				    .got = code->got.address};
	const uint64_t size = MIN(resolver.end - resolver.start, RESOLVER_SIZE_LIMIT);

	for (uint64_t at = resolver.start; arch->address_taken && at - resolver.start < size;
	     at++) {
		uint64_t address = arch->address_taken(&scan, elf_image_at(image, at), at);

		if (address && code_function_at(code, address).start == address)
			TRY_ALLOC(vector_push(functions, address), error);
	}
	return 0;
}
