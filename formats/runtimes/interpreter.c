#include "formats/runtimes/interpreter.h"

#include <strings.h>

static const struct interpreter *const interpreters[] = {
	&python_interpreter,
};

const struct interpreter *interpreter_at(size_t index)
{
	return index < ARRAY_SIZE(interpreters) ? interpreters[index] : NULL;
}

const struct interpreter *interpreter_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++)
		if (!strcasecmp(interpreters[i]->name, name))
			return interpreters[i];
	return NULL;
}

const struct interpreter *interpreter_in(const struct elf_image *image)
{
	for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++)
		if (interpreters[i]->is_in(image))
			return interpreters[i];
	return NULL;
}

int interpreter_recipe(const struct interpreter *interpreter, const struct elf_image *image,
		       struct recipe *recipe, struct unspool_error *error)
{
	struct recipe_writer writer = {.recipe = memset(recipe, 0, sizeof(*recipe))};

	TRY(interpreter->write_recipe(image, &writer, error));
	return writer.overflowed ? fail(error, "a %s whose recipe is too long", interpreter->title)
				 : 0;
}
