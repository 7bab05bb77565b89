/*
 * Carries services' output, and the supervisor's own lines, to the console and to files. Nothing
 * here blocks, and no line is lost when the supervisor is killed.
 */
#ifndef LOG_LOG_H
#define LOG_LOG_H

#include <ev.h>
#include <sys/types.h>

#include "config/config.h"
#include "config/service.h"
#include "log/notes.h"

struct logger;
/* The stdout and stderr of one generation of one instance. */
struct capture;

/* Whose output it is. `instance_id` is a small number that names the capture in saved state. */
struct capture_spec {
	uint32_t instance_id;
	struct service_config *service;
	unsigned instance, generation;
	uid_t uid; /* the service's user, who is given its terminal; -1: our own */
};

/*
 * The console is stdout, and the supervisor's own lines go to stderr. `state_folder` is negative
 * where nothing is saved. Whatever a wrapped command does not use is set up on first use.
 */
[[nodiscard]] int logger_create(struct logger **logger, struct ev_loop *loop, int state_folder,
                                struct error *error);
/* Whether output still waits for a slow sink. Running the loop sends it on. */
bool logger_busy(const struct logger *logger);
/* A running count, which tells a slow sink from one that is not read at all. */
uint64_t logger_sent_bytes(const struct logger *logger);
/* Leaves stored descriptors and saved state alone. */
void logger_destroy(struct logger *logger);
/* Writes out all that it can without blocking: before an exit or an exec. */
void logger_flush(struct logger *logger);

/* One of the supervisor's own lines, without its newline. Lines are sent once a loop turn. */
[[gnu::format(printf, 2, 3)]] void logger_note(struct logger *logger, const char *format, ...);
[[gnu::format(printf, 3, 4)]] void logger_say(struct logger *logger, const struct note *note,
                                              const char *format, ...);
struct history *logger_history(struct logger *logger);
/* Takes the format of our own lines, and labels' width and colours. It forgets removed services. */
void logger_configure(struct logger *logger, const struct config *config);
/* For when the state folder has been deleted and made again. */
void logger_save_again(struct logger *logger);
void logger_reopen(struct logger *logger);

[[nodiscard]] int capture_open(struct capture **capture, struct logger *logger,
                               const struct capture_spec *spec, struct error *error);
/*
 * What a child takes as stdout and stderr: the main process, a hook or a relay. The two may be the
 * same. The caller closes those above 2; 1 and 2 are the supervisor's own.
 */
[[nodiscard]] int capture_child_fds(struct capture *capture, int fds[2], struct error *error);
/*
 * Read ends of its pipes for the main process to hold, so that it gets no SIGPIPE if the supervisor
 * and the keeper both die. Returns how many. The caller closes them.
 */
size_t capture_spare_readers(struct capture *capture, int fds[2]);
/* Of the pipe for stdout (0) or stderr (1). 0 if there is none. */
uint32_t capture_inode(const struct capture *capture, int stream);
/* Takes in what is in the pipes now, and adds the last lines of this generation to `text`. */
void capture_tail(struct capture *capture, struct buf *text);
/* For when no process is left. What is unread is still logged, a last unfinished line too. */
void capture_close(struct capture *capture);

/*
 * Recovery. First capture_resume for each instance in saved state: `pid` is its live main process
 * or 0, and -EPIPE says that its output cannot be regained. Then logger_resume_closed, for
 * captures that were closed with output still unread; `find` may return nullptr.
 */
[[nodiscard]] int capture_resume(struct capture **capture, struct logger *logger,
                                 const struct capture_spec *spec, pid_t pid, struct error *error);
void logger_resume_closed(struct logger *logger,
                          struct service_config *(*find)(void *data, uint64_t fingerprint),
                          void *data);

#endif
