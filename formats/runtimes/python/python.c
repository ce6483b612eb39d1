/* Recognizes CPython in a file, and works out its layout. */
#include "formats/runtimes/python/python.h"

#include "formats/base/file.h"
#include "formats/elf/symbols.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"
#define DEBUG_COOKIE "xdebugpy"
#define DEBUG_OFFSETS_SIZE 1024 /* more than any version's */
#define RELEASE_CANDIDATE 0xc	/* from which on a version's layout is frozen */

static bool is_in(const struct elf_image *image)
{
	return elf_defined_address(image, EVALUATOR);
}

static struct cursor bytes_of(const struct elf_image *image, const char *name)
{
	uint64_t address = elf_defined_address(image, name);

	return address ? elf_image_at(image, address) : cursor_over(NULL, 0);
}

/* As PY_VERSION_HEX, or 0. Before 3.11 it is told from the functions that each version added. */
static uint32_t read_version(const struct elf_image *image)
{
	struct cursor stated = bytes_of(image, "Py_Version");

	if (elf_defined_address(image, "Py_Version"))
		return cursor_u32(&stated);
	if (elf_defined_address(image, "PyType_GetQualName"))
		return 0;
	if (elf_defined_address(image, "Py_NewRef"))
		return python_version(10) | 0xf0;
	return elf_defined_address(image, "PyFrame_GetBack") ? python_version(9) | 0xf0 : 0;
}

static const struct python_layout *find_layout(uint32_t version, bool free_threaded)
{
	for (const struct python_layout *layout = python_layouts; layout->minor; layout++)
		if (python_version(layout->minor) == (version & 0xffff0000) &&
		    layout->free_threaded == free_threaded)
			return layout;
	return NULL;
}

/* What isn't published is known only while its neighbours are where the table has them. */
static bool take_offsets(struct python_build *build, const struct python_layout *layout,
			 enum python_abi abi, struct cursor published)
{
	for (size_t i = 0; i < PYTHON_FIELD_COUNT; i++) {
		struct cursor field = published;
		uint64_t value = layout->fields[i].values[abi];

		if (layout->fields[i].published_at) {
			cursor_take(&field, layout->fields[i].published_at);
			value = cursor_u64(&field);
		}
		if (field.failed || value > UINT16_MAX ||
		    (value != layout->fields[i].values[abi] &&
		     (i == CODE_FILE || i == CODE_BYTECODE || i == STRING_ASCII_DATA)))
			return false;
		build->at[i] = (uint16_t)value;
	}
	return true;
}

static int write_recipe(const struct elf_image *image, struct recipe_writer *writer,
			struct unspool_error *error)
{
	uint32_t version = read_version(image);
	struct cursor runtime = bytes_of(image, "_PyRuntime");
	bool publishes = cursor_left(&runtime) >= 24 && !memcmp(runtime.at, DEBUG_COOKIE, 8);
	const struct python_layout *layout =
		find_layout(version, publishes && load_u64(runtime.at + 16));
	struct python_build build = {.minor = version >> 16 & 0xff,
				     .word_size = (uint8_t)image->word_size,
				     .runtime = elf_defined_address(image, "_PyRuntime"),
				     .code_type = elf_defined_address(image, "PyCode_Type")};

	const enum python_abi abi = image->word_size == 8	      ? PYTHON_64_BIT
				    : image->machine == &machine_i386 ? PYTHON_I386
								      : PYTHON_ARM;

	if (!image->machine)
		return fail(error, "a Python for a machine that can't be unwound");
	if (!version)
		return fail(error, "a Python older than 3.9, or one whose version can't be read");
	if (!layout || (version >> 4 & 0xf) < RELEASE_CANDIDATE)
		return fail(error, "%sPython %u.%u, and only the releases of 3.9 to 3.15 are known",
			    layout ? "an alpha or beta of " : "", version >> 24, build.minor);
	/* Before 3.13, --with-trace-refs makes every object longer. */
	if (!build.runtime || !build.code_type ||
	    (build.minor >= 13 ? !publishes : elf_defined_address(image, "_Py_ForgetReference")) ||
	    !take_offsets(&build, layout, abi, publishes ? runtime : cursor_over(NULL, 0)))
		return fail(error, "a build of Python 3.%u whose layout is not the usual one",
			    build.minor);
	python_write_recipe(&build, writer);
	return 0;
}

static void list_needs(const struct elf_image *image,
		       struct address_range ranges[INTERPRETER_RANGE_LIMIT])
{
	uint64_t version = elf_defined_address(image, "Py_Version");

	if (version) {
		ranges[0] = (struct address_range){version, sizeof(uint64_t)};
		ranges[1] = (struct address_range){elf_defined_address(image, "_PyRuntime"),
						   DEBUG_OFFSETS_SIZE};
	}
}

/* Collecting garbage and waiting for the lock are costs that a Python programmer can act on. */
static bool is_machinery(const char *path, const char *function)
{
	static const char *const shown[] = {"take_gil", "gc_collect_main", "_PyGC_Collect"};
	const char *name = function ?: "";

	if (is_among(name, shown, ARRAY_SIZE(shown)))
		return false;
	/* A program that has the interpreter linked in has code of its own too. */
	return strcasestr(path_base(path), "python") || starts_with(name, "Py") ||
	       starts_with(name, "_Py");
}

const struct interpreter python_interpreter = {
	.name = "python",
	.title = "Python",
	.is_in = is_in,
	.write_recipe = write_recipe,
	.list_needs = list_needs,
	.decode = python_decode,
	.evaluator = EVALUATOR,
	.is_machinery = is_machinery,
};
