/* The config that was last applied, put together again from saved state. */
#ifndef SUPERVISOR_SAVED_CONFIG_H
#define SUPERVISOR_SAVED_CONFIG_H

#include "state/supervisor.h"
#include "supervisor/settings_read.h"

/* After recover(). `*config` is for config_destroy, on failure too. */
[[nodiscard]] int saved_config_build(struct config **config, const struct saved_head *head,
                                     const struct saved_settings *settings, struct error *error);

#endif
