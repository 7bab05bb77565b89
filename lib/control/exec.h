/* The socket's side of `exec`. The client runs the command; the supervisor only says how. */
#ifndef CONTROL_EXEC_H
#define CONTROL_EXEC_H

#include "core/core.h"

/* The answer is a list of words, as words_quote writes them. The variables follow these. */
enum exec_word {
	EXEC_SETTINGS, /* as service_config_save writes them */
	EXEC_DIRECTORY,
	EXEC_FIRST_VARIABLE,
};

/* The supervisor implements it: adds that answer for the slot's current release. */
[[nodiscard]] int host_describe_launch(const struct slot *slot, struct buf *words,
                                       struct error *error);

#endif
