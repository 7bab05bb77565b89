/* Which connections a drain waits for. */
#include <fcntl.h>
#include <netinet/tcp.h>

#include "net/drain.h"
#include "net/inet.h"
#include "net/tag.h"
#include "unit/net/rig.h"

#define HERE (&rig.addresses[0])

struct seen {
	unsigned waiting, open;
	bool changed;
};

struct pair {
	int client, server;
};

static void on_report(void *data, unsigned waiting, unsigned open) {
	*(struct seen *)data = (struct seen){waiting, open, true};
}

#define EXPECT(seen, waiting_, open_)                                                              \
	do {                                                                                       \
		settle_on(seen, waiting_, open_);                                                  \
		CHECK_NUMBER((seen)->waiting, waiting_);                                           \
		CHECK_NUMBER((seen)->open, open_);                                                 \
	} while (0)

static void settle_on(struct seen *seen, unsigned waiting, unsigned open) {
	do {
		seen->changed = false;
	} while (run_until(&seen->changed, 5) && (seen->waiting != waiting || seen->open != open));
	CHECK(seen->changed);
}

static struct pair served(const struct address *address) {
	struct pair pair = {.client = dial(address)};
	accept_anywhere(&pair.server);
	return pair;
}

static void test_counts(const char *host, const char *target_host) {
	rig_start(host);
	struct address target = address_of(target_host, ntohs(HERE->in.sin_port));
	listen_state(0, LISTEN_SERVING);
	struct pair first = served(&target);
	struct pair second = served(&target);
	int queued = dial(&target);
	listen_state(1, LISTEN_SERVING);
	listen_state(0, LISTEN_DRAINING);
	dial(&target);
	accept4(fd_of(1), nullptr, nullptr, SOCK_CLOEXEC);
	dial(&target);

	struct seen seen = {0};
	struct drain *drain = drain_start(rig.listeners, 0, on_report, &seen);
	EXPECT(&seen, 1, 2);
	/* Half-closed clients still await their answers; one whose server has closed does not. */
	shutdown(first.client, SHUT_WR);
	shutdown(queued, SHUT_WR);
	close(second.server);
	EXPECT(&seen, 1, 1);
	int third = accept4(fd_of(0), nullptr, nullptr, SOCK_CLOEXEC);
	EXPECT(&seen, 0, 2);
	close(first.server);
	close(third);
	EXPECT(&seen, 0, 0);
	drain_stop(drain);
	rig_finish();
}

static void test_handshake_before_the_switch(const char *host, const char *to, bool successor) {
	rig_start(host);
	struct address target = address_of(to, inet_port(HERE));
	listen_state(0, LISTEN_SERVING);
	socket_set(fd_of(0), IPPROTO_TCP, TCP_DEFER_ACCEPT, 30);
	int client = dial(&target);
	if (successor) {
		listen_state(1, LISTEN_SERVING);
		socket_set(fd_of(1), IPPROTO_TCP, TCP_DEFER_ACCEPT, 30);
	}
	listen_state(0, LISTEN_DRAINING);
	struct seen seen = {0};
	struct drain *drain = drain_start(rig.listeners, 0, on_report, &seen);
	EXPECT(&seen, 1, 0);
	CHECK((dial(&target) >= 0) == successor);
	CHECK(write(client, "x", 1) == 1);
	int server = -1;
	CHECK_NUMBER(accept_anywhere(&server), fd_of(0));
	EXPECT(&seen, 0, 1);
	char byte = 0;
	CHECK(read(server, &byte, 1) == 1 && write(server, "y", 1) == 1 &&
	      read(client, &byte, 1) == 1);
	close(server);
	EXPECT(&seen, 0, 0);
	drain_stop(drain);
	rig_finish();
}

static void test_shared_tag(void) {
	rig_start("127.0.0.1");
	listen_state(0, LISTEN_SERVING);
	struct pair own = served(HERE);
	for (uint32_t instance_id = 1; instance_id <= TAG_COUNT; instance_id++) {
		listen_state(instance_id,
		             instance_id < TAG_COUNT ? LISTEN_STANDBY : LISTEN_SERVING);
	}
	CHECK(tag_is_shared(rig.listeners, registry_first(rig.listeners, 0)));
	listen_state(0, LISTEN_DRAINING);
	struct pair siblings = served(HERE);
	struct seen seen = {0};
	struct drain *drain = drain_start(rig.listeners, 0, on_report, &seen);
	EXPECT(&seen, 0, 2);
	served(HERE);
	close(siblings.server);
	close(own.server);
	EXPECT(&seen, 0, 0);
	drain_stop(drain);
	rig_finish();
}

static void test_side_by_side(void) {
	rig_start("127.0.0.1");
	struct seen seen[3] = {0};
	struct drain *drains[3];
	struct pair pairs[3];
	for (uint32_t instance_id = 0; instance_id < 3; instance_id++) {
		*HERE = address_of(instance_id == 2 ? "./web.sock" : "127.0.0.1", rig_port());
		listen_state(instance_id, LISTEN_SERVING);
		pairs[instance_id] = served(HERE);
		listen_state(instance_id, LISTEN_DRAINING);
		drains[instance_id] =
			drain_start(rig.listeners, instance_id, on_report, &seen[instance_id]);
	}
	EXPECT(&seen[0], 0, 1);
	for (uint32_t instance_id = 0; instance_id < 3; instance_id++) {
		CHECK_NUMBER(seen[instance_id].open, 1);
		close(pairs[instance_id].server);
		EXPECT(&seen[instance_id], 0, 0);
		drain_stop(drains[instance_id]);
	}
	rig_finish();
}

static void test_lost_listener(void) {
	rig_start("127.0.0.1");
	listen_state(0, LISTEN_SERVING);
	struct pair pair = served(HERE);
	int fd = fd_of(0);
	rig_crash();
	fcntl(fd, F_DUPFD_CLOEXEC, 0);
	close(fd);
	rig_recover();
	listen_state(0, LISTEN_DRAINING);
	struct seen seen = {0};
	struct drain *drain = drain_start(rig.listeners, 0, on_report, &seen);
	EXPECT(&seen, 0, 1);
	close(pair.server);
	EXPECT(&seen, 0, 0);
	drain_stop(drain);
	rig_finish();
}

static void test_fallback(struct faults fault, unsigned waiting, unsigned open) {
	rig_start("127.0.0.1");
	faults = fault;
	listen_state(0, LISTEN_SERVING);
	dial(HERE);
	listen_state(0, LISTEN_DRAINING);
	struct seen seen = {0};
	struct drain *drain = drain_start(rig.listeners, 0, on_report, &seen);
	EXPECT(&seen, waiting, open);
	drain_stop(drain);
	listen_state(0, LISTEN_CLOSED);
	CHECK_NUMBER(landing(HERE), REFUSED);
	rig_finish();
}

int main(void) {
	test_counts("127.0.0.1", "127.0.0.1");
	test_counts("", "127.0.0.1");
	test_counts("./web.sock", "./web.sock");
	for (int successor = 0; successor < 2; successor++) {
		test_handshake_before_the_switch("127.0.0.1", "127.0.0.1", successor);
		test_handshake_before_the_switch("", "127.0.0.1", successor);
		if (has_ipv6()) {
			test_handshake_before_the_switch("[::1]", "[::1]", successor);
		}
	}
	test_shared_tag();
	test_side_by_side();
	test_lost_listener();
	test_fallback((struct faults){.socket_option = SO_BINDTOIFINDEX}, 0, 0);
	test_fallback((struct faults){.no_sock_diag = true}, 1, 1);
	return 0;
}
