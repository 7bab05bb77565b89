/* A logger in a folder of its own, with the test in the part of the services. */
#ifndef TESTS_LOG_RIG_H
#define TESTS_LOG_RIG_H

#include "log/log.h"
#include "log/reader.h"
#include "os/fd.h"
#include "unit/check.h"

struct rig {
	struct ev_loop *loop;
	struct logger *logger;
	int state;
	struct buf text; /* what the last call that returns text returned */
};

extern struct rig rig;

/* Runs a test in a process and a working folder of its own, with stdout in the file "console". */
#define RUN(test) rig_run(test, #test)
void rig_run(void (*test)(void), const char *name);
/* As a new supervisor would, after the keeper has handed it the pipes. */
void rig_recover(void);
/* Runs the loop until it has nothing more to do for now. */
void settle(void);

/* A nullptr path means the console. */
struct service_config service_for(const char *name, const char *path, enum log_format format);

struct writer {
	struct capture *capture;
	int fds[2];
};

struct capture_spec spec_for(struct service_config *service, unsigned instance);
struct writer writer_open(struct service_config *service, unsigned instance);
void writer_close(struct writer *writer);
void put(int fd, const char *text);
/* Writes to its stdout, and lets that be logged. */
void say(const struct writer *writer, const char *text);
/* Adds the lines `first` to `end` - 1, each a number. */
void add_numbers(struct buf *text, const char *prefix, unsigned first, unsigned end);

const char *contents(const char *path);
unsigned count_descriptors(void);
unsigned occurrences(const char *text, const char *part);

#endif
