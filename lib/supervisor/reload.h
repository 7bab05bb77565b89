/* Rereads the config, says what differs, and moves the core over to it. */
#ifndef SUPERVISOR_RELOAD_H
#define SUPERVISOR_RELOAD_H

#include "core/request.h"

struct supervisor;

/* It takes over `config` on success. */
[[nodiscard]] int apply_config(struct supervisor *supervisor, struct config *config,
                               struct request *request, struct error *error);
enum result reload(void *data, struct request *request, struct buf *text);
void reload_on_signal(struct supervisor *supervisor);

#endif
