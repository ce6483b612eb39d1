#include "formats/recording/main_stack.h"

#include "formats/base/cursor.h"

#include <elf.h>

#define ENTRY_LIMIT 64
#define RANDOM_GAP 256 /* alignment, and the arguments that a loader run by name has taken */

/*
 * Every kernel writes these three entries in a run. A frame may hold a copy of the vector, but only
 * the original is followed by the random bytes that it points to.
 */
static bool is_vector(struct cursor entries, uint64_t address, size_t word)
{
	static const uint64_t run[] = {AT_PAGESZ, AT_CLKTCK, AT_PHDR};
	uint64_t random = 0;

	for (size_t i = 0; i < ENTRY_LIMIT; i++) {
		uint64_t type = cursor_uint(&entries, word), value = cursor_uint(&entries, word);

		address += 2 * word;
		if (i < ARRAY_SIZE(run) && type != run[i])
			return false;
		if (entries.failed)
			return true;
		if (type == AT_NULL)
			return random - address < RANDOM_GAP;
		if (type == AT_RANDOM)
			random = value;
	}
	return false;
}

bool main_stack_cut(struct unspool_span *stack, uint64_t address, size_t word)
{
	const uint8_t *bytes = stack->data;
	uint64_t slack = (address + stack->size) % word;

	for (int64_t at = (int64_t)(stack->size - slack - word); at >= 0; at -= (int64_t)word) {
		if (load_u32(bytes + at) == AT_PAGESZ &&
		    is_vector(cursor_over(bytes + at, stack->size - at), address + at, word)) {
			stack->size = at;
			return true;
		}
	}
	return false;
}

bool main_stack_ends_with_path(const struct unspool_span *stack, size_t kernel_word)
{
	const uint8_t *end = (const uint8_t *)stack->data + stack->size;

	return stack->size >= kernel_word + 2 && *(end - kernel_word - 2) &&
	       !memcmp(end - kernel_word - 1, (uint8_t[9]){0}, kernel_word + 1);
}
