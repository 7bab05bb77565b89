/* Setting up and tearing down. A first start, a start after a crash and reexec are all this one
 * path. */
#include "supervisor/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "config/env.h"
#include "control/endpoint.h"
#include "control/server.h"
#include "control/socket_path.h"
#include "core/request.h"
#include "core/view.h"
#include "log/log.h"
#include "net/listeners.h"
#include "os/account.h"
#include "os/fd.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "os/tree.h"
#include "supervisor/inherit.h"
#include "supervisor/loop.h"
#include "supervisor/recover.h"
#include "supervisor/reexec.h"
#include "supervisor/reload.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/signals.h"
#include "supervisor/sweep.h"
#include "supervisor/watch_keeper.h"

constexpr size_t THREAD_STACK_BYTES = (size_t)1 << 20;
constexpr int DESCRIPTORS_FOR_CLIENTS = 512;

static void add_tail(void *data, struct instance *instance, struct buf *text) {
	const struct run *run = instance->host;
	if (run != nullptr && run->capture != nullptr) {
		capture_tail(run->capture, text);
	}
}

int socket_group_of(const struct config *config, gid_t *group, struct error *error) {
	const struct account *account = nullptr;
	int result = account_find(nullptr, config->socket_group, &account, error);
	*group = account->gid;
	return result < 0 ? error_wrap(error, -result, "socket_group") : 0;
}

static int open_control(struct supervisor *supervisor, struct error *error) {
	static const struct control_ops ops = {reload, reexec, add_tail};
	struct control_spec spec = {
		.loop = supervisor->loop,
		.core = &supervisor->core,
		.logger = supervisor->logger,
		.path = supervisor->socket,
		.ops = &ops,
		.data = supervisor,
	};
	const struct config *config = supervisor->options.config;
	int result = socket_group_of(config, &spec.group, error);
	if (result == 0 && supervisor->socket != nullptr) {
		result = control_create(&supervisor->control, &spec, error);
	}
	if (result == 0 && config->http != nullptr && supervisor->options.task == SUPERVISOR_RUN) {
		result = endpoint_create(&supervisor->endpoint, supervisor->loop, &supervisor->core,
		                         config->http, error);
	}
	return result;
}

/* The config has the `env` lines that saved state leaves out, so it is used if it still loads. */
static int find_config_to_clean_up(struct supervisor *supervisor, struct error *error) {
	struct faults faults = {0};
	const char *path = supervisor->saved.head->source;
	struct config *config = path[0] == '/' ? config_load(path, 0, &faults) : nullptr;
	buf_finish(&faults.text);
	if (config == nullptr && (config = calloc(1, sizeof(*config))) != nullptr) {
		config->shutdown_timeout_us = USEC_NEVER;
	}
	supervisor->options.config = config;
	return config != nullptr ? 0 : error_no_memory(error);
}

static int open_state(struct supervisor *supervisor, struct error *error) {
	const struct supervisor_options *options = &supervisor->options;
	const struct config *config = options->config;
	char command[SERVICE_NAME_MAX + 64];
	const char *source = config != nullptr ? config->path : nullptr;
	if (config != nullptr && source == nullptr) {
		snprintf(command, sizeof(command), "the wrapped command %s (%" PRIx64 ")",
		         config->services[0]->name, config->services[0]->fingerprint);
		source = command;
	}
	const char *given =
		supervisor->handover.happened ? getenv(SOCKET_VARIABLE) : options->socket;
	int result = socket_path_choose(&supervisor->socket, given,
	                                config != nullptr ? config->socket : nullptr,
	                                config != nullptr ? config->path : nullptr,
	                                !supervisor->wrapper || supervisor->init, error);
	const char *socket = supervisor->socket;
	if (result == 0) {
		result = saved_open(&supervisor->saved,
		                    socket != nullptr && socket[0] != '@' ? socket : nullptr,
		                    source, supervisor->handover.lock, error);
	}
	return result == 0 && config == nullptr ? find_config_to_clean_up(supervisor, error)
	                                        : result;
}

static int open_parts(struct supervisor *supervisor, struct error *error) {
	int folder = supervisor->saved.folder;
	int result =
		(supervisor->inherited = env_inherit()) != nullptr ? 0 : error_no_memory(error);
	if (result == 0) {
		result = logger_create(&supervisor->logger, supervisor->loop, folder, error);
	}
	if (result == 0) {
		result = listeners_create(&supervisor->listeners, supervisor->loop, folder, error);
	}
	if (result < 0) {
		return folder >= 0 ? saved_unusable(&supervisor->saved, result, error) : result;
	}
	result = inherit_sockets(supervisor, error);
	return result < 0 ? result : open_control(supervisor, error);
}

static int begin(struct supervisor *supervisor, struct error *error) {
	int result = open_state(supervisor, error);
	if (result < 0 || (result = keeping_begin(supervisor, error)) < 0 ||
	    (result = loop_begin(supervisor, error)) < 0 ||
	    (result = signals_begin(supervisor, error)) < 0 ||
	    (result = open_parts(supervisor, error)) < 0 ||
	    (supervisor->saved.resumed && (result = recover(supervisor, error)) < 0)) {
		return result;
	}
	fdstore_close_unclaimed();
	if (supervisor->options.task == SUPERVISOR_CLEAN_UP) {
		core_shutdown(&supervisor->core, supervisor->options.grace_us);
	}
	if ((result = apply_config(supervisor, supervisor->options.config, nullptr, error)) < 0) {
		return result;
	}
	supervisor->options.config = nullptr;
	systemd_begin(&supervisor->systemd, supervisor->loop, &supervisor->core);
	if (!supervisor->wrapper) {
		/* So that a stop can still look for orphans when no descriptor is to be had. */
		[[gnu::cleanup(buf_finish)]] struct buf orphans = {0};
		tree_orphans(&orphans);
	}
	if (supervisor->handover.client >= 0) {
		control_reexec_done(supervisor->handover.client);
	}
	supervisor->signals.reap_due = supervisor->handover.happened || supervisor->init;
	return 0;
}

/* With `over`, nothing is left running. Otherwise all stays as a crash would leave it. */
static void end(struct supervisor *supervisor, bool over) {
	if (over) {
		reexec_cancel(supervisor);
		keeping_end(supervisor);
	}
	systemd_end(&supervisor->systemd);
	if (supervisor->endpoint != nullptr) {
		endpoint_destroy(supervisor->endpoint);
	}
	if (supervisor->control != nullptr) {
		control_destroy(supervisor->control);
	}
	for (uint32_t id = 0; !over && id < 2 * supervisor->slot_capacity; id++) {
		const struct instance *instance = instance_at(supervisor, id);
		if (instance != nullptr && instance->host != nullptr) {
			run_free(instance->host);
		}
	}
	if (supervisor->listeners != nullptr) {
		listeners_destroy(supervisor->listeners);
	}
	if (supervisor->logger != nullptr) {
		logger_flush(supervisor->logger);
		logger_destroy(supervisor->logger);
	}
	if (over) {
		saved_remove(&supervisor->saved);
	}
	saved_close(&supervisor->saved);
	core_finish(&supervisor->core);
	if (supervisor->options.config != nullptr) {
		config_destroy(supervisor->options.config);
	}
	if (supervisor->loop != nullptr) {
		ev_loop_destroy(supervisor->loop);
	}
	accounts_forget();
	free(supervisor->slots);
	free(supervisor->inherited);
	free(supervisor->relay_path);
	free(supervisor->socket);
}

static int exit_code(const struct supervisor *supervisor) {
	const struct core *core = &supervisor->core;
	if (supervisor->wrapper && !core->record.ended_itself) {
		return slot_exit_code(core->services[0]->slots[0]);
	}
	return supervisor->options.task == SUPERVISOR_CLEAN_UP
	               ? (core->record.killed ? RESULT_KILLED : RESULT_OK)
	               : core_exit_code(core);
}

static void *serve(void *data) {
	struct supervisor *supervisor = data;
	struct error error;
	int result = begin(supervisor, &error);
	if (result < 0) {
		bool nothing_left =
			result == -ENOENT && supervisor->options.task == SUPERVISOR_CLEAN_UP;
		bool foreign = result == -EPERM && supervisor->options.task == SUPERVISOR_CLEAN_UP;
		supervisor->exit_code =
			nothing_left || foreign ? RESULT_NO_SUPERVISOR : RESULT_FAILED;
		end(supervisor, supervisor->saved.fresh);
		fprintf(stderr, "lastcall: %s\n", error.text);
		return nullptr;
	}
	loop_run(supervisor);
	supervisor->exit_code = exit_code(supervisor);
	sweep_strays(supervisor);
	loop_flush(supervisor);
	end(supervisor, true);
	return nullptr;
}

/*
 * The kernel gives orphans to our first thread. With the services started from a second one, the
 * first one's children are the orphans alone, and listing them does not cost more with every
 * service.
 */
static bool serve_on_second_thread(struct supervisor *supervisor) {
	pthread_t thread;
	pthread_attr_t attributes;
	mallopt(M_ARENA_MAX, 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	bool started = pthread_create(&thread, &attributes, serve, supervisor) == 0;
	pthread_attr_destroy(&attributes);
	return started && pthread_join(thread, nullptr) == 0;
}

/* Generously: output, readiness and listeners for two generations, and clients. */
static size_t descriptors_expected(const struct config *config) {
	size_t count = DESCRIPTORS_FOR_CLIENTS;
	for (size_t i = 0; config != nullptr && i < config->service_count; i++) {
		count += (size_t)config->services[i]->instances *
		         (4 + 2 * config->services[i]->listen_count);
	}
	return count;
}

int supervisor_run(const struct supervisor_options *options) {
	static struct supervisor supervisor;
	supervisor = (struct supervisor){
		.options = *options,
		.wrapper = options->config != nullptr && options->config->path == nullptr,
		.init = getpid() == 1,
		.saved = {.folder = -1, .lock = -1},
		.keeper_socket = -1,
	};
	handover_read(&supervisor);
	supervisor.signals.hangup_ignored |= signals_block(supervisor.wrapper);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	core_init(&supervisor.core, &supervisor);
	sweep_init(&supervisor);
	inherit_descriptors(&supervisor);
	spawn_raise_file_limit();
	if (!supervisor.wrapper) {
		fdstore_make_room(descriptors_expected(options->config));
	}
	if (supervisor.wrapper || !serve_on_second_thread(&supervisor)) {
		serve(&supervisor);
	}
	return supervisor.exit_code;
}
