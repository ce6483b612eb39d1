/* Finds the allocators that the targets may use, and their functions. */
#include "capture/arch/arch.h"
#include "capture/triggers/binary.h"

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

/* An operator that throws leaves by no exit. */
static const struct function thrower = {"_Unwind_RaiseException", WIRE_THROW};

/* What a command may load, beside what it is linked with or told to preload. */
static const char *const libraries[] = {"libc.so.6",	  "libjemalloc.so",
					"libtcmalloc.so", "libtcmalloc_minimal.so",
					"libmimalloc.so", NULL};

static bool has_site(const struct trigger *trigger, const struct probe_site *site)
{
	vector_for_each (known, &trigger->sites)
		if (known->file == site->file && known->offset == site->offset)
			return true;
	return false;
}

static int add_function(struct trigger *trigger, const struct binary *binary,
			const struct function *function, struct unspool_error *error)
{
	struct symbol_search search = {
		.binary = binary, .name = function->name, .is_loose = strchr(function->name, '[')};
	struct probe_site site = {.wire = arguments_of_function(binary->image.machine),
				  .file = (unsigned)trigger->files.count};

	site.wire.allocator = function->kind;
	site.wire.argument_count = 3;
	for (GElf_Sym symbol; symbol_search_next(&search, &symbol);) {
		site.function = site.address = symbol.st_value;
		site.offset = binary_offset(binary, symbol.st_value, PF_X);
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && site.offset &&
		    !code_decode(&(struct code_file){.image = &binary->image}, site.address)
			     .is_harmful &&
		    !has_site(trigger, &site))
			TRY_ALLOC(vector_push(&trigger->sites, site), error);
	}
	return 0;
}

static int add_file(void *context, const struct binary *binary, struct unspool_error *error)
{
	struct trigger *trigger = context;
	const size_t before = trigger->sites.count;

	if (binary->image.machine->thumb_bit)
		return 0;
	if (symbol_address(binary, "malloc") && symbol_address(binary, "free")) {
		for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
			TRY(add_function(trigger, binary, &functions[i], error));
		/* A static program has the C++ library's operators beside its malloc. */
		for (size_t i = 0;
		     i < ARRAY_SIZE(operators) && !symbol_address(binary, "__cxa_throw"); i++)
			TRY(add_function(trigger, binary, &operators[i], error));
	}
	TRY(add_function(trigger, binary, &thrower, error));
	if (trigger->sites.count == before)
		return 0;

	char *path = strdup(binary->path);

	if (path && vector_push(&trigger->files, path))
		return 0;
	free(path);
	return fail_memory(error);
}

int probe_allocators(struct trigger *trigger, char *text, const struct options *options,
		     struct unspool_error *error)
{
	(void)text;
	TRY(loaded_files_visit(options, options->pids.count ? (const char *[]){NULL} : libraries,
			       add_file, trigger, error));
	vector_for_each (site, &trigger->sites)
		if (site->wire.allocator != WIRE_THROW)
			return 0;
	return fail(error,
		    "found no malloc to probe; a static program needs its symbols, and 32-bit "
		    "Arm cannot be probed");
}
