/*
 * What has happened to the services, and who asked for it. Entries are appended to a file in the
 * state folder once a loop turn, and wait in memory while there is no file that takes them.
 */
#ifndef LOG_HISTORY_H
#define LOG_HISTORY_H

#include <ev.h>
#include <sys/types.h>

#include "log/history_list.h"

struct history {
	struct ev_loop *loop;
	struct ev_prepare turn;
	int folder, fd; /* negative: none */
	struct buf unsaved;
};

void history_init(struct history *history, struct ev_loop *loop, int state_folder);
void history_finish(struct history *history);
/* Gives the entry its time. */
void history_add(struct history *history, struct history_entry *entry);
/* An entry for a request that this process has made, to be given a name and added. */
struct history_entry history_request(uid_t uid, pid_t pid, const char *words);
void history_save(struct history *history);
/* Returns 0 or -ENOMEM. The caller finishes the list either way. */
[[nodiscard]] int history_load(struct history *history, struct history_list *list);

#endif
