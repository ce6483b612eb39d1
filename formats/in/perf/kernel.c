#include "formats/in/perf/records.h"

#define KALLSYMS "/proc/kallsyms"
#define LINE_SIZE 1024
#define KALLSYMS_LIMIT (256 * MIB)
/* A distribution has about 6,000 in all, and loads a few hundred. Any more go unnamed. */
#define MODULE_LIMIT 8192
#define MODULE_NAME_SIZE 64

static void set_anchor(struct perf_kernel *kernel, const struct unspool_map *map)
{
	const char *name = map->path + strlen(PERF_KERNEL_NAME);

	if (map->id.size)
		kernel->id = map->id;
	if (!*name && kernel->anchor_address)
		return;
	/* perf inject --mmap2-buildids drops the name. */
	kernel->anchor_is_guess = !*name;
	snprintf(kernel->anchor, sizeof(kernel->anchor), "%s", *name ? name : "_text");
	kernel->anchor_address = *name ? map->offset : map->start;
}

/* "[a_b]" and "/lib/modules/.../a-b.ko.xz" are both a_b to kallsyms. */
static void name_module(const char *path, char name[MODULE_NAME_SIZE])
{
	const char *base = path_base(path);

	base += *base == '[';
	snprintf(name, MODULE_NAME_SIZE, "%.*s", (int)strcspn(base, ".]"), base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
}

int perf_kernel_add_map(struct perf_kernel *kernel, const struct unspool_map *map,
			struct unspool_error *error)
{
	struct perf_module module = {.start = map->start, .end = map->end, .id = map->id};
	char name[MODULE_NAME_SIZE];

	if (starts_with(map->path, PERF_KERNEL_NAME)) {
		set_anchor(kernel, map);
		return 0;
	}
	if (kernel->modules.count == MODULE_LIMIT)
		return 0;
	name_module(map->path, name);
	module.name = arena_text(&kernel->arena, name, strlen(name));
	module.serial = ++kernel->module_serial;
	return module.name && vector_push(&kernel->modules, module) ? 0 : fail_memory(error);
}

bool perf_kernel_evict(struct perf_kernel *kernel, const struct unspool_map *map,
		       struct kernel_symbol *gone)
{
	char name[MODULE_NAME_SIZE];

	if (starts_with(map->path, PERF_KERNEL_NAME))
		return false;
	name_module(map->path, name);
	vector_for_each (module, &kernel->modules) {
		if ((module->start < map->end && map->start < module->end) ||
		    strcmp(module->name, name) == 0) {
			*gone = (struct kernel_symbol){module->start, module->end, "", ""};
			*module = kernel->modules.items[--kernel->modules.count];
			return true;
		}
	}
	return false;
}

uint64_t perf_kernel_clip(const struct perf_kernel *kernel, uint64_t start, uint64_t end)
{
	size_t next = vector_rank(&kernel->generated.sorted, start);

	return next < kernel->generated.sorted.count
		       ? MIN(end, kernel->generated.sorted.items[next].symbol.start)
		       : end;
}

/* 0 if the file is absent or hides its addresses. The anchor is among the first lines. */
static uint64_t anchor_in(const struct perf_kernel *kernel, const char *path)
{
	CLEANUP(close_stream) FILE *stream = fopen(path, "re");
	struct kallsyms_line line;
	char text[LINE_SIZE];

	for (char *at; stream && (at = fgets(text, sizeof(text), stream));)
		if (kallsyms_next(&at, &line) && strcmp(line.name, kernel->anchor) == 0)
			return line.address;
	return 0;
}

bool perf_kernel_runs_here(const struct perf_kernel *kernel, const struct perf_host *host,
			   const struct recording *recording)
{
	if (kernel->id.size && host->kernel_id.size)
		return id_equal(&kernel->id, &host->kernel_id);
	if (!perf_host_is_origin(host, recording))
		return false;

	uint64_t here = kernel->anchor_address ? anchor_in(kernel, KALLSYMS) : 0;

	return !here || here == kernel->anchor_address;
}

/* A function reaches to the next symbol. What can't be vouched for is left empty. */
static void set_ends(struct perf_kernel *kernel)
{
	for (size_t i = 0; i < kernel->symbols.count; i++) {
		struct kernel_symbol *symbol = &kernel->symbols.items[i].symbol;
		const struct kernel_symbol *next =
			i + 1 < kernel->symbols.count ? &kernel->symbols.items[i + 1].symbol : NULL;

		if (*symbol->module)
			symbol->end = next ? next->start : UINT64_MAX;
		else if (next && !*next->module && !ends_with(symbol->name, "_etext") &&
			 !ends_with(symbol->name, "_einittext"))
			symbol->end = next->start;
	}
}

static int read_symbols(struct perf_kernel *kernel, const char *path, uint64_t anchor,
			struct unspool_error *error)
{
	struct kallsyms_line line;
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(path, &status, error);
	uint64_t previous = 0;
	bool sorted = true;

	if (kernel->anchor_is_guess && anchor != kernel->anchor_address)
		return 0;
	if (fd < 0 || file_read_all(fd, path, KALLSYMS_LIMIT, &kernel->text, error) < 0)
		return error_is_fatal(error) ? error->status : 0;
	TRY_ALLOC(buffer_text(&kernel->text), error);
	for (char *rest = buffer_text(&kernel->text); kallsyms_next(&rest, &line);) {
		struct kernel_symbol symbol = {
			.start =
				line.address + (*line.module ? 0 : kernel->anchor_address - anchor),
			.name = line.name,
			.module = line.module,
		};

		if (!line.is_code)
			continue;
		TRY_ALLOC(vector_push(&kernel->symbols,
				      (struct perf_kernel_symbol){.symbol = symbol}),
			  error);
		sorted &= symbol.start >= previous;
		previous = symbol.start;
	}
	if (!sorted)
		vector_sort(&kernel->symbols, compare_leading_u64);
	set_ends(kernel);
	return 0;
}

static int read_live_symbols(struct perf_kernel *kernel, struct unspool_error *error)
{
	CLEANUP(boot_symbols_free) struct boot_symbols kept = {0};

	if (kernel->anchor_is_guess && kernel->live_anchor != kernel->anchor_address)
		return 0;
	if (boot_symbols_load(&kernel->kept, kernel->anchor, kernel->anchor_address))
		return 0;
	TRY(read_symbols(kernel, KALLSYMS, kernel->live_anchor, error));
	vector_for_each (each, &kernel->symbols)
		if (!*each->symbol.module && each->symbol.start < each->symbol.end)
			boot_symbols_add(&kept, &each->symbol, kernel->anchor_address);
	boot_symbols_save(&kept, kernel->anchor);
	return 0;
}

/* perf copies kallsyms once for each kernel, and modules may have been rebuilt since. */
static bool may_have_old_modules(const struct perf_kernel *kernel, const struct perf_host *host,
				 const char *copy)
{
	struct stat status;

	return kernel->modules.count && stat(copy, &status) == 0 &&
	       (uint64_t)status.st_mtime < host->created / NS_PER_SECOND;
}

int perf_kernel_load(struct perf_kernel *kernel, const struct perf_host *host,
		     const struct recording *recording, struct unspool_error *error)
{
	char copy[PATH_MAX];

	if (kernel->loaded || !kernel->anchor_address)
		return 0;
	kernel->loaded = true;

	uint64_t in_copy =
		perf_cache_path(&kernel->id, "/kallsyms", copy) ? anchor_in(kernel, copy) : 0;

	/* The copy is several times quicker to read, but lacks modules if of another boot. */
	bool copy_fits = in_copy == kernel->anchor_address;

	if ((!copy_fits || may_have_old_modules(kernel, host, copy)) &&
	    perf_kernel_runs_here(kernel, host, recording)) {
		uint64_t here = anchor_in(kernel, KALLSYMS);

		kernel->is_live = here && (!copy_fits || here == in_copy);
		kernel->live_anchor = here;
		if (kernel->is_live)
			return read_live_symbols(kernel, error);
	}
	return in_copy ? read_symbols(kernel, copy, in_copy, error) : 0;
}

/* Modules move from boot to boot. One that is in place has a function at the start of its map. */
static bool is_in_kallsyms(const struct perf_kernel *kernel, const struct perf_module *module)
{
	const struct perf_kernel_symbol *first = vector_floor(&kernel->symbols, module->start);

	if (!first || first->symbol.start != module->start ||
	    strcmp(first->symbol.module, module->name) != 0)
		return false;
	if (!kernel->is_live || !module->id.size)
		return true;

	struct unspool_id loaded = perf_host_module_id(module->name);

	return !loaded.size || id_equal(&loaded, &module->id);
}

/* The recorded module that vouches for one of kallsyms' symbols, or NULL. */
static const struct perf_module *module_of(struct perf_kernel *kernel,
					   const struct kernel_symbol *symbol)
{
	vector_for_each (module, &kernel->modules) {
		if (symbol->start < module->start || symbol->start >= module->end ||
		    strcmp(module->name, symbol->module) != 0)
			continue;
		if (!module->checked)
			module->in_kallsyms = is_in_kallsyms(kernel, module);
		module->checked = true;
		return module->in_kallsyms ? module : NULL;
	}
	return NULL;
}

static bool find_new_in_kallsyms(struct perf_kernel *kernel, uint64_t address,
				 struct kernel_symbol *symbol)
{
	struct perf_kernel_symbol *found = vector_floor(&kernel->symbols, address);
	uint64_t given = 1;

	if (!found)
		return false;
	*symbol = found->symbol;
	if (*symbol->module) {
		const struct perf_module *module = module_of(kernel, symbol);
		size_t before = vector_rank(&kernel->generated.sorted, symbol->start);

		/* Generated code shares the modules' memory, and proves that one has left. */
		if (!module || (before && kernel->generated.sorted.items[before - 1].symbol.end >
						  symbol->start))
			return false;
		symbol->end =
			perf_kernel_clip(kernel, symbol->start, MIN(symbol->end, module->end));
		given |= hash_mix(hash_mix(0, module->serial), symbol->end);
	}
	if (found->given == given || address >= symbol->end)
		return false;
	found->given = given;
	return true;
}

static bool is_in_module(const struct perf_kernel *kernel, uint64_t address)
{
	vector_for_each (module, &kernel->modules)
		if (address >= module->start && address < module->end)
			return true;
	return false;
}

int perf_kernel_new_symbol(struct perf_kernel *kernel, uint64_t address,
			   struct kernel_symbol *symbol, struct unspool_error *error)
{
	struct table *given = &kernel->kept_given;

	if (!kernel->kept.file.size)
		return find_new_in_kallsyms(kernel, address, symbol);
	if (table_get_number(given, address))
		return 0;
	if (boot_symbols_find(&kernel->kept, address, symbol)) {
		bool is_new = !table_get_number(given, symbol->start);

		TRY_ALLOC(table_put_number(given, symbol->start, 1), error);
		TRY_ALLOC(table_put_number(given, address, 1), error);
		return is_new;
	}
	if (kernel->live_anchor && is_in_module(kernel, address)) {
		TRY(read_symbols(kernel, KALLSYMS, kernel->live_anchor, error));
		kernel->live_anchor = 0;
	}
	return find_new_in_kallsyms(kernel, address, symbol);
}

void perf_kernel_free(struct perf_kernel *kernel)
{
	boot_symbols_free(&kernel->kept);
	table_free(&kernel->kept_given);
	free(kernel->modules.items);
	free(kernel->symbols.items);
	kernel_symbols_free(&kernel->generated);
	arena_free(&kernel->arena);
	buffer_free(&kernel->text);
}
