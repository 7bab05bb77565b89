/* The crontab importer. */
#ifndef IMPORT_CRONTAB_H
#define IMPORT_CRONTAB_H

#include "import/outline.h"

/* Tells from the file's path and content whether its lines name a user. */
void import_crontab(struct outline *outline, char *text);
/* Its lines name a user, as those in /etc/crontab do. */
void import_system_crontab(struct outline *outline, char *text);

/* Whether a trimmed line starts as a crontab's entry does. */
bool is_crontab_entry(const char *line);

/* crontab-command.c. `command` is an entry's, with its `%` and `\%`. */
void crontab_set_command(struct block *block, struct item *entry, const char *command,
                         const char *shell);
/* A name for the service, from the program or script that the command runs. */
const char *crontab_command_name(struct job *job, const char *command);

#endif
