/*
 * A service that notes in the file $JOURNAL when it starts, each signal that it gets, and its exit.
 * SIGTERM ends it.
 *
 *   -n NAME    its name in the journal; $LASTCALL_SERVICE by default
 *   -e SIGNAL  this signal's number ends it instead; 0 for none
 *   -g FILE    it does not exit until FILE exists
 *   -l MS      it takes this long to exit
 *   -x CODE    its exit code
 *   -o         it ends with no signal
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

constexpr int GATE_POLL_MS = 10;

static const char *name;
static int journal;

static void note(const char *event) {
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	dprintf(journal, "%lld.%09ld %d %s %s\n", (long long)now.tv_sec, now.tv_nsec, getpid(),
	        name != nullptr ? name : "wrapped", event);
}

static void await_signal(const sigset_t *signals, int ending) {
	for (;;) {
		int number = sigwaitinfo(signals, nullptr);

		if (number > 0) {
			note(sigabbrev_np(number) != nullptr ? sigabbrev_np(number) : "REALTIME");
		}
		if (number == ending) {
			return;
		}
	}
}

int main(int argc, char **argv) {
	const char *path = getenv("JOURNAL"), *gate = nullptr;
	int ending = SIGTERM, linger_ms = 0, code = 0;
	bool once = false;
	sigset_t signals;

	name = getenv("LASTCALL_SERVICE");
	for (int option; (option = getopt(argc, argv, "n:e:g:l:x:o")) != -1;) {
		int number = optarg != nullptr ? (int)strtol(optarg, nullptr, 10) : 0;

		name = option == 'n' ? optarg : name;
		ending = option == 'e' ? number : ending;
		gate = option == 'g' ? optarg : gate;
		linger_ms = option == 'l' ? number : linger_ms;
		code = option == 'x' ? number : code;
		once |= option == 'o';
	}
	journal = path != nullptr ? open(path, O_WRONLY | O_APPEND) : -1;
	if (journal < 0) {
		fprintf(stderr, "puppet: cannot open $JOURNAL\n");
		return 1;
	}
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, nullptr);
	note("start");
	if (!once) {
		await_signal(&signals, ending);
	}
	while (gate != nullptr && access(gate, F_OK) < 0) {
		poll(nullptr, 0, GATE_POLL_MS);
	}
	poll(nullptr, 0, linger_ms);
	note("exit");
	return code;
}
