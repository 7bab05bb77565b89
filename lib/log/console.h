/* Our own stdout and stderr as sinks. */
#ifndef LOG_CONSOLE_H
#define LOG_CONSOLE_H

#include "log/sink.h"

/* For stdout (1) or stderr (2). nullptr if memory ran out. */
struct sink *console_sink(struct logger *logger, int number);
/* 1 or 2 if the file is one of those, else 0. */
int console_number(const struct stat *file);

#endif
