/*
 * The records that go before a SAMPLE and hold what only some samples have. One table says which
 * field of a sample is where, for both the writer and the reader.
 */
#ifndef FORMATS_SPOOL_SAMPLE_RECORDS_H
#define FORMATS_SPOOL_SAMPLE_RECORDS_H

#include "formats/base/buffer.h"
#include "formats/base/table.h"
#include "formats/spool/framing.h"

/*
 * Adds those that the sample needs, but not what the recording's header implies. `objects` are the
 * chains' that the chunk has, and start empty with it. Lack of memory fails the content.
 */
void spool_add_sample_records(struct buffer *content, struct table *objects,
			      const struct recording *recording,
			      const struct unspool_sample *sample);

/* For the SAMPLE itself: they say that the signature mask is known only if it isn't the header's.
 */
uint32_t spool_sample_flags(const struct recording *recording, const struct unspool_sample *sample);

/* Sets the fields that a DETAILS or OUTCOME record has. An older one lacks the last ones. */
void spool_take_sample_record(enum spool_record type, struct cursor *fields,
			      struct unspool_sample *sample);

/* After those and the SAMPLE: sets what the header implies. */
void spool_complete_sample(const struct recording *recording, struct unspool_sample *sample);

void spool_add_words(struct buffer *out, struct unspool_words words);
struct unspool_words spool_take_words(struct cursor *fields);

#endif
