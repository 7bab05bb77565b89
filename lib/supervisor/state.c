#include "supervisor/state.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "control/socket_path.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/folder.h"

#define HEAD_FILE "supervisor"
#define ROWS_FILE "slots"
/* A dead supervisor's lock lasts until its keeper has noticed and its last child has set itself up.
 */
constexpr usec_t LOCK_WAIT_US = 5 * USEC_PER_SEC;

struct saved_row *saved_row(const struct saved *saved, size_t index) {
	return table_row(&saved->rows, index);
}

static struct epoch epoch_now(void) {
	struct epoch epoch = {0};
	[[gnu::cleanup(fd_close)]] int fd =
		open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, epoch.boot_id, sizeof(epoch.boot_id)) < 0) {
		epoch.boot_id[0] = '?';
	}
	struct process_facts init;
	epoch.init_born = process_read(1, &init) == 0 ? init.born : 0;
	struct stat namespace;
	epoch.pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
	return epoch;
}

static bool in_force(const struct saved_head *head) {
	struct epoch now = epoch_now();
	return head->in_force != 0 && memcmp(&head->epoch, &now, sizeof(now)) == 0;
}

static int open_head(struct saved *saved, struct error *error) {
	int result = table_open(&saved->head_table, saved->folder, HEAD_FILE,
	                        sizeof(struct saved_head), 1, error);
	if (result == 0) {
		result = table_reserve(&saved->head_table, 1, error);
	}
	if (result < 0) {
		return result;
	}
	saved->head = table_row(&saved->head_table, 0);
	return 0;
}

static int open_rows(struct saved *saved, struct error *error) {
	return table_open(&saved->rows, saved->folder, ROWS_FILE, sizeof(struct saved_row),
	                  SAVED_ROWS_MAX, error);
}

/* Reads without mapping, since opening a table would finish a write that its owner is making. */
static pid_t running_supervisor(const struct saved *saved, bool *elsewhere) {
	struct saved_head head;
	struct process_facts facts;
	if (table_read(saved->folder, HEAD_FILE, &head, sizeof(head)) < 0 || head.in_force == 0) {
		return 0;
	}
	*elsewhere = !in_force(&head);
	return !*elsewhere && process_find(&head.supervisor, &facts) && !facts.zombie &&
	                       !facts.dying
	               ? head.supervisor.pid
	               : 0;
}

static int take_lock(struct saved *saved, const char *socket, bool create, struct error *error) {
	usec_t until = clock_now() + LOCK_WAIT_US;
	for (;; poll(nullptr, 0, 1)) {
		fd_close(&saved->folder);
		if ((saved->folder = folder_open(saved->path, create, error)) < 0) {
			return saved->folder;
		}
		saved->lock = folder_lock(saved->folder);
		if (saved->lock != -EWOULDBLOCK && saved->lock != -ESTALE) {
			return saved->lock >= 0 ? 0
			                        : error_system(error, -saved->lock,
			                                       "cannot lock %s", saved->path);
		}
		bool elsewhere = false;
		pid_t pid = running_supervisor(saved, &elsewhere);
		if (pid > 0) {
			return error_set(error, EBUSY,
			                 "a supervisor is already running on %s (pid %d)", socket,
			                 pid);
		}
		if (elsewhere || clock_now() > until) {
			return error_set(error, EBUSY, "a supervisor is already running on %s",
			                 socket);
		}
	}
}

/* Nothing is synced, so a reboot may leave any bytes at all in the files. */
static bool from_before_boot(int folder) {
	struct stat file;
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return fstatat(folder, HEAD_FILE, &file, 0) == 0 &&
	       file.st_mtime + 1 < now.tv_sec - (time_t)(ticks_now() / TICKS_PER_SEC);
}

static int begin_afresh(struct saved *saved, const char *source, struct error *error) {
	saved->fresh = true;
	table_close(&saved->rows);
	__atomic_store_n(&saved->head->in_force, 0, __ATOMIC_SEQ_CST);
	folder_empty(saved->folder, HEAD_FILE);
	*saved->head = (struct saved_head){.epoch = epoch_now()};
	snprintf(saved->head->source, sizeof(saved->head->source), "%s", source);
	int result = open_rows(saved, error);
	__atomic_store_n(&saved->head->in_force, result == 0, __ATOMIC_SEQ_CST);
	return result;
}

static bool same_source(const char *a, const char *b) {
	struct stat first;
	struct stat second;
	return strcmp(a, b) == 0 ||
	       (stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	        first.st_ino == second.st_ino);
}

int saved_unusable(const struct saved *saved, int result, struct error *error) {
	struct error cause = *error;
	if (result != -EBADMSG && result != -EPROTO && result != -EPERM) {
		return error_wrap(error, -result, "%s", saved->path);
	}
	return error_set(error, -result,
	                 "cannot take over from %s: %s. Nothing has been signalled. Stop "
	                 "any service that still runs, then remove that folder",
	                 saved->path, cause.text);
}

/* Returns whether there is anything of ours to take over, or a negative errno. */
static int look_back(struct saved *saved, const char *source, struct error *error) {
	if (!in_force(saved->head)) {
		return false;
	}
	if (faccessat(saved->folder, ROWS_FILE, F_OK, 0) < 0 ||
	    memchr(saved->head->source, '\0', sizeof(saved->head->source)) == nullptr) {
		return saved_unusable(saved, error_set(error, EBADMSG, "it is damaged"), error);
	}
	int result = open_rows(saved, error);
	if (result < 0) {
		return saved_unusable(saved, result, error);
	}
	bool ours = source == nullptr || same_source(source, saved->head->source);
	/* A wrapper that is run again is meant to run its command, not to report on the last one.
	 */
	if (ours && (source == nullptr || source[0] == '/')) {
		return true;
	}
	[[gnu::cleanup(fd_close)]] int survivor = saved_open_survivor(saved);
	if (survivor != -ESRCH && !ours) {
		return error_set(
			error, EBUSY,
			"the state in %s belongs to %s, whose services still run; stop "
			"them with `lastcall shutdown` on this socket, or use another socket",
			saved->path, saved->head->source);
	}
	return survivor != -ESRCH;
}

static int open_locked(struct saved *saved, const char *source, struct error *error) {
	int result = open_head(saved, error);
	if ((result == -EBADMSG || result == -EPROTO) && from_before_boot(saved->folder)) {
		folder_empty(saved->folder, nullptr);
		result = open_head(saved, error);
	}
	result =
		result < 0 ? saved_unusable(saved, result, error) : look_back(saved, source, error);
	saved->resumed = result > 0;
	if (result == 0 && source == nullptr) {
		saved_remove(saved);
		return error_set(error, ENOENT,
		                 "no supervisor is running, and none left anything behind");
	}
	if (result == 0 && (result = begin_afresh(saved, source, error)) < 0) {
		return saved_unusable(saved, result, error);
	}
	if (result >= 0) {
		process_identify(&saved->head->supervisor, getpid());
	}
	return result < 0 ? result : 0;
}

static int name_folder(struct saved *saved, const char *socket, struct error *error) {
	*saved = (struct saved){.folder = -1, .lock = -1};
	if (socket != nullptr && asprintf(&saved->path, "%s" STATE_SUFFIX, socket) < 0) {
		saved->path = nullptr;
		return error_no_memory(error);
	}
	return 0;
}

int saved_open(struct saved *saved, const char *socket, const char *source, int lock,
               struct error *error) {
	int result = name_folder(saved, socket, error);
	if (result < 0 || socket == nullptr) {
		return result < 0 ? result : open_rows(saved, error);
	}
	if (lock >= 0) {
		saved->lock = lock;
		result = saved->folder = folder_open(saved->path, false, error);
	} else {
		result = take_lock(saved, socket, source != nullptr, error);
	}
	return result < 0 ? result : open_locked(saved, source, error);
}

int saved_peek(struct saved *saved, const char *socket, struct error *error) {
	int result = name_folder(saved, socket, error);
	if (result == 0) {
		result = saved->folder = folder_open(saved->path, false, error);
	}
	if (result >= 0) {
		result = table_check(saved->folder, HEAD_FILE, sizeof(struct saved_head), error);
	}
	return result < 0 ? result
	                  : table_check(saved->folder, ROWS_FILE, sizeof(struct saved_row), error);
}

void saved_remove(struct saved *saved) {
	if (saved->head != nullptr) {
		__atomic_store_n(&saved->head->in_force, 0, __ATOMIC_SEQ_CST);
		folder_empty(saved->folder, nullptr);
		rmdir(saved->path);
	}
}

void saved_close(struct saved *saved) {
	table_close(&saved->rows);
	table_close(&saved->head_table);
	fd_close(&saved->folder);
	fd_close(&saved->lock);
	free(saved->path);
}

static int open_if_alive(const struct process_id *id) {
	struct process_facts facts = {0};
	int fd = process_open(id, &facts);
	if (fd != -ESRCH && facts.zombie) {
		fd_close(&fd);
		return -ESRCH;
	}
	return fd;
}

int saved_open_survivor(struct saved *saved) {
	/* It goes on from where it last found one, so that many exits cost one pass. */
	static size_t next;
	table_refresh(&saved->rows);
	size_t count = saved->rows.row_count;
	for (size_t tried = 0; tried < count; tried++, next++) {
		const struct run_record *runs = saved_row(saved, next % count)->runs;
		for (size_t i = 0; i < (size_t)2 * ROLE_COUNT; i++) {
			int fd = open_if_alive(&runs[i / ROLE_COUNT].processes[i % ROLE_COUNT]);
			if (fd != -ESRCH) {
				return fd;
			}
		}
	}
	return -ESRCH;
}
