/* The colours of labels on a terminal. They go round in the config's order, so neighbours differ.
 */
#ifndef LOG_COLOURS_H
#define LOG_COLOURS_H

#include "config/config.h"

/* A zeroed one knows no service. */
struct colours {
	struct colour *by_name;
	size_t count;
};

/* The SGR code for the service at this index in the config, or at -1 for one that is not in it. */
int colour_at(ptrdiff_t index);
void colours_assign(struct colours *colours, const struct config *config);
int colours_find(const struct colours *colours, const char *name);
void colours_finish(struct colours *colours);

#endif
