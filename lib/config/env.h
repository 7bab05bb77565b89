/* The environment that a service's processes start with. */
#ifndef CONFIG_ENV_H
#define CONFIG_ENV_H

#include "base/strv.h"
#include "config/service.h"

/* A zeroed env is empty. */
struct env {
	char **items; /* "KEY=value", followed by nullptr: usable as envp */
	size_t count, capacity;
	/* A hash table of positions in `items` plus one, made once many have been set. */
	uint32_t *slots;
	size_t slot_count, set_count;
	struct strv owned;
	size_t owned_size;
	char *const *given;
	struct env *fixed; /* what `env` lines do not change, or nullptr */
	/* For looking ahead of a launch: a variable that is not set stays as it is written. */
	bool incomplete;
};

/* Lists of "KEY=value" that end in nullptr, or nullptr. The env borrows their strings. */
struct env_layers {
	char *const *inherited;
	char *const *account; /* HOME, USER, LOGNAME: over the inherited, under the service's own */
	char *const *given;   /* PORT, LASTCALL_*: over everything, and visible to `env` lines */
};

/* Reads the service's env files and expands its `env` lines. Errors never show a value. */
[[nodiscard]] int env_build(struct env *env, const struct service_config *service,
                            const struct env_layers *layers, struct error *error);
const char *env_get(const struct env *env, const char *name);
void env_finish(struct env *env);

/* Whether an inherited "KEY=value" was meant for the supervisor, and must not reach services. */
bool env_is_private(const char *entry);
/* This process's variables without the private ones: an array for free(), or nullptr. */
char **env_inherit(void);

/* The steps of env_build. `line` is an `env` value, and `file` one of `env_files`. */
[[nodiscard]] int env_start(struct env *env, const struct env_layers *layers, struct error *error);
[[nodiscard]] int env_add_file(struct env *env, const char *file, struct error *error);
[[nodiscard]] int env_add_line(struct env *env, const char *line, struct error *error);
/* Takes over the "KEY=value" in `entry`, and leaves that empty. */
[[nodiscard]] int env_assign(struct env *env, struct buf *entry, struct error *error);

/* As env_assign, and no `env` line then changes the variable. */
[[nodiscard]] int env_assign_fixed(struct env *env, struct buf *entry, struct error *error);
/* Sets the "KEY=value" in `entry`, which the env borrows. Returns 0 or -ENOMEM. */
[[nodiscard]] int env_put(struct env *env, char *entry);

/* The length of the variable's name that starts `text`; 0 if none does. */
size_t env_name_length(const char *text);
/* As env_get, for a name of `length` bytes. `env` may be nullptr. */
const char *env_find(const struct env *env, const char *name, size_t length);

#endif
