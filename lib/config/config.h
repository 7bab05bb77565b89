/* From text to a checked config that never changes. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include "config/service.h"

constexpr int CONFIG_INSTANCES_MAX = 10000;

struct config {
	char *path; /* absolute; nullptr for a wrapped command */
	char *socket, *socket_group;
	struct address *http;       /* nullptr: off */
	usec_t shutdown_timeout_us; /* USEC_NEVER: none */
	enum log_format log_format; /* of the supervisor's own lines */

	/* In the order written. */
	struct service_config **services;
	size_t service_count;
	/* Indexes into `services`, each after all that it needs or follows. */
	size_t *start_order;
	/* A hash table of indexes plus one. Without it, config_find looks at each service. */
	uint32_t *name_slots;
	size_t name_slot_count;
};

/* Lines of the form "FILE:LINE: what is wrong\n", or "FILE:LINE: warning: ...\n". */
struct faults {
	struct buf text;
	unsigned errors, warnings;
};

enum config_flags {
	/* Also warn of programs, users, folders and env files that this machine lacks. */
	CONFIG_LOOK_AROUND = 1,
	/* A host name in `listen` or `http` is a fault, because looking it up could block. */
	CONFIG_NO_LOOKUP = 2,
};

/*
 * Reads the file at `path` as another tool's, into the text of a config and lines of notes. Returns
 * 1, 0 if it leaves the file to be read as a config, or a negative errno.
 */
typedef int config_converter(const char *path, struct buf *config, struct buf *notes,
                             struct error *error);
/* config_load offers each main file to it. */
void config_set_converter(config_converter *convert);

/* `given`, else ./lastcall.ini, else /etc/lastcall/lastcall.ini. nullptr if there is none. */
const char *config_locate(const char *given);
/* Returns nullptr if there were errors. The caller finishes `faults->text`. */
struct config *config_load(const char *path, enum config_flags flags, struct faults *faults);
/* One essential service, from the wrapper's `--KEY VALUE` options and its command. */
struct config *config_wrap(char *const *options, size_t option_count, char *const *argv,
                           struct faults *faults);
void config_destroy(struct config *config);

/* The config's `socket`, for free(), or nullptr. It is quick, and overlooks faults in other keys.
 */
char *config_peek_socket(const char *path);

/* The index of the service, or -1. */
ptrdiff_t config_find(const struct config *config, const char *name);
/* Makes config_find quick. Of two services with one name it finds the first. 0 or -ENOMEM. */
int config_index(struct config *config);

/*
 * Given the time that each service takes to stop, finds for each the longest chain of stops that
 * runs through it. Both arrays follow `services`. Returns 0 or -ENOMEM.
 */
int config_stop_chains(const struct config *config, const usec_t *stop_us, usec_t *chain_us);

#endif
