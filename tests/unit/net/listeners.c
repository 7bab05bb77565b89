/* Listeners, one situation at a time. */
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/stat.h>

#include "net/inet.h"
#include "net/port.h"
#include "net/route.h"
#include "unit/net/rig.h"

#define HERE (&rig.addresses[0])

static int foreign_listener(const struct address *address) {
	int fd = stream_socket(address);
	if (inet_is_ip(address)) {
		socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
		socket_set(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	}
	CHECK(bind(fd, &address->any, address->length) == 0 && listen(fd, 8) == 0);
	return fd;
}

static void check_open_fails(uint32_t instance_id, int code, const char *words) {
	CHECK_NUMBER(try_open(instance_id), -code);
	CHECK(strstr(rig.error.text, words) != nullptr);
	CHECK(strstr(rig.error.text, "cannot listen on ") == rig.error.text);
	listeners_commit(rig.listeners);
}

static void test_nothing_without_listen(void) {
	rig_start("127.0.0.1");
	rig.service.listen_count = 0;
	listen_state(3, LISTEN_SERVING);
	CHECK_NUMBER(fd_of(3), NOBODY);
	CHECK(faccessat(rig.state_folder, "listeners", F_OK, 0) < 0);
	CHECK(!ev_run(rig.loop, EVRUN_NOWAIT));
	rig_finish();
}

static void test_strangers(void) {
	rig_start("127.0.0.1");
	int other = foreign_listener(HERE);
	check_open_fails(0, EADDRINUSE, "another program");
	close(other);
	listen_state(0, LISTEN_SERVING);
	/* This leaves the port in TIME_WAIT. */
	CHECK_NUMBER(landing(HERE), fd_of(0));
	listen_state(0, LISTEN_CLOSED);
	listen_state(0, LISTEN_SERVING);
	listen_state(0, LISTEN_DRAINING);
	other = foreign_listener(HERE);
	check_open_fails(1, EADDRINUSE, "another program");
	close(other);
	listen_state(1, LISTEN_STANDBY);
	CHECK_NUMBER(landing(HERE), fd_of(1));
	rig_finish();
}

static void test_newcomer_gets_nothing_even_before_a_commit(const char *host) {
	rig_start(host);
	listen_state(0, LISTEN_SERVING);
	CHECK_NUMBER(try_open(1), 0);
	for (int i = 0; i < 40; i++) {
		CHECK_NUMBER(landing(HERE), fd_of(0));
	}
	rig_finish();
}

static void test_fence_keeps_the_queue(const char *host) {
	rig_start(host);
	listen_state(0, LISTEN_SERVING);
	int client = dial(HERE);
	listen_state(0, LISTEN_DRAINING);
	CHECK_NUMBER(landing(HERE), REFUSED);
	int connection = -1;
	char byte = 0;
	CHECK_NUMBER(accept_anywhere(&connection), fd_of(0));
	CHECK(write(connection, "x", 1) == 1 && read(client, &byte, 1) == 1);
	rig_finish();
}

static void test_replacement_inherits(const char *host) {
	rig_start(host);
	listen_state(0, LISTEN_SERVING);
	int first = fd_of(0);
	fcntl(first, F_SETFL, O_NONBLOCK);
	dial(HERE);
	listen_state(0, LISTEN_STANDBY);
	int connection = -1;
	CHECK_NUMBER(accept_anywhere(&connection), first);

	shutdown(first, SHUT_RDWR);
	listen_state(0, LISTEN_STANDBY);
	CHECK_NUMBER(landing(HERE), fd_of(0));
	CHECK_NUMBER(stored_sockets(), 1);
	rig_finish();
}

static void test_parked_strands_nobody(void) {
	rig_start("127.0.0.1");
	listen_state(0, LISTEN_SERVING);
	int parked = fd_of(0);
	int queued = dial(HERE);
	/* This holds a connection half-open until it sends something. */
	socket_set(parked, IPPROTO_TCP, TCP_DEFER_ACCEPT, 30);
	int late = dial(HERE);
	listen_state(1, LISTEN_STANDBY);
	listen_state(2, LISTEN_SERVING);
	listen_state(0, LISTEN_CLOSED);
	CHECK_NUMBER(stored_sockets(), 3);
	char byte = 0;
	CHECK(read(queued, &byte, 1) < 0 && errno == ECONNRESET);
	CHECK(write(late, "x", 1) == 1);
	ev_run(rig.loop, EVRUN_ONCE);
	listeners_commit(rig.listeners);
	CHECK(read(late, &byte, 1) < 0 && errno == ECONNRESET);
	listen_state(3, LISTEN_STANDBY);
	CHECK_NUMBER(fd_of(3), parked);
	rig_finish();
}

static void test_changed_address_list(void) {
	rig_start("127.0.0.1");
	struct address kept = *HERE;
	listen_state(0, LISTEN_STANDBY);
	struct address dropped = rig.addresses[1] = address_of("127.0.0.1", rig_port());
	rig.service.listen_count = 2;
	listen_state(0, LISTEN_STANDBY);
	dial(&kept);
	rig.addresses[0] = address_of("./new.sock", 0);
	rig.addresses[1] = kept;
	listen_state(0, LISTEN_STANDBY);
	int fds[SERVICE_LISTEN_MAX];
	int connection = -1;
	CHECK_NUMBER((int)listeners_fds(rig.listeners, 0, fds), 2);
	CHECK_NUMBER(accept_anywhere(&connection), fds[1]);
	CHECK_NUMBER(landing(HERE), fds[0]);
	CHECK_NUMBER(landing(&dropped), REFUSED);

	/* A failed open leaves nothing behind for clients to queue on. */
	rig.addresses[0] = dropped;
	rig.addresses[1] = address_of("./missing/web.sock", 0);
	check_open_fails(1, ENOENT, "folder does not exist");
	CHECK_NUMBER(landing(&dropped), REFUSED);
	CHECK_NUMBER(stored_sockets(), 2);
	rig_finish();
}

static void test_wildcards(void) {
	rig_start("127.0.0.1");
	struct address v4 = *HERE;
	listen_state(0, LISTEN_SERVING);
	*HERE = address_of("", inet_port(&v4));
	listen_state(1, LISTEN_STANDBY);
	CHECK_NUMBER(landing(&v4), fd_of(0));
	struct address private = route_target(rig.listeners, registry_first(rig.listeners, 1));
	CHECK_NUMBER(landing(&private), fd_of(1));
	listen_state(1, LISTEN_SERVING);
	listen_state(0, LISTEN_DRAINING);
	listen_state(2, LISTEN_STANDBY);
	CHECK_NUMBER(landing(&v4), fd_of(1));
	if (has_ipv6()) {
		struct address v6 = address_of("[::1]", inet_port(&v4));
		CHECK_NUMBER(landing(&v6), fd_of(1));
		*HERE = address_of("[::]", rig_port());
		listen_state(3, LISTEN_SERVING);
		v4 = address_of("127.0.0.1", inet_port(HERE));
		CHECK_NUMBER(landing(&v4), REFUSED);
	}
	faults.no_ipv6 = true;
	*HERE = address_of("", rig_port());
	listen_state(4, LISTEN_SERVING);
	v4 = address_of("127.0.0.1", inet_port(HERE));
	CHECK_NUMBER(landing(&v4), fd_of(4));
	rig_finish();
}

static void test_no_steering(void) {
	rig_start("127.0.0.1");
	listen_state(0, LISTEN_SERVING);
	listen_state(1, LISTEN_STANDBY);
	faults.socket_option = SO_ATTACH_REUSEPORT_CBPF;
	check_open_fails(2, ENOPROTOOPT, "cannot steer");
	listen_state(1, LISTEN_SERVING);
	listen_state(0, LISTEN_DRAINING);
	faults.socket_option = 0;
	ev_run(rig.loop, EVRUN_NOWAIT);
	listeners_commit(rig.listeners);
	CHECK_NUMBER(landing(HERE), fd_of(1));
	rig_finish();
}

static void test_socket_files(void) {
	rig_start("./web.sock");
	const char *path = HERE->un.sun_path;
	close(creat(path, 0600));
	check_open_fails(0, EEXIST, "not a socket");
	CHECK(unlink(path) == 0 && symlink("listeners", path) == 0);
	check_open_fails(0, EEXIST, "not a socket");
	unlink(path);
	int other = foreign_listener(HERE);
	check_open_fails(0, EADDRINUSE, "another program");
	close(other);

	uid_t uid = geteuid() == 0 ? 65534 : geteuid();
	gid_t gid = geteuid() == 0 ? 65534 : getegid();
	CHECK_NUMBER(listeners_open(rig.listeners, 0, &rig.service, uid, gid, &rig.error), 0);
	struct stat file;
	CHECK(lstat(path, &file) == 0 && file.st_uid == uid && file.st_gid == gid);
	CHECK_NUMBER(file.st_mode, S_IFSOCK | 0660);
	unlink(path);
	listen_state(0, LISTEN_STANDBY);
	CHECK_NUMBER(landing(HERE), fd_of(0));
	listen_state(0, LISTEN_DRAINING);
	CHECK(lstat(path, &file) < 0);
	rig_finish();
}

static void test_longest_path(void) {
	rig_start("./web.sock");
	char path[160];
	snprintf(path, sizeof(path), "%s/%080d", rig.folder, 0);
	CHECK_NUMBER(mkdir(path, 0700), 0);
	memcpy(path + strlen(path), "/s", 3);
	*HERE = address_of(path, 0);
	listen_state(0, LISTEN_SERVING);
	listen_state(1, LISTEN_SERVING);
	listen_state(0, LISTEN_DRAINING);
	CHECK_NUMBER(landing(HERE), fd_of(1));
	rig_finish();
}

static ino_t inode_of(int fd) {
	struct stat file;
	CHECK_NUMBER(fstat(fd, &file), 0);
	return file.st_ino;
}

static void test_shared_path(void) {
	rig_start("./web.sock");
	rig.service.instances = 2;
	listen_state(0, LISTEN_SERVING);
	listen_state(2, LISTEN_SERVING);
	CHECK(inode_of(fd_of(0)) == inode_of(fd_of(2)));
	listen_state(0, LISTEN_DRAINING);
	listen_state(0, LISTEN_CLOSED);
	CHECK_NUMBER(landing(HERE), fd_of(2));
	listen_state(2, LISTEN_DRAINING);
	CHECK_NUMBER(landing(HERE), REFUSED);
	rig_finish();
}

static void test_offers(const char *host) {
	rig_start(host);
	int systemds = foreign_listener(HERE);
	int fds[SERVICE_LISTEN_MAX];
	for (int life = 0; life < 2; life++) {
		CHECK_NUMBER(listeners_inherit(rig.listeners, dup(systemds), &rig.error), 0);
		CHECK_NUMBER((int)listeners_inherited_fds(rig.listeners, fds), 1);
		listen_state(0, LISTEN_SERVING);
		CHECK(inode_of(fd_of(0)) == inode_of(systemds));
		listen_state(0, LISTEN_DRAINING);
		CHECK(landing(HERE) >= 0);
		listen_state(0, LISTEN_CLOSED);
		CHECK_NUMBER(landing(HERE), fds[0]);
		rig_crash();
		rig_recover();
	}
	CHECK_NUMBER(stored_sockets(), 1);
	rig_finish();
}

static bool is_zero(void *data, uint32_t instance_id) {
	return instance_id == 0;
}

static void test_lost_and_pruned(const char *host) {
	rig_start(host);
	listen_state(0, LISTEN_SERVING);
	listen_state(79999, LISTEN_STANDBY);
	rig_crash();
	rig_recover();
	listeners_prune(rig.listeners, is_zero, nullptr);
	listeners_commit(rig.listeners);
	CHECK(stored_sockets() == 1 && !listeners_lost(rig.listeners, 0));

	int fd = fd_of(0);
	rig_crash();
	int servers = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	close(fd);
	rig_recover();
	CHECK(listeners_lost(rig.listeners, 0));
	listen_state(0, LISTEN_DRAINING);
	check_open_fails(1, EADDRINUSE, "must stop first");
	close(servers);
	listen_state(0, LISTEN_CLOSED);
	listen_state(1, LISTEN_SERVING);
	CHECK_NUMBER(landing(HERE), fd_of(1));
	rig_finish();
}

/* The keeper ends when no service runs, as between a crash and the next launch. */
static void test_lost_while_nothing_ran(const char *host) {
	rig_start(host);
	listen_state(0, LISTEN_STANDBY);
	int fd = fd_of(0);
	rig_crash();
	close(fd);
	rig_recover();
	listen_state(0, LISTEN_STANDBY);
	CHECK(!listeners_lost(rig.listeners, 0));
	CHECK_NUMBER(landing(HERE), fd_of(0));
	rig_finish();
}

static bool is_not_a_hundredth(void *data, uint16_t port) {
	return port % 100 != 0;
}

static bool always(void *data, uint16_t port) {
	return true;
}

static void test_ports(void) {
	struct error error;
	int first = port_pick(is_not_a_hundredth, nullptr, &error);
	CHECK(first > 0 && first % 100 == 0);
	struct address taken = inet_v4(INADDR_LOOPBACK, (uint16_t)first);
	int other = foreign_listener(&taken);
	for (int i = 0; i < 200; i++) {
		CHECK(port_pick(is_not_a_hundredth, nullptr, &error) != first);
	}
	close(other);
	CHECK_NUMBER(port_pick(always, nullptr, &error), -EADDRINUSE);
}

int main(void) {
	static const char *const hosts[] = {"127.0.0.1", "./web.sock", "[::1]"};
	for (size_t i = 0; i < COUNT_OF(hosts) - !has_ipv6(); i++) {
		test_newcomer_gets_nothing_even_before_a_commit(hosts[i]);
		test_fence_keeps_the_queue(hosts[i]);
		test_replacement_inherits(hosts[i]);
		test_offers(hosts[i]);
		test_lost_and_pruned(hosts[i]);
		test_lost_while_nothing_ran(hosts[i]);
	}
	test_nothing_without_listen();
	test_strangers();
	test_parked_strands_nobody();
	test_changed_address_list();
	test_wildcards();
	test_no_steering();
	test_socket_files();
	test_longest_path();
	test_shared_path();
	test_ports();
	return 0;
}
