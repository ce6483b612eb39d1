#include "unwind/arch/arch.h"
#include "unwind/arch/x86_64/passing.h"

#include "formats/machine/x86_64.h"
#include "unwind/arch/x86_64/decode.h"
#include "unwind/walk/guesses.h"

#define PLT_ENTRY_SIZE 16
#define PLT_ALIGNMENT 8 /* as the entries of .plt.got may be half as long */
#define SAVED_REGISTER_LIMIT 6

static bool skip_bytes(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0 &&
	       cursor_take(code, size);
}

static bool read_plt_stub(struct cursor code, uint64_t address, struct plt_stub *stub)
{
	struct cursor entry = cursor_split(&code, MIN(cursor_left(&code), PLT_ENTRY_SIZE));
	const uint8_t *start = entry.at;

	*stub = (struct plt_stub){.size = cursor_left(&entry), .stride = PLT_ALIGNMENT};
	/* endbr64; push $index: the lazy half of an entry in .plt.sec */
	if (skip_bytes(&entry, "\xf3\x0f\x1e\xfa") && skip_bytes(&entry, "\x68")) {
		stub->is_lazy = true;
		stub->target = cursor_u32(&entry);
		return true;
	}

	/* mov slot(%rip), %r11: a retpoline's entry, twice as long if it is lazy and so calls */
	bool is_retpoline = skip_bytes(&entry, "\x4c\x8b\x1d");

	if (!is_retpoline) {
		if (skip_bytes(&entry, "\x41\xbb")) /* mov $index, %r11d */
			cursor_u32(&entry);
		skip_bytes(&entry, "\xf2");	     /* bnd */
		if (!skip_bytes(&entry, "\xff\x25")) /* jmp *slot(%rip) */
			return false;
	}

	int32_t distance = (int32_t)cursor_u32(&entry);

	stub->target = address + (entry.at - start) + distance;
	if (is_retpoline && skip_bytes(&entry, "\xe8"))
		stub->size += MIN(cursor_left(&code), PLT_ENTRY_SIZE);
	return true;
}

/*
 * gcc builds the frame record of a realigned frame on a copy of the return address, and
 * pushes the CFA among the saved registers. Returns how far above the record's end the CFA lies.
 */
static int64_t realignment_gap(struct frame_state *state, uint64_t fp)
{
	uint64_t end = fp + 16, copy, cfa, original;

	if (end % 32 || !memory_peek(&state->memory, fp + 8, &copy))
		return 0;
	for (uint64_t pushed = 1; pushed <= SAVED_REGISTER_LIMIT; pushed++)
		if (memory_peek(&state->memory, fp - 8 * pushed, &cfa) && cfa - end - 1 < 4 * KIB &&
		    memory_peek(&state->memory, cfa - 8, &original) && original == copy &&
		    frame_state_read(state, fp - 8 * pushed, 8, &cfa) &&
		    frame_state_read(state, fp + 8, 8, &copy))
			return (int64_t)(cfa - end);
	return 0;
}

static bool holds_frame_pointer(struct frame_state *state, uint64_t address)
{
	uint64_t fp, word;

	return frame_state_register(state, state->machine->fp, &fp) && fp > address + 8 &&
	       frame_state_read(state, address, 8, &word) && word == fp;
}

/*
 * In code that is interrupted outside its frame, the frame pointer is still the caller's,
 * and following it would skip the caller. The stack's top then shows a frame record that holds the
 * frame pointer's own value: one just pushed, or just popped, or left by the caller's last call.
 */
static int step_outside_frame(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	enum unspool_stop before = state->failure;
	struct row row;

	for (int64_t offset = 8; offset >= 0; offset -= 8) {
		if (!holds_frame_pointer(state, frame_state_sp(state) + (uint64_t)offset - 8))
			continue;
		row_above_return_address(state->machine, offset, &row);

		int status = walk_step_by_row(walk, &row, UNSPOOL_METHOD_FRAME_POINTER, true);

		if (status)
			return status;
	}
	return walk_stop(walk, before);
}

static int step_without_rule(struct walk *walk, bool exact)
{
	return (exact ? step_outside_frame(walk) : 0)
		       ?: guess_from_frame_record(walk, exact, realignment_gap);
}

const struct arch arch_x86_64 = {
	.machine = &machine_x86_64,
	.decoder = &x86_64_decoder,
	.trampoline = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", /* mov $SYS_rt_sigreturn, %rax; syscall */
	.trampoline_size = 9,
	.trampoline_last = 7,
	.coroutine_end = {0x48, (char)0x89, (char)0xdc, 0x48}, /* mov %rbx, %rsp */
	.read_plt_stub = read_plt_stub,
	.plt_alignment = PLT_ALIGNMENT,
	.step_without_rule = step_without_rule,
	.pass_result = x86_64_pass_result,
	.pass_argument = x86_64_pass_argument,
	.lost_by_libdw = BIT(RBX), /* its defaults preserve rax in its place */
};
