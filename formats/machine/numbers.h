/* The DWARF numbers of each machine's registers, for the code that knows that machine. */
#ifndef FORMATS_MACHINE_NUMBERS_H
#define FORMATS_MACHINE_NUMBERS_H

enum x86_64_register {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RIP,
};

enum i386_register {
	EAX,
	ECX,
	EDX,
	EBX,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP,
};

/* The number of xN is N. */
enum aarch64_register {
	FP = 29,
	LINK,
	SP,
	PC,
};

/* The number of rN is N. */
enum arm_register {
	ARM_THUMB_FP = 7,
	ARM_FP = 11,
	ARM_IP,
	ARM_SP,
	ARM_LINK,
	ARM_PC,
};

#define THUMB_BIT 1

/* The number of xN is N, and the pc has none of its own. */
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
