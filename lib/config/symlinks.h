/*
 * Links to folders, each with the folder that it led to. A link to a file is never pinned: a
 * virtualenv's python and busybox depend on theirs.
 *
 * Paths are looked for anywhere in a text: "--app=/srv/current/x", "a/bin:b/bin", "cd
 * /srv/current". A relative one needs a slash, since a bare word may be anything.
 */
#ifndef CONFIG_SYMLINKS_H
#define CONFIG_SYMLINKS_H

#include "base/buf.h"
#include "base/strv.h"

/* Links past this many are not pinned. */
constexpr size_t SYMLINKS_MAX = 256;

/* A zeroed one is empty. */
struct symlinks {
	struct strv links, targets; /* both absolute; a target has no link in it */
};

void symlinks_finish(struct symlinks *symlinks);
[[nodiscard]] int symlinks_add(struct symlinks *symlinks, const char *link, const char *target);
[[nodiscard]] int symlinks_copy(struct symlinks *to, const struct symlinks *from);
/*
 * Pins the links on the paths in `text`. Relative ones start at `folder`, or at the working
 * directory if that is nullptr. `plain` remembers paths that have no link. Returns 0 or -ENOMEM.
 */
[[nodiscard]] int symlinks_find(struct symlinks *symlinks, const char *folder, const char *text,
                                struct buf *plain);
/* Whether a path is below /usr/bin or the like, where no link is pinned. */
bool symlinks_ignore(const char *path);
/* Whether the link leads elsewhere by now, while its old target still exists. */
bool symlinks_moved(const struct symlinks *symlinks, size_t index);
/*
 * Adds `text` to `out`, with each link that has moved replaced by its target, and the one at index
 * `always` (or SIZE_MAX) even if it has not. Returns whether there was any.
 */
bool symlinks_apply(const struct symlinks *symlinks, size_t always, const char *folder,
                    const char *text, struct buf *out);

#endif
