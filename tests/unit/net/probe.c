/* Probes, against servers that the test plays by hand. */
#include <poll.h>

#include "net/http_check.h"
#include "net/inet.h"
#include "net/probe.h"
#include "unit/net/rig.h"

#define HERE (&rig.addresses[0])
constexpr int TIMEOUT = 10;
/* Long enough for a probe that is going to end wrongly to do so. */
constexpr double A_WHILE = 0.03;

static struct {
	bool done;
	char why[128];
} verdict;

static void on_done(void *data, const char *why) {
	verdict.done = true;
	snprintf(verdict.why, sizeof(verdict.why), "%s", why != nullptr ? why : "success");
}

static int try_start(struct probe **probe, enum check_kind kind, const char *target,
                     uint16_t relay_port) {
	verdict.done = false;
	struct probe_spec spec = {.kind = kind,
	                          .target = target,
	                          .folder = rig.folder,
	                          .instance_id = 1,
	                          .relay_port = relay_port,
	                          .done = on_done};
	int result = probe_start(probe, rig.listeners, &spec, &rig.error);
	CHECK(!verdict.done);
	return result;
}

static struct probe *start(enum check_kind kind, const char *target, uint16_t relay_port) {
	struct probe *probe = nullptr;
	CHECK_NUMBER(try_start(&probe, kind, target, relay_port), 0);
	return probe;
}

static const char *outcome(void) {
	CHECK(run_until(&verdict.done, TIMEOUT));
	return verdict.why;
}

static void await_input(int fd) {
	for (int turn = 0; poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) == 0; turn++) {
		CHECK(turn < TIMEOUT * 1000 && !run_until(&verdict.done, 0.001));
	}
}

static int take(int listener) {
	await_input(listener);
	return accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
}

static const char *answer(int listener, const char *response) {
	static char request[512];
	int fd = take(listener);
	await_input(fd);
	memset(request, 0, sizeof(request));
	CHECK(read(fd, request, sizeof(request) - 1) > 0);
	CHECK(write(fd, response, strlen(response)) >= 0);
	close(fd);
	return request;
}

static void start_upgrade(const char *host) {
	rig_start(host);
	listen_state(0, LISTEN_SERVING);
	listen_state(1, LISTEN_STANDBY);
}

static void test_accept(const char *host, bool sock_diag) {
	start_upgrade(host);
	faults.no_sock_diag = !sock_diag;
	for (int manner = 0; manner < 3; manner++) {
		start(CHECK_ACCEPT, nullptr, 0);
		CHECK(!run_until(&verdict.done, A_WHILE));
		int fd = take(fd_of(1));
		/* A server that reads first must not hang on it. */
		char byte = 0;
		CHECK(read(fd, &byte, 1) == 0);
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = manner == 1},
		           sizeof(struct linger));
		if (manner < 2) {
			close(fd);
		}
		CHECK_TEXT(outcome(), "success");
	}
	probe_cancel(start(CHECK_ACCEPT, nullptr, 0));
	CHECK(!run_until(&verdict.done, A_WHILE));
	shutdown(fd_of(1), SHUT_RDWR);
	start(CHECK_ACCEPT, nullptr, 0);
	CHECK_TEXT(outcome(), "connection refused");
	rig_finish();
}

static int bind_port(uint16_t port) {
	struct address address = inet_v4(INADDR_LOOPBACK, port);
	int fd = stream_socket(&address);
	socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	CHECK(bind(fd, &address.any, address.length) == 0 && listen(fd, 8) == 0);
	return fd;
}

static void test_behind_a_relay(void) {
	start_upgrade("127.0.0.1");
	uint16_t port = rig_port();
	start(CHECK_ACCEPT, nullptr, port);
	CHECK_TEXT(outcome(), "connection refused");

	/* It binds, and then fails to load its application. */
	int listener = bind_port(port);
	start(CHECK_ACCEPT, nullptr, port);
	CHECK(!run_until(&verdict.done, A_WHILE));
	close(listener);
	CHECK_TEXT(outcome(), "connection reset");

	listener = bind_port(port);
	start(CHECK_TCP, address_format(HERE).text, port);
	take(listener);
	CHECK_TEXT(outcome(), "success");
	start(CHECK_HTTP, "/up", port);
	answer(listener, "HTTP/1.0 200 OK\r\n\r\n");
	CHECK_TEXT(outcome(), "success");
	rig_finish();
}

static void test_own_address(const char *host, const char *probed_host) {
	start_upgrade(host);
	char text[160];
	snprintf(text, sizeof(text), "http://%s:%u/a b?c#d", probed_host, inet_port(HERE));
	for (int i = 0; i < 10; i++) {
		start(CHECK_HTTP, text, 0);
		const char *request = answer(fd_of(1), "HTTP/1.1 302 Found\r\n\r\n");
		CHECK(strstr(request, "GET /a%20b?c HTTP/1.1\r\nHost: ") == request);
		CHECK_TEXT(outcome(), "success");
	}
	snprintf(text, sizeof(text), "%s:%u", probed_host, inet_port(HERE));
	start(CHECK_TCP, text, 0);
	CHECK(!run_until(&verdict.done, A_WHILE));
	close(take(fd_of(1)));
	CHECK_TEXT(outcome(), "success");
	rig_finish();
}

static void test_answers(const char *host) {
	static const char *const cases[][2] = {
		{"HTTP/1.1 204 No Content\r\n\r\n", "success"},
		{"HTTP/1.1 103 Hints\r\nLink: x\r\n\r\nHTTP/1.1 200 OK\r\n\r\n", "success"},
		{"HTTP/1.1 100\n\nHTTP/1.1 503 Busy\r\n\r\n", "HTTP status 503"},
		{"HTTP/1.1 404 Not Found\r\n\r\n", "HTTP status 404"},
		{"-ERR unknown command\r\n", "the answer is not HTTP"},
		{"HTTP/1.1 2", "connection closed without an answer"},
	};
	start_upgrade(host);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		start(CHECK_HTTP, "/health", 0);
		answer(fd_of(1), cases[i][0]);
		CHECK_TEXT(outcome(), cases[i][1]);
	}
	struct http_answer split = {0};
	int status = 0;
	for (const char *at = cases[1][0]; status == 0; at++) {
		status = http_check_read(&split, at, 1);
	}
	CHECK_NUMBER(status, 200);
	rig_finish();
}

static void test_other_addresses(void) {
	rig_start("127.0.0.1");
	char text[64];
	start(CHECK_TCP, address_format(HERE).text, 0);
	CHECK_TEXT(outcome(), "connection refused");
	start(CHECK_TCP, "./none.sock", 0);
	CHECK_TEXT(outcome(), "no such socket");
	bind_port(inet_port(HERE));
	/* Only the resolver reads the last form, and it asks no server about it. */
	static const char *const hosts[] = {"127.0.0.1", "", "localhost", "0x7f.1"};
	for (size_t i = 0; i < COUNT_OF(hosts); i++) {
		snprintf(text, sizeof(text), "%s:%u", hosts[i], inet_port(HERE));
		start(CHECK_TCP, text, 0);
		CHECK_TEXT(outcome(), "success");
	}
	rig_finish();
}

static void test_bad_targets(void) {
	static const char *const cases[][2] = {
		{"https://127.0.0.1/secret", "https"},     {"secret", "http://HOST/PATH"},
		{"http://a:secret@127.0.0.1/", "user"},    {"http:///secret", "no host"},
		{"http://127.0.0.1:secret/", "HOST:PORT"}, {"/secret", "needs a listener"},
		{"http://a\r\nsecret/", "not valid"},
	};
	rig_start("127.0.0.1");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct probe *probe = nullptr;
		CHECK(try_start(&probe, CHECK_HTTP, cases[i][0], 0) < 0);
		CHECK(strstr(rig.error.text, cases[i][1]) != nullptr);
		CHECK(strstr(rig.error.text, "secret") == nullptr);
	}
	rig_finish();
}

int main(void) {
	test_accept("127.0.0.1", true);
	test_accept("127.0.0.1", false);
	test_accept("", true);
	test_accept("./web.sock", true);
	test_behind_a_relay();
	test_own_address("127.0.0.1", "localhost");
	test_own_address("127.0.0.1", "0x7f.1");
	test_own_address("", "127.0.0.1");
	if (has_ipv6()) {
		test_accept("[::1]", true);
		test_own_address("", "[::1]");
	}
	test_answers("127.0.0.1");
	test_answers("./web.sock");
	test_other_addresses();
	test_bad_targets();
	return 0;
}
