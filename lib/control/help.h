/* What --help and --version print. */
#ifndef CONTROL_HELP_H
#define CONTROL_HELP_H

#include "control/command.h"

/* Whether it is `help`, or has --help or --version. */
bool help_wanted(const struct invocation *invocation);
/* Returns 0, or -EINVAL if it asks about a command that does not exist. */
[[nodiscard]] int help_answer(const struct invocation *invocation, struct buf *text,
                              struct error *error);
void help_overview(struct buf *text);

#endif
