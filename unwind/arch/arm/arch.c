#include "unwind/arch/arm/a32.h"
#include "unwind/arch/arm/decode.h"
#include "unwind/arch/arm/kernel_code.h"
#include "unwind/arch/arm/passing.h"
#include "unwind/walk/guesses.h"

#define BX_PC 0x4778

/* ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; and the distance */
static bool read_long_stub(struct cursor *code, uint64_t address, struct plt_stub *stub)
{
	bool fits = cursor_u64(code) == 0xe59cf000e08cc00f;

	stub->target = (uint32_t)(address + 12 + cursor_u32(code));
	return fits;
}

/* add ip, pc, #part; add ip, ip, #part, once or twice; ldr pc, [ip, #rest]! */
static bool read_short_stub(uint32_t word, struct cursor *code, uint64_t address,
			    struct plt_stub *stub)
{
	uint32_t slot = (uint32_t)address + 8;

	for (int i = 0; i < 3 && word >> 12 == (i ? 0xe28cc : 0xe28fc);
	     i++, word = cursor_u32(code))
		slot += a32_immediate(word);
	stub->target = slot + field(word, 0, 12);
	return slot != address + 8 && word >> 12 == 0xe5bcf;
}

/* An entry that Thumb code jumps to starts with a change of instruction set. */
static bool read_plt_stub(struct cursor code, uint64_t address, struct plt_stub *stub)
{
	const uint8_t *start = code.at;
	uint32_t word = cursor_u32(&code);

	if (field(word, 0, 16) == BX_PC) {
		word = cursor_u32(&code);
		address += sizeof(word);
	}

	bool found = word == 0xe59fc004 ? read_long_stub(&code, address, stub)
					: read_short_stub(word, &code, address, stub);

	stub->size = stub->stride = (uint64_t)(code.at - start);
	return found && !code.failed;
}

/* Each moves SYS_sigreturn or SYS_rt_sigreturn to r7, and has an svc with any number. */
static const struct trampoline trampolines[] = {
	{"\x77\x70\xa0\xe3\0\0\0\xef", 8, 4, ARM_PLAIN_SIGNAL_OFFSET, 0x70},
	{"\xad\x70\xa0\xe3\0\0\0\xef", 8, 4, 0, 0x70},
	{"\x4f\xf0\x77\x07\0\xdf", 6, 4, ARM_PLAIN_SIGNAL_OFFSET, 0x10},
	{"\x4f\xf0\xad\x07\0\xdf", 6, 4, 0, 0x10},
	{"\x77\x27\0\xdf", 4, 2, ARM_PLAIN_SIGNAL_OFFSET, 0x04},
	{"\xad\x27\0\xdf", 4, 2, 0, 0x04},
	{0},
};

const struct arch arch_arm = {
	.machine = &machine_arm,
	.decoder = &arm_decoder,
	.trampolines = trampolines,
	.thumb_fp = ARM_THUMB_FP,
	.coroutine_end = "\x04\0\xb0\xe1", /* movs r0, r4 */
	.coroutine_end_size = 4,
	.read_plt_stub = read_plt_stub,
	.plt_alignment = 4,
	.name_fixed_code = arm_name_helper,
	.find_kernel_row = arm_find_kernel_row,
	.step_without_rule = guess_in_generated_code,
	.pass_result = arm_pass_result,
	.pass_argument = arm_pass_argument,
};
