/* The environment that instance 0 would start with, as far as that can be told beforehand. */
#ifndef CONFIG_PREVIEW_H
#define CONFIG_PREVIEW_H

#include "config/env.h"

/* A variable that only a launch can fill in holds its own name, as in PORT=$PORT. */
struct preview {
	struct env env;
	struct strv account, given;
};

/* Stops short of the service's env files and lines. Looking up its user may block. */
[[nodiscard]] int preview_start(struct preview *preview, const struct service_config *service,
                                char *const *inherited, bool look_up_user, struct error *error);
/* Adds a variable that only a launch can fill in. */
[[nodiscard]] int preview_expect(struct preview *preview, const char *name, struct error *error);
bool preview_is_placeholder(const char *entry);
void preview_finish(struct preview *preview);

/* By name or number; nullptr if this machine has no such user. */
struct passwd *preview_find_user(const char *user);

#endif
