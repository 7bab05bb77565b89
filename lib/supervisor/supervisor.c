/* The supervisor's life from end to end. begin.c has its start-up. */
#include "supervisor/supervisor.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/path.h"
#include "control/endpoint.h"
#include "control/server.h"
#include "core/request.h"
#include "core/view.h"
#include "log/journal.h"
#include "log/log.h"
#include "os/fdstore.h"
#include "os/machine.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "os/thread.h"
#include "supervisor/begin.h"
#include "supervisor/inherit.h"
#include "supervisor/loop.h"
#include "supervisor/reexec.h"
#include "supervisor/signals.h"
#include "supervisor/sweep.h"
#include "supervisor/watch_keeper.h"

constexpr size_t THREAD_STACK_BYTES = (size_t)1 << 20;
constexpr int DESCRIPTORS_FOR_CLIENTS = 512;

/*
 * With `over`, nothing is left running. Otherwise all stays as a crash would leave it. Memory and
 * descriptors are left to the exit, which frees them faster.
 */
static void end(struct supervisor *supervisor, bool over) {
	pid_t keeper = 0;
	if (over) {
		reexec_cancel(supervisor);
		keeper = keeping_end(supervisor);
	}
	endpoint_destroy(supervisor->endpoint);
	control_destroy(supervisor->control);
	if (supervisor->logger != nullptr) {
		logger_flush(supervisor->logger);
	}
	if (over) {
		saved_remove(&supervisor->saved);
	}
	saved_unlock(&supervisor->saved);
	keeping_await(keeper);
}

static int exit_code(const struct supervisor *supervisor) {
	const struct core *core = &supervisor->core;
	if (supervisor->mode.transparent && !core->record.ended_itself) {
		return slot_exit_code(core->services[0]->slots[0]);
	}
	return supervisor->options.task == SUPERVISOR_CLEAN_UP
	               ? (core->record.killed ? RESULT_KILLED : RESULT_OK)
	               : systemd_exit_code(core, core_exit_code(core));
}

static void give_up(struct supervisor *supervisor, int result, const struct error *error) {
	bool cleaning = supervisor->options.task == SUPERVISOR_CLEAN_UP;
	/* The config's faults have been shown, and are all that there is to say. */
	bool only_faults = !cleaning && supervisor->options.config == nullptr &&
	                   supervisor->loop == nullptr && (result == -ENOENT || result == -EBUSY);
	supervisor->exit_code = only_faults ? RESULT_USAGE
	                        : cleaning && (result == -ENOENT || result == -EPERM)
	                                ? RESULT_NO_SUPERVISOR
	                                : RESULT_FAILED;
	handover_answer(supervisor, error->text);
	repair_end(supervisor);
	end(supervisor, supervisor->saved.fresh);
	if (!only_faults) {
		fprintf(stderr, "%s%s\n", error_prefix(), error->text);
	}
}

static void serve(struct supervisor *supervisor) {
	struct error error;
	int result = supervisor_begin(supervisor, &error);
	if (result < 0) {
		give_up(supervisor, result, &error);
		return;
	}
	loop_run(supervisor);
	machine_note_shutdown();
	repair_end(supervisor);
	supervisor->exit_code = exit_code(supervisor);
	sweep_strays(supervisor);
	loop_flush(supervisor);
	end(supervisor, true);
}

/* Waking the first thread to do it would add to every shutdown. */
static void *serve_and_exit(void *supervisor) {
	serve(supervisor);
	exit(((struct supervisor *)supervisor)->exit_code);
}

/*
 * The kernel gives orphans to our first thread. With the services started from a second one, the
 * first one's children are the orphans alone, and listing them does not cost more with every
 * service. Not after a reexec: the next exec would end the first thread, which is then the parent
 * of services, and so kill those that have asked for a signal at their parent's death. It returns
 * only if no thread can be had.
 */
static void try_second_thread(struct supervisor *supervisor) {
	pthread_t thread;
	pthread_attr_t attributes;
	mallopt(M_ARENA_MAX, 1);
	stack_trim();
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	if (pthread_create(&thread, &attributes, serve_and_exit, supervisor) == 0) {
		pthread_join(thread, nullptr);
	}
	pthread_attr_destroy(&attributes);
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

/* Now, as our folder may be gone by the time of a reexec. */
static char *own_path(void) {
	struct buf path = {};
	struct error ignored;
	if (path_resolve(nullptr, process_own_path(), &path, &ignored) < 0) {
		buf_clear(&path);
		buf_add_text(&path, process_own_path());
	}
	return buf_take(&path);
}

static struct mode mode_for(const struct supervisor_options *options, bool init) {
	static const struct config wrapped_command;
	bool faulty_wrapper = options->task == SUPERVISOR_RUN && options->config == nullptr &&
	                      options->config_path == nullptr;
	return mode_of(faulty_wrapper ? &wrapped_command : options->config, init);
}

int supervisor_run(const struct supervisor_options *options) {
	static struct supervisor supervisor;
	supervisor = (struct supervisor){
		.options = *options,
		.mode = mode_for(options, getpid() == 1),
		.init = getpid() == 1,
		.program = own_path(),
		.saved = SAVED_NONE,
		.repair.watched = -1,
		.keeper_socket = -1,
	};
	handover_read(&supervisor);
	if (supervisor.mode.transparent && options->config == nullptr &&
	    !supervisor.handover.happened) {
		return RESULT_USAGE;
	}
	supervisor.signals.hangup_ignored |= signals_block(supervisor.mode.transparent);
	core_init(&supervisor.core, &supervisor);
	sweep_init(&supervisor);
	inherit_descriptors(&supervisor);
	spawn_raise_file_limit();
	if (supervisor.mode.many_services) {
		fdstore_make_room(descriptors_expected(options->config));
	}
	if (supervisor.mode.many_services && !supervisor.handover.happened) {
		try_second_thread(&supervisor);
	}
	serve(&supervisor);
	return supervisor.exit_code;
}
