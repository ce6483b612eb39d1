/* Decoding registers, and stripping return addresses of their signatures. */
#include "unwind/arch/arch.h"

#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void masks(void **state)
{
	const struct unspool_sample inferred = {0};
	const struct unspool_sample recorded = {.flags = UNSPOOL_SAMPLE_PAC_KNOWN,
						.pac_mask = 0x007f000000000000};

	(void)state;
	assert_int_equal(0x0053aaaac286dbbc & machine_aarch64.address_mask(&recorded, 0),
			 0xaaaac286dbbc);
	/* Debian with 4 KiB pages, Android with 4 and 16 KiB pages, and 64 KiB pages. */
	assert_int_equal(0x0053aaaac286dbbc &
				 machine_aarch64.address_mask(&inferred, 0xffffd1230000),
			 0xaaaac286dbbc);
	assert_int_equal(0x9e2b41f5c286dbbc & machine_aarch64.address_mask(&inferred, 0x7fd1230000),
			 0x75c286dbbc);
	assert_int_equal(0x0053d555c286dbbc &
				 machine_aarch64.address_mask(&inferred, 0x7fffd1230000),
			 0x5555c286dbbc);
	assert_int_equal(0x00537eaac286dbbc &
				 machine_aarch64.address_mask(&inferred, 0x3ffd1230000),
			 0x2aac286dbbc);
}

static void layouts(void **state)
{
	static const uint64_t values[] = {11, 22, 33};
	struct unspool_sample sample = {.machine = EM_X86_64,
					.registers = {.layout = UNSPOOL_REGISTERS_PERF,
						      .mask = BIT(1) | BIT(8) | BIT(9),
						      .values = {values, 3}}};
	struct registers registers;

	(void)state;
	registers_decode(&machine_x86_64, &sample, &registers); /* bx, ip and flags */
	assert_int_equal(registers.known, BIT(3) | BIT(16));
	assert_int_equal(registers.value[16], 22);

	sample.machine = EM_AARCH64;
	sample.registers.layout = UNSPOOL_REGISTERS_NAMED;
	sample.registers.names = (const char *const[]){"LR", "pst", "x29"};
	registers_decode(&machine_aarch64, &sample, &registers);
	assert_int_equal(registers.known, BIT(29) | BIT(30));
	assert_int_equal(registers.value[30], 11);
}

static void assert_place(struct unspool_sample sample, const struct machine *machine, uint64_t pc,
			 uint64_t sp)
{
	assert_ptr_equal(machine_of_sample(&sample), machine);
	assert_int_equal(sample_pc(&sample), pc);
	assert_int_equal(sample_sp(&sample), sp);
}

/* The places are those of the kernel's struct pt_regs and enum perf_event_arm_regs. */
static void other_abis(void **state)
{
	const uint64_t x86[21] = {[16] = 0x1000, [17] = 0x23, [19] = 0xffffffff00002000};
	const uint64_t arm[34] = {
		[13] = 0x2000, [15] = 0x3000, [31] = 7, [32] = 0x1000, [33] = 0x10};

	(void)state;
	assert_place(
		(struct unspool_sample){.machine = EM_X86_64,
					.registers = {UNSPOOL_REGISTERS_ELF, .values = {x86, 21}}},
		&machine_i386, 0x1000, 0x2000);
	assert_place(
		(struct unspool_sample){.machine = EM_AARCH64,
					.registers = {UNSPOOL_REGISTERS_ELF, .values = {arm, 34}}},
		&machine_arm, 0x1000, 0x2000);
	assert_place((struct unspool_sample){.machine = EM_AARCH64,
					     .flags = UNSPOOL_SAMPLE_32_BIT,
					     .registers = {UNSPOOL_REGISTERS_PERF, 0xffff,
							   .values = {arm, 16}}},
		     &machine_arm, 0x3000, 0x2000);
	assert_place((struct unspool_sample){.machine = EM_RISCV,
					     .flags = UNSPOOL_SAMPLE_32_BIT,
					     .registers = {UNSPOOL_REGISTERS_ELF,
							   .values = {x86 + 16, 3}}},
		     NULL, 0x1000, 0);
	assert_place(
		(struct unspool_sample){.machine = EM_PPC64,
					.registers = {UNSPOOL_REGISTERS_ELF, .values = {arm, 34}}},
		NULL, 0x1000, 0);
}

/* perf numbers VG as 46, and counts it in units of 8 bytes. */
static void vector_lengths(void **state)
{
	const uint64_t values[] = {0x1000, 4};
	struct unspool_sample sample = {
		.machine = EM_AARCH64,
		.registers = {UNSPOOL_REGISTERS_PERF, BIT(32) | BIT(46), .values = {values, 2}}};
	uint64_t room[REGISTER_COUNT];
	struct registers registers;

	(void)state;
	registers_decode(&machine_aarch64, &sample, &registers);
	assert_int_equal(registers.value[machine_register(&machine_aarch64, 46)], 4);
	sample_add_vector_length(&sample, 64, room);
	registers_decode(&machine_aarch64, &sample, &registers);
	assert_int_equal(registers.value[VECTOR_LENGTH], 8);
	assert_int_equal(sample_pc(&sample), 0x1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(masks), cmocka_unit_test(layouts),
					   cmocka_unit_test(other_abis),
					   cmocka_unit_test(vector_lengths)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
