/* Shared between the supervisor's files. */
#ifndef SUPERVISOR_INTERNAL_H
#define SUPERVISOR_INTERNAL_H

#include <errno.h>
#include <ev.h>
#include <unistd.h>

#include "control/endpoint.h"
#include "control/server.h"
#include "core/view.h"
#include "net/drain.h"
#include "net/probe.h"
#include "os/children.h"
#include "os/loop.h"
#include "os/spawn.h"
#include "supervisor/state.h"
#include "supervisor/supervisor.h"
#include "supervisor/systemd.h"

/* What the binary before an exec tells the one after it, in this variable. */
#define HANDOVER_VARIABLE "LASTCALL_HANDOVER"
#define SOCKET_VARIABLE "LASTCALL_HANDOVER_SOCKET"
/* How long the last lines wait for a console that takes nothing, once everything has stopped. */
constexpr usec_t FLUSH_WAIT_US = 5 * USEC_PER_SEC;

struct handover {
	bool happened;
	int lock, client;
	pid_t keeper;
};

struct supervisor {
	struct supervisor_options options;
	struct handover handover;
	bool wrapper, init;
	bool hangup_ignored, had_terminal, interrupted;
	bool impatient;   /* a signal has asked again for an end that was under way */
	bool reap_due;    /* SIGCHLD has come, and may stand for more than one exit */
	bool trim_due;    /* reading a config and starting it have left free memory behind */
	char *socket;     /* nullptr: none */
	char **inherited; /* our environment, less what was meant for us alone */
	char *relay_path; /* once it has been needed */
	int cause;        /* the signal that is being obeyed */
	int passed;       /* how many sockets systemd has given us */
	int exit_code;

	struct ev_loop *loop;
	ev_io signals, alarm;
	usec_t alarm_us;

	struct core core;
	struct saved saved;
	struct slot **slots; /* by row */
	size_t slot_capacity, slot_count, next_row;

	struct logger *logger;
	struct listeners *listeners;
	struct control *control;
	struct endpoint *endpoint;
	struct systemd systemd;
	struct trial *trial; /* of a new binary */

	struct child keeper;
	int keeper_socket;
	ev_timer keeper_retry;

	struct list sweeping; /* runs */
	bool sweep_due;
	ev_timer sweep_retry;
	usec_t sweep_pause_us;
};

/* A watched process of a run. */
struct member {
	struct child child;
	struct run *run;
};

/* What a run needs only for listeners, probes, hooks, notifications or forking. */
struct run_extras {
	struct member members[ROLE_COUNT - 1];
	ev_io notify, ready;
	ev_timer search, relay_retry;
	usec_t relay_started_us, search_pause_us;
	usec_t guessed_us; /* when the main process was picked with no pid file to go by */
	struct probe *probe;
	struct drain *drain;
	struct strv environment; /* as at the launch, where an env file could change it */
	bool relay_draining, relay_failing;
};

/* The supervisor's side of an instance: its processes and descriptors. */
struct run {
	struct member first;
	struct instance *instance;
	struct run_record *record;
	struct capture *capture;
	struct run_extras *extras;
	struct list sweep_link;
	struct buf *signalled; /* the pids that this sweep has sent SIGTERM */
	uint8_t sweep_signal;
	bool sweep_begun, found;
	bool adopted; /* its orphans do not come to us */
};

static inline struct supervisor *supervisor_of(const struct instance *instance) {
	return instance->slot->service->core->host;
}

static inline uint32_t instance_id_at(const struct slot *slot, unsigned position) {
	return slot->host_row * 2 + position;
}

static inline uint32_t instance_id_of(const struct instance *instance) {
	return instance_id_at(instance->slot, instance->record != instance->slot->record.instances);
}

/* supervisor.c */
[[nodiscard]] int socket_group_of(const struct config *config, gid_t *group, struct error *error);

/* loop.c */
[[nodiscard]] int loop_begin(struct supervisor *supervisor, struct error *error);
/* Until a shutdown has ended. */
void loop_run(struct supervisor *supervisor);
void loop_flush(struct supervisor *supervisor);

/* rows.c */
[[nodiscard]] int rows_reserve(struct supervisor *supervisor, size_t count, struct error *error);
/* nullptr if there is none. */
struct instance *instance_at(const struct supervisor *supervisor, uint32_t instance_id);

/* run.c */
[[nodiscard]] int run_create(struct instance *instance, struct error *error);
int run_add_extras(struct run *run);
/* Leaves the processes, the held descriptors and the record as they are. */
void run_free(struct run *run);
/* nullptr for a role that this run cannot have. */
struct child *run_child(struct run *run, enum role role);
/* nullptr if it has no main process now. */
struct child *run_main(struct run *run);
/* Makes another process the main one. */
int run_name_main(struct run *run, pid_t pid);
void run_main_exited(struct run *run, int wait_status);
int run_grace_left_ms(const struct run *run);
uint64_t marker_for(uint32_t instance_id);
/* nullptr if the marker is not that of a live run. */
struct run *run_with_marker(const struct supervisor *supervisor, uint64_t marker);
bool run_owns(struct run *run, pid_t pid);

/* command.c */
struct variables {
	struct buf text;
	char *items[24];
};
[[gnu::format(printf, 2, 3)]] void variables_add(struct variables *variables, const char *format,
                                                 ...);
[[nodiscard]] int command_expand_text(struct run *run, const char *text, struct buf *out,
                                      struct error *error);
/* The spec for a process of this run that has no input and writes to the run's log. */
[[nodiscard]] int command_prepare(struct run *run, enum role role, struct spawn_spec *spec,
                                  struct error *error);
/* Expands and starts `command`, or the wrapped words if it is nullptr. It consumes `variables`. */
[[nodiscard]] int command_start(struct run *run, enum role role, const char *command,
                                struct variables *variables, struct spawn_spec *spec,
                                struct error *error);
[[nodiscard]] int command_spawn(struct run *run, enum role role, struct spawn_spec *spec,
                                struct error *error);
void command_recall_environment(struct run *run, pid_t pid);

/* launch.c */
struct capture_spec capture_spec_of(const struct instance *instance);

/* doors.c */
[[nodiscard]] int listen_open(struct slot *slot, unsigned position, struct error *error);

/* Listeners that were lost with the keeper end with their instance, and cannot be inherited. */
void listen_drop_lost(struct supervisor *supervisor, uint32_t instance_id);

void listen_release(struct instance *instance);

/* hook.c */
void hook_exited(struct child *child, int wait_status);

/* checks.c */
void checks_stop(struct run *run);
void probe_exited(struct child *child, int wait_status);

/* relay.c */
[[nodiscard]] int relay_prepare(struct run *run, struct error *error);
void relay_ensure(struct run *run);
void relay_drain(struct run *run);
void relay_exited(struct child *child, int wait_status);

/* notify.c */
struct notify_name {
	char text[40];
};
struct notify_name notify_name_of(const struct run *run);
bool notify_wanted(const struct service_config *config);
[[nodiscard]] int notify_open(struct run *run, struct error *error);
/* Starts listening on whichever channels the record holds. */
void notify_listen(struct run *run);
/* Takes in what was sent before an exit. */
void notify_drain(struct run *run);

/* forking.c */
void forking_search(struct run *run);
/* Whether the search goes on, so that this exit is not the service's. */
bool forking_exit_is_handover(struct run *run, enum role role, int wait_status);

/* sweep.c */
void sweep_init(struct supervisor *supervisor);
void sweep_forget(struct run *run);
/* Returns whether the core has heard anything new. */
bool sweep_turn(struct supervisor *supervisor);
/* At the end: removes orphans that no service could be blamed for. */
void sweep_strays(struct supervisor *supervisor);

/* recover.c */
[[nodiscard]] int recover(struct supervisor *supervisor, struct error *error);

/* keeping.c */
/* Gets the held descriptors back, and puts a keeper of our own in office. */
[[nodiscard]] int keeping_begin(struct supervisor *supervisor, struct error *error);
void keeping_end(struct supervisor *supervisor);

/* inherit.c */
/* Sorts out the descriptors that we were started with. */
void inherit_descriptors(struct supervisor *supervisor);
[[nodiscard]] int inherit_sockets(struct supervisor *supervisor, struct error *error);

/* signals.c */
[[nodiscard]] int signals_begin(struct supervisor *supervisor, struct error *error);
/* Returns whether any child was reaped. */
bool signals_reap(struct supervisor *supervisor);

/* terminal.c */
bool terminal_present(void);
bool terminal_is_ours(void);
void terminal_child_stopped(struct supervisor *supervisor, pid_t group, int signal);
void terminal_resume(pid_t group);
void terminal_take_back(pid_t group);

/* reload.c */
/* It takes over `config` on success. */
[[nodiscard]] int apply_config(struct supervisor *supervisor, struct config *config,
                               struct request *request, struct error *error);
enum result reload(void *data, struct request *request, struct buf *text);
void reload_on_signal(struct supervisor *supervisor);

/* reexec.c */
void handover_read(struct supervisor *supervisor);
[[nodiscard]] int reexec(void *data, struct error *error);
void reexec_cancel(struct supervisor *supervisor);

/* journal.c */
void log_note_exit(const struct instance *instance);
void log_lines(struct supervisor *supervisor, const char *prefix, const char *text);
[[gnu::format(printf, 2, 3)]] void log_about(const struct run *run, const char *format, ...);
struct exit_text describe_wait_status(int wait_status);
struct exit_status exit_status_of(int wait_status);

#endif
