#include "supervisor/relay.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/host.h"
#include "net/private.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/fdstore.h"
#include "os/loop.h"
#include "relay/relay.h"
#include "supervisor/handoff.h"
#include "supervisor/logging.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

constexpr usec_t RETRY_US = 200 * USEC_PER_MS;
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))

int relay_account_of(const struct service_config *config, struct relay_account *account,
                     struct error *error) {
	const struct account *found = nullptr;
	int result = account_find(config->shared->user, config->shared->group, &found, error);
	if (result == 0) {
		account->uid = found->uid != geteuid() ? found->uid : (uid_t)-1;
		account->gid = found->gid != getegid() ? found->gid : (gid_t)-1;
	}
	return result;
}

static struct relayed listeners_of(const struct run *run) {
	return private_relayed(supervisor_of(run->instance)->listeners,
	                       instance_id_of(run->instance), way_is_to_port(handoff_way(run)));
}

/* It is sealed, or a relay could make it shrink under us. */
static int make_memory(struct stored_fd *stored) {
	[[gnu::cleanup(fd_close)]] int fd =
		memfd_create(RELAY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || ftruncate(fd, RELAY_SHARED_BYTES) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0) {
		return -errno;
	}
	return fdstore_add(stored, fd_take(&fd));
}

static int map_memory(struct run *run, struct error *error) {
	struct stored_fd *stored = &run->record->relay_shared;
	if (run->extras->relay.memory != nullptr) {
		return 0;
	}
	int result = stored->fd == 0 ? make_memory(stored) : 0;
	void *memory = result < 0 ? MAP_FAILED
	                          : mmap(nullptr, RELAY_SHARED_BYTES, PROT_READ | PROT_WRITE,
	                                 MAP_SHARED, stored->fd, 0);
	if (memory == MAP_FAILED) {
		return error_system(error, result < 0 ? -result : errno,
		                    "cannot make its counters");
	}
	run->extras->relay.memory = memory;
	return 0;
}

bool host_traffic(const struct instance *instance, struct traffic *counts) {
	const struct run *run = instance->host;
	if (run == nullptr || instance->config->listen_count == 0 || handoff_way(run) == WAY_TCP ||
	    run->extras->relay.memory == nullptr) {
		return false;
	}
	/* Errors first, so that they are never more than the responses. */
	counts->errors = run->extras->relay.memory->errors;
	counts->requests = run->extras->relay.memory->responses;
	return true;
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events) {
	relay_update(timer->data);
}

static void retry_later(struct run *run) {
	ev_timer *timer = &run->extras->relay.retry;
	ev_set_cb(timer, on_retry);
	timer->data = run;
	timer_set(supervisor_of(run->instance)->loop, timer, RETRY_US);
}

static void could_not_start(struct run *run, const char *why) {
	if (!run->extras->relay.failing) {
		log_about(run,
		          "its relay could not start: %s; clients wait while it is tried again",
		          why);
	}
	run->extras->relay.failing = true;
	retry_later(run);
}

[[gnu::format(printf, 2, 3)]] static void add_word(struct program *program, const char *format,
                                                   ...) {
	struct buf word = {};
	va_list args;
	va_start(args, format);
	buf_vprintf(&word, format, args);
	va_end(args);
	if (strv_take(&program->words, buf_take(&word)) < 0 && program->result == 0) {
		program->result = error_no_memory(&program->error);
	}
}

static void pass_fd(struct program *program, char option, int fd) {
	add_word(program, "-%c%d", option, program->spec.fd_count);
	program->spec.fds[program->spec.fd_count++] = fd;
}

static void add_arguments(struct program *program, struct run *run, const struct relayed *relayed) {
	const struct service_config *config = run->instance->config;
	struct relay_account account = {(uid_t)-1, (gid_t)-1};
	if (program->result == 0) {
		program->result = relay_account_of(config, &account, &program->error);
	}
	add_word(program, RELAY_NAME);
	pass_fd(program, 'm', run->record->relay_shared.fd);
	if (relayed->namespace_member >= 0) {
		pass_fd(program, 'n', relayed->namespace_member);
	}
	if (account.uid != (uid_t)-1) {
		add_word(program, "-u%u", account.uid);
	}
	if (account.gid != (gid_t)-1) {
		add_word(program, "-g%u", account.gid);
	}
	add_word(program, "-w%" PRId64, config->shared->grace_us / USEC_PER_MS);
	if (config->shared->trusted_proxies != nullptr) {
		add_word(program, "-t%s", config->shared->trusted_proxies);
	}
	enum way way = handoff_way(run);
	add_word(program, "%s",
	         relay_mode_names[way == WAY_HTTP   ? RELAY_HTTP
	                          : way == WAY_TCP  ? RELAY_TCP
	                          : way == WAY_PORT ? RELAY_AUTO
	                                            : RELAY_SOCKET]);
	for (size_t i = 0; i < relayed->count; i++) {
		add_word(program, "%u",
		         way_is_to_port(way) ? run->record->relay_port : relayed->ports[i]);
	}
}

/* The running program, even if its file has been replaced. Without /proc, its path has to do. */
static const char *own_program(void) {
	static const char running[] = "/proc/self/exe";
	static char *path;
	if (access(running, X_OK) == 0) {
		return running;
	}
	path = path != nullptr ? path : process_own_path();
	return path != nullptr ? path : running;
}

static void start(struct run *run) {
	/* It enters its namespace first, and then becomes the service's user by itself. */
	static const struct account unchanged = {.uid = (uid_t)-1, .gid = (gid_t)-1};
	struct relayed relayed = listeners_of(run);
	struct program program;
	struct spawn_spec *spec = &program.spec;
	program_init(&program, run, ROLE_RELAY);
	if (program.result == 0) {
		program.result = map_memory(run, &program.error);
	}
	for (size_t i = 0; i < relayed.count; i++) {
		spec->fds[spec->fd_count++] = relayed.fds[i];
	}
	add_arguments(&program, run, &relayed);
	char passed[32];
	snprintf(passed, sizeof(passed), "LISTEN_FDS=%zu", relayed.count);
	spec->program = own_program();
	spec->argv = program.words.items;
	spec->envp = (char *[]){passed, nullptr};
	spec->account = &unchanged;
	/* With the run's own, it would be found again after relay_detach. */
	spec->marker = marker_for(instance_id_of(run->instance));
	/* One that comes before the relay listens for it must wait, and not kill it. */
	spec->blocked = SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGUSR2) | SIGNAL_BIT(SIGTERM);
	run->extras->relay.started_us = clock_now();
	helper_start(run_helper(run, ROLE_RELAY), &program, USEC_NEVER);
}

static bool wanted(const struct run *run) {
	const struct instance_record *record = run->instance->record;
	return way_is_relayed(handoff_way(run)) && record->was_ready &&
	       record->phase <= PHASE_DRAIN && record->exit.kind == EXIT_KIND_NONE &&
	       !run->instance->stranded;
}

void relay_update(struct run *run) {
	if (!wanted(run)) {
		return;
	}
	struct relay *relay = &run->extras->relay;
	const struct child *child = run_child(run, ROLE_RELAY);
	if (child->pid == 0) {
		start(run);
	}
	bool shedding = relay->draining || run->instance->record->listen_state != LISTEN_SERVING;
	if (relay->memory == nullptr) {
		/* A relay of version 0.1.0 knows only this, and cannot take it back. */
		child_signal(child, shedding ? SIGUSR1 : 0, 0);
		return;
	}
	relay->memory->shedding = shedding;
	uint32_t paused = listeners_of(run).yielding;
	if (paused != relay->memory->paused) {
		relay->memory->paused = paused;
		child_signal(child, SIGUSR2, 0);
	}
}

void relay_drain(struct run *run) {
	run->extras->relay.draining = true;
	relay_update(run);
}

void relay_rebalance(const struct service *service) {
	for (size_t i = 0; i < 2 * (size_t)service->slot_count; i++) {
		const struct instance *instance = service->slots[i / 2]->instances[i % 2];
		const struct run *run = instance != nullptr ? instance->host : nullptr;
		if (run != nullptr && run->extras != nullptr &&
		    run->extras->relay.memory != nullptr) {
			run->extras->relay.memory->epoch++;
		}
	}
}

/* Each ends by itself within its grace. These would do so only after us. */
static struct list detached = {&detached, &detached};

struct detached {
	struct child child;
	struct list link;
};

static void on_detached_exited(struct child *child, int wait_status) {
	struct detached *relay = CONTAINER_OF(child, struct detached, child);
	list_remove(&relay->link);
	free(relay);
}

[[gnu::destructor]] static void kill_detached(void) {
	list_for_each (link, &detached) {
		child_signal(&CONTAINER_OF(link, struct detached, link)->child, SIGKILL, 0);
	}
}

void relay_detach(struct run *run) {
	struct helper *helper = run_helper(run, ROLE_RELAY);
	struct process_id *id = &run->record->processes[ROLE_RELAY];
	struct detached *relay = helper_running(helper) && run->extras->relay.memory != nullptr
	                                 ? calloc(1, sizeof(*relay))
	                                 : nullptr;
	if (relay == nullptr) {
		return;
	}
	child_signal(&helper->child, SIGTERM, 0);
	helper_forget(helper);
	relay->child.exited = on_detached_exited;
	list_append(&detached, &relay->link);
	if (child_adopt(&relay->child, supervisor_of(run->instance)->loop, id) < 0) {
		on_detached_exited(&relay->child, 0);
	}
	*id = (struct process_id){};
}

void relay_recover(struct run *run) {
	struct stored_fd *stored = &run->record->relay_shared;
	struct error tried_again_for_the_next_relay;
	if (stored->fd != 0 && !fdstore_claim(stored)) {
		*stored = (struct stored_fd){};
	} else if (stored->fd != 0) {
		(void)map_memory(run, &tried_again_for_the_next_relay);
	}
}

void relay_finish(struct run *run) {
	struct relay *relay = &run->extras->relay;
	ev_timer_stop(supervisor_of(run->instance)->loop, &relay->retry);
	if (relay->memory != nullptr) {
		munmap(relay->memory, RELAY_SHARED_BYTES);
		relay->memory = nullptr;
	}
}

void relay_ended(void *data, enum helper_outcome outcome, const char *why) {
	struct run *run = data;
	struct run_extras *extras = run->extras;
	if (outcome == HELPER_NOT_STARTED) {
		could_not_start(run, why);
		return;
	}
	if (!wanted(run)) {
		return;
	}
	bool brief = clock_now() - extras->relay.started_us < RETRY_US;
	if (!brief || !extras->relay.failing) {
		log_about(run, "its relay %s; starting another", why);
	}
	if (brief && extras->relay.failing) {
		retry_later(run);
	} else {
		relay_update(run);
	}
	extras->relay.failing = brief;
}
