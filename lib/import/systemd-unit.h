/* The parts of the systemd importer. */
#ifndef IMPORT_SYSTEMD_UNIT_H
#define IMPORT_SYSTEMD_UNIT_H

#include "import/outline.h"

#define PRIVILEGE_LOST "lost privilege setting: "

struct unit {
	struct job *job;
	struct outline *outline;
	struct list sections;
	struct section *service;
	const char *name;              /* without ".service" */
	const char *prefix, *instance; /* the two sides of its @; a variable in a template */

	struct block *block; /* the main service */
	bool oneshot, scheduled;
	bool failure_ignored; /* ExecStart=-... */
	struct item *user, *group;
	struct pairs env;
	struct buf env_items; /* for each pair, a pointer to its item */
	bool has_env_files;
	bool has_socket;
	struct buf needs;
};

/* systemd-read.c */
void unit_read(struct unit *unit, const char *file, char *text);
struct section *unit_section(struct unit *unit, const char *header);
/* The last item, or nullptr if there is none or it is empty, which resets a key. */
struct item *unit_take(struct unit *unit, const char *key);
bool unit_take_bool(struct unit *unit, const char *key);
/* Steps through a key that adds up, from its last reset on. Start with nullptr. */
struct item *section_next(struct section *section, const char *key, struct item *previous);
/* Fills in the % specifiers. */
const char *unit_expand(struct unit *unit, struct item *item, const char *text);
/*
 * Reads one word, with its quotes and C escapes. Returns nullptr at the end, and fails the job at a
 * quote that is not closed.
 */
const char *unit_word(struct unit *unit, struct item *item, const char **text);
/* A time span; USEC_NEVER for infinity. Notes a bad one, and then returns `usual`. */
usec_t unit_time(struct unit *unit, struct item *item, usec_t usual);
bool parse_time_span(const char *text, usec_t bare_unit, usec_t *span);

/* systemd-process.c: who a process runs as, where, with what environment, limits and log. */
void unit_read_environment(struct unit *unit);
void unit_import_process(struct unit *unit, struct block *block, bool privileged);

/* systemd-folders.c: RuntimeDirectory and its kin. */
void unit_import_folders(struct unit *unit);
/* systemd-socket.c */
void unit_import_socket(struct unit *unit);
/* systemd-lifecycle.c: when it is ready, what counts as a failure, how it restarts and stops. */
void unit_import_lifecycle(struct unit *unit);

/* systemd-exec.c: the Exec lines. It calls unit_import_process for each service that it makes. */
void unit_import_commands(struct unit *unit);
/* A oneshot beside the main service. nullptr if memory ran out. */
struct block *unit_add_oneshot(struct unit *unit, struct item *from, const char *suffix);
/* The main service is to start after this one has succeeded. */
void unit_need(struct unit *unit, const struct block *block);

#endif
