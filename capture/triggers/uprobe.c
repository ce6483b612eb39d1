/* Finds where in a file a function, or a place given by number, is. */
#include "capture/runtimes/go/probe.h"
#include "capture/system/host.h"
#include "capture/triggers/arguments.h"
#include "capture/triggers/binary.h"
#include "capture/triggers/probes.h"
#include "formats/elf/frame_table.h"

#include <ctype.h>
#include <inttypes.h>

#define RESOLVER_SIZE_LIMIT (4 * KIB)

struct finder {
	struct trigger *trigger;
	struct binary binary;
	struct frame_table frames;
	struct go_program go;
};

static void finder_close(struct finder *finder)
{
	frame_table_close(&finder->frames);
	binary_close(&finder->binary);
}

static bool starts_function(const struct finder *finder, uint64_t address)
{
	struct fde fde;

	return frame_table_find(&finder->frames, address, &fde) && fde.start == address;
}

/* Past a function's first instruction its arguments may be anywhere. */
static int add_address(struct finder *finder, uint64_t address, bool is_entry,
		       struct unspool_error *error)
{
	struct probe_site site = {.offset = binary_offset(&finder->binary, address, PF_X)};

	if (!site.offset)
		return fail(error, "%#" PRIx64 " is not in the code of %s", address,
			    finder->binary.path);
	/* Go writes no .eh_frame, so what that describes is C. */
	if (is_entry && go_may_own(&finder->go, address) && !starts_function(finder, address)) {
		struct go_place place = go_place_for(&finder->go, address);

		site.offset += place.address - address;
		site.wire = place.arguments;
		finder->trigger->caveat = place.caveat ?: finder->trigger->caveat;
	} else if (is_entry) {
		site.wire = arguments_of_function();
	}
	return binary_add_site(&finder->binary, finder->trigger, site, error);
}

/* What "lea X(%rip), R" or "mov $X, R" at these bytes would load, or 0. */
static uint64_t x86_64_loaded(struct cursor code, uint64_t address, bool is_fixed)
{
	uint8_t first = cursor_u8(&code);

	if (is_fixed && (first & 0xf8) == 0xb8)
		return cursor_u32(&code);
	if ((first & 0xfb) != 0x48 || cursor_u8(&code) != 0x8d || (cursor_u8(&code) & 0xc7) != 5)
		return 0;
	return address + 7 + (uint64_t)(int32_t)cursor_u32(&code);
}

/* Likewise for adr, and for the add that completes an adrp, whose result is kept in pages. */
static uint64_t aarch64_loaded(struct cursor code, uint64_t address, uint64_t pages[static 32])
{
	uint32_t word = address % 4 ? 0 : cursor_u32(&code);
	uint64_t distance = (uint64_t)((int32_t)(word << 8) >> 13) << 2 | (word >> 29 & 3);

	if ((word & 0x9f000000) == 0x10000000)
		return address + distance;
	if ((word & 0x9f000000) == 0x90000000)
		pages[word & 31] = (address & ~UINT64_C(0xfff)) + (distance << 12);
	return (word & 0xffc00000) == 0x91000000 ? pages[word >> 5 & 31] + (word >> 10 & 0xfff) : 0;
}

/*
 * An IFUNC's symbol is code that picks an implementation. It can't be trusted to run here, so every
 * function whose address it takes is probed.
 */
static int add_implementations(struct finder *finder, const Elf64_Sym *resolver,
			       struct unspool_error *error)
{
	const struct elf_image *image = &finder->binary.image;
	uint64_t pages[32] = {0};
	bool found = false;

	for (uint64_t i = 0; i < MIN(resolver->st_size, RESOLVER_SIZE_LIMIT); i++) {
		uint64_t at = resolver->st_value + i;
		struct cursor code = elf_image_at(image, at);
		uint64_t address =
			HOST_MACHINE == EM_X86_64
				? x86_64_loaded(code, at, image->header.e_type == ET_EXEC)
				: aarch64_loaded(code, at, pages);

		if (!starts_function(finder, address))
			continue;
		TRY(add_address(finder, address, true, error));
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

static int add_symbol(struct finder *finder, char *name, struct unspool_error *error)
{
	struct symbol_search search = {.binary = &finder->binary, .name = name};
	char *plus = strrchr(name, '+');
	uint64_t offset = 0;

	if (plus && parse_number(plus + 1, &offset))
		*plus = 0;
	for (Elf64_Sym symbol; symbol_search_next(&search, &symbol);) {
		int type = ELF64_ST_TYPE(symbol.st_info);

		if (type == STT_OBJECT || type == STT_TLS)
			continue;
		if (offset &&
		    (type == STT_GNU_IFUNC || (symbol.st_size && offset >= symbol.st_size)))
			return fail(error, "the offset is not within the function");
		TRY(type == STT_GNU_IFUNC
			    ? add_implementations(finder, &symbol, error)
			    : add_address(finder, symbol.st_value + offset, !offset, error));
	}
	if (!finder->trigger->sites.count)
		return fail(
			error,
			"%s defines no function %s; give a name as nm shows it, in the file that "
			"defines it, or an offset if that is stripped",
			finder->binary.path, name);
	return 0;
}

/* It is a file offset, unless only as an address is it in the code or at a function's start. */
static int add_number(struct finder *finder, uint64_t number, struct unspool_error *error)
{
	const Elf64_Phdr *segment = elf_image_code_segment(&finder->binary.image, number, 1);
	uint64_t address = segment ? number - segment->p_offset + segment->p_vaddr : number;
	struct fde fde;

	if (!starts_function(finder, address) && starts_function(finder, number))
		address = number;
	return add_address(
		finder, address,
		!frame_table_find(&finder->frames, address, &fde) || fde.start == address, error);
}

int probe_function(struct trigger *trigger, char *text, const struct options *options,
		   struct unspool_error *error)
{
	CLEANUP(finder_close) struct finder finder = {.trigger = trigger};
	uint64_t number;

	if (strstr(text, "::"))
		return fail_usage(error,
				  "give a C++ or Rust function's mangled name, as nm shows it");

	char *symbol = split_last_field(text);

	TRY(binary_find(&finder.binary, text, options, error));
	TRY(frame_table_open_eh(&finder.frames, &finder.binary.image, error));
	finder.go = go_program_of(&finder.binary);
	return parse_number(symbol, &number) ? add_number(&finder, number, error)
					     : add_symbol(&finder, symbol, error);
}
