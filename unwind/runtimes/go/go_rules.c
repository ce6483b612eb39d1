#include "unwind/runtimes/go/go_rules.h"

#include "formats/runtimes/go/go.h"
#include "unwind/runtimes/go/goroutine.h"

/* The frame pointer is set this soon after SP first moves, and restored this near the end. */
#define PROLOGUE_REST 10
#define EPILOGUE_REST 4

enum role {
	ORDINARY,
	FIRST_FRAME,
	THREAD_START, /* makes calls only in the new thread */
	SIGNAL_RETURN,
	INJECTED, /* a signal handler makes it look called by the interrupted instruction */
	MOVES_SP,
	CALLS_VDSO, /* on the system stack, with the old SP in a register */
	BORROWS_STACK,
	CALLS_C,
	GROWS_STACK,
	PARKS,
};

static enum role role_of(const struct go_function *function)
{
	static const struct {
		const char *name;
		enum role role;
	} known[] = {
		{"runtime.goexit", FIRST_FRAME},
		{"runtime.mstart", FIRST_FRAME},
		{"runtime.rt0_go", FIRST_FRAME},
		{"runtime.clone", THREAD_START},
		{"runtime.sigreturn", SIGNAL_RETURN},
		{"runtime.sigreturn__sigaction", SIGNAL_RETURN},
		{"runtime.asyncPreempt", INJECTED},
		{"runtime.sigpanic", INJECTED},
		{"runtime.systemstack", BORROWS_STACK},
		{"runtime.asmcgocall", CALLS_C},
		{"runtime.morestack", GROWS_STACK},
		{"runtime.mcall", PARKS},
		/* It lays out a frame of the same size on the stack that it moves to. */
		{"runtime.cgocallback", ORDINARY},
		{"runtime.nanotime1", CALLS_VDSO},
		{"runtime.walltime", CALLS_VDSO},
		{"runtime.walltime1", CALLS_VDSO},
		{"runtime.vdsoCall", CALLS_VDSO},
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (strcmp(known[i].name, function->name) == 0)
			return known[i].role;
	if (starts_with(function->name, "_rt0_") && !strstr(function->name, "_lib"))
		return FIRST_FRAME;
	return function->writes_sp ? MOVES_SP : ORDINARY;
}

/* With a link register, the return address is at the frame's bottom, and FP just under that. */
static void row_in_frame(const struct machine *machine, const struct go_run *size, uint64_t address,
			 struct row *row)
{
	bool has_link = !machine->call_push;

	row_at_entry(machine, row);
	row->cfa.offset += size->value;
	if (size->value && has_link)
		row->registers[machine->link] = at_cfa(-size->value);
	if (size->value && address != size->first_end && go_machine_of(machine)->keeps_fp)
		row->registers[machine->fp] = at_cfa(has_link ? -(int64_t)size->value - 8 : -16);
}

static void count_from_frame_pointer(const struct machine *machine, const struct go_run *size,
				     uint64_t address, struct row *row)
{
	if (size->value && address - size->first_end >= PROLOGUE_REST &&
	    size->end - address > EPILOGUE_REST)
		row->cfa = from_register(machine->fp,
					 machine->call_push ? 16 : (int64_t)size->value + 8);
}

/* The handler pushes the interrupted code's link register, to make room for the pc. */
static void return_to_interrupted(const struct machine *machine, const struct go_run *size,
				  struct row *row)
{
	row->is_signal_frame = true;
	if (machine->call_push)
		return;
	row->return_column = machine->pc;
	row->registers[machine->pc] =
		size->value ? at_cfa(-size->value) : from_register(machine->link, 0);
	row->registers[machine->link] = at_cfa(0);
	row->registers[machine->sp] = (struct location){
		.kind = LOCATION_IS_CFA, .offset = go_machine_of(machine)->injected_push};
}

static const struct rule *rule_in(const struct go_table *table, const struct go_function *function,
				  const struct machine *machine, struct place place,
				  struct arena *arena)
{
	uint64_t address = go_table_instruction(table, place);
	enum role role = role_of(function);
	const bool keeps_fp = go_machine_of(machine)->keeps_fp;
	struct go_run size;
	struct row row;

	if (role == SIGNAL_RETURN) {
		row_in_trampoline(machine, 0, &row);
		return rule_from_row(arena, &row, UNSPOOL_METHOD_SIGNAL);
	}
	if (role == FIRST_FRAME || (!place.exact && (role == THREAD_START || role == PARKS)))
		return rule_ending(UNSPOOL_STOP_ROOT);
	if (!keeps_fp &&
	    (role == CALLS_VDSO || role == MOVES_SP || !strcmp(function->name, "runtime.sigtramp")))
		return rule_ending(UNSPOOL_STOP_NO_RULE);
	if (!go_table_run(table, function, function->frame_sizes, address, &size) || size.value < 0)
		return rule_ending(UNSPOOL_STOP_BAD_RULE);
	row_in_frame(machine, &size, address, &row);
	if (role == INJECTED)
		return_to_interrupted(machine, &size, &row);
	else if (role == MOVES_SP || role == CALLS_VDSO ||
		 (role == CALLS_C && size.value && machine->call_push && keeps_fp))
		count_from_frame_pointer(machine, &size, address, &row);
	else if (role == CALLS_C && !place.exact)
		row.apply = goroutine_after_c_call;
	else if (role == BORROWS_STACK || role == CALLS_C)
		row.apply = goroutine_after_borrowing;
	else if (role == GROWS_STACK)
		row.apply = goroutine_after_growing;
	else if (role == PARKS)
		row.apply = goroutine_after_parking;
	else if (role == THREAD_START)
		row.apply = goroutine_after_clone;

	/* These may have left the stack that the row speaks of, so the walk must check them. */
	bool in_doubt = row.apply || ((role == MOVES_SP || role == CALLS_VDSO) && !size.value);

	return rule_from_row(arena, &row, in_doubt ? UNSPOOL_METHOD_CODE : UNSPOOL_METHOD_CFI);
}

bool go_find_rule(const struct go_table *table, const struct machine *machine, struct place place,
		  struct arena *arena, const struct rule **rule)
{
	struct go_function function;

	if (!go_table_find(table, go_table_instruction(table, place), &function))
		return false;
	*rule = rule_in(table, &function, machine, place, arena);
	return true;
}
