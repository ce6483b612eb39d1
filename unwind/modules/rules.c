#include "unwind/modules/rules.h"

#include "unwind/cfi/interpreter.h"

/* Start-up code is a few instructions; this bounds it where no symbol or FDE does. */
#define ENTRY_CODE_LIMIT 128

static bool has_trampoline_at(const struct module *module, uint64_t address)
{
	const struct arch *arch = module->arch;
	struct cursor code = elf_image_at(&module->files.binary.image, address);
	const uint8_t *bytes = cursor_take(&code, arch->trampoline_size);

	return bytes && memcmp(bytes, arch->trampoline, arch->trampoline_size) == 0;
}

/* A handler "returns" to the trampoline's first instruction, although nothing there called it. */
static bool in_trampoline(const struct module *module, struct place place)
{
	return has_trampoline_at(module, place.address) ||
	       (place.exact && has_trampoline_at(module, place.address - module->arch->trampoline_last));
}

static bool needs_libraries(const struct elf_image *image)
{
	const Elf64_Phdr *segment = elf_image_segment(image, PT_DYNAMIC);
	struct cursor entries = segment ? elf_image_at(image, segment->p_vaddr) : cursor_over(NULL, 0);

	for (uint64_t tag; (tag = cursor_u64(&entries)) != DT_NULL; cursor_u64(&entries))
		if (tag == DT_NEEDED)
			return true;
	return false;
}

/* ld.so's own _start has no CFI. A library's entry point means nothing. */
static bool in_entry_code(const struct module *module, uint64_t address)
{
	const struct elf_image *image = &module->files.binary.image;
	uint64_t entry = image->header.e_entry;

	return entry && address - entry < ENTRY_CODE_LIMIT &&
	       frame_table_rank(&module->eh_frame, entry - 1) == frame_table_rank(&module->eh_frame, address) &&
	       (elf_image_segment(image, PT_INTERP) || !needs_libraries(image));
}

static int load_debug_frames(struct module *module, struct unspool_error *error)
{
	const struct object *holders[] = {&module->files.binary, &module->files.debug, &module->minidebug};

	for (size_t i = 0; !module->has_debug_frames && i < ARRAY_SIZE(holders); i++) {
		frame_table_close(&module->debug_frames[i]);
		TRY(frame_table_open_debug(&module->debug_frames[i], &holders[i]->image, error));
	}
	module->has_debug_frames = true;
	return 0;
}

/* Sets *table to the one that has an FDE for the address, or to NULL. */
static int find_fde(struct module *module, uint64_t address, const struct frame_table **table, struct fde *fde, struct unspool_error *error)
{
	*table = &module->eh_frame;
	if (frame_table_find(*table, address, fde))
		return 0;
	TRY(load_debug_frames(module, error));
	for (size_t i = 0; i < ARRAY_SIZE(module->debug_frames); i++) {
		*table = &module->debug_frames[i];
		if (frame_table_find(*table, address, fde))
			return 0;
	}
	*table = NULL;
	return 0;
}

static int work_out(struct module *module, struct place place, const struct rule **rule, struct unspool_error *error)
{
	uint64_t address = place_instruction(place);
	const struct frame_table *table;
	struct fde fde;
	struct row row;

	TRY(find_fde(module, address, &table, &fde, error));
	if (table && !cfi_row_at(table, &fde, address, &row)) {
		*rule = rule_ending(UNSPOOL_STOP_BAD_RULE);
	} else if (table) {
		*rule = rule_from_row(&module->rules.arena, &row, UNSPOOL_METHOD_CFI);
	} else if (in_trampoline(module, place)) {
		row_in_trampoline(module->arch, &row);
		*rule = rule_from_row(&module->rules.arena, &row, UNSPOOL_METHOD_SIGNAL);
	} else {
		*rule = rule_ending(in_entry_code(module, address) ? UNSPOOL_STOP_ROOT : UNSPOOL_STOP_NO_RULE);
	}
	return *rule && table_put(&module->rules.results, place_key(place), *rule) ? 0 : fail_memory(error);
}

int module_rule(struct module *module, struct place place, const struct rule **rule, struct unspool_error *error)
{
	pthread_mutex_lock(&module->rules.lock);
	*rule = table_get(&module->rules.results, place_key(place));

	int status = *rule ? 0 : work_out(module, place, rule, error);

	pthread_mutex_unlock(&module->rules.lock);
	return status;
}
