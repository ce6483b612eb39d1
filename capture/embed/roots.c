#include "capture/embed/roots.h"

#include "capture/system/host.h"
#include "capture/system/proc.h"
#include "formats/base/file.h"

#include <fcntl.h>
#include <stdio.h>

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

	if (!copy)
		return fail_memory(error);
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
