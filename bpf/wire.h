/* What passes between the BPF program and the recorder. It never reaches a file. */
#ifndef BPF_WIRE_H
#define BPF_WIRE_H

#include <linux/types.h>

/* Stacks are copied in aligned blocks. No page is smaller, so a block is all there or all absent.
 */
#define WIRE_BLOCK_SIZE 4096ULL
#define WIRE_STACK_LIMIT (256 * WIRE_BLOCK_SIZE)
#define WIRE_BLOCK_LIMIT (WIRE_STACK_LIMIT / WIRE_BLOCK_SIZE + 1)
/* A signal stack, a Go thread's system stack and its goroutine's. */
#define WIRE_SPAN_LIMIT 3
#define WIRE_GOROUTINE_SIZE 104
#define WIRE_REGISTER_LIMIT 34
#define WIRE_KERNEL_DEPTH 127

/* Fixed before the program is loaded. */
struct wire_settings {
	__u64 stack_size;
	__u64 unknown_stack_size; /* for one whose top isn't known */
	__u64 wakeup_size;	  /* the recorder sleeps until this much is waiting */
	__u64 pid_namespace;	  /* the inode of the one that the recorder counts in */
};

enum wire_flags {
	WIRE_STACK_CUT = 1 << 0,
	WIRE_32_BIT = 1 << 1,
};

/* A range of user memory. */
struct wire_span {
	__u64 address, size;
};

struct wire_sample {
	__u64 time_ns; /* CLOCK_MONOTONIC, read before the sample took its place in the ring */
	__u64 cookie;  /* names the trigger: the ID of the perf event that the recorder opened */
	__u32 pid, tid;
	__u32 cpu;
	__u32 flags;
	__u32 register_count; /* 0 without a user context */
	__u32 kernel_depth;
	__u64 registers[WIRE_REGISTER_LIMIT];
	__u64 kernel_chain[WIRE_KERNEL_DEPTH];
	struct wire_span goroutine; /* Go's record of it; empty in other programs */
	__u8 goroutine_bytes[WIRE_GOROUTINE_SIZE];
	/* Each takes the next blocks, the first of which holds its address. The last may be empty.
	 */
	struct wire_span stacks[WIRE_SPAN_LIMIT];
	__u8 absent[WIRE_BLOCK_LIMIT]; /* nonzero for a block that could not be read */
	__u8 blocks[] __attribute__((aligned(8)));
};

/* A question to the kernel's symbol table, and its answer. */
struct wire_symbol {
	__u64 address;
	char text[640]; /* "name+0xOFFSET/0xSIZE [module]", or a bare number */
};

#endif
