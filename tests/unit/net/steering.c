/* Random sequences of listen states, shutdowns and crashes, checked by where real connections land.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "net/route.h"
#include "unit/net/rig.h"

constexpr int INSTANCES = 8;
constexpr int TRIES = 6;

struct model {
	enum listen_state states[INSTANCES];
	int fds[INSTANCES];
	bool down[INSTANCES]; /* its server has shut the listener down */
};

struct move {
	uint32_t instance_id;
	enum listen_state listen_state;
};

static struct model model;
static struct address target;

static enum listen_state best_state(const struct model *state) {
	enum listen_state best = LISTEN_CLOSED;
	for (int instance_id = 0; instance_id < INSTANCES; instance_id++) {
		enum listen_state listen_state =
			state->down[instance_id] ? LISTEN_CLOSED : state->states[instance_id];
		if (listen_state == LISTEN_SERVING ||
		    (listen_state == LISTEN_STANDBY && best == LISTEN_CLOSED)) {
			best = listen_state;
		}
	}
	return best;
}

static bool allows(const struct model *state, int listener) {
	enum listen_state best = best_state(state);
	for (int instance_id = 0; instance_id < INSTANCES && best != LISTEN_CLOSED; instance_id++) {
		if (state->fds[instance_id] == listener && state->states[instance_id] == best) {
			return true;
		}
	}
	return best == LISTEN_CLOSED && listener == REFUSED;
}

static struct move pick_move(void) {
	static const enum listen_state next[][4] = {
		[LISTEN_CLOSED] = {LISTEN_STANDBY, LISTEN_STANDBY, LISTEN_CLOSED, LISTEN_CLOSED},
		[LISTEN_STANDBY] = {LISTEN_SERVING, LISTEN_SERVING, LISTEN_DRAINING, LISTEN_CLOSED},
		[LISTEN_SERVING] = {LISTEN_DRAINING, LISTEN_DRAINING, LISTEN_STANDBY,
	                            LISTEN_CLOSED},
		[LISTEN_DRAINING] = {LISTEN_CLOSED, LISTEN_CLOSED, LISTEN_DRAINING,
	                             LISTEN_DRAINING},
	};
	uint32_t instance_id = random_below(INSTANCES);
	return (struct move){instance_id, next[model.states[instance_id]][random_below(4)]};
}

static void apply(struct move move) {
	if (move.listen_state == LISTEN_STANDBY) {
		CHECK_TEXT(try_open(move.instance_id) == 0 ? "" : rig.error.text, "");
		model.down[move.instance_id] = false;
	}
	listeners_set_state(rig.listeners, move.instance_id, move.listen_state);
	model.states[move.instance_id] = move.listen_state;
	model.fds[move.instance_id] = fd_of(move.instance_id);
}

/* Reaching each one shows that its recorded position is the kernel's. */
static void check_route(uint32_t instance_id) {
	struct route route = {0};
	int client =
		route_connect(&route, rig.listeners, registry_first(rig.listeners, instance_id));
	CHECK(client >= 0);
	int connection = -1;
	CHECK_NUMBER(accept_anywhere(&connection), model.fds[instance_id]);
	CHECK(allows(&model, landing(&target)));
	route_finish(&route, rig.listeners);
	close(connection);
	close(client);
}

static void commit_and_check(void) {
	listeners_commit(rig.listeners);
	for (int i = 0; i < TRIES; i++) {
		CHECK(allows(&model, landing(&target)));
	}
	uint32_t instance_id = random_below(INSTANCES);
	if (!model.down[instance_id] && (model.states[instance_id] == LISTEN_SERVING ||
	                                 model.states[instance_id] == LISTEN_STANDBY)) {
		check_route(instance_id);
	}
}

static void start(const char *host, const char *target_host) {
	rig_start(host);
	target = address_of(target_host, ntohs(rig.addresses[0].in.sin_port));
	model = (struct model){0};
}

static void finish(void) {
	for (uint32_t instance_id = 0; instance_id < INSTANCES; instance_id++) {
		listen_state(instance_id, LISTEN_CLOSED);
	}
	CHECK_NUMBER(landing(&target), REFUSED);
	CHECK_NUMBER(stored_sockets(), 0);
	CHECK_NUMBER(unlinkat(rig.state_folder, "listeners", 0), 0);
	CHECK_NUMBER(rmdir(rig.folder), 0);
	CHECK_NUMBER(mkdir(rig.folder, 0700), 0);
	rig_finish();
}

static void shut_some_down(void) {
	for (uint32_t count = 1 + random_below(3); count > 0; count--) {
		uint32_t instance_id = random_below(INSTANCES);
		if (model.states[instance_id] != LISTEN_CLOSED) {
			shutdown(model.fds[instance_id], SHUT_RDWR);
			model.down[instance_id] = true;
		}
	}
	ev_run(rig.loop, EVRUN_NOWAIT);
	listeners_commit(rig.listeners);
	/* Finding out who has moved may have taken test connections. */
	for (uint32_t instance_id = 0; instance_id < INSTANCES; instance_id++) {
		int connection = 0;
		while (model.states[instance_id] != LISTEN_CLOSED && connection >= 0) {
			fcntl(model.fds[instance_id], F_SETFL, O_NONBLOCK);
			connection =
				accept4(model.fds[instance_id], nullptr, nullptr, SOCK_CLOEXEC);
			close(connection);
		}
	}
}

static void test_sequences(const char *host, const char *target_host, int rounds) {
	start(host, target_host);
	for (int round = 0; round < rounds; round++) {
		for (uint32_t count = 1 + random_below(3); count > 0; count--) {
			apply(pick_move());
		}
		if (random_below(10) == 0) {
			rig_crash();
			rig_recover();
		}
		commit_and_check();
		if (target.any.sa_family != AF_UNIX && random_below(6) == 0) {
			shut_some_down();
			commit_and_check();
		}
	}
	finish();
}

/* The child shares our descriptors, as a supervisor shares them with its keeper. */
static void die_during(struct move move) {
	int calls = 1 + (int)random_below(move.listen_state == LISTEN_STANDBY ? 36 : 10);
	rig_crash();
	pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	if (child == 0) {
		rig_recover();
		faults.calls_to_live = calls;
		apply(move);
		listeners_commit(rig.listeners);
		_exit(0);
	}
	int status = 0;
	CHECK_NUMBER(waitpid(child, &status, 0), child);
	CHECK(status == 0 || WTERMSIG(status) == SIGKILL);
	for (int fd = rig.state_folder + 1; fd < 200; fd++) {
		if (fcntl(fd, F_GETFD) == FD_CLOEXEC) {
			close(fd);
		}
	}
}

static void test_sudden_death(const char *host, int rounds) {
	start(host, host);
	for (int round = 0; round < rounds; round++) {
		struct move move = pick_move();
		struct model before = model;
		die_during(move);
		int landed[TRIES];
		for (int i = 0; i < TRIES; i++) {
			landed[i] = landing(&target);
		}
		rig_recover();
		apply(move);
		/* With nobody left to serve, a fence may be half made. */
		for (int i = 0; i < TRIES && best_state(&model) != LISTEN_CLOSED; i++) {
			CHECK(allows(&before, landed[i]) || allows(&model, landed[i]));
		}
		commit_and_check();
	}
	finish();
}

static void test_most_instances(void) {
	start("127.0.0.1", "127.0.0.1");
	for (uint32_t slot = 0; slot < SERVICE_LISTENING_INSTANCES_MAX; slot++) {
		listen_state(slot * 2, LISTEN_SERVING);
		listen_state(slot * 2 + 1, LISTEN_STANDBY);
	}
	bool seen[SERVICE_LISTENING_INSTANCES_MAX] = {0};
	int distinct = 0;
	for (int i = 0; i < 200; i++) {
		int listener = landing(&target);
		uint32_t instance_id = 0;
		while (fd_of(instance_id) != listener) {
			instance_id++;
		}
		CHECK_NUMBER(instance_id % 2, 0);
		distinct += !seen[instance_id / 2];
		seen[instance_id / 2] = true;
	}
	CHECK(distinct > 80);
	for (uint32_t instance_id = 0; instance_id < SERVICE_LISTENING_INSTANCES_MAX * 2;
	     instance_id++) {
		listeners_set_state(rig.listeners, instance_id, LISTEN_CLOSED);
	}
	finish();
}

int main(void) {
	test_sequences("127.0.0.1", "127.0.0.1", scale(150, 600));
	test_sequences("./web.sock", "./web.sock", scale(75, 300));
	if (has_ipv6()) {
		test_sequences("[::1]", "[::1]", scale(50, 200));
		test_sequences("[::ffff:127.0.0.1]", "127.0.0.1", scale(25, 100));
	}
	test_sudden_death("127.0.0.1", scale(150, 600));
	test_sudden_death("./web.sock", scale(50, 200));
	test_most_instances();
	return 0;
}
