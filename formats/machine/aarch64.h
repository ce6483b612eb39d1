/* The DWARF numbers of aarch64's registers. That of xN is N. */
#ifndef FORMATS_MACHINE_AARCH64_H
#define FORMATS_MACHINE_AARCH64_H

enum aarch64_register {
	FP = 29,
	LINK,
	SP,
	PC,
};

#endif
