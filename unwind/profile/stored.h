/*
 * A profile as bytes, which a batch keeps for merging. It has no times or sources, and of its
 * groups only their names. Numbers are ULEB128, and texts end with a NUL. After the version, 1,
 * come six lists, each a count and then its items. An index is of an item that came before.
 *
 * - modules: path, ID's size, whether that is a hash, its bytes, base, first and end offset
 * - locations: label, file or "", line, start line, module, address, offset, and a byte each for
 *   named, inlined, kernel, JIT and interpreted
 * - nodes: how far back its parent is, location; the root is node 0, and is not listed
 * - groups: name
 * - events: name, kind, unit
 * - entries: node, group, event, stop reason, samples, low and high 64 bits of the weight
 */
#ifndef UNWIND_PROFILE_STORED_H
#define UNWIND_PROFILE_STORED_H

#include "formats/base/cursor.h"
#include "unwind/profile/profile.h"

void stored_write(struct buffer *out, const struct profile *profile);

/*
 * Adds what any bytes hold to a profile, and returns 1; or returns 0, and adds nothing, if they are
 * damaged or of another version. Locations that differ only in their addresses become one.
 */
int stored_read(struct profile *profile, struct cursor bytes, struct unspool_error *error);

#endif
