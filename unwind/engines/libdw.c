/*
 * libdwfl's unwinder, started afresh at each frame. Between its steps we can strip signatures and
 * keep registers that it forgets, and one Dwfl for each module then serves every process. No thread
 * shares one.
 */
#include "formats/elf/compose.h"
#include "unwind/engines/engine.h"

#include <elfutils/libdwfl.h>

/* Fills an empty buffer with an ELF file of nothing but a module's .eh_frame and .debug_frame. */
static int frames_elf_make(const struct module *module, struct buffer *out,
			   struct unspool_error *error)
{
	const struct object *views[] = {&module->files.binary, &module->files.debug,
					&module->minidebug};
	const struct frame_table *eh_frame = &module->cfi.eh_frame;
	CLEANUP(frame_table_close) struct frame_table debug_frame = {0};

	for (size_t i = 0; i < ARRAY_SIZE(views) && !cursor_left(&debug_frame.section); i++) {
		/* libdw has one bias for all of a file's sections. */
		if (views[i]->image.shift)
			continue;
		frame_table_close(&debug_frame);
		TRY(frame_table_open_debug(&debug_frame, &views[i]->image, error));
	}

	const struct composed_section sections[] = {
		{".eh_frame", eh_frame->section, eh_frame->address},
		{".debug_frame", debug_frame.section, 0}};

	return elf_compose(module->machine, sections, ARRAY_SIZE(sections), out, error);
}

#define THREAD_ID 1

/* Headers before 0.188 lack it. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
int dwfl_frame_reg(Dwfl_Frame *state, unsigned regno, Dwarf_Word *val);

/* clang-format off */
#define FUNCTIONS(F) \
	F(dwarf_cfi_addrframe) F(dwarf_frame_info) F(dwarf_frame_register) \
	F(dwfl_attach_state) F(dwfl_begin) F(dwfl_end) F(dwfl_errmsg) F(dwfl_frame_pc) \
	F(dwfl_frame_reg) F(dwfl_getthread_frames) F(dwfl_module_dwarf_cfi) \
	F(dwfl_module_eh_cfi) F(dwfl_module_info) F(dwfl_report_end) F(dwfl_report_module) \
	F(dwfl_thread_state_register_pc) F(dwfl_thread_state_registers)
/* clang-format on */

LOADED_LIBRARY(dw, "libdw.so.1", FUNCTIONS);

struct view {
	struct buffer elf;
	Dwfl *dwfl;
	Dwfl_Module *module;
};

struct stepper {
	struct table views; /* by the module's address */
	struct library_walk *walk;
	struct registers caller; /* none are known until libdw has found one */
	bool started, read_failed;
};

/* What the call frame information says of a frame, which libdwfl keeps to itself. */
struct frame_facts {
	bool is_root, is_signal;
	uint64_t lost; /* registers that it will wrongly forget */
};

static int find_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	struct view *view = *data;

	(void)module, (void)name, (void)base, (void)path;
	*elf = elf_memory((char *)view->elf.data, view->elf.size);
	return -1;
}

static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			     const char *path, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)data, (void)name, (void)base;
	(void)path, (void)link, (void)crc, (void)found;
	return -1;
}

static pid_t next_thread(Dwfl *dwfl, void *stepper, void **thread)
{
	(void)dwfl;
	if (*thread)
		return 0;
	*thread = stepper;
	return THREAD_ID;
}

static bool get_thread(Dwfl *dwfl, pid_t id, void *stepper, void **thread)
{
	(void)dwfl, (void)id;
	*thread = stepper;
	return true;
}

static bool memory_read(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
	struct stepper *stepper = argument;
	bool found = frame_state_read_word(&stepper->walk->state, address, word);

	(void)dwfl;
	stepper->read_failed |= !found;
	return found;
}

static bool set_initial_registers(Dwfl_Thread *thread, void *argument)
{
	const struct library_walk *walk = ((struct stepper *)argument)->walk;
	const struct registers *registers = &walk->state.registers;

	for (int i = 0; i <= walk->state.machine->pc; i++)
		if ((registers->known & BIT(i)) &&
		    !dw.dwfl_thread_state_registers(thread, i, 1, &registers->value[i]))
			return false;
	dw.dwfl_thread_state_register_pc(thread, place_instruction(walk->place));
	return true;
}

static int open_view(struct stepper *stepper, struct view *view)
{
	static const Dwfl_Callbacks files = {.find_elf = find_elf,
					     .find_debuginfo = find_no_debuginfo};
	static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
						      .get_thread = get_thread,
						      .memory_read = memory_read,
						      .set_initial_registers =
							      set_initial_registers};
	struct unspool_error *error = stepper->walk->error;
	void **data;

	TRY(frames_elf_make(stepper->walk->module, &view->elf, error));
	view->dwfl = dw.dwfl_begin(&files);
	view->module = view->dwfl ? dw.dwfl_report_module(view->dwfl, "", 0, INT64_MAX) : NULL;
	TRY_ALLOC(view->module, error);
	dw.dwfl_module_info(view->module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
	*data = view;
	if (dw.dwfl_report_end(view->dwfl, NULL, NULL) != 0 ||
	    !dw.dwfl_attach_state(view->dwfl, NULL, THREAD_ID, &threads, stepper))
		return fail(error, "libdw: %s", dw.dwfl_errmsg(-1));
	return 0;
}

static void free_view(struct view *view)
{
	dw.dwfl_end(view->dwfl);
	buffer_free(&view->elf);
	free(view);
}

static int get_view(struct stepper *stepper, struct view **result)
{
	uint64_t key = (uintptr_t)stepper->walk->module;

	*result = table_get(&stepper->views, key);
	if (*result)
		return 0;

	struct view *view = calloc(1, sizeof(*view));

	TRY_ALLOC(view, stepper->walk->error);

	int status = open_view(stepper, view);

	if (status == 0 && !table_put(&stepper->views, key, view))
		status = fail_memory(stepper->walk->error);
	if (status < 0)
		free_view(view);
	else
		*result = view;
	return status;
}

static bool is_undefined(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	return dw.dwarf_frame_register(frame, number, room, &operations, &count) == 0 && !count &&
	       operations;
}

static bool read_facts(Dwarf_CFI *cfi, const struct library_walk *walk, struct frame_facts *facts)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;

	if (!cfi || dw.dwarf_cfi_addrframe(cfi, place_instruction(walk->place), &frame) != 0)
		return false;

	int column = dw.dwarf_frame_info(frame, NULL, NULL, &facts->is_signal);

	facts->is_root = column >= 0 && column < REGISTER_COUNT && is_undefined(frame, column);
	facts->lost = 0;
	for (uint64_t rest = arch_of(walk->state.machine)->lost_by_libdw; rest; rest &= rest - 1)
		if (is_undefined(frame, __builtin_ctzll(rest)))
			facts->lost |= rest & -rest;
	return true;
}

static int on_frame(Dwfl_Frame *frame, void *argument)
{
	struct stepper *stepper = argument;
	struct registers *caller = &stepper->caller;
	const struct frame_state *state = &stepper->walk->state;
	uint8_t pc = state->machine->pc;

	if (!stepper->started) {
		stepper->started = true;
		return DWARF_CB_OK;
	}
	if (!dw.dwfl_frame_pc(frame, &caller->value[pc], NULL))
		return DWARF_CB_ABORT;
	caller->value[pc] &= state->address_mask;
	caller->known = BIT(pc);
	for (unsigned i = 0; i < pc; i++)
		if (dw.dwfl_frame_reg(frame, i, &caller->value[i]) == 0)
			caller->known |= BIT(i);
	return DWARF_CB_ABORT;
}

/* A failed read ends libdw's walk as a root does, so what it returns says nothing. */
static bool find_caller(struct stepper *stepper, const struct view *view)
{
	struct frame_state *state = &stepper->walk->state;

	stepper->caller.known = 0;
	stepper->started = stepper->read_failed = false;
	dw.dwfl_getthread_frames(view->dwfl, THREAD_ID, on_frame, stepper);
	if (stepper->caller.known & BIT(state->machine->sp))
		return true;
	return frame_state_fail(state,
				stepper->read_failed ? state->failure : UNSPOOL_STOP_BAD_RULE);
}

static int step(void *state, struct library_walk *walk, struct library_caller *caller)
{
	struct stepper *stepper = state;
	struct registers *registers = &walk->state.registers;
	struct frame_facts facts;
	struct view *view;
	Dwarf_Addr bias;

	stepper->walk = walk;
	TRY(get_view(stepper, &view));
	if (!read_facts(dw.dwfl_module_eh_cfi(view->module, &bias), walk, &facts) &&
	    !read_facts(dw.dwfl_module_dwarf_cfi(view->module, &bias), walk, &facts))
		return library_stop(walk, UNSPOOL_STOP_NO_RULE);
	if (facts.is_root)
		return library_stop(walk, UNSPOOL_STOP_ROOT);
	if (!find_caller(stepper, view))
		return 0;
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if (facts.lost & BIT(i))
			stepper->caller.value[i] = registers->value[i];
	stepper->caller.known |= registers->known & facts.lost;
	*registers = stepper->caller;
	*caller =
		(struct library_caller){registers->value[walk->state.machine->pc],
					registers->value[walk->state.machine->sp], facts.is_signal};
	return 1;
}

static void release(void *state)
{
	struct stepper *stepper = state;

	table_for_each (slot, &stepper->views)
		free_view(slot->pointer);
	table_free(&stepper->views);
}

const struct library library_libdw = {.state_size = sizeof(struct stepper),
				      .loaded = &dw_file,
				      .title = "the libdw engine",
				      .step = step,
				      .release = release};
