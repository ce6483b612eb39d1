/* The jitdump format, as tools/perf/Documentation/jitdump-specification.txt in Linux gives it. */
#ifndef FORMATS_RECORDING_JITDUMP_H
#define FORMATS_RECORDING_JITDUMP_H

#include "formats/base/common.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_ARCH_TIMESTAMP 1 /* a flag: times are from a cycle counter */

/* The most that is read of one perf map or jitdump. */
#define JIT_FILE_LIMIT (1024 * MIB)

struct jitdump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

enum jitdump_type {
	JITDUMP_LOAD,
	JITDUMP_MOVE,
	JITDUMP_LINES,
};

struct jitdump_record {
	uint32_t type, size; /* the size includes this prefix */
	uint64_t time;
};

/* A name follows, and then the code. */
struct jitdump_load {
	uint32_t pid, tid;
	uint64_t address, code_address, size, index;
};

struct jitdump_move {
	uint32_t pid, tid;
	uint64_t address, from, to, size, index;
};

#endif
