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
	struct unspool_registers raw = {.layout = UNSPOOL_REGISTERS_PERF,
					.mask = BIT(1) | BIT(8) | BIT(9),
					.values = {values, 3}};
	struct registers registers;

	(void)state;
	registers_decode(&machine_x86_64, &raw, &registers); /* bx, ip and flags */
	assert_int_equal(registers.known, BIT(3) | BIT(16));
	assert_int_equal(registers.value[16], 22);

	raw.layout = UNSPOOL_REGISTERS_NAMED;
	raw.names = (const char *const[]){"LR", "pst", "x29"};
	registers_decode(&machine_aarch64, &raw, &registers);
	assert_int_equal(registers.known, BIT(29) | BIT(30));
	assert_int_equal(registers.value[30], 11);
}

static void other_abis(void **state)
{
	const uint64_t compat[21] = {[17] = 0x23};

	(void)state;
	assert_ptr_equal(machine_of_sample(&(struct unspool_sample){.machine = EM_AARCH64}),
			 &machine_aarch64);
	assert_null(machine_of_sample(&(struct unspool_sample){.machine = EM_RISCV}));
	assert_null(machine_of_sample(
		&(struct unspool_sample){.machine = EM_AARCH64, .flags = UNSPOOL_SAMPLE_32_BIT}));
	assert_null(machine_of_sample(&(struct unspool_sample){
		.machine = EM_X86_64,
		.registers = {.layout = UNSPOOL_REGISTERS_ELF, .values = {compat, 21}}}));
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(masks), cmocka_unit_test(layouts),
					   cmocka_unit_test(other_abis)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
