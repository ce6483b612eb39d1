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

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (!strcmp(type, types[i]))
			return true;
	return false;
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
	/* All of its life may have passed since the last reading. */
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
