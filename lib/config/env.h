/* The environment that a service's processes start with. */
#ifndef CONFIG_ENV_H
#define CONFIG_ENV_H

#include "base/strv.h"
#include "config/service.h"

/* A zeroed env is empty. */
struct env {
	char **items; /* "KEY=value", followed by NULL: usable as envp */
	size_t count, capacity;
	struct strv owned;
};

/* Lists of "KEY=value" that end in NULL, or NULL. The env borrows their strings. */
struct env_layers {
	char *const *inherited;
	char *const *account; /* HOME, USER, LOGNAME: over the inherited, under the service's own */
	char *const *given;   /* PORT, LASTCALL_*: over everything, and visible to `env` lines */
};

/* Reads the service's env files and expands its `env` lines. Errors never show a value. */
int env_build(struct env *env, const struct service_config *service,
              const struct env_layers *layers, struct error *error);
const char *env_get(const struct env *env, const char *name);
void env_finish(struct env *env);

#endif
