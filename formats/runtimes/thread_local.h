/* How a recipe reads a thread-local variable of its interpreter, with glibc on x86-64 or aarch64.
 */
#ifndef FORMATS_RUNTIMES_THREAD_LOCAL_H
#define FORMATS_RUNTIMES_THREAD_LOCAL_H

#include "formats/elf/image.h"
#include "formats/runtimes/recipe.h"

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
