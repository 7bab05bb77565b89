/* The parts of the supervisord importer. */
#ifndef IMPORT_SUPERVISORD_H
#define IMPORT_SUPERVISORD_H

#include "import/outline.h"

constexpr int PRIORITY_USUAL = 999;

/* A config and what it includes, with sections of one name merged. */
struct conf {
	struct outline *outline;
	struct list sections;
	void *by_header;                   /* a tsearch tree */
	struct section *daemon, *fallback; /* [supervisord] and [DEFAULT], or nullptr */

	/* What [supervisord] gives every program. */
	struct pairs env;
	const char *user, *directory; /* quoted, or nullptr */
	const char *umask;

	struct strv variables; /* those that must be set, as often as they are used */
};

/* What `%(name)s` can stand for. */
struct scope {
	struct conf *conf;
	struct block *block; /* where notes go */
	const char *program_name, *group_name, *numprocs;
	const struct pairs *env; /* the program's own, or nullptr */

	/* Of the first process, if one service is to be all `process_count` (0: not known). */
	int64_t process_num, process_count;
	bool in_launch_value;  /* the text may use LASTCALL_INSTANCE */
	bool instances_differ; /* set when it cannot be written that way */
};

/* A service's position in the start order. */
struct rank {
	struct block *block;
	struct item *from;
	struct item *delay; /* a `startsecs` that those after it wait for, or nullptr */
	int64_t group_priority, priority;
	size_t serial;
	bool always_starts;
};

struct program {
	struct scope scope;
	struct section *section;
	struct rank rank;
	bool fastcgi;
};

/* supervisord-read.c */
void conf_read(struct conf *conf, const char *file, char *text);
struct section *conf_find(struct conf *conf, const char *header);
/* As section_take, falling back on [DEFAULT]. */
struct item *conf_take(struct conf *conf, struct section *section, const char *key);
void conf_finish(struct conf *conf);

/* supervisord-value.c. Each takes a nullptr item as a key that is not given. */
const char *scope_expand(struct scope *scope, struct item *item, const char *usual);
/* For a key that cannot stay a variable: takes the value that the variable has now. */
const char *scope_settle(struct scope *scope, struct item *item, const char *usual);
int64_t scope_number(struct scope *scope, struct item *item, const char *text, int64_t min,
                     int64_t max);
bool scope_bool(struct scope *scope, struct item *item, const char *text);
/* `text` with the variables of this process filled in, or nullptr if one is not set. */
const char *fill_variables(struct job *job, const char *text);

/* supervisord-words.c */
const char *scope_command(struct scope *scope, struct item *item, struct strv *words);
/* Reads `environment` into `pairs`, and writes its `env` lines. */
void scope_environment(struct scope *scope, struct item *item, struct pairs *pairs);

/* supervisord-program.c: fills the scope's block from the program's section. */
void program_import(struct program *program);
/* supervisord-log.c */
void program_import_logs(struct program *program);
/* supervisord-order.c: writes the `after` lines. */
void order_by_priority(struct job *job, struct rank *ranks, size_t count);

#endif
