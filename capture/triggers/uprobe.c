/* Finds where in a file a function, or a place given by number, is. */
#include "capture/runtimes/runtime.h"
#include "capture/triggers/arguments.h"
#include "capture/triggers/binary.h"
#include "capture/triggers/probes.h"
#include "capture/triggers/return_safety.h"
#include "formats/elf/frame_table.h"

#include <ctype.h>
#include <inttypes.h>

#define RESOLVER_SIZE_LIMIT (4 * KIB)

struct placer {
	struct trigger *trigger;
	struct binary binary;
	struct frame_table frames;
	const struct options *options;
};

static void placer_close(struct placer *placer)
{
	frame_table_close(&placer->frames);
	binary_close(&placer->binary);
}

static bool starts_function(const struct placer *placer, uint64_t address)
{
	struct fde fde;

	return frame_table_find(&placer->frames, address, &fde) && fde.start == address;
}

/* Past a function's first instruction its arguments may be anywhere. */
static int add_address(struct placer *placer, uint64_t address, bool is_entry,
		       struct unspool_error *error)
{
	struct probe_site site = {.offset = binary_offset(&placer->binary, address, PF_X)};
	struct probe_place place;

	if (!site.offset)
		return fail(error, "%#" PRIx64 " is not in the code of %s", address,
			    placer->binary.path);
	if (placer->trigger->is_timed && !is_entry)
		return fail(error, "--returns needs the start of a function; leave out the offset");
	if (placer->trigger->is_timed)
		TRY(check_returns_of(&placer->binary, address, placer->options, error));
	if (is_entry && !starts_function(placer, address) &&
	    runtimes_place_probe(&placer->binary, address, &place)) {
		site.offset += place.address - address;
		site.wire = place.arguments;
		placer->trigger->caveat = place.caveat ?: placer->trigger->caveat;
	} else if (is_entry) {
		site.wire = arguments_of_function(placer->binary.image.machine);
	}
	return binary_add_site(&placer->binary, placer->trigger, site, error);
}

/*
 * An IFUNC's symbol is code that picks an implementation. It can't be trusted to run here, so every
 * function whose address it takes is probed.
 */
static int add_implementations(struct placer *placer, const GElf_Sym *resolver,
			       struct unspool_error *error)
{
	const struct elf_image *image = &placer->binary.image;
	struct address_scan scan = {.is_fixed = image->header.e_type == ET_EXEC};
	const struct host_arch *arch = host_arch_of(image->machine);
	struct cursor dynamic = elf_image_dynamic(image);
	bool found = false;

	elf_image_next_dynamic(image, &dynamic, DT_PLTGOT, &scan.got);
	for (uint64_t i = 0; arch->address_taken && i < MIN(resolver->st_size, RESOLVER_SIZE_LIMIT);
	     i++) {
		uint64_t at = resolver->st_value + i;
		uint64_t address = arch->address_taken(&scan, elf_image_at(image, at), at);

		if (!starts_function(placer, address))
			continue;
		TRY(add_address(placer, address, true, error));
		found = true;
	}
	return found ? 0
		     : fail(error,
			    "it is an IFUNC whose implementations cannot be found; probe one "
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
		int type = GELF_ST_TYPE(symbol.st_info);

		if (type == STT_OBJECT || type == STT_TLS)
			continue;
		if (offset &&
		    (type == STT_GNU_IFUNC || (symbol.st_size && offset >= symbol.st_size)))
			return fail(error, "the offset is not within the function");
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
	size_t before = placer->trigger->sites.count;

	TRY(add_found(placer, search, offset, error));
	search.is_loose = true;
	return placer->trigger->sites.count > before ? 0 : add_found(placer, search, offset, error);
}

static int add_symbol(struct placer *placer, char *name, struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary debug = {0};
	struct trigger *trigger = placer->trigger;
	char *plus = strrchr(name, '+');
	uint64_t offset = 0;

	if (plus && parse_number(plus + 1, &offset))
		*plus = 0;
	trigger->is_pattern = strpbrk(name, "*?") && !strchr(name, '(');
	TRY(add_matches(placer, &placer->binary, name, offset, error));
	if ((trigger->is_pattern || !trigger->sites.count) &&
	    binary_find_debug_file(&placer->binary, &debug))
		TRY(add_matches(placer, &debug, name, offset, error));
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
	const GElf_Phdr *segment = elf_image_code_segment(&placer->binary.image, number, 1);
	uint64_t address = segment ? number - segment->p_offset + segment->p_vaddr : number;
	struct fde fde;

	if (!starts_function(placer, address) && starts_function(placer, number))
		address = number;
	return add_address(
		placer, address,
		!frame_table_find(&placer->frames, address, &fde) || fde.start == address, error);
}

/* A path can hold colons, and so can a demangled name, but there the first come as a pair. */
static char *split_symbol(char *text)
{
	const char *end = strstr(text, "::") ?: strstr(text, "[abi:") ?: text + strlen(text);
	char *colon = memrchr(text, ':', (size_t)(end - text));

	if (!colon)
		return NULL;
	*colon = 0;
	return colon + 1;
}

int probe_function(struct trigger *trigger, char *text, const struct options *options,
		   struct unspool_error *error)
{
	CLEANUP(placer_close) struct placer placer = {.trigger = trigger, .options = options};
	uint64_t number;

	char *symbol = split_symbol(text);

	if (!symbol)
		return fail_usage(error, "give the file before the function, as in uprobe:PATH:%s",
				  text);
	TRY(binary_find(&placer.binary, text, options, error));
	if (trigger->is_timed)
		TRY(check_returns_in(&placer.binary, options, error));
	TRY(frame_table_open_eh(&placer.frames, &placer.binary.image, error));
	return parse_number(symbol, &number) ? add_number(&placer, number, error)
					     : add_symbol(&placer, symbol, error);
}
