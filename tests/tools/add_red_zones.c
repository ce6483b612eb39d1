/*
 * Usage: add_red_zones PERF-DATA RED-ZONES >SPOOL
 *
 * Joins two outputs of tests/accuracy/step into what unspool-record would have copied.
 */
#include "formats/in/reader.h"
#include "formats/spool/writer.h"
#include "tests/accuracy/step/dump.h"

#include <err.h>

static void check(int status, const struct unspool_error *error)
{
	if (status < 0)
		errx(1, "%s", error->message);
}

static int add_sample(struct spool_writer *writer, struct event event, FILE *zones,
		      struct unspool_error *error)
{
	static uint8_t bytes[RED_ZONE_LIMIT + UINT16_MAX];
	struct unspool_span stack =
		event.sample.span_count ? event.sample.spans[0] : (struct unspool_span){.data = ""};
	struct red_zone zone;

	if (fread(&zone, sizeof(zone), 1, zones) != 1 || zone.size > RED_ZONE_LIMIT)
		errx(1, "the red zones don't belong to these samples");
	memcpy(mempcpy(bytes, zone.bytes, zone.size), stack.data, stack.size);
	stack = (struct unspool_span){zone.sp - zone.size, zone.size + stack.size, bytes};
	event.sample.spans = &stack;
	event.sample.span_count = stack.size > 0;
	event.sample.flags &= ~UNSPOOL_SAMPLE_SP_RELATIVE;
	return spool_writer_add(writer, &event, error);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: add_red_zones PERF-DATA RED-ZONES >SPOOL");

	FILE *zones = fopen(argv[2], "re");
	struct reader *reader;
	struct spool_file *file;
	struct spool_writer *writer = NULL;
	struct unspool_error error;
	struct event event;
	int status;

	if (!zones)
		err(1, "%s", argv[2]);
	check(reader_open(argv[1], &reader, &error), &error);
	check(spool_file_new(1, "standard output", &file, &error), &error);
	while ((status = reader_next(reader, &event, &error)) > 0) {
		if (!writer)
			check(spool_writer_new(file, &reader->recording, 1, &writer, &error),
			      &error);
		check(event.kind == EVENT_SAMPLE ? add_sample(writer, event, zones, &error)
						 : spool_writer_add(writer, &event, &error),
		      &error);
	}
	check(status, &error);
	if (!writer)
		errx(1, "%s is empty", argv[1]);
	check(spool_writer_finish(writer, &error), &error);
	spool_writer_free(writer);
	spool_file_free(file);
	reader_close(reader);
	fclose(zones);
	return 0;
}
