/* Finds the allocators that the targets may use, and their functions. */
#include "capture/system/proc.h"
#include "capture/triggers/arguments.h"
#include "capture/triggers/binary.h"
#include "capture/triggers/probes.h"
#include "formats/base/table.h"

#include <inttypes.h>
#include <stdio.h>

static const struct function {
	const char *name;
	enum wire_allocator kind;
} functions[] = {
	{"malloc", WIRE_MALLOC},
	{"valloc", WIRE_MALLOC},
	{"pvalloc", WIRE_MALLOC},
	{"calloc", WIRE_CALLOC},
	{"realloc", WIRE_REALLOC},
	{"reallocarray", WIRE_REALLOC_ARRAY},
	{"memalign", WIRE_MEMALIGN},
	{"aligned_alloc", WIRE_MEMALIGN},
	{"posix_memalign", WIRE_POSIX_MEMALIGN},
	{"free", WIRE_RELEASE},
	{"free_sized", WIRE_RELEASE},
	{"free_aligned_sized", WIRE_RELEASE},
	{"mallocx", WIRE_MALLOC},
	{"rallocx", WIRE_REALLOC},
	{"dallocx", WIRE_RELEASE},
	{"sdallocx", WIRE_RELEASE},
};

/* The C++ library's own call malloc and free. An allocator that replaces them need not. */
static const struct function operators[] = {{"_Zn[wa][mj]", WIRE_MALLOC},
					    {"_Zn[wa][mj][RS]*", WIRE_MALLOC},
					    {"_Zd[la]Pv", WIRE_RELEASE},
					    {"_Zd[la]Pv[mjR]*", WIRE_RELEASE},
					    {"_Zd[la]PvSt*", WIRE_RELEASE}};

/* What a command may load, beside what it is linked with or told to preload. */
static const char *const libraries[] = {"libc.so.6", "libjemalloc.so", "libtcmalloc.so",
					"libtcmalloc_minimal.so", "libmimalloc.so"};

struct survey {
	struct trigger *trigger;
	const struct options *options;
	struct binary binary;
	struct table seen; /* files, and places in them */
};

static void survey_close(struct survey *survey)
{
	binary_close(&survey->binary);
	table_free(&survey->seen);
}

/* Returns whether the key is new. */
static int note(struct survey *survey, uint64_t key, struct unspool_error *error)
{
	if (table_get_number(&survey->seen, key))
		return false;
	return table_put_number(&survey->seen, key, 1) ? true : fail_memory(error);
}

static int add_function(struct survey *survey, const struct function *function,
			struct unspool_error *error)
{
	const struct binary *binary = &survey->binary;
	struct symbol_search search = {
		.binary = binary, .name = function->name, .is_loose = strchr(function->name, '[')};
	struct probe_site site = {.wire = arguments_of_function(binary->image.machine),
				  .file = (unsigned)survey->trigger->files.count};

	site.wire.allocator = function->kind;
	site.wire.argument_count = 3;
	for (GElf_Sym symbol; symbol_search_next(&search, &symbol);) {
		site.offset = binary_offset(binary, symbol.st_value, PF_X);
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !site.offset)
			continue;

		int is_new = note(survey, hash_mix(hash_mix(0, site.file), site.offset), error);

		TRY(is_new);
		if (is_new && !vector_push(&survey->trigger->sites, site))
			return fail_memory(error);
	}
	return 0;
}

static bool defines(const struct binary *binary, const char *name)
{
	GElf_Sym symbol;

	return symbol_search_next(&(struct symbol_search){.binary = binary, .name = name}, &symbol);
}

/* A static program has the C++ library's operators beside its malloc, and those may throw. */
static bool replaces_operators(const struct binary *binary)
{
	return !defines(binary, "__cxa_throw");
}

/* Takes the binary that is open. */
static int add_file(struct survey *survey, struct unspool_error *error)
{
	const struct binary *binary = &survey->binary;
	struct stat status;

	if (stat(binary->path, &status) < 0 || binary->image.machine->thumb_bit ||
	    !defines(binary, "malloc") || !defines(binary, "free"))
		return 0;

	int is_new = note(survey, hash_mix(hash_mix(1, status.st_dev), status.st_ino), error);

	if (is_new <= 0)
		return is_new;
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		TRY(add_function(survey, &functions[i], error));
	for (size_t i = 0; i < ARRAY_SIZE(operators) && replaces_operators(binary); i++)
		TRY(add_function(survey, &operators[i], error));

	char *path = strdup(binary->path);

	if (path && vector_push(&survey->trigger->files, path))
		return 0;
	free(path);
	return fail_memory(error);
}

static int add_named(struct survey *survey, const char *name, struct unspool_error *error)
{
	survey->binary.wanted = NULL;
	if (binary_find(&survey->binary, name, survey->options, error) == 0)
		return add_file(survey, error);
	return error_is_fatal(error) ? error->status : 0;
}

static int add_mapped(struct survey *survey, uint32_t pid, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct binary *binary = &survey->binary;
	struct maps_line line;

	TRY(proc_read(&text, error, "/proc/%u/maps", pid));
	for (char *rest = (char *)text.data; proc_next_map(&rest, &line);) {
		if (!line.map.executable || *line.map.path != '/')
			continue;
		snprintf(binary->path, sizeof(binary->path),
			 "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, line.map.start,
			 line.map.end);
		if (access(binary->path, R_OK) < 0)
			snprintf(binary->path, sizeof(binary->path), "/proc/%u/root%s", pid,
				 line.map.path);
		if (binary_open(binary, error) == 0)
			TRY(add_file(survey, error));
	}
	return 0;
}

/* The loader of a program is its C library too, if that is musl. */
static int add_program(struct survey *survey, const char *name, struct unspool_error *error)
{
	char loader[PATH_MAX];

	if (binary_find(&survey->binary, name, survey->options, error) < 0)
		return error_is_fatal(error) ? error->status : 0;

	const GElf_Phdr *segment = elf_image_segment(&survey->binary.image, PT_INTERP);
	struct cursor path = segment ? elf_image_at(&survey->binary.image, segment->p_vaddr)
				     : (struct cursor){0};

	snprintf(loader, sizeof(loader), "%s", segment ? cursor_string(&path) : "");
	TRY(add_file(survey, error));
	return *loader ? add_named(survey, loader, error) : 0;
}

static int add_preloaded(struct survey *survey, const char *list, struct unspool_error *error)
{
	AUTO_FREE char *copy = strdup(list ?: "");
	char *rest = copy;

	if (!copy)
		return fail_memory(error);
	for (const char *name; (name = strtok_r(rest, ": ", &rest));)
		TRY(add_named(survey, name, error));
	return 0;
}

/* Any word of a command may be the real program, as in `env LD_PRELOAD=x ./app'. */
static int add_likely(struct survey *survey, struct unspool_error *error)
{
	static const char preload[] = "LD_PRELOAD=";
	char **command = survey->options->command;

	for (char **word = command; word && *word; word++) {
		if (starts_with(*word, preload))
			TRY(add_preloaded(survey, *word + strlen(preload), error));
		else if (word == command || (strchr(*word, '/') && access(*word, X_OK) == 0))
			TRY(add_program(survey, *word, error));
	}
	TRY(add_preloaded(survey, getenv("LD_PRELOAD"), error));
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		TRY(add_named(survey, libraries[i], error));
	return 0;
}

int probe_allocators(struct trigger *trigger, char *text, const struct options *options,
		     struct unspool_error *error)
{
	CLEANUP(survey_close) struct survey survey = {.trigger = trigger, .options = options};

	(void)text;
	trigger->unit = UNSPOOL_UNIT_BYTES;
	trigger->weight = 0;
	vector_for_each (pid, &options->pids)
		TRY(add_mapped(&survey, *pid, error));
	if (!options->pids.count)
		TRY(add_likely(&survey, error));
	trigger->caveat =
		options->pids.count
			? "only the processes that -p names are followed, not their children"
			: "malloc is slower in every process while this lasts; -p spares the "
			  "others";
	return trigger->sites.count
		       ? 0
		       : fail(error, "found no malloc to probe; a static program needs its "
				     "symbols, and 32-bit Arm cannot be probed");
}
