/*
 * The files inside a spool. They may come after the samples that need them, so they are indexed
 * first, from the labels alone, and unpacked only when asked for.
 */
#ifndef FORMATS_IN_SPOOL_ATTACHMENTS_H
#define FORMATS_IN_SPOOL_ATTACHMENTS_H

#include "formats/in/spool/chunks.h"

/* All zeroes is an empty index. */
struct spool_attachments {
	struct table by_key;
};

int spool_attachments_index(struct spool_attachments *index, const struct reader *reader,
			    struct unspool_error *error);

/* As find_file and load_file of struct reader_format. */
uint64_t spool_attachments_find(const struct spool_attachments *index,
				const struct attachment_key *key);
int spool_attachments_load(const struct spool_attachments *index, const struct reader *reader,
			   const struct attachment_key *key, struct blob *content,
			   struct unspool_error *error);

void spool_attachments_free(struct spool_attachments *index);

#endif
