#include "unwind/arch/arm/passing.h"

#include "formats/machine/machine.h"

#define WORD 4
#define ARGUMENT_HALVES 16 /* s0 to s15 */

static bool goes_in_vfp(const struct passing *passing, const struct shape *shape)
{
	return (passing->file_flags & EF_ARM_ABI_FLOAT_HARD) && !passing->is_variadic &&
	       shape_is_only_floats(shape) &&
	       (shape->leaves[0].size == WORD || shape->leaves[0].size == 2 * WORD);
}

/* It takes the first free run of registers. If there is none, no later argument gets any. */
static bool pass_in_vfp(struct passing *passing, const struct shape *shape, struct passed *passed)
{
	const struct vector_registers *vectors = &machine_arm.vectors;
	const uint64_t unit = shape->leaves[0].size, step = unit / WORD,
		       halves = shape->size / WORD;

	for (uint64_t at = 0; at + halves <= ARGUMENT_HALVES; at += step) {
		uint32_t run = (uint32_t)(BIT(halves) - 1) << at;

		if (passing->taken_halves & run)
			continue;
		passing->taken_halves |= run;
		for (uint64_t i = 0; i < halves / step; i++)
			passed->pieces[passed->piece_count++] = (struct passed_piece){
				i * unit, unit,
				(step == 1 ? vectors->first_half : vectors->first) + at / step + i};
		return true;
	}
	passing->taken_halves = UINT32_MAX;
	return false;
}

void arm_pass_result(struct passing *passing, const struct shape *shape)
{
	bool is_composite = shape->is_aggregate || shape->leaf_count > 1;

	passing->generals += shape->needs_address ||
			     (is_composite && shape->size > WORD && !goes_in_vfp(passing, shape));
}

void arm_pass_argument(struct passing *passing, const struct shape *shape, struct passed *passed)
{
	const struct register_list registers = machine_arm.arguments;
	uint64_t size = shape->needs_address ? WORD : shape->size;
	uint64_t alignment = !shape->needs_address && shape->alignment > WORD ? 2 * WORD : WORD;

	*passed = (struct passed){.by_address = shape->needs_address};
	if (goes_in_vfp(passing, shape)) {
		if (!pass_in_vfp(passing, shape, passed))
			pass_on_stack(passing, size, alignment, passed);
		return;
	}
	passing->generals = roundup(passing->generals, alignment / WORD);
	/* Only the first that reaches the stack may be split. */
	if (passing->generals < registers.count &&
	    (!passing->stack || passing->generals + howmany(size, WORD) <= registers.count)) {
		pass_in_words(passing, registers.numbers, registers.count, WORD, size, passed);
		return;
	}
	passing->generals = registers.count;
	pass_on_stack(passing, size, alignment, passed);
}
