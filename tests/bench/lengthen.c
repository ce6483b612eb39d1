/*
 * lengthen INPUT MINUTES PER_PIECE FOLDER: a long recording from a short one, which is stretched to
 * a minute and repeated. Like the recorder, it ends a chunk every second.
 */
#include "formats/in/reader.h"
#include "formats/spool/writer.h"

#include <fcntl.h>
#include <stdio.h>

#define MINUTE_NS (60 * NS_PER_SECOND)

static struct unspool_error error;

static int check(int status)
{
	if (status < 0) {
		fprintf(stderr, "lengthen: %s\n", error.message);
		exit(1);
	}
	return status;
}

/* Without a writer it only counts. Samples are spread evenly from start_ns on. */
static uint64_t replay(struct reader *reader, struct spool_writer *writer, uint64_t start_ns,
		       uint64_t total)
{
	struct event event;
	uint64_t count = 0, second = 0;

	while (check(reader_next(reader, &event, &error))) {
		event.time_ns = start_ns + count * MINUTE_NS / MAX(total, 1);
		if (event.kind == EVENT_SAMPLE) {
			event.sample.time_ns = event.time_ns;
			event.sample.wall_time_ns = 0;
			count++;
		}
		if (!writer || event.kind == EVENT_LOSS)
			continue;
		if (event.time_ns / NS_PER_SECOND != second)
			check(spool_writer_flush(writer, &error));
		second = event.time_ns / NS_PER_SECOND;
		check(spool_writer_add(writer, &event, &error));
	}
	return count;
}

int main(int argc, char **argv)
{
	struct reader *first, *again;

	if (argc != 5)
		return 2;
	check(reader_open(argv[1], &first, &error));

	const uint64_t total = replay(first, NULL, 0, 0);
	const int minutes = atoi(argv[2]), per_piece = atoi(argv[3]);

	first->recording.ending = (struct unspool_ending){0};
	for (int minute = 0; minute < minutes;) {
		struct spool_file *file;
		struct spool_writer *writer;
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/%04d.spool", argv[4], minute / per_piece);

		AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

		check(spool_file_new(fd, path, &file, &error));
		check(spool_writer_new(file, &first->recording, 0, &writer, &error));
		do {
			check(reader_open(argv[1], &again, &error));
			replay(again, writer, ++minute * MINUTE_NS, total);
			reader_close(again);
		} while (minute % per_piece && minute < minutes);
		check(spool_writer_finish(writer, &error));
		spool_writer_free(writer);
		spool_file_free(file);
	}
	reader_close(first);
	return 0;
}
