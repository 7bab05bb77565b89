/*
 * The way of a batch: look into the pipe, format the whole lines, write them, and only then take
 * them out of the pipe. While a sink is slow the pipe fills, and the service waits.
 */
#ifndef LOG_FLOW_H
#define LOG_FLOW_H

#include "log/types.h"

void flow_init(struct logger *logger);
void flow_start(struct capture *capture, int fd);
/* Has it take a turn soon, unless it waits for something. */
void flow_queue(struct capture *capture);
/* Moves one batch on. Returns whether another could follow at once. It may free the capture. */
bool flow_step(struct capture *capture);
/* Moves on what is in the pipe now, as far as this loop turn has time for. */
void flow_catch_up(struct capture *capture);

#endif
