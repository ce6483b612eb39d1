/* Each machine's DWARF register numbers, and the encodings that both programs read. */
#ifndef FORMATS_MACHINE_NUMBERS_H
#define FORMATS_MACHINE_NUMBERS_H

#include "formats/base/common.h"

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

/* The number of a register as instructions encode it. Only x86-64's first eight differ. */
static inline uint8_t x86_encoded_register(uint8_t encoding, bool is_64_bit)
{
	static const uint8_t numbers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI};

	return is_64_bit && encoding < sizeof(numbers) ? numbers[encoding] : encoding;
}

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

enum riscv64_opcode {
	OPCODE_LOAD = 0x03,
	OPCODE_FENCE = 0x0f,
	OPCODE_IMMEDIATE = 0x13,
	OPCODE_AUIPC = 0x17,
	OPCODE_IMMEDIATE_32 = 0x1b,
	OPCODE_STORE = 0x23,
	OPCODE_ATOMIC = 0x2f,
	OPCODE_REGISTER = 0x33,
	OPCODE_LUI = 0x37,
	OPCODE_REGISTER_32 = 0x3b,
	OPCODE_FLOAT = 0x53,
	OPCODE_VECTOR = 0x57,
	OPCODE_BRANCH = 0x63,
	OPCODE_JALR = 0x67,
	OPCODE_JAL = 0x6f,
	OPCODE_SYSTEM = 0x73,
};

/* A RISC-V constant: bits from `top` down go where letters say, "a" being 0. A dot skips one. */
static inline int32_t gather(uint32_t word, unsigned top, const char *places, bool is_signed)
{
	int32_t value = 0;

	for (unsigned i = 0; places[i]; i++)
		if (places[i] != '.' && word >> (top - i) & 1)
			value += (is_signed && !i ? -1 : 1) * (1 << (places[i] - 'a'));
	return value;
}

#endif
