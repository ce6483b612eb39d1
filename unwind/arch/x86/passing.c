#include "unwind/arch/x86/passing.h"

#include "formats/machine/machine.h"

#define WORD 8
#define VECTOR_ARGUMENTS 8

/* Of two in one word, the greater holds. */
enum class {
	CLASS_NONE,
	CLASS_VECTOR,
	CLASS_GENERAL,
};

/* False if it goes in memory. */
static bool classify(const struct shape *shape, enum class classes[2])
{
	if (shape->size > 2 * WORD || shape->leaf_count > SHAPE_LEAF_LIMIT)
		return false;
	for (const struct shape_leaf *leaf = shape->leaves;
	     leaf < shape->leaves + shape->leaf_count; leaf++) {
		if (!range_fits(leaf->offset, leaf->size, 2 * WORD) || leaf->offset % leaf->size ||
		    (leaf->is_float && leaf->size > WORD))
			return false;
		for (uint64_t i = leaf->offset / WORD; i * WORD < leaf->offset + leaf->size; i++)
			classes[i] = MAX(classes[i], leaf->is_float ? CLASS_VECTOR : CLASS_GENERAL);
	}
	return true;
}

/* A long double comes back on the x87's stack. */
void x86_64_pass_result(struct passing *passing, const struct shape *shape)
{
	bool is_x87 = shape->leaf_count == 1 && shape->leaves[0].is_float;

	passing->generals +=
		shape->needs_address || (!is_x87 && !classify(shape, (enum class[2]){0}));
}

void x86_64_pass_argument(struct passing *passing, const struct shape *shape, struct passed *passed)
{
	const struct machine *machine = &machine_x86_64;
	enum class classes[2] = {shape->needs_address ? CLASS_GENERAL : CLASS_NONE};
	uint64_t size = shape->needs_address ? WORD : shape->size;
	bool fits = shape->needs_address || classify(shape, classes);
	struct passing after = *passing;

	*passed = (struct passed){.by_address = shape->needs_address};
	for (size_t i = 0; fits && i < ARRAY_SIZE(classes); i++) {
		if (classes[i] == CLASS_NONE)
			continue;
		fits = classes[i] == CLASS_GENERAL ? after.generals < machine->arguments.count
						   : after.vectors < VECTOR_ARGUMENTS;
		if (fits)
			passed->pieces[passed->piece_count++] = (struct passed_piece){
				i * WORD, WORD,
				classes[i] == CLASS_GENERAL
					? machine->arguments.numbers[after.generals++]
					: machine->vectors.first + after.vectors++};
	}
	if (fits)
		*passing = after;
	else
		pass_on_stack(passing, size,
			      shape->needs_address ? WORD : MAX(shape->alignment, WORD), passed);
}

void i386_pass_result(struct passing *passing, const struct shape *shape)
{
	if (shape->is_aggregate || shape->size > 12)
		passing->stack += sizeof(uint32_t);
}

void i386_pass_argument(struct passing *passing, const struct shape *shape, struct passed *passed)
{
	*passed = (struct passed){.by_address = shape->needs_address};
	pass_on_stack(passing, shape->needs_address ? sizeof(uint32_t) : shape->size,
		      sizeof(uint32_t), passed);
}
