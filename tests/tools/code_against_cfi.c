/*
 * code_against_cfi FILE named|stripped [STRIDE]
 *
 * Hides a file's CFI, reads a rule from the instructions at every STRIDE-th place, and compares it
 * with what the compiler wrote. Prints the places that differ, and then the counts.
 */
#include "unwind/modules/object.h"
#include "unwind/rules/cfi/interpreter.h"
#include "unwind/rules/code/code_rules.h"

#include <inttypes.h>
#include <stdio.h>

struct comparison {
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
	if (!code_find_row(&counts->code, place, &read)) {
		counts->unknown++;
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

static void compare_function(struct comparison *counts, const struct fde *fde)
{
	for (uint64_t address = fde->start; address < fde->end;) {
		struct instruction instruction = code_instruction(&counts->code, address);

		if (!instruction.size)
			return;
		if (instruction.flow != FLOW_PADDING)
			compare(counts, fde, (struct place){address, true});
		address += instruction.size;
		if (instruction.flow == FLOW_CALL)
			compare(counts, fde, (struct place){address, false});
	}
}

static int run(const char *path, bool named, struct comparison *counts, struct unspool_error *error)
{
	static const struct frame_table hidden = {0};
	CLEANUP(object_close) struct object object = {0};
	const struct elf_image *image = &object.image;
	struct symtab *symtab;
	struct fde fde;

	TRY(object_open(&object, path, NULL, error));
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
	frame_table_close(&counts->cfi);
	return 0;
}

int main(int argc, char **argv)
{
	struct comparison counts = {.stride = argc > 3 ? strtoull(argv[3], NULL, 10) : 1};
	struct unspool_error error = {
		.message = "usage: code_against_cfi FILE named|stripped [STRIDE]"};

	if (argc < 3 || !counts.stride ||
	    run(argv[1], strcmp(argv[2], "named") == 0, &counts, &error) < 0) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	printf("%" PRIu64 " same %" PRIu64 " different %" PRIu64 " unknown %" PRIu64
	       " from another register\n",
	       counts.same, counts.different, counts.unknown, counts.other_base);
	return 0;
}
