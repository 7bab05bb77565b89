#include "supervisor/notify.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/fd.h"
#include "os/fdstore.h"
#include "os/loop.h"
#include "os/unix.h"
#include "supervisor/launch.h"
#include "supervisor/logging.h"
#include "supervisor/notify_message.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"
#include "supervisor/systemd.h"

/* For one loop turn. The kernel queues fewer than this by default. */
constexpr int MESSAGES_AT_ONCE = 64;

bool notify_wanted(const struct service_config *config) {
	return config->ready.kind == CHECK_NOTIFY || config->shared->watchdog_us > 0 ||
	       systemd_hears_command(config);
}

/* An abstract name, which any user can reach and which needs no writable folder. */
struct notify_name notify_name_of(const struct run *run) {
	struct notify_name name;
	snprintf(name.text, sizeof(name.text), "@lastcall/notify/%016" PRIx64,
	         hash_add(HASH_START, &run->record->marker, sizeof(run->record->marker)));
	return name;
}

void notify_add_variables(const struct run *run, struct program *program) {
	const struct service_config *config = run->instance->config;
	if (!notify_wanted(config)) {
		return;
	}
	program_setenv(program, "NOTIFY_SOCKET=%s", notify_name_of(run).text);
	usec_t period = config->shared->watchdog_us > 0 ? config->shared->watchdog_us
	                                                : systemd_command_watchdog(config);
	if (period > 0) {
		program_setenv(program, "WATCHDOG_USEC=%" PRId64, period);
	}
}

int notify_open(struct run *run, struct error *error) {
	[[gnu::cleanup(fd_close)]] int fd =
		socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
	    unix_bind(fd, notify_name_of(run).text) < 0 ||
	    fdstore_add(&run->record->notify, fd_take(&fd)) < 0) {
		return error_system(error, errno, "cannot make its notify socket");
	}
	return 0;
}

static bool may_speak(struct run *run, const struct ucred *sender) {
	if (sender->pid > 0 && process_marker(sender->pid) == 0) {
		/* It has exited already, as systemd-notify does, so only its user is known. */
		uid_t uid = capture_spec_of(run->instance).uid;
		return sender->uid == (uid != (uid_t)-1 ? uid : geteuid());
	}
	return run_owns(run, sender->pid);
}

static void obey(struct run *run, const struct message *message) {
	struct instance *instance = run->instance;
	if (message->main_pid != 0 && message->main_pid != instance->pid &&
	    instance->record->exit.kind == EXIT_KIND_NONE) {
		if (run_owns(run, message->main_pid)) {
			run_name_main(run, message->main_pid);
		} else {
			log_about(run, "MAINPID=%d is not one of its processes, and is ignored",
			          message->main_pid);
		}
	}
	if (message->status != nullptr) {
		core_set_status(instance, message->status);
	}
	if (message->extend_us > 0) {
		core_extend_start(instance, message->extend_us);
	}
	if (message->ready && instance->config->ready.kind == CHECK_NOTIFY) {
		core_ready(instance);
	}
	if (message->watchdog) {
		core_watchdog(instance);
	}
	if (message->watchdog_trigger) {
		core_unhealthy(instance, "sent WATCHDOG=trigger");
	}
	if (message->stopping) {
		core_stopping(instance);
	}
}

/* It is taken off the queue only once it has had its effect, so that a crash cannot lose it. */
static bool receive(struct run *run, int fd) {
	char text[MESSAGE_BYTES_MAX + 1];
	/* With no room for it, the kernel closes a passed descriptor, as BARRIER=1 asks. */
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(struct ucred))];
	} control = {0};
	struct msghdr datagram = {
		.msg_iov = &(struct iovec){text, MESSAGE_BYTES_MAX},
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t size = recvmsg(fd, &datagram, MSG_PEEK | MSG_CMSG_CLOEXEC);
	if (size < 0) {
		return false;
	}
	struct ucred sender;
	memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
	if (control.header.cmsg_type == SCM_CREDENTIALS && (datagram.msg_flags & MSG_TRUNC) == 0 &&
	    may_speak(run, &sender)) {
		text[size] = '\0';
		struct message message = message_parse(text);
		obey(run, &message);
		systemd_pass_on(&supervisor_of(run->instance)->systemd, run->instance->config,
		                &message);
	}
	recv(fd, nullptr, 0, 0);
	return true;
}

void notify_drain(struct run *run) {
	struct run_record *record = run->record;
	for (int i = 0; record->notify.fd > 0 && i < MESSAGES_AT_ONCE; i++) {
		if (!receive(run, record->notify.fd)) {
			break;
		}
	}
	int written = 0;
	if (record->ready.fd > 0 && ioctl(record->ready.fd, FIONREAD, &written) == 0 &&
	    written > 0) {
		core_ready(run->instance);
		ev_io_stop(supervisor_of(run->instance)->loop, &run->extras->notify.pipe);
	}
}

static void on_readable(struct ev_loop *loop, ev_io *io, int events) {
	io_revive(loop, io, events);
	notify_drain(io->data);
}

static void listen_to(struct run *run, ev_io *io, int fd) {
	ev_io_init(io, on_readable, fd, EV_READ);
	io->data = run;
	ev_io_start(supervisor_of(run->instance)->loop, io);
}

void notify_listen(struct run *run) {
	if (run->record->notify.fd > 0) {
		listen_to(run, &run->extras->notify.socket, run->record->notify.fd);
	}
	if (run->record->ready.fd > 0) {
		listen_to(run, &run->extras->notify.pipe, run->record->ready.fd);
	}
}
