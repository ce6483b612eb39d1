/* The text of /proc/kallsyms: "address type name", and perhaps a tab and "[module]". */
#ifndef FORMATS_RECORDING_KALLSYMS_H
#define FORMATS_RECORDING_KALLSYMS_H

#include "formats/base/common.h"

struct kallsyms_line {
	uint64_t address;
	const char *name, *module; /* "" where there is none */
	bool is_code;
};

/* Parses the first line in place, and moves *text past it. False at the text's end. */
bool kallsyms_next(char **text, struct kallsyms_line *line);

#endif
