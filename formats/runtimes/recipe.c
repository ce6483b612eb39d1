#include "formats/runtimes/recipe.h"

void recipe_begin(struct recipe_writer *writer, enum recipe_part part)
{
	writer->part = part;
}

void recipe_add(struct recipe_writer *writer, struct recipe_step step)
{
	uint32_t *starts = writer->recipe->starts, count = starts[RECIPE_PART_COUNT];

	step.when = writer->when ?: R_ONE;
	step.unless = writer->unless;
	writer->when = writer->unless = R_ZERO;
	writer->overflowed |=
		count == RECIPE_STEP_LIMIT || count - starts[writer->part] == RECIPE_PART_LIMIT;
	if (writer->overflowed)
		return;
	writer->recipe->steps[count] = step;
	for (size_t later = writer->part + 1; later <= RECIPE_PART_COUNT; later++)
		starts[later]++;
}

void recipe_do(struct recipe_writer *writer, enum recipe_operation operation, uint8_t target,
	       uint8_t a, uint8_t b, int64_t constant)
{
	recipe_add(writer, (struct recipe_step){.operation = operation,
						.target = target,
						.a = a,
						.b = b,
						.constant = constant});
}

void recipe_set(struct recipe_writer *writer, uint8_t target, uint8_t a, int64_t constant)
{
	recipe_do(writer, RECIPE_SUM, target, a, R_ZERO, constant);
}

void recipe_sum(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b, int8_t factor)
{
	recipe_add(writer, (struct recipe_step){.operation = RECIPE_SUM,
						.target = target,
						.a = a,
						.b = b,
						.factor = factor});
}

void recipe_equal(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b,
		  int64_t constant)
{
	recipe_add(writer, (struct recipe_step){.operation = RECIPE_EQUAL,
						.target = target,
						.a = b,
						.b = a,
						.factor = -1,
						.constant = constant});
}

void recipe_bits(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t shift,
		 int64_t mask)
{
	recipe_add(writer, (struct recipe_step){.operation = RECIPE_BITS,
						.target = target,
						.a = a,
						.size = shift,
						.constant = mask});
}

void recipe_load(struct recipe_writer *writer, uint8_t target, uint8_t address, int64_t offset,
		 uint8_t size)
{
	recipe_add(writer, (struct recipe_step){.operation = RECIPE_LOAD,
						.target = target,
						.a = address,
						.size = size,
						.constant = offset});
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
