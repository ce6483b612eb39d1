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
	JITDUMP_UNWINDING = 4,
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

/* Comes before its load. An .eh_frame follows, and then its .eh_frame_hdr. */
struct jitdump_unwinding {
	uint64_t size, header_size, mapped_size;
};

/* V8 signs the header's padding. */
#define JITDUMP_V8_PADDING 0xdeadbeef

/* Of a nameless load that the recorder has made up, for code that it copied from a process. */
#define JITDUMP_COPY_INDEX UINT64_MAX

#endif
