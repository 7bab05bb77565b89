/* Shows a line that stays unfinished, such as a prompt, on the console and to `logs -f`. */
#ifndef LOG_PARTIAL_H
#define LOG_PARTIAL_H

#include "log/types.h"

void partial_init(struct logger *logger);
/* For when the capture's line has grown, and has no end yet. */
void partial_schedule(struct capture *capture);

#endif
