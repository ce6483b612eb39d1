#include "formats/in/perf/sample.h"

/* Newer than the oldest kernel headers that we build with. */
#define FORMAT_LOST BIT(4)
#define BRANCH_HW_INDEX BIT(17)
#define BRANCH_COUNTERS BIT(19)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct fields {
	struct unspool_words ip, chain, registers;
	struct perf_counts counts;
	struct cursor raw;
	uint32_t pid, tid;
	uint64_t time, period, abi;
	const uint8_t *stack; /* preceded by stack_room, and followed by stack_used */
	uint64_t stack_room, stack_used;
};

static size_t count_bits(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

/* The word that has `skipped` words before it in a sample, or after it in any other record. */
static uint64_t word_from_edge(const struct perf_record *record, size_t skipped)
{
	const struct cursor *body = &record->body;

	if (cursor_left(body) / 8 <= skipped)
		return 0;
	return load_u64(record->type == PERF_RECORD_SAMPLE ? body->at + 8 * skipped
							   : body->end - 8 * (skipped + 1));
}

static uint64_t record_id(const struct perf_event_attr *attr, const struct perf_record *record)
{
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	uint64_t type = is_sample || attr->sample_id_all ? attr->sample_type : 0;
	uint64_t skipped = is_sample ? BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR : AFTER_ID;

	if (type & PERF_SAMPLE_IDENTIFIER)
		return word_from_edge(record, 0);
	return type & PERF_SAMPLE_ID ? word_from_edge(record, count_bits(type & skipped)) : 0;
}

bool perf_record_source(const struct perf_header *header, const struct perf_record *record,
			uint32_t *index)
{
	*index = 0;
	if (header->sources.count <= 1)
		return header->sources.count;

	/* Events may differ in their fields, but all have the ID in one place. */
	uint64_t id = record_id(&header->sources.items[0].attr, record);
	uint64_t number = table_get_number(&header->source_by_id, id);

	if (number)
		*index = (uint32_t)(number - 1);
	return number || !id || record->type != PERF_RECORD_SAMPLE;
}

uint64_t perf_record_time(const struct perf_event_attr *attr, const struct perf_record *record)
{
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	uint64_t skipped = is_sample ? BEFORE_TIME : PERF_SAMPLE_ID | AFTER_ID;

	if (!(attr->sample_type & PERF_SAMPLE_TIME) || !(is_sample || attr->sample_id_all))
		return 0;

	uint64_t time = word_from_edge(record, count_bits(attr->sample_type & skipped));

	return time == UINT64_MAX ? 0 : time;
}

uint32_t perf_record_thread(const struct perf_event_attr *attr, const struct perf_record *record)
{
	uint64_t skipped = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | AFTER_ID;

	if (!(attr->sample_type & PERF_SAMPLE_TID) || !attr->sample_id_all)
		return 0;
	return (uint32_t)(word_from_edge(record, count_bits(attr->sample_type & skipped)) >> 32);
}

static struct unspool_words take_words(struct cursor *body, uint64_t count)
{
	const uint8_t *data = cursor_take_array(body, count, 8);

	return (struct unspool_words){data, data ? count : 0};
}

/* The times come once before a group's counts, but between a single count and its ID. */
static struct perf_counts take_counts(struct cursor *body, uint64_t format)
{
	size_t times = 8 * count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
						PERF_FORMAT_TOTAL_TIME_RUNNING));
	struct perf_counts counts = {.count = 1, .id_offset = 8};

	if (format & PERF_FORMAT_GROUP) {
		counts.count = cursor_u64(body);
		cursor_take(body, times);
	} else {
		counts.id_offset += times;
	}
	counts.stride = counts.id_offset + 8 * count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST));
	counts.first = cursor_take_array(body, counts.count, counts.stride);
	return format & PERF_FORMAT_ID ? counts : (struct perf_counts){0};
}

static void skip_branches(struct cursor *body, uint64_t type)
{
	uint64_t count = cursor_u64(body);

	take_words(body, count_bits(type & BRANCH_HW_INDEX));
	cursor_take_array(body, count,
			  sizeof(struct perf_branch_entry) +
				  8 * count_bits(type & BRANCH_COUNTERS));
}

static void take_user_state(struct cursor *body, const struct perf_event_attr *attr,
			    struct fields *fields)
{
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		fields->abi = cursor_u64(body);
	/* Another kind may have more than the registers here. */
	if (fields->abi > PERF_SAMPLE_REGS_ABI_64)
		cursor_fail(body);
	if (fields->abi)
		fields->registers = take_words(body, count_bits(attr->sample_regs_user));
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		fields->stack_room = cursor_u64(body);
	if (fields->stack_room) {
		fields->stack = cursor_take(body, fields->stack_room);
		fields->stack_used = cursor_u64(body);
	}
}

/* Nothing that comes after the stack is of use. */
static bool split_fields(const struct perf_event_attr *attr, struct cursor body,
			 struct fields *fields)
{
	uint64_t type = attr->sample_type;

	*fields = (struct fields){.period = attr->freq ? 0 : attr->sample_period};
	take_words(&body, count_bits(type & PERF_SAMPLE_IDENTIFIER));
	fields->ip = take_words(&body, count_bits(type & PERF_SAMPLE_IP));
	if (type & PERF_SAMPLE_TID) {
		fields->pid = cursor_u32(&body);
		fields->tid = cursor_u32(&body);
	}
	if (type & PERF_SAMPLE_TIME)
		fields->time = cursor_u64(&body);
	take_words(&body, count_bits(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
					     PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)));
	if (type & PERF_SAMPLE_PERIOD)
		fields->period = cursor_u64(&body);
	if (type & PERF_SAMPLE_READ)
		fields->counts = take_counts(&body, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		fields->chain = take_words(&body, cursor_u64(&body));
	if (type & PERF_SAMPLE_RAW)
		fields->raw = cursor_split(&body, cursor_u32(&body));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(&body, attr->branch_sample_type);
	take_user_state(&body, attr, fields);
	return !body.failed && fields->stack_used <= fields->stack_room;
}

uint8_t *perf_record_copy(const struct perf_event_attr *attr, const struct perf_record *record,
			  size_t *size)
{
	struct fields fields;
	bool shrinks = record->type == PERF_RECORD_SAMPLE &&
		       split_fields(attr, record->body, &fields) &&
		       fields.stack_used < fields.stack_room;
	size_t before = shrinks ? (size_t)(fields.stack - record->body.at) : 0;
	/* One spare byte still tells that the field wasn't full. */
	uint64_t room = shrinks ? fields.stack_used + 1 : 0;

	*size = shrinks ? before + room + 8 : cursor_left(&record->body);

	uint8_t *copy = malloc(*size ?: 1);

	if (copy)
		memcpy(copy, record->body.at, *size);
	if (copy && shrinks) {
		memcpy(copy + before - 8, &room, 8);
		memcpy(copy + before + room, &fields.stack_used, 8);
	}
	return copy;
}

/* Only the first run of each context counts. */
static void assign_run(struct perf_sample *decoded, uint64_t context, struct unspool_words run)
{
	struct unspool_sample *sample = &decoded->sample;

	if (!run.count)
		return;
	if (context == PERF_CONTEXT_KERNEL) {
		if (!sample->kernel_chain.count)
			sample->kernel_chain = run;
	} else if (context == PERF_CONTEXT_USER) {
		if (!sample->user_chain.count)
			sample->user_chain = run;
	} else if (context == CONTEXT_USER_DEFERRED) {
		decoded->is_deferred = true;
		decoded->cookie = word_at(run, 0);
	} else if (context) {
		decoded->other_context = context;
	}
}

static void split_chain(struct perf_sample *decoded, const struct fields *fields, unsigned mode)
{
	uint64_t own = mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL
		       : mode == PERF_RECORD_MISC_USER ? PERF_CONTEXT_USER
						       : 0;
	uint64_t context = own;
	size_t start = 0;

	for (size_t i = 0; fields->chain.count && i <= fields->chain.count; i++) {
		uint64_t entry =
			i < fields->chain.count ? word_at(fields->chain, i) : PERF_CONTEXT_MAX;

		if (entry < PERF_CONTEXT_MAX)
			continue;
		assign_run(decoded, context,
			   (struct unspool_words){(const uint8_t *)fields->chain.data + 8 * start,
						  i - start});
		context = entry;
		start = i + 1;
	}
	assign_run(decoded, own, fields->ip);
}

static bool is_offcpu(const struct perf_source *source)
{
	return strcmp(source->name, "offcpu-time") == 0;
}

/*
 * The sample is of whatever ran as the wait ended, so only its time is of use. The thread that
 * waited, for how long and where are in the raw field.
 */
static bool unwrap_offcpu(struct fields *fields)
{
	struct cursor raw = fields->raw;

	*fields = (struct fields){.time = fields->time};
	fields->pid = cursor_u32(&raw);
	fields->tid = cursor_u32(&raw);
	fields->period = cursor_u64(&raw);
	fields->chain = take_words(&raw, cursor_u64(&raw));
	return !raw.failed;
}

static bool counts_time(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

enum unspool_unit perf_source_unit(const struct perf_source *source)
{
	if (counts_time(&source->attr))
		return UNSPOOL_UNIT_CPU_NS;
	return is_offcpu(source) ? UNSPOOL_UNIT_BLOCKED_NS : UNSPOOL_UNIT_EVENTS;
}

bool perf_sample_decode(const struct perf_source *source, const struct perf_record *record,
			struct perf_sample *decoded)
{
	struct unspool_sample *sample = &decoded->sample;
	struct unspool_span *stack = &decoded->stack;
	bool is_wrapped = (source->attr.sample_type & PERF_SAMPLE_RAW) && is_offcpu(source);
	struct fields fields;

	if (!split_fields(&source->attr, record->body, &fields) ||
	    (is_wrapped && !unwrap_offcpu(&fields)))
		return false;
	*decoded = (struct perf_sample){.counts = fields.counts, .is_offcpu_raw = is_wrapped};
	*stack = (struct unspool_span){.size = fields.stack_used, .data = fields.stack};
	*sample = (struct unspool_sample){
		.time_ns = fields.time,
		.pid = fields.pid,
		.tid = fields.tid,
		.event = source->name,
		.weight = fields.period ?: 1,
		.unit = fields.period ? perf_source_unit(source) : UNSPOOL_UNIT_EVENTS,
		.flags = UNSPOOL_SAMPLE_SP_RELATIVE,
		.spans = stack,
		.span_count = fields.stack_used > 0,
	};
	if (fields.registers.count)
		sample->registers =
			(struct unspool_registers){.layout = UNSPOOL_REGISTERS_PERF,
						   .mask = source->attr.sample_regs_user,
						   .values = fields.registers};
	if (fields.abi == PERF_SAMPLE_REGS_ABI_32)
		sample->flags |= UNSPOOL_SAMPLE_32_BIT;
	if (fields.stack_room && fields.stack_used == fields.stack_room)
		sample->flags |= UNSPOOL_SAMPLE_STACK_CUT;
	split_chain(decoded, &fields,
		    is_wrapped ? PERF_RECORD_MISC_USER
			       : record->misc & PERF_RECORD_MISC_CPUMODE_MASK);
	return true;
}
