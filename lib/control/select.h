/* From the names that users write to the core's services and slots. */
#ifndef CONTROL_SELECT_H
#define CONTROL_SELECT_H

#include "core/request.h"

struct selection {
	struct target *targets;
	size_t count;
};

/* `web` or `web:0`. Returns 0, or -ENOENT with a suggestion. */
[[nodiscard]] int target_find(const struct core *core, const char *name, struct target *target,
                              struct error *error);
/* Its slots are `service->slots[target_first]` up to, but not including, `target_end`. */
static inline size_t target_first(const struct target *target) {
	return target->instance < 0 ? 0 : (size_t)target->instance;
}
static inline size_t target_end(const struct target *target) {
	return target->instance < 0 ? target->service->slot_count : (size_t)target->instance + 1;
}

/*
 * In the order given, with no slot twice; no names stand for every service. It holds only until the
 * core next runs. Returns 0, -ENOENT or -ENOMEM; the caller finishes it either way.
 */
[[nodiscard]] int selection_init(struct selection *selection, const struct core *core,
                                 char *const *names, size_t name_count, struct error *error);
void selection_finish(struct selection *selection);

#endif
