/* The DWARF numbers of x86-64's registers. */
#ifndef FORMATS_MACHINE_X86_64_H
#define FORMATS_MACHINE_X86_64_H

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

#endif
