/* Settings being gathered key by key, from a file, the wrapper's options or saved state. */
#ifndef CONFIG_DRAFT_H
#define CONFIG_DRAFT_H

#include "base/strv.h"
#include "config/config.h"
#include "config/keys.h"

constexpr int SERVICE_ENV_MAX = 1024;
constexpr int SERVICE_ENV_FILES_MAX = 64;
constexpr int SERVICE_HEADERS_MAX = 32;
constexpr int READY_FD_MAX = 63;

struct draft {
	struct service_config service; /* its lists are kept below until it is packed */
	struct service_shared shared;
	struct config supervisor;    /* its `http` is kept in `listen` */
	struct service_config blank; /* a service with no key written */
	struct service_shared blank_shared;

	struct buf lists[KEY_COUNT]; /* arrays of const char *, for the keys that are lists */
	struct limit limits[RLIM_NLIMITS];
	struct address listen[SERVICE_LISTEN_MAX];
	struct strv owned;

	const char *folder; /* where relative paths start; nullptr for the working directory */
	bool may_look_up;
	bool grace_may_be_none; /* only for a wrapped command, whose deadline may be the runtime's
	                         */
};

void draft_finish(struct draft *draft);
/* Forgets the last service. */
void draft_begin(struct draft *draft, const char *name);
/* Hands the text in `text` to the draft, until the next draft_begin. nullptr without memory. */
const char *draft_keep(struct draft *draft, struct buf *text);

void *draft_field(struct draft *draft, const struct key *key);
void draft_unset(struct draft *draft, enum key_id id);
/* Fills in the defaults that depend on other keys. */
void draft_settle(struct draft *draft);
/* Copies the service into one allocation. nullptr without memory. */
struct service_config *draft_pack(struct draft *draft);

#endif
