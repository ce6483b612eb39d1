#include "unwind/cli/batch/ledger.h"

#include "formats/base/cursor.h"
#include "formats/base/file.h"
#include "unwind/profile/folded_reader.h"

/* Not a format to rely on: the stamp covers the program's version, so no other reads it. */

int ledger_begin(struct buffer *out, struct unspool *session, uint64_t stamp,
		 const char *manifest_line, const struct unspool_summary *summary,
		 struct unspool_error *error)
{
	buffer_add_uint(out, stamp, 8);
	buffer_add_uint(out, summary->damaged, 1);
	buffer_add_string(out, manifest_line);
	for (size_t i = 0; i < summary->module_count; i++) {
		const struct unspool_module *module = summary->modules[i];
		uint64_t fingerprint;

		if (module->state == UNSPOOL_MODULE_UNUSED)
			continue;
		TRY(unspool_fingerprint(session, module, &fingerprint, error));
		buffer_add_string(out, module->path);
		buffer_add_string(out, module->debug_link);
		buffer_add(out, &module->id, sizeof(module->id));
		buffer_add_uint(out, fingerprint, 8);
	}
	buffer_add_string(out, "");
	return out->failed ? fail_memory(error) : 0;
}

/* Returns 1 if no module's files have changed. */
static int check_modules(struct cursor *rest, struct unspool *session, struct unspool_error *error)
{
	for (struct unspool_module module = {0}; *(module.path = cursor_string(rest));) {
		module.debug_link = cursor_string(rest);

		const uint8_t *id = cursor_take(rest, sizeof(module.id));
		uint64_t then = cursor_u64(rest), now;

		if (!session || rest->failed)
			continue;
		module.id = (struct unspool_id){.size = MIN(id[0], sizeof(module.id.bytes)),
						.is_hash = id[1]};
		memcpy(module.id.bytes, id + offsetof(struct unspool_id, bytes),
		       sizeof(module.id.bytes));
		TRY(unspool_fingerprint(session, &module, &now, error));
		if (now != then)
			return 0;
	}
	return !rest->failed;
}

int ledger_read(struct ledger *ledger, const char *path, uint64_t stamp, struct unspool *session,
		struct unspool_error *error)
{
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(path, &status, error);

	if (fd < 0 || file_read_all(fd, path, FOLDED_FILE_LIMIT, &ledger->content, error) < 0)
		return error_is_fatal(error) ? error->status : 0;
	if (!buffer_text(&ledger->content))
		return fail_memory(error);

	struct cursor rest = cursor_over(ledger->content.data, ledger->content.size);

	if (cursor_u64(&rest) != stamp)
		return 0;
	ledger->damaged = cursor_u8(&rest);
	ledger->manifest_line = cursor_string(&rest);

	int current = check_modules(&rest, session, error);

	ledger->stacks = (char *)rest.at;
	return current;
}

void ledger_free(struct ledger *ledger)
{
	buffer_free(&ledger->content);
}
