/* Finds the sites of a statically defined probe in a file's .note.stapsdt. */
#include "capture/triggers/arguments.h"
#include "capture/triggers/binary.h"
#include "capture/triggers/parsers.h"
#include "capture/triggers/semaphore.h"
#include "formats/elf/image.h"

#define NT_STAPSDT 3

struct note {
	const struct binary *binary;
	uint64_t address, semaphore;
	const char *provider, *name, *operands;
};

/* A note gives .stapsdt.base's address as linked, to show whether the file has been moved since. */
static void read_description(struct note *note, struct cursor description)
{
	const struct elf_section *base = elf_image_section(&note->binary->image, ".stapsdt.base");
	size_t word = note->binary->image.word_size;
	uint64_t address = cursor_uint(&description, word),
		 linked_base = cursor_uint(&description, word);
	uint64_t semaphore = cursor_uint(&description, word);
	uint64_t moved = base && linked_base ? base->header.sh_addr - linked_base : 0;

	note->address = address + moved;
	note->semaphore = semaphore ? semaphore + moved : 0;
	note->provider = cursor_string(&description);
	note->name = cursor_string(&description);
	note->operands = cursor_string(&description);
}

static bool next_note(struct cursor *notes, struct note *note)
{
	for (struct elf_note next; elf_take_note(notes, 4, &next);) {
		if (next.type == NT_STAPSDT) {
			read_description(note, next.content);
			return true;
		}
	}
	return false;
}

/* A name that several files of the program define locally says nothing of which is meant. */
static bool find_distance(void *context, const char *name, int64_t *distance)
{
	const struct note *note = context;
	struct symbol_search search = {.binary = note->binary, .name = name};
	GElf_Sym first, other;

	if (!symbol_search_next(&search, &first))
		return false;
	while (symbol_search_next(&search, &other))
		if (other.st_value != first.st_value)
			return false;
	*distance = (int64_t)(first.st_value - note->address);
	return true;
}

static int add_note(struct trigger *trigger, struct note *note, struct unspool_error *error)
{
	struct probe_site site = {
		.offset = binary_offset(note->binary, note->address, PF_X),
		.semaphore =
			note->semaphore ? binary_offset(note->binary, note->semaphore, PF_W) : 0,
		.wire = arguments_of_usdt(note->binary->image.machine, note->operands,
					  find_distance, note),
	};

	if (!site.offset) /* the linker dropped its function */
		return 0;
	if (note->semaphore && !site.semaphore)
		return fail(error, "its semaphore is not in the data of %s", note->binary->path);
	TRY(binary_add_site(note->binary, trigger, site, error));
	return note->semaphore ? semaphore_watch(note->binary, trigger, note->semaphore, error) : 0;
}

int probe_usdt(struct trigger *trigger, char *text, const struct options *options,
	       struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary binary = {0};
	const char *name = split_last_field(text), *provider = split_last_field(text);
	struct note note = {.binary = &binary};

	TRY(binary_find(&binary, text, options, error));

	const struct elf_section *section = elf_image_section(&binary.image, ".note.stapsdt");

	if (!section)
		return fail(error, "%s has no USDT probes", binary.path);
	for (struct cursor notes = cursor_over(section->data, section->header.sh_size);
	     next_note(&notes, &note);)
		if (!strcmp(note.provider, provider) && !strcmp(note.name, name))
			TRY(add_note(trigger, &note, error));
	if (!trigger->sites.count)
		return fail(error, "%s has no such probe; readelf -n lists those that it has",
			    binary.path);
	return 0;
}
