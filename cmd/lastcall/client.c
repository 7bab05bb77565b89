#include "client.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "os/fd.h"
#include "os/process.h"
#include "os/tty.h"
#include "os/unix.h"
#include "output.h"

constexpr unsigned READ_SIZE = 64U << 10;
#define ERASE_LINE "\r\033[K"
constexpr int NAMES_SHOWN_MAX = 8;
/* How much longer than --timeout a supervisor may stay silent before it counts as stuck. */
constexpr int STUCK_AFTER_SECONDS = 2;
constexpr int NO_RESULT_YET = -1;

/* For the signal handler. */
static volatile sig_atomic_t progress_shown;
static const char *volatile interrupt_notice = "";

static void say(const char *text) {
	(void)!write(STDERR_FILENO, text, strlen(text));
}

static void erase_progress(void) {
	if (progress_shown) {
		say(ERASE_LINE);
		progress_shown = false;
	}
}

/* A line that wrapped could not be erased, so it is cut to the terminal's width. */
static void show_progress(const char *line, size_t length) {
	struct winsize size = {0};
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	size_t room = size.ws_col > 0 ? size.ws_col - 1U : 79;
	if (length > room) {
		for (length = room; length > 0 && (line[length] & 0xc0) == 0x80;) {
			length--;
		}
	}
	progress_shown = true;
	fprintf(stderr, ERASE_LINE "%.*s", (int)length, line);
}

static void on_interrupt(int signal) {
	erase_progress();
	say(interrupt_notice);
	/* Dying of the signal tells a shell to stop its loop too. */
	raise(signal);
}

static void catch_interrupt(const struct invocation *invocation) {
	struct sigaction action;
	sigaction(SIGINT, nullptr, &action);
	if (action.sa_handler != SIG_IGN) {
		if (commands[invocation->id].done != nullptr) {
			interrupt_notice = "lastcall: interrupted; the operation goes on, and "
					   "`lastcall status` shows it\n";
		}
		action = (struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND};
		sigaction(SIGINT, &action, nullptr);
	}
}

static int send_request(int fd, struct invocation *invocation) {
	invocation->given[OPTION_TAGGED] = "";
	if (tty_takes_colour(STDOUT_FILENO)) {
		invocation->given[OPTION_COLOR] = "";
	}
	if (tty_takes_escapes(STDERR_FILENO)) {
		invocation->given[OPTION_PROGRESS] = "";
	}
	[[gnu::cleanup(buf_finish)]] struct buf line = {0};
	invocation_format(invocation, &line);
	if (strchr(buf_text(&line), '\n') != nullptr) {
		return complain(RESULT_USAGE, "a name or value has a line break in it");
	}
	buf_add_char(&line, '\n');
	if (line.failed) {
		return complain(RESULT_FAILED, "out of memory");
	}
	/* If it will not take the request, its reply says why. */
	for (size_t at = 0; at < line.length;) {
		ssize_t sent = send(fd, line.data + at, line.length - at, MSG_NOSIGNAL);
		at = sent >= 0 ? at + (size_t)sent : errno == EINTR ? at : line.length;
	}
	return RESULT_OK;
}

/* Any line but one for stdout. Returns the exit code if it is the last. */
static int take_line(char *line, size_t length) {
	if (line[0] == CHANNEL_PROGRESS) {
		show_progress(line + 1, length - 1);
		return NO_RESULT_YET;
	}
	erase_progress();
	if (line[0] == CHANNEL_ERROR) {
		fwrite(line + 1, 1, length, stderr);
		return NO_RESULT_YET;
	}
	line[length] = '\0';
	if (strcmp(line, "ok") == 0) {
		return RESULT_OK;
	}
	char *message = nullptr;
	long code = strncmp(line, "error ", 6) == 0 ? strtol(line + 6, &message, 10) : 0;
	if (code <= 0 || code > 255 || *message != ' ') {
		return complain(RESULT_NO_SUPERVISOR,
		                "what answers on this socket is not lastcall");
	}
	return complain((int)code, "%s", message + 1);
}

static int flush_output(struct buf *out) {
	if (out->length > 0) {
		erase_progress();
	}
	return print(STDOUT_FILENO, out) == RESULT_OK ? NO_RESULT_YET : RESULT_FAILED;
}

/* Takes the whole lines out of `in`, of which the last `fresh` bytes are new. */
static int take_lines(struct buf *in, size_t fresh, struct buf *out, bool keep) {
	int result = NO_RESULT_YET;
	char *line = in->data;
	char *limit = in->data + in->length;
	char *end = memchr(limit - fresh, '\n', fresh);
	for (; end != nullptr && result == NO_RESULT_YET;
	     line = end + 1, end = memchr(line, '\n', (size_t)(limit - line))) {
		if (line[0] == CHANNEL_OUT || line[0] == CHANNEL_UNENDED) {
			buf_add(out, line + 1, (size_t)(end - line) - (line[0] == CHANNEL_UNENDED));
			continue;
		}
		result = keep ? NO_RESULT_YET : flush_output(out);
		if (result == NO_RESULT_YET) {
			result = take_line(line, (size_t)(end - line));
		}
	}
	buf_consume(in, (size_t)(line - in->data));
	return result == NO_RESULT_YET && !keep ? flush_output(out) : result;
}

/* Output is printed, unless there is a `kept` to add it to. */
static int read_reply(int fd, struct buf *kept) {
	[[gnu::cleanup(buf_finish)]] struct buf in = {0};
	[[gnu::cleanup(buf_finish)]] struct buf out = {0};
	int result = NO_RESULT_YET;
	while (result == NO_RESULT_YET) {
		char *room = buf_reserve(&in, READ_SIZE);
		if (room == nullptr) {
			return complain(RESULT_FAILED, "out of memory");
		}
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, READ_SIZE));
		if (got <= 0) {
			bool stuck = got < 0 && errno == EAGAIN;
			erase_progress();
			return stuck ? complain(RESULT_NO_SUPERVISOR,
			                        "the supervisor does not answer")
			             : CLIENT_CUT_OFF;
		}
		buf_commit(&in, (size_t)got);
		result = take_lines(&in, (size_t)got, kept != nullptr ? kept : &out,
		                    kept != nullptr);
	}
	return result;
}

static void tell_done(const struct invocation *invocation) {
	const char *done = commands[invocation->id].done;
	if (done == nullptr || !invocation_has(invocation, OPTION_PROGRESS) ||
	    invocation_has(invocation, OPTION_NO_WAIT) ||
	    invocation_has(invocation, OPTION_DRY_RUN)) {
		return;
	}
	say(invocation->share > 0 ? "started a canary of" : done);
	if (invocation_has(invocation, OPTION_ALL)) {
		say(" all services");
	} else if (invocation->operand_count > NAMES_SHOWN_MAX) {
		fprintf(stderr, " %zu services", invocation->operand_count);
	} else {
		for (size_t i = 0; i < invocation->operand_count; i++) {
			fprintf(stderr, "%s %s", i > 0 ? "," : "", invocation->operands[i]);
		}
	}
	say("\n");
}

/* So that the next `run` finds the lock and the ports free. Without a pidfd, EOF has to do. */
static void await_exit(int fd, int pidfd) {
	char byte;
	while (TEMP_FAILURE_RETRY(read(fd, &byte, 1)) > 0) {
	}
	if (pidfd >= 0) {
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, -1));
	}
}

int client_fetch(int fd, struct invocation *invocation, struct buf *out) {
	int result = send_request(fd, invocation);
	return result == RESULT_OK ? read_reply(fd, out) : result;
}

int client_run(int fd, struct invocation *invocation) {
	bool awaits_exit =
		invocation->id == COMMAND_SHUTDOWN && !invocation_has(invocation, OPTION_NO_WAIT);
	pid_t supervisor = awaits_exit ? unix_peer(fd).pid : 0;
	/* The end of our own PID 1 would kill us before we could report it. */
	awaits_exit = awaits_exit && supervisor != 1;
	[[gnu::cleanup(fd_close)]]
	int pidfd = awaits_exit ? process_pin(supervisor) : -1;
	if (invocation->timeout_us != USEC_UNSET) {
		struct timeval limit = {invocation->timeout_us / USEC_PER_SEC + STUCK_AFTER_SECONDS,
		                        0};
		setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	}

	catch_interrupt(invocation);
	int result = send_request(fd, invocation);
	if (result == RESULT_OK) {
		result = read_reply(fd, nullptr);
	}
	if (awaits_exit && (result == RESULT_OK || result == RESULT_KILLED)) {
		await_exit(fd, pidfd);
	}
	if (result == RESULT_OK) {
		tell_done(invocation);
	}
	return result;
}
