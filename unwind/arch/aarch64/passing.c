#include "unwind/arch/aarch64/passing.h"

#include "formats/machine/machine.h"

#define WORD 8
#define ARGUMENT_REGISTERS 8 /* of each kind */

void aarch64_pass_argument(struct passing *passing, const struct shape *shape,
			   struct passed *passed)
{
	bool floats = shape_is_only_floats(shape),
	     by_address = !floats && (shape->needs_address || shape->size > 2 * WORD);
	uint64_t size = by_address ? WORD : shape->size,
		 unit = floats ? shape->leaves[0].size : WORD;
	uint64_t alignment = !by_address && shape->alignment > WORD ? 2 * WORD : WORD;
	size_t *next = floats ? &passing->vectors : &passing->generals;

	*passed = (struct passed){.by_address = by_address, .piece_count = howmany(size, unit)};
	if (!floats)
		*next = roundup(*next, alignment / WORD);
	if (*next + passed->piece_count > ARGUMENT_REGISTERS) {
		*next = ARGUMENT_REGISTERS;
		pass_on_stack(passing, size, alignment, passed);
	}
	for (size_t i = 0; i < passed->piece_count; i++)
		passed->pieces[i] = (struct passed_piece){
			i * unit, unit, (floats ? machine_aarch64.vectors.first : 0) + (*next)++};
}
