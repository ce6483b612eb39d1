/* Samples in which the kernel itself copies the registers and the stack. */
#ifndef CAPTURE_SOURCES_PERF_SAMPLE_H
#define CAPTURE_SOURCES_PERF_SAMPLE_H

#include "capture/sources/source.h"
#include "formats/base/cursor.h"

#include <linux/perf_event.h>

/* A record's size has 16 bits. */
#define PERF_STACK_LIMIT 65528

/* Asks for the fields that the functions below expect. */
void perf_sample_request(struct perf_event_attr *attr, uint32_t stack_size);

/* `body` is what follows the header of a PERF_RECORD_SAMPLE. */
uint64_t perf_sample_time(struct cursor body);

/* The capture points into the body and to *stack. It holds no arguments or environment of main. */
void perf_sample_capture(struct cursor body, struct capture *capture, struct unspool_span *stack);

#endif
