#include "formats/spool/chain_writer.h"

#include "formats/spool/file.h"

static void state_object(struct buffer *content, struct table *objects,
			 const struct chain_object *object)
{
	/* Past this an object is left out, so that a reader still takes the chunk. */
	if (!object->size || table_get_number(objects, object->hash) ||
	    content->size > SPOOL_CHUNK_LIMIT / 4)
		return;

	size_t start = spool_record_begin(content, SPOOL_RECORD_OBJECT);

	buffer_add_uleb(content, object->size);
	buffer_add(content, object->data, object->size);
	spool_record_end(content, start);
	content->failed |= !table_put_number(objects, object->hash, objects->count + 1);
}

void spool_add_chain(struct buffer *content, struct table *objects, const struct chain *chain)
{
	for (size_t i = chain->count; i--;)
		state_object(content, objects, &chain->frames[i].object);

	size_t start = spool_record_begin(content, SPOOL_RECORD_CHAIN);

	buffer_add_string(content, chain->runtime);
	buffer_add_uleb(content, chain->version);
	buffer_add_uleb(content, chain->end);
	buffer_add_uleb(content, chain->count);
	for (size_t i = chain->count; i--;) {
		const struct chain_frame *frame = &chain->frames[i];

		buffer_add_uleb(content, frame->flags);
		buffer_add_uleb(content, frame->anchor);
		buffer_add_uleb(content, frame->object.size
						 ? table_get_number(objects, frame->object.hash)
						 : 0);
		buffer_add_uleb(content, frame->position);
	}
	spool_record_end(content, start);
}
