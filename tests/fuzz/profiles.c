/* The profiles that a batch stores. */
#include "tests/fuzz/targets.h"
#include "unwind/profile/stored.h"

void fuzz_profile(struct cursor bytes)
{
	CLEANUP(profile_free) struct profile profile = {0}, again = {0};
	CLEANUP(buffer_free) struct buffer written = {0};
	struct unspool_error error;

	if (stored_read(&profile, bytes, &error) <= 0 || profile_sort(&profile, &error) < 0)
		return;
	stored_write(&written, &profile);
	require(stored_read(&again, cursor_over(written.data, written.size), &error) == 1);
	require(again.entries.count == profile.entries.count);
}
