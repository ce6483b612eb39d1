#include "unwind/arch/arch.h"
#include "unwind/arch/aarch64/passing.h"

#include "formats/elf/cfi.h"
#include "unwind/arch/aarch64/decode.h"
#include "unwind/walk/guesses.h"

#define BTI_C 0xd503245f
#define BR_X17 0xd61f0220

static bool read_plt_stub(struct cursor code, uint64_t address, struct plt_stub *stub)
{
	const uint8_t *start = code.at;
	uint32_t adrp = cursor_u32(&code);

	if (adrp == BTI_C) {
		adrp = cursor_u32(&code);
		address += sizeof(adrp);
	}

	uint32_t load = cursor_u32(&code);

	/* adrp x16, page; ldr x17, [x16, offset] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return false;
	for (int rest = 0; rest < 3; rest++) /* add, perhaps autia1716, and the branch */
		if (cursor_u32(&code) == BR_X17)
			break;

	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	uint64_t page = (address >> 12) + (pages ^ BIT(20)) - BIT(20);

	stub->target = (page << 12) + (load >> 10 & 0xfff) * sizeof(uint64_t);
	stub->size = stub->stride = (uint64_t)(code.at - start);
	return true;
}

/*
 * The PLT pushes the link register before it jumps to the resolver, and glibc's CFI puts
 * the CFA below that push. No frame can hold its return address above its own top.
 */
static void cover_return_address(struct row *row)
{
	const struct location *saved = &row->registers[row->return_column];

	if (row->is_signal_frame || row->cfa.kind != LOCATION_IS_REGISTER ||
	    saved->kind != LOCATION_AT_CFA || saved->offset != 8)
		return;
	row->cfa.offset = (int64_t)((uint64_t)row->cfa.offset + 16);
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		if (row->registers[i].kind == LOCATION_AT_CFA)
			row->registers[i].offset =
				(int64_t)((uint64_t)row->registers[i].offset - 16);
}

/* glibc's assembly describes an unusual entry only after the landing pad that starts it. */
static void look_past_landing_pad(const struct frame_table *table, const struct fde *fde,
				  struct row *row)
{
	struct row next;

	if (!cfi_row_at(table, fde, fde->start + 4, &next))
		return;

	const struct location *saved = &next.registers[next.return_column];

	if (saved->kind == LOCATION_UNDEFINED ||
	    (saved->kind == LOCATION_AT_CFA && saved->offset == 8))
		*row = next;
}

static void mend_cfi(const struct frame_table *table, const struct fde *fde, struct place place,
		     struct row *row)
{
	if (place.address == fde->start)
		look_past_landing_pad(table, fde, row);
	cover_return_address(row);
}

static int step_without_rule(struct walk *walk, bool exact)
{
	int is_leaf = exact ? guess_is_leaf(walk) : 0;

	TRY(is_leaf);
	return is_leaf ? guess_from_entry(walk) : guess_from_frame_record(walk, exact, NULL);
}

static const struct trampoline trampolines[] = {
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	{"\x68\x11\x80\xd2\x01\0\0\xd4", 8, .last = 4},
	{0},
};

const struct arch arch_aarch64 = {
	.machine = &machine_aarch64,
	.decoder = &aarch64_decoder,
	.trampolines = trampolines,
	.system_call = "\x01\0\0\xd4",
	.system_call_size = 4,
	.coroutine_end = "\xe0\x03\x13\xaa", /* mov x0, x19 */
	.coroutine_end_size = 4,
	.read_plt_stub = read_plt_stub,
	.plt_alignment = 4,
	.mend_cfi = mend_cfi,
	.step_without_rule = step_without_rule,
	.pass_argument = aarch64_pass_argument,
	.libunwind_reads_trampolines = true,
};
