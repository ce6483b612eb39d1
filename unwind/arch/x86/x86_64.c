#include "unwind/arch/arch.h"
#include "unwind/arch/x86/passing.h"

#include "formats/machine/x86_64.h"
#include "unwind/arch/x86/decode.h"
#include "unwind/arch/x86/frames.h"

#define PLT_ENTRY_SIZE 16
#define PLT_ALIGNMENT 8 /* as the entries of .plt.got may be half as long */

static bool read_plt_stub(struct cursor code, uint64_t address, struct plt_stub *stub)
{
	struct cursor entry = cursor_split(&code, MIN(cursor_left(&code), PLT_ENTRY_SIZE));
	const uint8_t *start = entry.at;

	*stub = (struct plt_stub){.size = cursor_left(&entry), .stride = PLT_ALIGNMENT};
	/* endbr64; push $index: the lazy half of an entry in .plt.sec */
	if (cursor_skip_text(&entry, "\xf3\x0f\x1e\xfa") && cursor_skip_text(&entry, "\x68")) {
		stub->is_lazy = true;
		stub->target = cursor_u32(&entry);
		return true;
	}

	/* mov slot(%rip), %r11: a retpoline's entry, twice as long if it is lazy and so calls */
	bool is_retpoline = cursor_skip_text(&entry, "\x4c\x8b\x1d");

	if (!is_retpoline) {
		if (cursor_skip_text(&entry, "\x41\xbb")) /* mov $index, %r11d */
			cursor_u32(&entry);
		cursor_skip_text(&entry, "\xf2");	   /* bnd */
		if (!cursor_skip_text(&entry, "\xff\x25")) /* jmp *slot(%rip) */
			return false;
	}

	int32_t distance = (int32_t)cursor_u32(&entry);

	stub->target = address + (entry.at - start) + distance;
	if (is_retpoline && cursor_skip_text(&entry, "\xe8"))
		stub->size += MIN(cursor_left(&code), PLT_ENTRY_SIZE);
	return true;
}

static const struct trampoline trampolines[] = {
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	{"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, .last = 7},
	{0},
};

const struct arch arch_x86_64 = {
	.machine = &machine_x86_64,
	.decoder = &x86_64_decoder,
	.trampolines = trampolines,
	.system_call = "\x0f\x05",
	.system_call_size = 2,
	.coroutine_end = "\x48\x89\xdc\x48", /* mov %rbx, %rsp */
	.coroutine_end_size = 4,
	.read_plt_stub = read_plt_stub,
	.plt_alignment = PLT_ALIGNMENT,
	.step_without_rule = x86_step_without_rule,
	.pass_result = x86_64_pass_result,
	.pass_argument = x86_64_pass_argument,
	.lost_by_libdw = BIT(RBX), /* its defaults preserve rax in its place */
};
