#include "unwind/arch/arm/kernel_code.h"

#include "formats/machine/arm.h"
#include "unwind/walk/step.h"

#define HELPERS_START 0xffff0f60
#define HELPERS_END 0xffff1000
#define HELPER_SIZE 32
#define PLAIN_FRAME_MARK 0x5ac3c35a /* in its uc_flags */

const char *arm_name_helper(uint64_t address)
{
	static const char *const names[] = {"__kuser_cmpxchg64", "__kuser_cmpxchg64",
					    "__kuser_memory_barrier", "__kuser_cmpxchg",
					    "__kuser_get_tls"};

	return address >= HELPERS_START && address < HELPERS_END
		       ? names[(address - HELPERS_START) / HELPER_SIZE]
		       : NULL;
}

/*
 * All but the first are leaves. That one saves r4 to r7, or without ldrexd r4 to r6 and lr. Its
 * length differs between kernels, so only its ends are certain.
 */
static bool find_helper_row(uint64_t address, struct row *row)
{
	const uint64_t earliest_pop = 36, into = address - HELPERS_START;

	row_at_entry(&machine_arm, row);
	if (!into || into >= 2 * HELPER_SIZE)
		return true;
	row->cfa.offset = 16;
	for (uint8_t i = 4; i <= 7; i++)
		row->registers[i] = at_cfa(4 * i - 32);
	return into <= earliest_pop;
}

/* A core has the page's bytes, and other recordings its name. */
static bool is_signal_page(struct walk *walk, uint64_t pc)
{
	const struct region *region = space_region(walk->space, pc);
	uint32_t words[2];
	uint64_t both;

	if (!region || strcmp(region->map.path, "[sigpage]") == 0)
		return region;
	if (region->file || !memory_peek(&walk->state.memory, pc, &both) ||
	    !memory_peek(&walk->state.memory, pc + 4, &both))
		return false;
	frame_state_read(&walk->state, pc, sizeof(both), &both);
	memcpy(words, &both, sizeof(words));
	return arch_trampoline_in(&arch_arm, cursor_over(words, sizeof(words)));
}

bool arm_find_kernel_row(struct walk *walk, struct place pc, struct row *row)
{
	uint64_t first;

	if (pc.exact && arm_name_helper(pc.address))
		return find_helper_row(pc.address, row);
	if (!is_signal_page(walk, pc.address) ||
	    !frame_state_read_word(&walk->state, frame_state_sp(&walk->state), &first))
		return false;
	row_in_trampoline(&machine_arm, first == PLAIN_FRAME_MARK ? ARM_PLAIN_SIGNAL_OFFSET : 0,
			  row);
	return true;
}
