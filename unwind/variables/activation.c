#include "unwind/variables/activation.h"

/* A function's cold part can lie below it, but is never listed first. */
uint64_t function_entry(Dwarf_Die *function)
{
	Dwarf_Addr base, start = 0, end;

	if (libdw.dwarf_entrypc(function, &start) != 0)
		libdw.dwarf_ranges(function, 0, &base, &start, &end);
	return start;
}

static struct libdw_file *file_of(struct inspector *inspector, const struct module *module)
{
	struct libdw_file *file = table_get(&inspector->files, (uintptr_t)module);
	struct unspool_error error;

	if (file)
		return file;
	if (libdw_file_new(module, &file, &error) < 0) {
		inspector->failure = error;
		return NULL;
	}
	if (table_put(&inspector->files, (uintptr_t)module, file))
		return file;
	libdw_file_free(file);
	(void)fail_memory(&inspector->failure);
	return NULL;
}

bool activation_find(struct inspector *inspector, size_t index, struct activation *activation)
{
	if (index >= inspector->thread.frames.count)
		return false;

	const struct live_frame *frame = &inspector->thread.frames.items[index];
	struct unspool_error error;
	struct whereabouts where;
	Dwarf_Die unit;

	if (space_locate(inspector->thread.space,
			 (struct place){frame->found.pc, frame->found.exact}, &where, &error) < 0 ||
	    !where.module || !where.module->has_dwarf ||
	    where.module->machine != inspector->thread.machine)
		return false;
	where.place.address -= where.module->dwarf_shift;
	*activation = (struct activation){.inspector = inspector,
					  .index = index,
					  .frame = frame,
					  .module = where.module,
					  .file = file_of(inspector, where.module),
					  .pc = place_instruction(where.place),
					  .bias = frame->found.pc - where.place.address};
	if (!activation->file ||
	    libdw_file_function(activation->file, activation->pc, &activation->function,
				&inspector->failure) <= 0)
		return false;
	activation->entry = function_entry(&activation->function);
	activation->language =
		libdw.dwarf_srclang(libdw.dwarf_diecu(&activation->function, &unit, NULL, NULL));
	return true;
}

bool activation_is_clone(const struct activation *activation)
{
	static const char *const marks[] = {".isra", ".constprop", ".part", ".specialized",
					    ".argprom"};
	const struct module *module = activation->module;
	struct symbol symbol;

	if (!symtab_find(module->symtab, activation->entry + module->dwarf_shift, &symbol))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (strstr(symbol.name, marks[i]))
			return true;
	return false;
}

void inspector_forget(struct inspector *inspector)
{
	table_for_each (slot, &inspector->files)
		libdw_file_free(slot->pointer);
	table_free(&inspector->files);
	table_free(&inspector->type_names);
	table_free(&inspector->searches);
	arena_free(&inspector->type_arena);
}
