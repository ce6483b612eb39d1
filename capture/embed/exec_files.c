#include "capture/embed/exec_files.h"

#include "capture/system/host.h"
#include "capture/system/proc.h"
#include "formats/base/file.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/fanotify.h>

#define PID_LIMIT (1U << 22) /* the kernel's */
#define WAITING_LIMIT 256
/* A script, or a program whose exec fails, is opened but never mapped. */
#define PATIENCE_NS NS_PER_SECOND

/* Reading an event opens the file, which over a network or FUSE could hang. */
static bool is_local(const char *type)
{
	static const char *const types[] = {"bcachefs", "btrfs", "erofs",   "ext2",  "ext3",
					    "ext4",	"f2fs",	 "overlay", "ramfs", "rootfs",
					    "squashfs", "tmpfs", "ubifs",   "xfs",   "zfs"};

	return is_among(type, types, ARRAY_SIZE(types));
}

/* False if memory ran out. */
static bool watch(struct exec_files *files, const struct mntent *entry)
{
	struct stat status;

	if (!is_local(entry->mnt_type) || stat(entry->mnt_dir, &status) < 0 ||
	    fanotify_mark(files->fd, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FAN_OPEN_EXEC, AT_FDCWD,
			  entry->mnt_dir) < 0)
		return true;

	struct watched_mount mount = {status.st_dev, strdup(entry->mnt_dir)};

	if (mount.path && vector_push(&files->mounts, mount))
		return true;
	free(mount.path);
	return false;
}

int exec_files_open(struct exec_files *files, struct unspool_error *error)
{
	int fd = fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK,
			       O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return 0;
	*files = (struct exec_files){
		.fd = fd,
		.recorded = calloc(PID_LIMIT / CHAR_BIT, 1),
		.limit = MIN(WAITING_LIMIT, (size_t)sysconf(_SC_OPEN_MAX) / 16 + 1)};
	if (!files->recorded) {
		close(fd);
		return fail_memory(error);
	}

	FILE *table = setmntent("/proc/self/mounts", "re");
	bool room = vector_reserve(&files->waiting, files->limit);

	for (struct mntent *entry; room && table && (entry = getmntent(table));)
		room = watch(files, entry);
	if (table)
		endmntent(table);
	return room ? 0 : fail_memory(error);
}

static bool is_recorded(const struct exec_files *files, uint32_t pid)
{
	return pid < PID_LIMIT && files->recorded[pid / CHAR_BIT] & BIT(pid % CHAR_BIT);
}

void exec_files_follow(struct exec_files *files, uint32_t pid, bool recorded)
{
	if (!files->recorded || pid >= PID_LIMIT || is_recorded(files, pid) == recorded)
		return;
	/* It may have begun and ended since the last reading. */
	if (!recorded)
		exec_files_read(files);
	files->recorded[pid / CHAR_BIT] ^= BIT(pid % CHAR_BIT);
	/* Its maps may yet come, from another CPU. */
	vector_for_each (file, &files->waiting)
		file->recorded |= file->pid == pid;
}

bool exec_files_read(struct exec_files *files)
{
	struct fanotify_event_metadata events[WAITING_LIMIT];

	if (!files->recorded)
		return false;

	size_t room = files->limit - files->waiting.count;
	ssize_t size = room ? read(files->fd, events, room * sizeof(*events)) : 0;

	for (const struct fanotify_event_metadata *event = events; FAN_EVENT_OK(event, size);
	     event = FAN_EVENT_NEXT(event, size)) {
		uint32_t pid = (uint32_t)event->pid;

		if (event->fd >= 0)
			files->waiting.items[files->waiting.count++] = (struct exec_file){
				event->fd, pid, is_recorded(files, pid), host_now()};
	}
	return files->waiting.count == files->limit;
}

static void discard(struct exec_files *files, const struct exec_file *file)
{
	struct stat status;

	if (file->recorded && fstat(file->fd, &status) == 0 &&
	    status.st_mode & (S_ISUID | S_ISGID)) {
		files->unmapped_set_id++;
		files->last_set_id_pid = file->pid;
	}
	close(file->fd);
}

void exec_files_sweep(struct exec_files *files, uint64_t known_ns)
{
	size_t kept = 0, left = files->waiting.count;

	vector_for_each (file, &files->waiting) {
		bool crowds = kept + left-- > files->limit / 2;
		bool wanted = file->read_ns >= known_ns ||
			      (file->recorded && !crowds && known_ns - file->read_ns < PATIENCE_NS);

		if (wanted)
			files->waiting.items[kept++] = *file;
		else
			discard(files, file);
	}
	files->waiting.count = kept;
}

/* The length of what comes before `tail` in the file's path, or -1 if that ends otherwise. */
static ssize_t prefix_length(int fd, const char *tail, char path[PATH_MAX])
{
	proc_link(path, "/proc/self/fd/%d", fd);
	maps_strip_deleted(path);

	ssize_t length = (ssize_t)strlen(path) - (ssize_t)strlen(tail);

	return length >= 0 && !strcmp(path + length, tail) ? length : -1;
}

/* A file in a container has the container's path. This gives it one of ours, or returns -1. */
static int reopen_here(const struct exec_files *files, int fd)
{
	union {
		struct file_handle handle;
		char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
	} name = {.handle.handle_bytes = MAX_HANDLE_SZ};
	struct stat status;
	int mount_id;

	if (fstat(fd, &status) < 0 ||
	    name_to_handle_at(fd, "", &name.handle, &mount_id, AT_EMPTY_PATH) < 0)
		return -1;
	vector_for_each (mount, &files->mounts) {
		if (mount->device != status.st_dev)
			continue;

		AUTO_CLOSE int folder = open(mount->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (folder >= 0)
			return open_by_handle_at(folder, &name.handle, O_PATH | O_CLOEXEC);
	}
	return -1;
}

static void find_root(const struct exec_files *files, int fd, const char *path, char root[PATH_MAX])
{
	AUTO_CLOSE int here = reopen_here(files, fd);
	ssize_t length = here < 0 ? -1 : prefix_length(here, path, root);

	if (length < 0)
		length = prefix_length(fd, path, root);
	root[MAX(length, 0)] = 0;
}

static struct exec_file *find(struct exec_files *files, uint32_t pid, const char *path)
{
	char seen[PATH_MAX];

	vector_for_each (file, &files->waiting)
		if (file->pid == pid && prefix_length(file->fd, path_base(path), seen) >= 0)
			return file;
	return NULL;
}

int exec_files_take(struct exec_files *files, uint32_t pid, const char *path, char root[PATH_MAX])
{
	*root = 0;
	exec_files_read(files);

	struct exec_file *file = find(files, pid, path);

	if (!file)
		return -1;

	int fd = file->fd;
	const struct exec_file *end = files->waiting.items + --files->waiting.count;

	memmove(file, file + 1, (size_t)(end - file) * sizeof(*file));
	find_root(files, fd, path, root);
	return fd;
}

void exec_files_close(struct exec_files *files)
{
	if (!files->recorded)
		return;
	vector_for_each (file, &files->waiting)
		close(file->fd);
	vector_for_each (mount, &files->mounts)
		free(mount->path);
	close(files->fd);
	free(files->waiting.items);
	free(files->mounts.items);
	free(files->recorded);
	*files = (struct exec_files){0};
}

/* Short, because a mount that is held can't be unmounted. */
#define HOLD_NS (250 * NS_PER_MS)
#define LINK_SIZE 32

/* 0 if there is no such folder. One folder has other things mounted under it in each namespace. */
static uint64_t identity_of(const char *path)
{
	struct statx status;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) < 0)
		return 0;
	return hash_mix(
		hash_mix(hash_mix(status.stx_dev_major, status.stx_dev_minor), status.stx_mnt_id),
		status.stx_ino);
}

static void forget(struct root *root)
{
	close_pointed(&root->fd);
	free(root->path);
}

/* Moves it to the front, adding it in the place of the oldest if need be. */
static struct root *promote(struct roots *roots, uint64_t identity)
{
	struct root root = {.identity = identity, .fd = -1};
	size_t place = 0;

	while (place < roots->count && roots->items[place].identity != identity)
		place++;
	if (place < roots->count)
		root = roots->items[place];
	else if (place == ROOT_LIMIT)
		forget(&roots->items[--place]);
	else
		roots->count++;
	memmove(roots->items + 1, roots->items, place * sizeof(root));
	root.seen_ns = host_now();
	roots->items[0] = root;
	return roots->items;
}

/* Every path has room for a link in /proc, so that one can always take its place. */
static int set_path(struct root *root, const char *path, struct unspool_error *error)
{
	size_t size = strlen(path) + 1;
	char *copy = realloc(root->path, MAX(size, LINK_SIZE));

	TRY_ALLOC(copy, error);
	root->path = memcpy(copy, path, size);
	return 0;
}

int roots_note_path(struct roots *roots, const char *path, struct unspool_error *error)
{
	uint64_t identity = identity_of(path);

	if (!identity || identity == identity_of("/"))
		return 0;

	struct root *root = promote(roots, identity);

	close_pointed(&root->fd);
	return set_path(root, path, error);
}

static int hold(struct root *root, uint32_t tid, const char *link, struct unspool_error *error)
{
	char path[LINK_SIZE];

	snprintf(path, sizeof(path), "/proc/%u/root", root->member);
	if (identity_of(path) != root->identity)
		root->member = tid;
	if (root->fd >= 0)
		return 0;
	root->fd = open(link, O_PATH | O_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", root->fd);
	return set_path(root, root->fd < 0 ? link : path, error);
}

int roots_note_thread(struct roots *roots, uint32_t tid, struct unspool_error *error)
{
	char link[LINK_SIZE], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%u/root", tid);

	uint64_t identity = identity_of(link);

	if (!identity || identity == identity_of("/"))
		return 0;
	proc_link(path, "%s", link);
	if (identity_of(path) == identity)
		return roots_note_path(roots, path, error);
	return hold(promote(roots, identity), tid, link, error);
}

void roots_sweep(struct roots *roots, uint64_t now)
{
	for (struct root *root = roots->items; root < roots->items + roots->count; root++) {
		if (root->fd < 0 || now < root->seen_ns + HOLD_NS)
			continue;
		close_pointed(&root->fd);
		snprintf(root->path, LINK_SIZE, "/proc/%u/root", root->member);
	}
}

void roots_free(struct roots *roots)
{
	while (roots->count)
		forget(&roots->items[--roots->count]);
}
