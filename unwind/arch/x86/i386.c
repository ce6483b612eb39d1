#include "formats/machine/i386.h"
#include "unwind/arch/x86/decode.h"
#include "unwind/arch/x86/frames.h"
#include "unwind/arch/x86/passing.h"

#define PLT_ENTRY_SIZE 16
#define PLT_ALIGNMENT 8 /* as the entries of .plt.got may be half as long */

static bool read_plt_stub(struct cursor code, uint64_t address, struct plt_stub *stub)
{
	(void)address;
	*stub = (struct plt_stub){.size = MIN(cursor_left(&code), PLT_ENTRY_SIZE),
				  .stride = PLT_ALIGNMENT};
	/* endbr32; push $offset: the lazy half of an entry in .plt.sec */
	if (cursor_skip_text(&code, "\xf3\x0f\x1e\xfb") && cursor_skip_text(&code, "\x68")) {
		stub->is_lazy = true;
		stub->target = cursor_u32(&code) / sizeof(Elf32_Rel);
		return true;
	}
	stub->is_in_got = cursor_skip_text(&code, "\xff\xa3"); /* jmp *slot(%ebx) */
	if (!stub->is_in_got && !cursor_skip_text(&code, "\xff\x25"))
		return false;
	stub->target = cursor_u32(&code);
	return true;
}

static const struct trampoline trampolines[] = {
	/* mov $SYS_rt_sigreturn, %eax; int $0x80 */
	{"\xb8\xad\0\0\0\xcd\x80", 7, .last = 5},
	/* The same with SYS_sigreturn, before and after a pop of the signal's number. */
	{"\x58\xb8\x77\0\0\0\xcd\x80", 8, .offset = 20},
	{"\xb8\x77\0\0\0\xcd\x80", 7, .last = 5, .offset = 16},
	{0},
};

const struct arch arch_i386 = {
	.machine = &machine_i386,
	.decoder = &i386_decoder,
	.trampolines = trampolines,
	.system_call = "\xcd\x80",
	.system_call_size = 2,
	.coroutine_end = "\x8d\x24\x9c", /* lea (%esp,%ebx,4), %esp */
	.coroutine_end_size = 3,
	.read_plt_stub = read_plt_stub,
	.plt_alignment = PLT_ALIGNMENT,
	.step_without_rule = x86_step_without_rule,
	.pass_result = i386_pass_result,
	.pass_argument = i386_pass_argument,
};
