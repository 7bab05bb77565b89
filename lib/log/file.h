/* Sinks that have a path: one for each file whatever it is called, reopening, and rotation. */
#ifndef LOG_FILE_H
#define LOG_FILE_H

#include "log/sink.h"

/* nullptr if memory ran out. A file that cannot be opened gives a sink that keeps trying. */
struct sink *file_sink(struct logger *logger, const char *path,
                       const struct service_config *service);
/* Accepts any sink, and nullptr. */
void file_release(struct sink *sink);
bool file_rotate(struct sink *sink, unsigned keep);
/* The function may destroy the sink that it is given. */
void files_visit(struct logger *logger, void (*visit)(struct sink *sink));

/* Call it on any sink before each batch. False: the file cannot be written now. */
bool sink_prepare(struct sink *sink);

#endif
