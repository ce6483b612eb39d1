/* What recording must know of Go: where it keeps its goroutine, and how its functions are entered.
 */
#include "formats/runtimes/go/go.h"
#include "capture/arch/arch.h"
#include "capture/runtimes/go/stack_check.h"
#include "capture/runtimes/runtime.h"
#include "capture/triggers/binary.h"

static uint64_t address_of(const struct binary *binary, const char *name)
{
	struct symbol_search search = {.binary = binary, .name = name};
	GElf_Sym symbol;

	return symbol_search_next(&search, &symbol) ? symbol.st_value : 0;
}

static bool is_go(const struct binary *binary)
{
	static const char *const sections[] = {".go.buildinfo", ".note.go.buildid", ".gopclntab"};

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (elf_image_section(&binary->image, sections[i]))
			return true;
	return false;
}

/* Arguments on the stack lie above the return address, or the word that is kept for it. */
static struct wire_site arguments_in(const struct machine *machine, bool registers)
{
	return arguments_by_convention(
		machine, registers ? go_machine_of(machine)->arguments : (struct register_list){0},
		machine->word_size);
}

/* Where there are two ABIs, the linker marks the functions that keep to the older. */
static bool takes_registers(const struct binary *binary, const char *name)
{
	return address_of(binary, "runtime.goexit.abi0") && !ends_with(name, ".abi0");
}

/*
 * A function starts over once its stack has grown or it has been preempted, so its entry stands for
 * the instruction after that check.
 */
static bool place_probe(const struct binary *binary, uint64_t address, struct probe_place *place)
{
	const struct machine *machine = binary->image.machine;

	if (!go_machine_of(machine) || !is_go(binary))
		return false;

	uint64_t text_end = address_of(binary, "runtime.etext"); /* 0 in a stripped file */

	if (text_end && (address < address_of(binary, "runtime.text") || address >= text_end))
		return false;

	struct stack_check check = stack_check_at(machine, elf_image_at(&binary->image, address));
	const char *name = text_end ? symbol_function_at(binary, address) : NULL;

	*place = (struct probe_place){.address = address + check.size};
	if (check.trusts_caller)
		place->arguments = arguments_in(machine, true);
	else if (!text_end)
		place->caveat = "no arguments are stored: the Go program is stripped, so the "
				"function's calling convention is unknown";
	else if (name && !strchr(name, '.'))
		place->caveat = "no arguments are stored: Go linked this code but did not compile "
				"it, so its calling convention is unknown";
	else if (name)
		place->arguments = arguments_in(machine, takes_registers(binary, name));
	return true;
}

static void configure(const struct machine *machine, struct wire_abi *abi)
{
	const struct go_machine *go = go_machine_of(machine);

	if (!go)
		return;
	abi->task = host_word(machine, go->g);
	abi->task_tls = go->g_tls;
	abi->tasks_keep_fp = go->keeps_fp;
}

const struct recorded_runtime recorded_go = {.place_probe = place_probe, .configure = configure};
