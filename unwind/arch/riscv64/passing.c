#include "unwind/arch/riscv64/passing.h"

#include "formats/machine/machine.h"

#define WORD 8
#define ARGUMENT_REGISTERS 8 /* of each kind */
#define FIRST_FLOAT_ARGUMENT 10

/* One or two numbers, not both whole, each go in a register of their kind while there is one. */
static bool pass_by_leaves(struct passing *passing, const struct shape *shape,
			   struct passed *passed)
{
	const struct machine *machine = &machine_riscv64;
	size_t floats = 0, count = shape->leaf_count;

	if (shape->needs_address || count > 2 || !(passing->file_flags & EF_RISCV_FLOAT_ABI) ||
	    (count == 2 && shape->leaves[0].offset == shape->leaves[1].offset))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (shape->leaves[i].size > WORD)
			return false;
		floats += shape->leaves[i].is_float;
	}
	if (!floats || passing->vectors + floats > ARGUMENT_REGISTERS ||
	    passing->generals + count - floats > ARGUMENT_REGISTERS)
		return false;
	for (const struct shape_leaf *leaf = shape->leaves; leaf < shape->leaves + count; leaf++)
		passed->pieces[passed->piece_count++] = (struct passed_piece){
			leaf->offset, leaf->size,
			leaf->is_float
				? machine->vectors.first + FIRST_FLOAT_ARGUMENT + passing->vectors++
				: machine->arguments.numbers[passing->generals++]};
	return true;
}

void riscv64_pass_result(struct passing *passing, const struct shape *shape)
{
	passing->generals += shape->needs_address || shape->size > 2 * WORD;
}

void riscv64_pass_argument(struct passing *passing, const struct shape *shape,
			   struct passed *passed)
{
	*passed = (struct passed){0};
	if (pass_by_leaves(passing, shape, passed))
		return;
	passed->by_address = shape->needs_address || shape->size > 2 * WORD;

	uint64_t size = passed->by_address ? WORD : shape->size;

	if (passing->generals < ARGUMENT_REGISTERS)
		pass_in_words(passing, machine_riscv64.arguments.numbers, ARGUMENT_REGISTERS, WORD,
			      size, passed);
	else
		pass_on_stack(passing, size,
			      !passed->by_address && shape->alignment > WORD ? 2 * WORD : WORD,
			      passed);
}
