/* How the recorder tells the BPF program what each uprobe is for. */
#ifndef BPF_WIRE_PROBE_H
#define BPF_WIRE_PROBE_H

#include "bpf/wire.h"

/* The kernel is given each file as this and a descriptor, and so tells them apart by the latter. */
#define WIRE_FILE_PREFIX "/proc/self/fd/"

struct wire_probe_key {
	__u64 offset;
	char file[12]; /* the descriptor's digits, and then zeroes */
	__u32 set;     /* the cookie of the tracepoint that the probe belongs to */
};

/* An instruction can have several. Every one may also be where a call returns to. */
enum wire_role {
	WIRE_ENTRY = 1 << 0, /* it gives a sample of `site` */
	WIRE_TIMED = 1 << 1, /* and starts a call */
	WIRE_RETURNS = 1 << 2,
	WIRE_LOOPS = 1 << 3,	     /* to the entry at `target` */
	WIRE_JUMPS = 1 << 4,	     /* a tail call, of the entry at `target` if that is probed */
	WIRE_IS_FOLLOWED = 1 << 5,   /* whose callee's exits are probed for the sake of it */
	WIRE_IS_UNFOLLOWED = 1 << 6, /* only a probe where it returns to can end the call */
	WIRE_COMPUTED = 1 << 7,	     /* it is none of these if it leads from `start` to `end` */
	WIRE_GIVES_BLOCK = 1 << 8,   /* a tail call whose result is its first argument */
	WIRE_IS_BORROWED = 1 << 9,   /* it is in code that was not asked for, and that others run */
	WIRE_HAS_TARGET = 1 << 10,
	WIRE_HAS_TARGETS = 1 << 11, /* it leads to an entry that is probed, at no fixed distance */
	WIRE_STAYS = 1 << 12,	    /* the branch before it was not taken */
	WIRE_RESUMES = 1 << 13,	    /* a caller is running, so a call that it made is over */
};

struct wire_probe {
	struct wire_argument destination; /* of a return or a computed jump */
	__s32 target, start, end;	  /* from the probe's own address */
	__u32 site;
	__u32 layer; /* events that share an entry keep their calls apart */
	__u32 roles; /* enum wire_role */
};

/* With WIRE_UNPROBED_PROCESS it has only the first three members. */
struct wire_probe_request {
	__u64 time_ns, kind;
	__u32 pid, layer;
	__u64 address; /* that a call is to return to */
};

#endif
