/* libunwind's remote interface, with a sample in place of a live process.
 * It numbers registers as DWARF does. */
#include "unwind/engines/engine.h"

#include <libunwind.h>

/* libunwind reads expressions through us, so this also ends one that loops. */
#define READS_PER_STEP (1 << 20)
/* Where it is shown a table that is in no file. No process has memory there. */
#define MADE_TABLE_ADDRESS BIT(63)

/* Exported for remote unwinders, but in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
			unw_proc_info_t *info, int need_unwind_info, void *argument);

#define TEXT_OF(name) LOADED_QUOTED(name)

/* clang-format off */
#define FUNCTIONS(F) \
	F(search_unwind_table) F(unw_create_addr_space) F(unw_destroy_addr_space) \
	F(unw_flush_cache) F(unw_get_reg) F(unw_init_remote) F(unw_is_signal_frame) \
	F(unw_set_caching_policy) F(unw_step)
/* clang-format on */

LOADED_LIBRARY(unw, "libunwind-" TEXT_OF(UNW_TARGET) ".so.8", FUNCTIONS);

/* What libunwind has asked for during one step. */
struct requests {
	size_t reads;
	bool read_sample; /* its memory, or a register that is zero */
	bool refused;	  /* the reason is in the walk's state */
};

struct remote {
	unw_addr_space_t addresses;
	uint32_t cached_space;
	struct table cached_places; /* pc -> 1 for a return address, 2 if exact */
	unw_cursor_t cursor;
	struct library_walk *walk;
	struct requests requests;
	uint64_t made_table;
};

static int refuse(struct remote *remote, enum unspool_stop reason)
{
	remote->requests.refused = true;
	library_stop(remote->walk, reason);
	/* Any other error makes it guess. */
	return -UNW_ESTOPUNWIND;
}

/* libunwind needs a sorted table. Where the linker made none, it gets one with the entry alone. */
static unw_dyn_remote_table_info_t search_table(struct remote *remote, const struct fde *fde)
{
	const struct library_walk *walk = remote->walk;
	const struct frame_table *table = &walk->module->cfi.eh_frame;

	if (table->header_entries) {
		const uint8_t *header =
			elf_image_at(&walk->module->files.binary.image, table->header_address).at;
		uint64_t base = walk->bias + table->header_address;

		return (unw_dyn_remote_table_info_t){
			.segbase = base,
			.table_len = table->count,
			.table_data = base + (uint64_t)(table->header_entries - header)};
	}

	uint64_t offset = table->index.items[frame_table_rank(table, fde->start) - 1].offset;

	remote->made_table = offset << 32 | (uint32_t)(fde->start - table->address);
	return (unw_dyn_remote_table_info_t){.segbase = walk->bias + table->address,
					     .table_len = 1,
					     .table_data = MADE_TABLE_ADDRESS};
}

static int find_proc_info(unw_addr_space_t addresses, unw_word_t ip, unw_proc_info_t *info,
			  int need_unwind_info, void *argument)
{
	struct remote *remote = argument;
	const struct library_walk *walk = remote->walk;
	struct fde fde;

	if (!frame_table_find(&walk->module->cfi.eh_frame, ip - walk->bias, &fde))
		return refuse(remote, UNSPOOL_STOP_NO_RULE);
	/* It would use the column as an index, unchecked. */
	if (fde.return_column > HOST_MACHINE->return_column)
		return refuse(remote, UNSPOOL_STOP_BAD_RULE);

	unw_dyn_info_t table = {.start_ip = ip,
				.end_ip = ip + 1,
				.format = UNW_INFO_FORMAT_REMOTE_TABLE,
				.u.rti = search_table(remote, &fde)};
	int status = unw.search_unwind_table(addresses, ip, &table, info, need_unwind_info, remote);

	return status < 0 ? refuse(remote, UNSPOOL_STOP_BAD_RULE) : status;
}

/* Reads are of aligned words, which can reach past either end of a segment. */
static bool read_module(const struct library_walk *walk, uint64_t address, unw_word_t *word)
{
	for (size_t skipped = 0; skipped < sizeof(*word); skipped++) {
		struct cursor bytes = elf_image_at(&walk->module->files.binary.image,
						   address - walk->bias + skipped);

		if (cursor_left(&bytes)) {
			*word = 0;
			memcpy((uint8_t *)word + skipped, bytes.at,
			       MIN(sizeof(*word) - skipped, cursor_left(&bytes)));
			return true;
		}
	}
	return false;
}

static int access_mem(unw_addr_space_t addresses, unw_word_t address, unw_word_t *word, int write,
		      void *argument)
{
	struct remote *remote = argument;
	struct frame_state *state = &remote->walk->state;

	(void)addresses;
	*word = 0;
	if (write || ++remote->requests.reads > READS_PER_STEP)
		return refuse(remote, UNSPOOL_STOP_BAD_RULE);
	if (address == MADE_TABLE_ADDRESS) {
		*word = remote->made_table;
		return 0;
	}
	if (read_module(remote->walk, address, word))
		return 0;
	remote->requests.read_sample = true;
	return frame_state_read(state, address, sizeof(*word), word)
		       ? 0
		       : refuse(remote, state->failure);
}

static int access_reg(unw_addr_space_t addresses, unw_regnum_t number, unw_word_t *value, int write,
		      void *argument)
{
	struct remote *remote = argument;

	(void)addresses;
	if (write || !frame_state_register(&remote->walk->state, (uint64_t)number, value))
		return refuse(remote, UNSPOOL_STOP_BAD_RULE);
	remote->requests.read_sample |= !*value;
	return 0;
}

/* NOLINTBEGIN(readability-non-const-parameter): the types are libunwind's */
static int access_fpreg(unw_addr_space_t addresses, unw_regnum_t number, unw_fpreg_t *value,
			int write, void *argument)
{
	(void)addresses, (void)number, (void)value, (void)write;
	return refuse(argument, UNSPOOL_STOP_BAD_RULE);
}

static int get_dyn_info_list_addr(unw_addr_space_t addresses, unw_word_t *list, void *argument)
{
	(void)addresses, (void)list, (void)argument;
	return -UNW_ENOINFO;
}
/* NOLINTEND(readability-non-const-parameter) */

/* libunwind frees what its own table search allocates. */
static void put_unwind_info(unw_addr_space_t addresses, unw_proc_info_t *info, void *argument)
{
	(void)addresses, (void)info, (void)argument;
}

/* The first call also sets up libunwind's globals, behind a flag that it reads without a lock. */
static void enable_cache(unw_addr_space_t addresses)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	LOCK(&lock);
	unw.unw_set_caching_policy(addresses, UNW_CACHE_GLOBAL);
}

static int prepare_cache(struct remote *remote, const struct library_walk *walk)
{
	unw_accessors_t accessors = {.find_proc_info = find_proc_info,
				     .put_unwind_info = put_unwind_info,
				     .get_dyn_info_list_addr = get_dyn_info_list_addr,
				     .access_mem = access_mem,
				     .access_reg = access_reg,
				     .access_fpreg = access_fpreg};

	if (!remote->addresses) {
		remote->addresses = unw.unw_create_addr_space(&accessors, 0);
		TRY_ALLOC(remote->addresses, walk->error);
		enable_cache(remote->addresses);
	}

	/* It caches by pc alone, though a return address has the rule of the call before it. */
	uint64_t pc = walk->place.address + walk->bias, kind = 1 + walk->place.exact;
	uint64_t cached = table_get_number(&remote->cached_places, pc);

	if (remote->cached_space != walk->space->number || (cached && cached != kind)) {
		unw.unw_flush_cache(remote->addresses, 0, 0);
		table_free(&remote->cached_places);
	}
	remote->cached_space = walk->space->number;
	return table_put_number(&remote->cached_places, pc, kind) ? 0 : fail_memory(walk->error);
}

static int step(void *state, struct library_walk *walk, struct library_caller *caller)
{
	struct remote *remote = state;
	unw_cursor_t *cursor = &remote->cursor;

	remote->walk = walk;
	remote->requests = (struct requests){0};
	TRY(prepare_cache(remote, walk));
	if (!walk->depth && unw.unw_init_remote(cursor, remote->addresses, remote) < 0)
		return library_stop(walk, UNSPOOL_STOP_BAD_RULE);

	bool knows_before = arch_of(HOST_MACHINE)->libunwind_reads_trampolines;
	bool at_trampoline = knows_before && unw.unw_is_signal_frame(cursor) > 0;

	remote->requests = (struct requests){0};

	int status = unw.unw_step(cursor);

	if (remote->requests.refused)
		return 0;
	/* It also ends at a return address of zero, but it has to read that one. */
	if (status == 0 && !remote->requests.read_sample)
		return library_stop(walk, UNSPOOL_STOP_ROOT);
	if (status <= 0 || unw.unw_get_reg(cursor, UNW_REG_IP, &caller->pc) < 0 || !caller->pc ||
	    unw.unw_get_reg(cursor, UNW_REG_SP, &caller->sp) < 0)
		return library_stop(walk, UNSPOOL_STOP_BAD_RULE);
	caller->pc &= walk->state.address_mask;
	caller->interrupted = knows_before ? at_trampoline : unw.unw_is_signal_frame(cursor) > 0;
	return 1;
}

static void release(void *state)
{
	struct remote *remote = state;

	if (remote->addresses)
		unw.unw_destroy_addr_space(remote->addresses);
	table_free(&remote->cached_places);
}

const struct library library_libunwind = {.machine = HOST_MACHINE,
					  .state_size = sizeof(struct remote),
					  .loaded = &unw_file,
					  .title = "the libunwind engine",
					  .step = step,
					  .release = release};
