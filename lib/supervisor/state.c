#include "supervisor/state.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "control/socket_path.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/fdstore.h"
#include "os/folder.h"
#include "os/keeper.h"
#include "os/lock_socket.h"
#include "os/process.h"
#include "os/table_file.h"
#include "os/unix.h"

/* A dead supervisor's lock lasts until its keeper has noticed, and its last child has exec'd. */
constexpr usec_t LOCK_WAIT_US = 5 * USEC_PER_SEC;

struct saved_row *saved_row(const struct saved *saved, size_t index) {
	return table_row(&saved->rows, index);
}

static time_t boot_time(void) {
	struct timespec now;
	struct timespec uptime;
	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return now.tv_sec - uptime.tv_sec - (now.tv_nsec < uptime.tv_nsec);
}

static struct epoch epoch_now(void) {
	struct epoch epoch = {0};
	[[gnu::cleanup(fd_close)]] int fd =
		open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, epoch.boot_id, sizeof(epoch.boot_id)) < 0) {
		/* gVisor has none, and numbers the pid namespace anew for each process. */
		snprintf(epoch.boot_id, sizeof(epoch.boot_id), "%jd", (intmax_t)boot_time());
		return epoch;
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

static int already_running(const char *socket, pid_t pid, struct error *error) {
	return pid > 0 ? error_set(error, EBUSY, "a supervisor is already running on %s (pid %d)",
	                           socket, pid)
	               : error_set(error, EBUSY, "a supervisor is already running on %s", socket);
}

static pid_t running_supervisor(const struct saved *saved, bool *elsewhere) {
	struct saved_head head;
	struct process_facts facts;
	struct error ignored;
	if (table_file_read(saved->folder, &head_format, &head, &ignored) < 0 ||
	    head.in_force == 0) {
		return 0;
	}
	*elsewhere = !in_force(&head);
	bool alive = !*elsewhere && process_find(&head.supervisor, &facts) && !facts.zombie &&
	             !facts.dying;
	return alive ? head.supervisor.pid : 0;
}

static int take_lock(struct saved *saved, const char *socket, bool create, struct error *error) {
	usec_t until = clock_now() + LOCK_WAIT_US;
	for (;; poll(nullptr, 0, 1)) {
		fd_close(&saved->folder);
		if ((saved->folder = folder_open(saved->path, create, error)) < 0) {
			return saved->folder;
		}
		if ((saved->lock = folder_lock(saved->folder)) >= 0) {
			return 0;
		}
		if (saved->lock != -EWOULDBLOCK && saved->lock != -ESTALE) {
			return error_system(error, -saved->lock, "cannot lock %s", saved->path);
		}
		bool elsewhere = false;
		pid_t pid = running_supervisor(saved, &elsewhere);
		if (pid > 0 || elsewhere || clock_now() > until) {
			return already_running(socket, pid, error);
		}
	}
}

/* The folder may have been deleted, since an exec or while a keeper still holds its tables. */
static int open_folder(struct saved *saved, const struct saved_spec *spec, struct error *error) {
	saved->lock = spec->lock;
	if (spec->lock >= 0 && folder_has(AT_FDCWD, saved->path, spec->lock)) {
		return saved->folder = folder_open(saved->path, false, error);
	}
	fd_close(&saved->lock);
	bool create = spec->create || spec->lock >= 0 ||
	              lock_socket_exists(socket_path_lock_key(spec->socket));
	int result = create && !spec->create ? socket_path_make_folder(spec->socket, error) : 0;
	return result < 0 ? result : take_lock(saved, spec->socket, create, error);
}

/* Nothing is synced, so a reboot may leave any bytes at all in the files. */
static bool from_before_boot(int folder) {
	struct stat file;
	return fstatat(folder, head_format.name, &file, 0) == 0 && file.st_mtime + 1 < boot_time();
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

/* Leaves `head` zeroed unless it is in force. */
static int read_head(struct saved *saved, struct saved_head *head, struct error *error) {
	int result = table_file_read(saved->folder, &head_format, head, error);
	if ((result == -EBADMSG || result == -EPROTO) && from_before_boot(saved->folder)) {
		folder_empty(saved->folder, nullptr);
	} else if (result < 0 && result != -ENOENT) {
		return saved_unusable(saved, result, error);
	}
	if (!in_force(head)) {
		*head = (struct saved_head){};
	}
	return 0;
}

/* Without a token, the lock socket finds whoever is left from a folder that has been deleted. */
static int collect(struct saved *saved, const char *socket, uint64_t token, struct error *error) {
	saved->predecessor = token != 0 ? keeper_connect(token) : -ECONNREFUSED;
	if (saved->predecessor == -ECONNREFUSED) {
		saved->predecessor = lock_socket_connect(socket_path_lock_key(socket));
	}
	if (saved->predecessor == -ECONNREFUSED) {
		return 0;
	}
	int result =
		saved->predecessor < 0 ? saved->predecessor : keeper_collect(saved->predecessor);
	if (result == -EBUSY) {
		rmdir(saved->path);
		return already_running(socket, unix_peer(saved->predecessor).pid, error);
	}
	return result < 0 ? error_system(error, -result, "cannot take over from the keeper") : 0;
}

static void restore_table(void *saved, int fd) {
	table_file_restore(((struct saved *)saved)->folder, fd);
}

static int open_head(struct saved *saved, struct error *error) {
	int result = table_open_as(&saved->head_table, saved->folder, &head_format, error);
	if (result == 0 && (result = table_reserve(&saved->head_table, 1, error)) == 0) {
		saved->head = table_row(&saved->head_table, 0);
	}
	return result;
}

static int begin_afresh(struct saved *saved, const char *source, struct error *error) {
	table_close(&saved->rows);
	int result = open_head(saved, error);
	if (result < 0) {
		return result;
	}
	saved->fresh = true;
	__atomic_store_n(&saved->head->in_force, 0, __ATOMIC_SEQ_CST);
	folder_empty(saved->folder, head_format.name);
	*saved->head = (struct saved_head){.epoch = epoch_now()};
	snprintf(saved->head->source, sizeof(saved->head->source), "%s", source);
	result = table_open_as(&saved->rows, saved->folder, &rows_format, error);
	__atomic_store_n(&saved->head->in_force, result == 0, __ATOMIC_SEQ_CST);
	return result;
}

/* Sets `resumed` if there is anything of ours to take over. */
static int look_back(struct saved *saved, const struct saved_spec *spec,
                     const struct saved_head *head, struct error *error) {
	if (faccessat(saved->folder, rows_format.name, F_OK, 0) < 0 ||
	    memchr(head->source, '\0', sizeof(head->source)) == nullptr) {
		return saved_unusable(saved, error_set(error, EBADMSG, "it is damaged"), error);
	}
	int result = table_open_as(&saved->rows, saved->folder, &rows_format, error);
	if (result < 0) {
		return saved_unusable(saved, result, error);
	}
	bool any = spec->source == nullptr || spec->lock >= 0;
	bool ours = any || same_source(spec->source, head->source) ||
	            strcmp(spec->version1_source, head->source) == 0;
	/* A wrapper that is run again is meant to run its command, not to report on the last. */
	saved->resumed = (ours && (any || spec->source[0] == '/')) || saved_has_survivor(saved);
	if (saved->resumed && !ours) {
		return error_set(
			error, EBUSY,
			"the state in %s belongs to %s, whose services still run; stop them "
			"with `lastcall shutdown` on this socket, or use another socket",
			saved->path, head->source);
	}
	return 0;
}

static int open_locked(struct saved *saved, const struct saved_spec *spec, struct error *error) {
	struct saved_head head;
	int result = read_head(saved, &head, error);
	if (result == 0 && spec->lock < 0) {
		result = collect(saved, spec->socket, head.keeper_token, error);
	}
	if (result == 0 && (saved->predecessor >= 0 || spec->lock >= 0)) {
		fdstore_each_unclaimed(restore_table, saved);
		result = read_head(saved, &head, error);
	}
	if (result < 0 ||
	    (head.in_force != 0 && (result = look_back(saved, spec, &head, error)) < 0)) {
		return result;
	}
	if (!saved->resumed && !spec->create) {
		folder_empty(saved->folder, nullptr);
		rmdir(saved->path);
		return error_set(error, ENOENT,
		                 "no supervisor is running, and none left anything behind");
	}
	/* The head goes last: until it is converted, an earlier version can still take over. */
	result =
		saved->resumed ? open_head(saved, error) : begin_afresh(saved, spec->source, error);
	if (result < 0) {
		return saved_unusable(saved, result, error);
	}
	process_identify(&saved->head->supervisor, getpid());
	return 0;
}

static int name_folder(char **path, const char *socket, struct error *error) {
	if (asprintf(path, "%s" STATE_SUFFIX, socket) < 0) {
		*path = nullptr;
		return error_no_memory(error);
	}
	return 0;
}

int saved_open(struct saved *saved, const struct saved_spec *spec, struct error *error) {
	*saved = SAVED_NONE;
	if (spec->socket == nullptr) {
		return spec->create ? table_open_as(&saved->rows, -1, &rows_format, error)
		                    : error_set(error, ENOENT, "there is no saved state");
	}
	int result = name_folder(&saved->path, spec->socket, error);
	if (result == 0) {
		result = open_folder(saved, spec, error);
	}
	return result < 0 ? result : open_locked(saved, spec, error);
}

int saved_peek(struct saved *saved, const char *socket, struct saved_head *head,
               struct error *error) {
	*saved = SAVED_NONE;
	int result = name_folder(&saved->path, socket, error);
	if (result == 0) {
		result = saved->folder = folder_open(saved->path, false, error);
	}
	return result < 0 ? result : table_file_read(saved->folder, &head_format, head, error);
}

bool saved_is_in_place(const struct saved *saved) {
	return saved->head == nullptr ||
	       (folder_has(AT_FDCWD, saved->path, saved->folder) && tables_are_in(saved->folder));
}

static int switch_folder(struct saved *saved, const char *path, struct error *error) {
	[[gnu::cleanup(fd_close)]] int folder = folder_open(path, true, error);
	if (folder < 0) {
		return folder;
	}
	[[gnu::cleanup(fd_close)]] int lock = folder_lock(folder);
	if (lock < 0 || dup3(folder, saved->folder, O_CLOEXEC) < 0) {
		return error_system(error, lock < 0 ? -lock : errno, "cannot lock %s", path);
	}
	close(saved->lock);
	saved->lock = fd_take(&lock);
	return 0;
}

int saved_move(struct saved *saved, const char *socket, struct error *error) {
	char *path = nullptr;
	int result = name_folder(&path, socket, error);
	if (result == 0 && !folder_has(AT_FDCWD, path, saved->folder)) {
		result = switch_folder(saved, path, error);
	}
	if (result < 0) {
		free(path);
		return result;
	}
	free(saved->path);
	saved->path = path;
	return tables_move_to(saved->folder, error);
}

void saved_remove(struct saved *saved) {
	if (saved->head != nullptr) {
		__atomic_store_n(&saved->head->in_force, 0, __ATOMIC_SEQ_CST);
		folder_empty(saved->folder, nullptr);
		rmdir(saved->path);
	}
}

void saved_unlock(struct saved *saved) {
	if (saved->lock >= 0) {
		flock(saved->lock, LOCK_UN);
	}
}

void saved_close(struct saved *saved) {
	table_close(&saved->rows);
	table_close(&saved->head_table);
	fd_close(&saved->folder);
	fd_close(&saved->lock);
	fd_close(&saved->predecessor);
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

bool saved_has_survivor(struct saved *saved) {
	[[gnu::cleanup(fd_close)]] int survivor = saved_open_survivor(saved);
	return survivor != -ESRCH;
}
