/* Writes the steps of a recipe. */
#ifndef FORMATS_RUNTIMES_RECIPE_WRITER_H
#define FORMATS_RUNTIMES_RECIPE_WRITER_H

#include "formats/elf/image.h"
#include "formats/runtimes/recipe.h"

/* Set the first member to a zeroed recipe, and zero the rest. */
struct recipe_writer {
	struct recipe *recipe;
	enum recipe_part part;
	uint8_t when, unless; /* for the next step only; R_ZERO is no condition */
	bool overflowed;
};

/* Parts are written in order. */
void recipe_begin(struct recipe_writer *writer, enum recipe_part part);
void recipe_add(struct recipe_writer *writer, struct recipe_step step);

/* These two make the next step depend on a register, as in recipe_set(recipe_when(...), ...). */
static inline struct recipe_writer *recipe_when(struct recipe_writer *writer, uint8_t condition)
{
	writer->when = condition;
	return writer;
}

static inline struct recipe_writer *recipe_unless(struct recipe_writer *writer, uint8_t condition)
{
	writer->unless = condition;
	return writer;
}

/* For RECIPE_PRODUCT, _BELOW, _MIX, _DIGEST, _KEEP and _COPY. */
void recipe_do(struct recipe_writer *writer, enum recipe_operation operation, uint8_t target,
	       uint8_t a, uint8_t b, int64_t constant);
/* target = a + constant */
void recipe_set(struct recipe_writer *writer, uint8_t target, uint8_t a, int64_t constant);
/* target = a + b * factor */
void recipe_sum(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b, int8_t factor);
/* target = whether a == b + constant */
void recipe_equal(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b,
		  int64_t constant);
void recipe_bits(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t shift,
		 int64_t mask);
void recipe_load(struct recipe_writer *writer, uint8_t target, uint8_t address, int64_t offset,
		 uint8_t size);
void recipe_below(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b);
/* Mixes a register into R_IDENTITY. */
void recipe_mix(struct recipe_writer *writer, uint8_t value);
/* Adds a register to the object, or the `size` bytes at address + offset. */
void recipe_keep(struct recipe_writer *writer, uint8_t value);
void recipe_copy(struct recipe_writer *writer, uint8_t address, int64_t offset, uint8_t size);
void recipe_stop(struct recipe_writer *writer);

/* How a recipe reads a thread-local variable of its interpreter, with glibc on x86-64 or aarch64.
 */

struct thread_variable {
	enum {
		THREAD_VARIABLE_FIXED,	/* `offset` from the thread pointer */
		THREAD_VARIABLE_OFFSET, /* the slot holds its offset from the thread pointer */
		THREAD_VARIABLE_MODULE, /* the slot holds the number of the block that it is
					   `offset` into */
	} way;
	uint64_t slot; /* the address of a word that the loader fills in */
	int64_t offset;
	int8_t blocks_at; /* from the thread pointer: a pointer to the thread's list of blocks */
};

bool thread_variable_find(const struct elf_image *image, const char *name,
			  struct thread_variable *variable);

/* Adds the steps that load its word. */
void thread_variable_load(const struct thread_variable *variable, struct recipe_writer *out,
			  uint8_t target, uint8_t scratch);

#endif
