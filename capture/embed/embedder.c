#include "capture/embed/embedder.h"

#include "capture/system/host.h"
#include "formats/base/id.h"
#include "formats/base/pool.h"
#include "formats/base/text.h"
#include "formats/spool/store.h"

#include <fcntl.h>

#define HELD_LIMIT 4096
/* The rest of the limit is for files that are needed at once. */
#define UNSAMPLED_SHARE(limit) ((limit)*3 / 4)
#define REMEMBERED_LIMIT 65536
/* A file is offered a moment before its map takes effect. */
#define GRACE_NS (2 * NS_PER_SECOND)
#define POLL_MS 2

enum urgency {
	URGENCY_NONE,
	URGENCY_MAPPED,
	URGENCY_SAMPLED,
};

struct held {
	struct module_file file;
	enum urgency urgency; /* other than none until the copy has ended */
	uint64_t offered_ns;
};

/* A file that a sampled thread maps, and that there was no room to hold. */
struct wanted {
	uint32_t tid;
	struct unspool_map map;
	char path[];
};

struct embedder {
	file_seeker *seek;
	void *context; /* for that */
	struct waiter *waiter;
	struct module_copier copier;
	bool copies_again; /* into each piece */
	size_t limit;
	bool needed_now;
	struct table versions; /* pid -> the version of its maps that has been queued */
	struct table backlog;  /* by id_hash */
	pthread_t thread;
	bool started;

	pthread_mutex_t lock; /* for the rest; the tables are by id_hash */
	pthread_cond_t work;
	struct table held, copied, reported;
	_Atomic size_t queued;
	bool closing;
};

static void free_held(struct held *held)
{
	close_pointed(&held->file.fd);
	free(held->file.path);
	free(held);
}

static void release(struct embedder *embedder, struct held *held)
{
	table_remove(&embedder->held, id_hash(&held->file.id));
	free_held(held);
}

/* Forgetting, or failing to remember, costs only a second copy or message. */
static void remember(struct table *table, uint64_t key, uint64_t number)
{
	if (table->count >= REMEMBERED_LIMIT)
		table_free(table);
	(void)table_put_number(table, key, number);
}

static void report(struct embedder *embedder, const struct unspool_id *id, const char *path,
		   const char *reason)
{
	if (!table_get_number(&embedder->reported, id_hash(id)))
		text_print_line(stderr,
				"unspool-record: cannot embed %s: %s; "
				"give unspool the build %s with --binaries",
				path, reason, id_text(id).text);
	remember(&embedder->reported, id_hash(id), 1);
}

/* Among equals the smallest goes first, so that one huge file doesn't hold up the rest. */
static struct held *most_urgent(const struct embedder *embedder)
{
	struct held *best = NULL;

	table_for_each (slot, &embedder->held) {
		struct held *held = slot->pointer;

		if (!best || held->urgency > best->urgency ||
		    (held->urgency == best->urgency && held->file.size < best->file.size))
			best = held;
	}
	return best;
}

static struct held *next_job(struct embedder *embedder)
{
	LOCK(&embedder->lock);
	while (!embedder->queued && !embedder->closing)
		pthread_cond_wait(&embedder->work, &embedder->lock);
	return embedder->closing ? NULL : most_urgent(embedder);
}

static void end_job(struct embedder *embedder, struct held *held, const char *failure)
{
	LOCK(&embedder->lock);
	if (!failure)
		remember(&embedder->copied, id_hash(&held->file.id), 1);
	else if (!embedder->closing && !embedder->copier.recording_failed)
		report(embedder, &held->file.id, held->file.path, failure);
	held->urgency = URGENCY_NONE;
	if (failure || !embedder->copies_again)
		release(embedder, held);
	embedder->queued--;
}

static void *run_jobs(void *context)
{
	struct embedder *embedder = context;
	struct unspool_error error;

	for (struct held *held; (held = next_job(embedder));) {
		int status = module_copy(&embedder->copier, &held->file, &error);

		end_job(embedder, held, status < 0 ? error.message : NULL);
	}
	return NULL;
}

int embedder_start(file_seeker *seek, void *context, const struct options *options,
		   struct spool_file *file, struct waiter *waiter, struct embedder **result,
		   struct unspool_error *error)
{
	if (options->embed == UNSPOOL_EMBED_NONE)
		return 0;
	if (options->store)
		TRY(store_prepare(options->store, error));

	struct embedder *embedder = *result = malloc(sizeof(*embedder));

	TRY_ALLOC(embedder, error);
	*embedder = (struct embedder){.seek = seek,
				      .context = context,
				      .waiter = waiter,
				      .copier = {.embed = options->embed,
						 .store = options->store,
						 .file = file,
						 .compressor.level = 3},
				      .copies_again = !options->store &&
						      (options->rotate_size || options->rotate_ns),
				      .limit = MIN(HELD_LIMIT, (size_t)sysconf(_SC_OPEN_MAX) / 4),
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .work = PTHREAD_COND_INITIALIZER};

	int failure = pthread_create(&embedder->thread, NULL, run_jobs, embedder);

	embedder->started = !failure;
	return failure ? fail(error, "cannot start a thread: %s", strerror(failure)) : 0;
}

void embedder_keep_frame_code(struct embedder *embedder)
{
	if (embedder)
		embedder->copier.keeps_frame_code = true;
}

bool embedder_lacks(struct embedder *embedder, const struct unspool_id *id)
{
	if (!embedder || !id->size)
		return false;
	LOCK(&embedder->lock);

	size_t limit = embedder->needed_now ? embedder->limit : UNSAMPLED_SHARE(embedder->limit);

	return embedder->held.count < limit && !table_get(&embedder->held, id_hash(id)) &&
	       (embedder->copies_again || !table_get_number(&embedder->copied, id_hash(id)));
}

int embedder_offer(struct embedder *embedder, const struct module_file *file,
		   struct unspool_error *error)
{
	if (!embedder_lacks(embedder, &file->id))
		return 0;
	LOCK(&embedder->lock);

	struct held *held = malloc(sizeof(*held));

	TRY_ALLOC(held, error);
	*held = (struct held){.file = *file, .offered_ns = host_now()};
	held->file.fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	held->file.path = strdup(file->path);
	if (held->file.path && table_put(&embedder->held, id_hash(&file->id), held))
		return 0;
	free_held(held);
	return fail_memory(error);
}

static void enqueue(struct embedder *embedder, const struct unspool_map *map)
{
	LOCK(&embedder->lock);

	struct held *held = table_get(&embedder->held, id_hash(&map->id));

	if (table_get_number(&embedder->copied, id_hash(&map->id)) || (held && held->urgency))
		return;
	if (!held) {
		report(embedder, &map->id, map->path, "it is gone, changed or unreadable");
		return;
	}
	held->urgency = URGENCY_MAPPED;
	embedder->queued++;
	pthread_cond_signal(&embedder->work);
}

/* A file that is only being kept for the next piece makes way. */
static bool find_room(struct embedder *embedder, const struct unspool_id *id)
{
	LOCK(&embedder->lock);
	if (embedder->held.count < embedder->limit || table_get(&embedder->held, id_hash(id)) ||
	    table_get_number(&embedder->copied, id_hash(id)))
		return true;
	table_for_each (slot, &embedder->held)
		if (embedder->copies_again && table_get_number(&embedder->copied, slot->key)) {
			release(embedder, slot->pointer);
			return true;
		}
	return embedder->queued == 0;
}

static int fetch(struct embedder *embedder, uint32_t tid, const struct unspool_map *map,
		 struct unspool_error *error)
{
	embedder->needed_now = true;

	int status = embedder->seek(embedder->context, tid, map, error);

	embedder->needed_now = false;
	TRY(status);
	enqueue(embedder, map);
	return 0;
}

static int postpone(struct embedder *embedder, uint32_t tid, const struct unspool_map *map,
		    struct unspool_error *error)
{
	size_t size = strlen(map->path) + 1;
	struct wanted *wanted =
		table_alloc(&embedder->backlog, id_hash(&map->id), sizeof(*wanted) + size);

	TRY_ALLOC(wanted, error);
	*wanted = (struct wanted){tid, *map};
	wanted->map.path = memcpy(wanted->path, map->path, size);
	return 0;
}

struct sampled {
	struct embedder *embedder;
	uint32_t tid;
};

static int want_region(void *context, struct region *region, struct unspool_error *error)
{
	const struct sampled *sampled = context;
	struct embedder *embedder = sampled->embedder;
	const struct unspool_map *map = &region->map;

	if (!map->id.size || *map->path != '/' || table_get(&embedder->backlog, id_hash(&map->id)))
		return 0;
	return (find_room(embedder, &map->id) ? fetch : postpone)(embedder, sampled->tid, map,
								  error);
}

int embedder_advance(struct embedder *embedder, struct unspool_error *error)
{
	AUTO_FREE VECTOR(uint64_t) keys = {0};

	if (!embedder || !embedder->backlog.count || embedder->queued > embedder->limit / 8)
		return 0;
	table_for_each (slot, &embedder->backlog)
		if (keys.count < embedder->limit)
			TRY_ALLOC(vector_push(&keys, slot->key), error);
	vector_for_each (key, &keys) {
		const struct wanted *next = table_get(&embedder->backlog, *key);

		if (!find_room(embedder, &next->map.id))
			break;

		AUTO_FREE struct wanted *wanted = table_get(&embedder->backlog, *key);

		table_remove(&embedder->backlog, *key);
		TRY(fetch(embedder, wanted->tid, &wanted->map, error));
	}
	return 0;
}

static void hurry(struct embedder *embedder, const struct process *process, uint64_t pc)
{
	const struct region *region = map_set_find(&process->maps, pc);

	if (!region)
		return;
	LOCK(&embedder->lock);

	struct held *held = table_get(&embedder->held, id_hash(&region->map.id));

	if (held && held->urgency)
		held->urgency = URGENCY_SAMPLED;
}

int embedder_observe(struct embedder *embedder, const struct tasks *tasks,
		     const struct unspool_sample *sample, struct unspool_error *error)
{
	const struct process *process = table_get(&tasks->processes, sample->pid);

	if (!embedder || !process)
		return 0;

	uint64_t known = table_get_number(&embedder->versions, process->pid);

	if (known != process->version) {
		TRY(map_set_visit(&process->maps, known >= process->cleared ? known : 0,
				  want_region, &(struct sampled){embedder, sample->tid}, error));
		remember(&embedder->versions, process->pid, process->version);
	}
	if (embedder->queued)
		hurry(embedder, process, sample_pc(sample));
	return 0;
}

static int note_id(void *ids, struct region *region, struct unspool_error *error)
{
	return table_put_number(ids, id_hash(&region->map.id), 1) ? 0 : fail_memory(error);
}

static int find_mapped(const struct tasks *tasks, struct table *ids, struct unspool_error *error)
{
	CLEANUP(table_free) struct table seen = {0};

	table_for_each (slot, &tasks->threads) {
		const struct thread *thread = slot->pointer;

		if (thread->exit_number || table_get_number(&seen, thread->process->pid))
			continue;
		TRY_ALLOC(table_put_number(&seen, thread->process->pid, 1), error);
		TRY(map_set_visit(&thread->process->maps, 0, note_id, ids, error));
	}
	return 0;
}

int embedder_tidy(struct embedder *embedder, const struct tasks *tasks, struct unspool_error *error)
{
	CLEANUP(table_free) struct table mapped = {0};
	AUTO_FREE VECTOR(void *) unused = {0};

	if (!embedder)
		return 0;
	TRY(find_mapped(tasks, &mapped, error));
	LOCK(&embedder->lock);
	table_for_each (slot, &embedder->held) {
		struct held *held = slot->pointer;

		if (!held->urgency && !table_get_number(&mapped, slot->key) &&
		    host_now() - held->offered_ns > GRACE_NS)
			TRY_ALLOC(vector_push(&unused, held), error);
	}
	vector_for_each (held, &unused)
		release(embedder, *held);
	return 0;
}

bool embedder_is_settled(struct embedder *embedder)
{
	return !embedder || embedder->copier.store ||
	       (!embedder->queued && !embedder->backlog.count);
}

uint64_t embedder_size(const struct embedder *embedder)
{
	return embedder ? embedder->copier.attached : 0;
}

void embedder_restart(struct embedder *embedder)
{
	if (!embedder || !embedder->copies_again)
		return;
	LOCK(&embedder->lock);
	table_free(&embedder->copied);
	table_free(&embedder->versions);
	embedder->copier.attached = 0;
}

int embedder_finish(struct embedder *embedder, struct unspool_error *error)
{
	while (embedder && (embedder->queued || embedder->backlog.count)) {
		TRY(embedder_advance(embedder, error));
		waiter_wait(embedder->waiter, POLL_MS);
		embedder->copier.abandoned = embedder->waiter->insisted;
	}
	return 0;
}

void embedder_free(struct embedder *embedder)
{
	if (!embedder)
		return;
	pthread_mutex_lock(&embedder->lock);
	embedder->copier.abandoned = embedder->closing = true;
	pthread_cond_signal(&embedder->work);
	pthread_mutex_unlock(&embedder->lock);
	if (embedder->started)
		pthread_join(embedder->thread, NULL);
	table_for_each (slot, &embedder->held)
		free_held(slot->pointer);
	table_free_all(&embedder->backlog);
	table_free(&embedder->held);
	table_free(&embedder->copied);
	table_free(&embedder->reported);
	table_free(&embedder->versions);
	spool_compressor_free(&embedder->copier.compressor);
	free(embedder);
}
