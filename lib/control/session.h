/* Inside the control server: one client's request, and the means to answer it. */
#ifndef CONTROL_SESSION_H
#define CONTROL_SESSION_H

#include "base/strv.h"
#include "control/command.h"
#include "control/pool.h"
#include "control/select.h"
#include "control/server.h"

struct control {
	struct pool pool;
	struct control_spec spec;
	struct list subscribers;
	struct session *reexec; /* whose `reexec` is under way */
};

struct session {
	struct peer peer;
	struct control *control;
	struct strv words;
	struct invocation invocation;
	bool answered;

	/* While the core works for it. */
	struct request request;
	ev_timer timeout, progress;

	/* `events` */
	struct list subscription;
	size_t backlog_max;

	/* `logs` */
	struct log_reader *reader;
};

static inline bool session_has(const struct session *session, enum option_id option) {
	return invocation_has(&session->invocation, option);
}

/* Sends whole lines. */
void session_print(struct session *session, enum channel channel, const struct buf *lines);
/* Each sends the last line and ends the session's work. The session outlives the call. */
void session_ok(struct session *session);
[[gnu::format(printf, 3, 4)]] void session_fail(struct session *session, enum result result,
                                                const char *format, ...);
/* Returns false, having answered, if a name is unknown. The caller finishes it either way. */
bool session_select(struct session *session, struct selection *selection);
/* Detaches from the core, the logs and the timers. An operation goes on without it. */
void session_detach(struct session *session);

/* Each carries out one kind of request. */
void status_answer(struct session *session);
void operation_begin(struct session *session, enum verb verb);
void reload_begin(struct session *session);
void signal_answer(struct session *session);
void exec_answer(struct session *session);
void history_answer(struct session *session);
void logs_begin(struct session *session);
void events_begin(struct session *session);

/* Notes who asked for a change that has just been accepted. */
void history_note_request(struct session *session);
/* Sends the next batch of a `logs`. Returns false if there is none for now. */
bool logs_continue(struct session *session);
/* Adds one line, without its newline, that says what the request waits for. */
void progress_describe(struct buf *text, const struct core *core, const struct request *request);

#endif
