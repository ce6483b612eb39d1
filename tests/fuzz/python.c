/* What is read from a Python process: a copied code object, and the memory of a core. */
#include "formats/runtimes/python/python.h"
#include "formats/runtimes/recipe_run.h"
#include "tests/fuzz/targets.h"

/* Memory starts at 0 and the roots are low in it, so that small numbers are good pointers. */
#define ROOT_ADDRESS 0x100
#define DECODED_LIMIT 16

static void decode(uint64_t version, struct cursor object, uint32_t position)
{
	struct interpreted_place place = {0};

	python_decode(version, object, position, &place);
	require(!place.function.size || !memchr(place.function.data, 0, place.function.size));
	touch(place.file.data, place.file.size);
	buffer_free(&place.function);
	buffer_free(&place.file);
}

/* The bytes are a minor version, a position and the object. */
void fuzz_python_code(struct cursor bytes)
{
	uint32_t version = python_version(cursor_u8(&bytes));
	uint32_t position = cursor_u32(&bytes);

	decode(version, bytes, position);
}

static struct python_build choose_build(size_t choice)
{
	/* The usual builds of 3.9 to 3.15, with each free-threaded one after its own. */
	static const uint8_t minors[] = {9, 10, 11, 12, 13, 13, 14, 14, 15, 15};
	const size_t count = ARRAY_SIZE(minors), row = choice % count;
	struct python_change layout[PYTHON_FIELD_COUNT];
	enum python_abi abi = choice / count % PYTHON_ABI_COUNT;
	struct python_build build = {
		minors[row], abi == PYTHON_64_BIT ? 8 : 4, ROOT_ADDRESS, ROOT_ADDRESS, {0}};

	require(python_layout(build.minor, row && minors[row - 1] == build.minor, layout));
	for (size_t i = 0; i < PYTHON_FIELD_COUNT; i++)
		build.at[i] = layout[i].values[abi];
	return build;
}

/* The bytes are a choice of version, whether there are other threads, and the memory. */
void fuzz_python_memory(struct cursor bytes)
{
	struct python_build build = choose_build(cursor_u8(&bytes));
	bool alone = cursor_u8(&bytes) & 1;
	struct unspool_span memory = {0, cursor_left(&bytes), bytes.at};
	struct recipe_thread thread = {.spans = &memory,
				       .span_count = memory.size > 0,
				       .thread_pointer = ROOT_ADDRESS,
				       .alone = alone};
	CLEANUP(chain_store_free) struct chain_store store = {0};
	struct recipe recipe = {0};
	struct recipe_writer writer = {.recipe = &recipe};
	struct unspool_error error;
	struct unspool_chain chain;

	python_write_recipe(&build, &writer);
	require(!writer.overflowed && recipe_run(&recipe, &thread, &store, &chain, &error) == 0);
	for (size_t i = 0; i < MIN(chain.count, (size_t)DECODED_LIMIT); i++)
		decode(recipe.version,
		       cursor_over(chain.frames[i].object.data, chain.frames[i].object.size),
		       chain.frames[i].position);
}
