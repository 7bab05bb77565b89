/* Making and freeing captures, and the list of closed ones that still have output. */
#ifndef LOG_CAPTURE_H
#define LOG_CAPTURE_H

#include "log/types.h"

/* It has no pipe yet. nullptr if memory ran out. */
struct capture *capture_create(struct logger *logger, struct service_config *service);
/* Leaves its pipe, its row and its sink alone. */
void capture_destroy(struct capture *capture);
/* Frees those too. */
void capture_release(struct capture *capture);
/* Destroys them all. */
void captures_abandon(struct logger *logger);

void closed_add(struct capture *capture);
void closed_remove(struct capture *capture);
/* The one that this stream of this instance has left, or nullptr. */
struct capture *closed_find(const struct logger *logger, const struct service_config *service,
                            unsigned instance, enum stream stream);

#endif
