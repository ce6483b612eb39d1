/* The system calls of 32-bit programs, which a 64-bit machine's headers need not have. */
#ifndef CAPTURE_ARCH_SYSCALLS_H
#define CAPTURE_ARCH_SYSCALLS_H

/* As struct host_arch has them. A number that is unused has a space alone. */
extern const char i386_syscalls[], arm_syscalls[];

#endif
