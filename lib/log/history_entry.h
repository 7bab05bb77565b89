/*
 * One entry of the history, and its saved form: a line of fields that tabs divide. A new field goes
 * at the end of the line.
 */
#ifndef LOG_HISTORY_ENTRY_H
#define LOG_HISTORY_ENTRY_H

#include "base/buf.h"

/* The values are saved. */
enum history_kind : char {
	HISTORY_STATE = 's',   /* an instance has come to `state` */
	HISTORY_REQUEST = 'r', /* someone has asked for `reason` */
	HISTORY_DEPLOY = 'd',
	HISTORY_NOTE = 'n',
	/* Each stands for `count` entries up to its time, of which `failures` were failures. */
	HISTORY_OMITTED_REPEATS = 'o',
	HISTORY_OMITTED_OLDER = 'O',
};

/* A text that is nullptr is saved as an empty one. */
struct history_entry {
	int64_t time_ms;
	enum history_kind kind;
	bool numbered;    /* its label is NAME:INSTANCE */
	const char *name; /* of the service; empty if it concerns them all */
	int instance;     /* -1: all */
	unsigned generation;
	int pid; /* of the instance, or of whoever asked */
	const char *state, *role, *failure, *reason;
	const char *output;     /* the last line of what failed */
	int64_t uid, login_uid; /* of whoever asked; -1: unknown */
	uint64_t count, failures;

	/* Not saved. */
	size_t size; /* of its line */
	bool repeat, removed;
};

void history_entry_write(struct buf *text, const struct history_entry *entry);
/* The entry points into the line, which is changed. False if it is not an entry. */
[[nodiscard]] bool history_entry_read(struct history_entry *entry, char *line);

#endif
