/* Users and groups by name or number. A lookup can be slow, so answers are kept until forgotten. */
#ifndef OS_ACCOUNT_H
#define OS_ACCOUNT_H

#include <sys/types.h>

#include "base/error.h"
#include "base/strv.h"

struct account {
	char *name; /* "user", "user:group" or ":group", as asked for */
	uid_t uid;  /* -1: unchanged */
	gid_t gid;  /* -1: unchanged */
	gid_t *groups;
	size_t group_count;
	struct strv variables; /* HOME, USER and LOGNAME, if there is a user */
};

/* Either name may be nullptr. The answer lasts until accounts_forget. */
[[nodiscard]] int account_find(const char *user, const char *group, const struct account **account,
                               struct error *error);
void accounts_forget(void);

#endif
