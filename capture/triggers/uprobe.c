/* Finds where in a file a function, or a place given by number, is. */
#include "capture/arch/arch.h"
#include "capture/runtimes/runtime.h"
#include "capture/triggers/binary.h"

#include <ctype.h>
#include <inttypes.h>

struct placer {
	struct trigger *trigger;
	struct binary binary;
	struct code_file code;
	const char *match; /* of the symbol at hand, if it is a pattern that found it */
	size_t found;	   /* places, even if they were known or had to be left out */
};

static void placer_close(struct placer *placer)
{
	code_close(&placer->code);
	binary_close(&placer->binary);
}

static bool starts_frame_entry(const struct placer *placer, uint64_t address)
{
	struct fde fde;

	return frame_table_find(&placer->code.frames, address, &fde) && fde.start == address;
}

/* Kernels refuse vector instructions, or get them wrong. The one after has the same arguments. */
static uint64_t past_vector_instructions(const struct code_file *code, uint64_t entry)
{
	const struct extent function = code_function_at(code, entry);
	struct decoded next = code_decode(code, entry);

	while (next.only_uses_vectors)
		next = code_decode(code, decoded_end(&next));

	const uint64_t later = next.address;

	for (uint64_t at = later; later != entry && at < function.end; at += next.size) {
		next = code_decode(code, at);
		if (next.target >= entry && next.target <= later)
			return entry;
	}
	return extent_holds(function, later) ? later : entry;
}

static void describe_entry(struct placer *placer, struct probe_site *site)
{
	struct probe_place place;

	site->function = site->address;
	site->is_in_task = !starts_frame_entry(placer, site->function) &&
			   runtimes_place_probe(&placer->binary, site->function, &place);
	if (site->is_in_task) {
		site->address = place.address;
		site->has_frame = place.address != site->function;
		site->wire = place.arguments;
		placer->trigger->caveat = place.caveat ?: placer->trigger->caveat;
	} else {
		site->is_undescribed = !starts_frame_entry(placer, site->function);
		site->address = past_vector_instructions(&placer->code, site->function);
		site->wire = arguments_of_function(placer->binary.image.machine);
	}
}

/* Past a function's first instruction its arguments may be anywhere. */
static int add_address(struct placer *placer, uint64_t address, bool is_entry,
		       struct unspool_error *error)
{
	struct trigger *trigger = placer->trigger;
	struct probe_site site = {.address = address};

	if (!binary_offset(&placer->binary, address, PF_X))
		return placer->match ? 0
				     : fail(error, "%#" PRIx64 " is not in the code of %s", address,
					    placer->binary.path);
	if (trigger->is_timed && !is_entry)
		return fail(error, "--returns needs the start of a function; leave out the offset");
	if (is_entry)
		describe_entry(placer, &site);
	site.offset = binary_offset(&placer->binary, site.address, PF_X);
	placer->found++;
	if (code_decode(&placer->code, site.address).is_harmful) {
		trigger->caveat =
			"left out a function whose first instruction the kernel cannot probe";
		return placer->match ? 0 : fail_unprobeable(error, site.offset);
	}

	int is_new = binary_add_site(&placer->binary, trigger, site, error);

	if (is_new <= 0 || !placer->match)
		return is_new;

	char **match = &trigger->sites.items[trigger->sites.count - 1].match;

	*match = strdup(placer->match);
	return *match ? 0 : fail_memory(error);
}

/* A probe is written over the byte that it names, so within an instruction it would change that. */
static int check_boundary(const struct placer *placer, uint64_t known, uint64_t address,
			  struct unspool_error *error)
{
	uint64_t start = address - 1;

	if (placer->binary.image.machine->thumb_bit ||
	    !binary_offset(&placer->binary, address, PF_X) ||
	    code_starts_instruction(&placer->code, known, address))
		return 0;
	while (address - start < 16 && !code_starts_instruction(&placer->code, known, start))
		start--;
	if (address - start == 16)
		return fail(error,
			    "no instruction starts at %#" PRIx64 "; objdump -d shows those that do",
			    address);
	return fail(error,
		    "%#" PRIx64 " is inside the instruction at %#" PRIx64
		    ", which a probe there would change; give an offset that is %" PRIu64 " less",
		    address, start, address - start);
}

/* An IFUNC's symbol is code that picks an implementation, and each that it might pick is probed. */
static int add_implementations(struct placer *placer, const GElf_Sym *resolver,
			       struct unspool_error *error)
{
	AUTO_FREE address_list functions = {0};

	TRY(code_implementations(
		&placer->code,
		(struct extent){resolver->st_value, resolver->st_value + resolver->st_size},
		&functions, error));
	vector_for_each (address, &functions)
		TRY(add_address(placer, *address, true, error));
	if (functions.count || placer->match)
		return 0;
	return fail(error, "it is an IFUNC whose implementations cannot be found; probe one "
			   "by its own name or offset");
}

static bool parse_number(const char *text, uint64_t *number)
{
	char *end;

	*number = strtoull(text, &end, 0);
	return isdigit((unsigned char)*text) && !*end;
}

static int add_found(struct placer *placer, struct symbol_search search, uint64_t offset,
		     struct unspool_error *error)
{
	for (GElf_Sym symbol; symbol_search_next(&search, &symbol);) {
		CLEANUP(buffer_free) struct buffer match = {0};
		int type = GELF_ST_TYPE(symbol.st_info);

		if (type == STT_OBJECT || type == STT_TLS)
			continue;
		if (offset &&
		    (type == STT_GNU_IFUNC || (symbol.st_size && offset >= symbol.st_size)))
			return fail(error, "the offset is not within the function");
		if (offset)
			TRY(check_boundary(placer, symbol.st_value, symbol.st_value + offset,
					   error));
		if (symbol_search_match(&search, &match) && offset)
			buffer_printf(&match, "+%" PRIu64, offset);
		placer->match = match.size ? buffer_text(&match) : NULL;
		placer->trigger->is_pattern |= placer->match != NULL;
		TRY(type == STT_GNU_IFUNC
			    ? add_implementations(placer, &symbol, error)
			    : add_address(placer, symbol.st_value + offset, !offset, error));
	}
	return 0;
}

/* Demangling every symbol is slow, so that waits until the name has been tried as it is. */
static int add_matches(struct placer *placer, const struct binary *symbols, const char *name,
		       uint64_t offset, struct unspool_error *error)
{
	struct symbol_search search = {.binary = symbols, .name = name};
	size_t before = placer->found;

	TRY(add_found(placer, search, offset, error));
	search.is_loose = true;
	return placer->found > before ? 0 : add_found(placer, search, offset, error);
}

static int add_symbol(struct placer *placer, char *name, struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary debug = {0};
	struct trigger *trigger = placer->trigger;
	char *plus = strrchr(name, '+');
	uint64_t offset = 0;

	if (plus && parse_number(plus + 1, &offset))
		*plus = 0;
	TRY(add_matches(placer, &placer->binary, name, offset, error));
	if ((trigger->is_pattern || !trigger->sites.count) &&
	    binary_find_debug_file(&placer->binary, &debug))
		TRY(add_matches(placer, &debug, name, offset, error));
	if (!trigger->sites.count && placer->found)
		return fail(error,
			    "the kernel cannot probe the first instruction of any such function");
	if (!trigger->sites.count)
		return fail(
			error,
			"%s defines no function %s; give a name as nm or nm -C shows it, in the "
			"file that defines it, or an offset if that is stripped",
			placer->binary.path, name);
	return 0;
}

/* It is a file offset, unless only as an address is it in the code or at a function's start. */
static int add_number(struct placer *placer, uint64_t number, struct unspool_error *error)
{
	uint64_t address = binary_address(&placer->binary, number) ?: number;

	if (!starts_frame_entry(placer, address) && starts_frame_entry(placer, number))
		address = number;

	const struct extent function = code_function_at(&placer->code, address);

	TRY(check_boundary(placer, 0, address, error));
	return add_address(placer, address, !function.end || function.start == address, error);
}

/* A path can hold colons, and so can a demangled name, but there the first come as a pair. */
const char *function_of_event(const char *text)
{
	const char *end = strstr(text, "::") ?: strstr(text, "[abi:") ?: text + strlen(text);
	const char *colon = memrchr(text, ':', (size_t)(end - text));

	return colon ? colon + 1 : NULL;
}

int probe_function(struct trigger *trigger, char *text, const struct options *options,
		   struct unspool_error *error)
{
	CLEANUP(placer_close) struct placer placer = {.trigger = trigger};
	char *symbol = (char *)function_of_event(text);
	uint64_t number;

	if (!symbol)
		return fail_usage(error, "give the file before the function, as in uprobe:PATH:%s",
				  text);
	symbol[-1] = 0;
	TRY(binary_find(&placer.binary, text, options, error));
	TRY(binary_open_code(&placer.binary, &placer.code, error));
	return parse_number(symbol, &number) ? add_number(&placer, number, error)
					     : add_symbol(&placer, symbol, error);
}
