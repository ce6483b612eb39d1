#include "formats/in/perf/kernel.h"

#include "formats/in/perf/cache.h"
#include "formats/kallsyms.h"

#include <stdio.h>

#define KALLSYMS "/proc/kallsyms"
#define LINE_SIZE 1024
#define KALLSYMS_LIMIT (256 * MIB)

int perf_kernel_add_map(struct perf_kernel *kernel, const struct unspool_map *map,
			struct unspool_error *error)
{
	struct unspool_map module = *map;

	if (starts_with(map->path, PERF_KERNEL_NAME)) {
		snprintf(kernel->anchor, sizeof(kernel->anchor), "%s",
			 map->path + strlen(PERF_KERNEL_NAME));
		kernel->anchor_address = map->offset;
		if (map->id.size)
			kernel->id = map->id;
		return 0;
	}

	/* "[a_b]" and "/lib/modules/.../a-b.ko.xz" are both a_b to kallsyms. */
	const char *base = path_base(map->path) + (map->path[0] == '[');
	char *name = arena_text(&kernel->arena, base, strcspn(base, ".]"));

	for (char *dash = name; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	module.path = name;
	return name && vector_push(&kernel->modules, module) ? 0 : fail_memory(error);
}

static void close_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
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

/* Modules move from boot to boot. One that is in place has a function at the start of its map. */
static const struct unspool_map *module_starting_at(const struct perf_kernel *kernel,
						    const struct kernel_symbol *symbol)
{
	size_t count = count_at_most(kernel->modules.items, kernel->modules.count,
				     sizeof(struct unspool_map), symbol->start);
	const struct unspool_map *map = count ? &kernel->modules.items[count - 1] : NULL;

	return map && map->start == symbol->start && strcmp(map->path, symbol->module) == 0 ? map
											    : NULL;
}

/* A function reaches to the next symbol. What can't be vouched for is left empty. */
static void set_ends(struct perf_kernel *kernel)
{
	const struct unspool_map *module = NULL;

	for (size_t i = 0; i < kernel->symbols.count; i++) {
		struct kernel_symbol *symbol = &kernel->symbols.items[i].symbol;
		const struct kernel_symbol *next =
			i + 1 < kernel->symbols.count ? &kernel->symbols.items[i + 1].symbol : NULL;

		if (!*symbol->module) {
			if (next && !*next->module && !ends_with(symbol->name, "_etext") &&
			    !ends_with(symbol->name, "_einittext"))
				symbol->end = next->start;
			continue;
		}
		module = module_starting_at(kernel, symbol) ?: module;
		if (module && strcmp(module->path, symbol->module) == 0)
			symbol->end = next ? MIN(next->start, module->end) : module->end;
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

	if (fd < 0 || file_read_all(fd, path, KALLSYMS_LIMIT, &kernel->text, error) < 0)
		return error_is_fatal(error) ? error->status : 0;
	if (!buffer_text(&kernel->text))
		return fail_memory(error);
	for (char *rest = buffer_text(&kernel->text); kallsyms_next(&rest, &line);) {
		struct kernel_symbol symbol = {
			.start =
				line.address + (*line.module ? 0 : kernel->anchor_address - anchor),
			.name = line.name,
			.module = line.module,
		};

		if (!line.is_code)
			continue;
		if (!vector_push(&kernel->symbols, (struct perf_kernel_symbol){.symbol = symbol}))
			return fail_memory(error);
		sorted &= symbol.start >= previous;
		previous = symbol.start;
	}
	if (!sorted)
		vector_sort(&kernel->symbols, compare_leading_u64);
	vector_sort(&kernel->modules, compare_leading_u64);
	set_ends(kernel);
	return 0;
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

	/* The copy is several times quicker to read, but if it is of another boot it lacks modules.
	 */
	if (in_copy != kernel->anchor_address && perf_kernel_runs_here(kernel, host, recording)) {
		uint64_t here = anchor_in(kernel, KALLSYMS);

		if (here)
			return read_symbols(kernel, KALLSYMS, here, error);
	}
	return in_copy ? read_symbols(kernel, copy, in_copy, error) : 0;
}

const struct kernel_symbol *perf_kernel_new_symbol(struct perf_kernel *kernel, uint64_t address)
{
	size_t count = count_at_most(kernel->symbols.items, kernel->symbols.count,
				     sizeof(struct perf_kernel_symbol), address);
	struct perf_kernel_symbol *found = count ? &kernel->symbols.items[count - 1] : NULL;

	if (!found || found->given || address >= found->symbol.end)
		return NULL;
	found->given = true;
	return &found->symbol;
}

void perf_kernel_free(struct perf_kernel *kernel)
{
	free(kernel->modules.items);
	free(kernel->symbols.items);
	arena_free(&kernel->arena);
	buffer_free(&kernel->text);
}
