/* The DWARF numbers of RISC-V's registers. That of xN is N, and the pc has none of its own. */
#ifndef FORMATS_MACHINE_RISCV64_H
#define FORMATS_MACHINE_RISCV64_H

enum riscv64_register {
	RISCV_ZERO,
	RISCV_RA,
	RISCV_SP,
	RISCV_TP = 4,
	RISCV_T1 = 6,
	RISCV_S0 = 8,
	RISCV_S1,
	RISCV_A0,
	RISCV_A7 = 17,
	RISCV_S2,
	RISCV_S11 = 27,
	RISCV_PC = 32,
};

#endif
