/* The DWARF numbers of 32-bit Arm's registers. That of rN is N. */
#ifndef FORMATS_MACHINE_ARM_H
#define FORMATS_MACHINE_ARM_H

enum arm_register {
	ARM_THUMB_FP = 7,
	ARM_FP = 11,
	ARM_IP,
	ARM_SP,
	ARM_LINK,
	ARM_PC,
};

#define THUMB_BIT 1

#endif
