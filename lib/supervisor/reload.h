/* Rereads the config, says what differs, and moves the core over to it. */
#ifndef SUPERVISOR_RELOAD_H
#define SUPERVISOR_RELOAD_H

#include "core/request.h"

struct supervisor;

/* Both take over `config` on success. This one saves it, and opens its HTTP endpoint. */
[[nodiscard]] int apply_config(struct supervisor *supervisor, struct config *config,
                               struct request *request, struct error *error);
/* For a config that saved state has already. It needs no port and no room on a disk. */
[[nodiscard]] int apply_saved_config(struct supervisor *supervisor, struct config *config,
                                     struct error *error);
enum result reload(void *data, struct request *request, struct buf *text);
void reload_on_signal(struct supervisor *supervisor);

#endif
