/* Takes over from saved state: the core's records, then each instance's processes and descriptors.
 */
#ifndef SUPERVISOR_RECOVER_H
#define SUPERVISOR_RECOVER_H

#include "base/error.h"

struct supervisor;

[[nodiscard]] int recover(struct supervisor *supervisor, struct error *error);

#endif
