#include "formats/in/perf/deferred.h"

#include "formats/in/perf/sample.h"

static uint64_t key_of(uint32_t tid, uint64_t cookie)
{
	return hash_mix(hash_mix(0, tid), cookie) | 1;
}

static bool add_chain(struct perf_deferred *deferred, uint32_t tid, struct cursor body,
		      uint64_t time)
{
	uint64_t key = key_of(tid, cursor_u64(&body)), count = cursor_u64(&body);
	const uint8_t *addresses = cursor_take_array(&body, count, 8);

	if (body.failed || table_get(&deferred->chains, key))
		return true;

	struct perf_deferred_chain *chain = malloc(sizeof(*chain) + 8 * count);
	uint64_t exec_time = table_get_number(&deferred->exec_times, tid);

	if (!chain || !table_put(&deferred->chains, key, chain)) {
		free(chain);
		return false;
	}
	chain->exec_time = exec_time <= time ? exec_time : 0;
	chain->count = count;
	memcpy(chain->addresses, addresses, 8 * count);
	return true;
}

bool perf_deferred_preview(struct perf_deferred *deferred, const struct perf_event_attr *attr,
			   struct perf_record record, uint64_t time)
{
	if (record.type == PERF_KERNEL_CALLCHAIN_DEFERRED)
		return add_chain(deferred, perf_record_thread(attr, &record), record.body, time);
	if (record.type == PERF_RECORD_COMM && (record.misc & PERF_RECORD_MISC_COMM_EXEC) && time)
		return table_put_number(&deferred->exec_times, perf_record_thread(attr, &record),
					time);
	return true;
}

/* A thread can be sampled between its chain and its return, so its last chain is kept. */
bool perf_deferred_pass(struct perf_deferred *deferred, const struct perf_event_attr *attr,
			struct perf_record *record)
{
	uint32_t tid = perf_record_thread(attr, record);
	uint64_t key = key_of(tid, cursor_u64(&record->body));
	uint64_t last = table_get_number(&deferred->last_keys, tid);

	cursor_take_array(&record->body, cursor_u64(&record->body), 8);
	if (last && last != key) {
		free(table_get(&deferred->chains, last));
		table_remove(&deferred->chains, last);
	}
	return table_put_number(&deferred->last_keys, tid, key);
}

const struct perf_deferred_chain *perf_deferred_find(const struct perf_deferred *deferred,
						     uint32_t tid, uint64_t cookie)
{
	return table_get(&deferred->chains, key_of(tid, cookie));
}

void perf_deferred_free(struct perf_deferred *deferred)
{
	table_for_each (slot, &deferred->chains)
		free(slot->pointer);
	table_free(&deferred->chains);
	table_free(&deferred->last_keys);
	table_free(&deferred->exec_times);
}
