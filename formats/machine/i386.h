/* The DWARF numbers of i386's registers. */
#ifndef FORMATS_MACHINE_I386_H
#define FORMATS_MACHINE_I386_H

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

#endif
