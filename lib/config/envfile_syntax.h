/* The two syntaxes of env files. */
#ifndef CONFIG_ENVFILE_SYNTAX_H
#define CONFIG_ENVFILE_SYNTAX_H

#include "config/env.h"

struct envfile_parser {
	const char *at;
	const struct env *env; /* nullptr: variables stay as written, each after a NUL */
	struct buf entry;      /* "KEY=value" */
	struct error *error;
};

/*
 * Each reads the assignment at `at` into `entry`, which stays empty if the line sets nothing. `at`
 * is left in the last line that it takes.
 */
[[nodiscard]] int dotenv_read_assignment(struct envfile_parser *parser);
void systemd_env_read_assignment(struct envfile_parser *parser);

#endif
