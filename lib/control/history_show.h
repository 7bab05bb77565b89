/* The history as aligned text, or as JSON with the members that `events` has. */
#ifndef CONTROL_HISTORY_SHOW_H
#define CONTROL_HISTORY_SHOW_H

#include "log/history_list.h"

/* Adds a line for each entry that is not removed. */
void history_show(struct buf *text, const struct history_list *list, bool json, bool color);

#endif
