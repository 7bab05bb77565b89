/*
 * Env files. `file` is "[-][systemd:]PATH": with '-' it may be absent, and with "systemd:" it has
 * the syntax of an EnvironmentFile, not of dotenv. Errors begin with "PATH:LINE: " or "the env file
 * PATH: ", and never show a value.
 */
#ifndef CONFIG_ENVFILE_H
#define CONFIG_ENVFILE_H

#include "base/buf.h"
#include "base/error.h"

constexpr int ENVFILE_SIZE_MAX = 1 << 20;
constexpr int ENVFILE_VARIABLES_MAX = 4096;
#define ENVFILE_SYSTEMD "systemd:"

struct env;

const char *envfile_path(const char *file);

/* An optional file that is absent gives no text at all: `text->data` stays nullptr. */
[[nodiscard]] int envfile_read(const char *file, struct buf *text, struct error *error);
[[nodiscard]] int envfile_apply(const char *file, const char *text, struct env *env,
                                struct error *error);
/* Checks the syntax, and adds "KEY=a hash of its value" and a NUL for each assignment. */
[[nodiscard]] int envfile_digest(const char *file, const char *text, struct buf *digests,
                                 struct error *error);

/* The length of the name that starts an assignment, which may hold more than $NAME can. */
size_t envfile_name_length(const char *text);

#endif
