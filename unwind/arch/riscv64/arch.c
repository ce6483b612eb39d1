#include "unwind/arch/riscv64/decode.h"
#include "unwind/arch/riscv64/passing.h"
#include "unwind/walk/guesses.h"

#define PLT_ENTRY_SIZE 16

/* auipc t3, page; ld t3, offset(t3) */
static bool read_plt_stub(struct cursor code, uint64_t address, struct plt_stub *stub)
{
	uint32_t page = cursor_u32(&code), load = cursor_u32(&code);

	*stub = (struct plt_stub){.target = address + (uint64_t)(int32_t)(page & ~0xfffU) +
					    (uint64_t)signed_field(load, 20, 12),
				  .size = PLT_ENTRY_SIZE,
				  .stride = PLT_ENTRY_SIZE};
	return field(page, 0, 12) == 0xe17 && field(load, 0, 20) == 0xe3e03;
}

static const struct trampoline trampolines[] = {
	/* li a7, SYS_rt_sigreturn; ecall */
	{"\x93\x08\xb0\x08\x73\0\0\0", 8, .last = 4},
	{0},
};

const struct arch arch_riscv64 = {
	.machine = &machine_riscv64,
	.decoder = &riscv64_decoder,
	.trampolines = trampolines,
	.coroutine_end = "\x82\x94\x4a\x85\x63", /* jalr s1; mv a0, s2; beqz */
	.coroutine_end_size = 5,
	.coroutine_call_size = 2,
	.read_plt_stub = read_plt_stub,
	.plt_alignment = PLT_ENTRY_SIZE,
	.step_without_rule = guess_in_generated_code,
	.pass_result = riscv64_pass_result,
	.pass_argument = riscv64_pass_argument,
};
