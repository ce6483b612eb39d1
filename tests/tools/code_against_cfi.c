/*
 * code_against_cfi FILE named|stripped [STRIDE [DEBUG-FILE]]
 *
 * Hides a file's CFI, reads a rule from the instructions at every STRIDE-th place, and compares it
 * with what the compiler wrote. Prints the places that differ, and then the counts. On 32-bit
 * Arm, the CFI and the symbols that mark data and Thumb code may come from a debug file.
 */
#include "formats/elf/cfi.h"
#include "formats/elf/symbols.h"
#include "unwind/modules/object.h"
#include "unwind/rules/code/code_rules.h"

#include <inttypes.h>
#include <stdio.h>

struct mark {
	uint64_t address;
	char kind; /* the letter of $a, $t or $d */
};

struct comparison {
	VECTOR(struct mark) marks;
	struct frame_table cfi;
	struct code code;
	uint64_t stride, places, same, different, unknown, other_base;
};

/* After a pop or a load, the register and its old slot are equally right. */
static bool same_location(const struct location *read, const struct location *written, bool exact)
{
	if (exact && read->kind != written->kind)
		return read->kind == LOCATION_SAME || written->kind == LOCATION_SAME;
	return read->kind == written->kind && read->offset == written->offset;
}

static void compare(struct comparison *counts, const struct fde *fde, struct place place)
{
	struct row read, written;

	if (counts->places++ % counts->stride ||
	    !cfi_row_at(&counts->cfi, fde, place_instruction(place), &written) ||
	    written.cfa.kind != LOCATION_IS_REGISTER ||
	    written.registers[written.return_column].kind == LOCATION_UNDEFINED)
		return;
	if (code_find_conditional_rows(&counts->code, place, (struct row[2]){0}))
		return;
	if (!code_find_row(&counts->code, place, &read) &&
	    !code_find_stub_row(&counts->code, place, &read)) {
		counts->unknown++;
		printf("%" PRIx64 " %s: unknown\n", place.address,
		       place.exact ? "exact" : "return");
	} else if (read.cfa.source != written.cfa.source) {
		counts->other_base++;
	} else if (read.cfa.offset == written.cfa.offset &&
		   same_location(&read.registers[read.return_column],
				 &written.registers[written.return_column], place.exact)) {
		counts->same++;
	} else {
		counts->different++;
		printf("%" PRIx64 " %s: CFA at %" PRId64 ", not %" PRId64 "\n", place.address,
		       place.exact ? "exact" : "return", read.cfa.offset, written.cfa.offset);
	}
}

static char kind_at(const struct comparison *counts, uint64_t address)
{
	size_t count = count_at_most(counts->marks.items, counts->marks.count, sizeof(struct mark),
				     address);

	return count ? counts->marks.items[count - 1].kind : 'a';
}

static void compare_function(struct comparison *counts, const struct fde *fde)
{
	for (uint64_t address = fde->start; address < fde->end;) {
		char kind = kind_at(counts, address);
		struct instruction instruction =
			code_instruction(&counts->code, address | (kind == 't'));

		if (kind == 'd') {
			address += 2;
			continue;
		}
		if (!instruction.size)
			return;
		if (instruction.flow != FLOW_PADDING &&
		    code_address(&counts->code, (struct place){address, true}) !=
			    (address | (kind == 't')))
			printf("%" PRIx64 " exact: the other instruction set\n", address);
		if (instruction.flow != FLOW_PADDING)
			compare(counts, fde, (struct place){address, true});
		address += instruction.size;
		if (instruction.flow == FLOW_CALL)
			compare(counts, fde, (struct place){address, false});
	}
}

static int read_marks(const struct elf_image *image, struct comparison *counts,
		      struct unspool_error *error)
{
	const struct elf_section *section = elf_image_section(image, ".symtab");
	struct elf_symbols table = elf_symbols_of_section(
		image, section ? (size_t)(section - image->sections.items) : 0);

	for (size_t i = 0; image->machine->thumb_bit && i < table.count; i++) {
		GElf_Sym symbol;
		const char *name = elf_symbols_get(&table, i, &symbol);

		if (*name == '$' && symbol.st_shndx < image->sections.count &&
		    (image->sections.items[symbol.st_shndx].header.sh_flags & SHF_EXECINSTR) &&
		    !vector_push(&counts->marks, (struct mark){symbol.st_value, name[1]}))
			return fail_memory(error);
	}
	vector_sort(&counts->marks, compare_leading_u64);
	return 0;
}

static int run(const char *path, const char *debug_path, bool named, struct comparison *counts,
	       struct unspool_error *error)
{
	static const struct frame_table hidden = {0};
	CLEANUP(object_close) struct object object = {0}, debug = {0};
	const struct elf_image *image = &object.image;
	struct symtab *symtab;
	struct fde fde;

	TRY(object_open(&object, path, NULL, error));
	TRY(object_open(&debug, debug_path, NULL, error));
	TRY(read_marks(&debug.image, counts, error));
	TRY(frame_table_open_debug(&counts->cfi, &debug.image, error));
	if (!counts->cfi.count)
		TRY(frame_table_open_eh(&counts->cfi, image, error));
	TRY(symtab_new(&image, named, &symtab, error));
	counts->code = (struct code){.machine = machine_find(image->header.e_machine),
				     .image = image,
				     .eh_frame = &hidden,
				     .symtab = symtab};
	for (size_t i = 0; i < counts->cfi.count; i++)
		if (frame_table_entry(&counts->cfi, i, &fde) && !fde.is_signal_frame)
			compare_function(counts, &fde);
	code_release(&counts->code);
	symtab_free(symtab);
	free(counts->marks.items);
	frame_table_close(&counts->cfi);
	return 0;
}

int main(int argc, char **argv)
{
	struct comparison counts = {.stride = argc > 3 ? strtoull(argv[3], NULL, 10) : 1};
	struct unspool_error error = {
		.message = "usage: code_against_cfi FILE named|stripped [STRIDE [DEBUG-FILE]]"};

	if (argc < 3 || !counts.stride ||
	    run(argv[1], argv[argc > 4 ? 4 : 1], strcmp(argv[2], "named") == 0, &counts, &error) <
		    0) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	printf("%" PRIu64 " same %" PRIu64 " different %" PRIu64 " unknown %" PRIu64
	       " from another register\n",
	       counts.same, counts.different, counts.unknown, counts.other_base);
	return 0;
}
