/*
 * Turns the stop signal into a call on an ordinary thread.
 *
 * A handler wakes that thread. sigwait would need the signal blocked in every thread, which cannot
 * be done to those that exist already, and which children would inherit across exec.
 */
#include "client/lastcall.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/clock.h"

#undef lastcall_on_shutdown

/* The default of lastcall, and of Docker. */
constexpr int DEFAULT_GRACE_SECONDS = 10;

struct caught {
	int signal;
	struct sigaction before;
};

static struct {
	atomic_int owner; /* the process that has registered, or 0 */
	atomic_bool asked;
	void (*function)(uint64_t grace_seconds);
	struct caught caught[2];
	size_t caught_count;
	usec_t usual_grace, deadline;
	sem_t wake;
	sigset_t usual_mask; /* of the thread that registered */
	pthread_t thread;
	bool hooks_added;
} state;

static pthread_mutex_t setup_lock = PTHREAD_MUTEX_INITIALIZER;

/* A forked child has no such thread, so it gets back the signals as they were. */
static void forget(void) {
	for (size_t i = 0; i < state.caught_count; i++) {
		sigaction(state.caught[i].signal, &state.caught[i].before, nullptr);
	}
}

static void after_fork(void) {
	forget();
	state.caught_count = 0;
	state.asked = false;
	state.owner = 0;
	pthread_mutex_init(&setup_lock, nullptr);
}

static void on_signal(int signal, siginfo_t *info, void *context) {
	int saved = errno;
	if (getpid() != state.owner) {
		/* A child that the fork handler has not reached. */
		forget();
		raise(signal);
	} else if (!atomic_exchange(&state.asked, true)) {
		/* lastcall queues the signal with the milliseconds that are left. */
		bool told = info->si_code == SI_QUEUE;
		state.deadline = clock_now() + (told ? info->si_value.sival_int * USEC_PER_MS
		                                     : state.usual_grace);
		sem_post(&state.wake);
	}
	errno = saved;
}

/* The signal may end a sleep in main(), whose return must not cut the function short. */
static void hold_exit(void) {
	while (state.asked && state.owner == getpid() &&
	       !pthread_equal(pthread_self(), state.thread)) {
		pause();
	}
}

/* Not exit(): it would destroy what the other threads still use, and in C++ often abort or hang. */
static _Noreturn void flush_and_exit(void) {
#ifdef __GLIBC__
	/* Unlike fflush(nullptr), this does not wait for a thread that is blocked reading stdin. */
	flockfile(stdout);
	fcloseall();
#else
	fflush(nullptr);
#endif
	_exit(0);
}

static void *wait_and_call(void *unused) {
	/* Every other thread may have blocked the stop signals. The rest are not this one's to
	 * take. */
	sigset_t mask;
	sigfillset(&mask);
	pthread_mutex_lock(&setup_lock);
	for (size_t i = 0; i < state.caught_count; i++) {
		sigdelset(&mask, state.caught[i].signal);
	}
	pthread_mutex_unlock(&setup_lock);
	pthread_sigmask(SIG_SETMASK, &mask, nullptr);
	while (sem_wait(&state.wake) < 0) {
	}

	/* Programs that the function runs inherit this. */
	pthread_sigmask(SIG_SETMASK, &state.usual_mask, nullptr);
	usec_t left = state.deadline - clock_now();
	state.function(left > 0 ? (uint64_t)grace_seconds(left) : 0);
	flush_and_exit();
}

/* A fraction is dropped. */
static long number_from(const char *variable, long max, long otherwise) {
	const char *text = getenv(variable);
	if (text == nullptr) {
		return otherwise;
	}
	char *end = nullptr;
	long number = strtol(text, &end, 10);
	bool good = end != text && (*end == '\0' || *end == '.') && number >= 0 && number <= max;
	return good ? number : otherwise;
}

static void catch_signal(int signal) {
	struct sigaction action = {.sa_sigaction = on_signal,
	                           .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
	struct caught *caught = &state.caught[state.caught_count];
	caught->signal = signal;
	if (sigaction(signal, nullptr, &caught->before) == 0) {
		state.caught_count++;
		sigaction(signal, &action, nullptr);
	}
}

static int start_thread(void) {
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &state.usual_mask);
	int code = pthread_create(&state.thread, nullptr, wait_and_call, nullptr);
	pthread_sigmask(SIG_SETMASK, &state.usual_mask, nullptr);
	if (code == 0) {
		pthread_detach(state.thread);
	}
	return -code;
}

static int set_up(void (*function)(uint64_t grace_seconds)) {
	if (state.owner != 0) {
		return -EALREADY;
	}
	if (!state.hooks_added &&
	    (pthread_atfork(nullptr, nullptr, after_fork) != 0 || atexit(hold_exit) != 0)) {
		return -ENOMEM;
	}
	state.hooks_added = true;
	state.function = function;
	state.usual_grace =
		number_from("LASTCALL_GRACE", INT_MAX, DEFAULT_GRACE_SECONDS) * USEC_PER_SEC;
	sem_init(&state.wake, 0, 0);
	int result = start_thread();
	if (result < 0) {
		return result;
	}
	state.owner = getpid();
	catch_signal(SIGTERM);
	int stop_signal = (int)number_from("LASTCALL_STOP_SIGNAL", SIGRTMAX, SIGTERM);
	if (stop_signal != SIGTERM) {
		catch_signal(stop_signal);
	}
	return 0;
}

int lastcall_on_shutdown(void (*function)(uint64_t grace_seconds)) {
	if (function == nullptr) {
		return -EINVAL;
	}
	pthread_mutex_lock(&setup_lock);
	int result = set_up(function);
	pthread_mutex_unlock(&setup_lock);
	return result;
}
