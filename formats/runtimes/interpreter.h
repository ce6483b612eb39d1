/*
 * A runtime whose frames a recipe can copy. Each has a folder here, and a row in interpreter.c.
 * docs/architecture.md has the checklist for adding one.
 */
#ifndef FORMATS_RUNTIMES_INTERPRETER_H
#define FORMATS_RUNTIMES_INTERPRETER_H

#include "formats/base/buffer.h"
#include "formats/elf/image.h"
#include "formats/recording/chain.h"
#include "formats/runtimes/recipe.h"

/* What a frame is called. The texts get no NUL, and stay empty where they are unknown. */
struct interpreted_place {
	struct buffer function, file;
	uint32_t line;
};

/* Bytes at a virtual address. */
struct address_range {
	uint64_t address, size;
};

#define INTERPRETER_RANGE_LIMIT 2

struct interpreter {
	const char *name;  /* in options, files and outputs */
	const char *title; /* in sentences */

	/* Whether a file holds any version of it. This is asked of every file, so it is quick. */
	bool (*is_in)(const struct elf_image *image);
	/* Writes the recipe for such a file. Fails, saying what it is, if that isn't known. */
	int (*write_recipe)(const struct elf_image *image, struct recipe_writer *writer,
			    struct unspool_error *error);
	/* What that reads beside the symbols, for a reduced copy to keep. Starts as zeroes. */
	void (*list_needs)(const struct elf_image *image,
			   struct address_range ranges[INTERPRETER_RANGE_LIMIT]);

	/* The object is untrusted. */
	void (*decode)(uint64_t version, struct cursor object, uint32_t position,
		       struct interpreted_place *place);

	/* How the names start of the native functions that are its main loop. */
	const char *evaluator;
	/* Whether a function of a file that holds it, or NULL for a nameless one, only serves it.
	 */
	bool (*is_machinery)(const char *path, const char *function);
};

extern const struct interpreter python_interpreter;

/* Each of them, and then NULL. */
const struct interpreter *interpreter_at(size_t index);

/* These give NULL if there is none. */
const struct interpreter *interpreter_named(const char *name);
const struct interpreter *interpreter_in(const struct elf_image *image);

int interpreter_recipe(const struct interpreter *interpreter, const struct elf_image *image,
		       struct recipe *recipe, struct unspool_error *error);

#endif
