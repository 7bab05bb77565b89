/* Takes over from saved state: the core's records, then each instance's processes and files. */
#ifndef SUPERVISOR_RECOVER_H
#define SUPERVISOR_RECOVER_H

#include "base/error.h"

struct saved_settings;
struct supervisor;

/* Reads into `settings`, of which only the configs are set. */
[[nodiscard]] int recover(struct supervisor *supervisor, struct saved_settings *settings,
                          struct error *error);

#endif
