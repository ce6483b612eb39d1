#include "capture/sequence/kernel_names.h"

#include "capture/system/host.h"

#define ADDRESS_LIMIT 100000
/* Removing a module and loading another takes longer, as each waits for a grace period. */
#define MODULES_INTERVAL_NS (20 * NS_PER_MS)

static int read_modules(module_ranges *modules, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	TRY(proc_read(&text, error, "/proc/modules"));
	for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (start)
			TRY_ALLOC(vector_push(modules,
					      (struct module_range){
						      start, start + strtoull(line, NULL, 10),
						      hash_text(0, name)}),
				  error);
	}
	return 0;
}

/* Adds those of the first list that the second lacks. False if memory ran out. */
static bool add_difference(module_ranges *to, const module_ranges *some,
			   const module_ranges *others)
{
	vector_for_each (module, some) {
		bool shared = false;

		vector_for_each (other, others)
			shared |= !memcmp(module, other, sizeof(*module));
		if (!shared && !vector_push(to, *module))
			return false;
	}
	return true;
}

static int check_modules(struct kernel_names *names, struct unspool_error *error)
{
	AUTO_FREE module_ranges earlier = names->modules;
	bool had_changed = names->changed.count, is_first = !names->modules_read_ns;

	names->modules = (module_ranges){0};
	names->changed.count = 0;
	names->modules_read_ns = host_now();
	TRY(read_modules(&names->modules, error));
	if (is_first)
		return 0;
	if (earlier.count != names->modules.count ||
	    (earlier.count && memcmp(earlier.items, names->modules.items,
				     earlier.count * sizeof(*earlier.items)) != 0))
		if (!add_difference(&names->changed, &earlier, &names->modules) ||
		    !add_difference(&names->changed, &names->modules, &earlier))
			return fail_memory(error);
	if (had_changed || names->changed.count)
		table_free(&names->passing);
	if (names->changed.count && names->backend->kallsyms)
		TRY(kallsyms_load(names->backend->kallsyms, error));
	return 0;
}

int kernel_names_advance(struct kernel_names *names, struct unspool_error *error)
{
	names->advanced_ns = host_now();
	if (names->fixed.count > ADDRESS_LIMIT)
		table_free(&names->fixed);
	if (names->passing.count > ADDRESS_LIMIT)
		table_free(&names->passing);
	if (names->announced.sorted.count > ADDRESS_LIMIT) {
		kernel_symbols_free(&names->announced);
		names->announced = (struct kernel_symbols){0};
	}
	return names->modules_read_ns ? 0 : check_modules(names, error);
}

int kernel_names_follow(struct kernel_names *names, const struct kernel_symbol *symbol,
			struct unspool_error *error)
{
	table_free(&names->passing);
	return kernel_symbols_add(&names->announced, symbol) ? 0 : fail_memory(error);
}

static bool is_in_changed_module(const struct kernel_names *names, uint64_t address)
{
	vector_for_each (module, &names->changed)
		if (module->start <= address && address < module->end)
			return true;
	return false;
}

/* Whether the code that is there now came only after the sample. */
static bool is_about_to_change(const struct kernel_names *names, uint64_t address)
{
	const struct event *event;

	for (size_t i = 0; (event = sideband_peek(names->sideband, i)); i++)
		if (event->kind == EVENT_KERNEL_SYMBOL && *event->symbol.name &&
		    event->symbol.start <= address && address < event->symbol.end)
			return true;
	return false;
}

/* Where there is no name, the symbol says so, in case an earlier one is still believed. */
static struct kernel_symbol find_symbol(struct kernel_names *names, uint64_t address)
{
	const struct known_symbol *announced =
		kernel_symbols_find(&names->announced, (struct unspool_words){&address, 1}, 0);
	const struct kernel_symbol nameless = {address, address + 1, "", "?"};
	struct kernel_symbol symbol;

	if (announced && *announced->symbol.name)
		return announced->symbol;
	if (!names->backend->source->find_kernel_symbol(names->backend->source, address, &symbol))
		return nameless;
	/* Depending on the kernel, BPF programs have that for a module, or none. */
	if (!strcmp(symbol.module, "bpf") || starts_with(symbol.name, "bpf_prog_")) {
		symbol.module = "bpf";
		return announced || is_about_to_change(names, address) ? nameless : symbol;
	}
	return is_in_changed_module(names, address) ? nameless : symbol;
}

static int state_address(struct kernel_names *names, uint64_t address, struct spool_writer *writer,
			 struct unspool_error *error)
{
	/* Once for each run of samples at most, and only if one of them may be in a module. */
	if (names->advanced_ns >= names->modules_read_ns + MODULES_INTERVAL_NS &&
	    table_get_number(&names->passing, address))
		TRY(check_modules(names, error));
	if (table_get_number(&names->passing, address))
		return 0;

	struct event event = {.kind = EVENT_KERNEL_SYMBOL, .symbol = find_symbol(names, address)};

	if (*event.symbol.module && names->advanced_ns > names->modules_read_ns) {
		TRY(check_modules(names, error));
		event.symbol = find_symbol(names, address);
	}
	TRY_ALLOC(table_put_number(*event.symbol.module ? &names->passing : &names->fixed, address,
				   1),
		  error);
	return spool_writer_add(writer, &event, error);
}

int kernel_names_state(struct kernel_names *names, const struct unspool_sample *sample,
		       struct spool_writer *writer, struct unspool_error *error)
{
	for (size_t i = 0; i < sample->kernel_chain.count; i++) {
		uint64_t address = chain_lookup_address(sample->kernel_chain, i);

		if (!table_get_number(&names->fixed, address))
			TRY(state_address(names, address, writer, error));
	}
	return 0;
}

void kernel_names_close(struct kernel_names *names)
{
	table_free(&names->fixed);
	table_free(&names->passing);
	kernel_symbols_free(&names->announced);
	free(names->modules.items);
	free(names->changed.items);
}
