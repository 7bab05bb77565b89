#include "net/namespace.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "net/inet.h"
#include "os/fd.h"

struct job {
	int (*work)(struct job *job);
	const struct address *addresses;
	size_t count;
	int *fds;
	int member;
	int result;
};

static int job_main(void *data) {
	struct job *job = data;
	job->result = job->work(job);
	return 0;
}

/*
 * Runs the job in a process that shares our memory and descriptors, while we wait: a process with
 * threads cannot change its user namespace, and none can come back. Returns its pid, to be reaped.
 */
static int job_run(struct job *job, int namespaces) {
	alignas(16) char stack[32768];
	job->result = -ECHILD;
	int pid = clone(job_main, stack + sizeof(stack),
	                CLONE_VM | CLONE_VFORK | CLONE_FILES | namespaces, job);
	return pid < 0 ? -errno : pid;
}

static void job_reap(int pid) {
	while (waitpid(pid, nullptr, __WALL) < 0 && errno == EINTR) {
	}
}

static int request(int fd, uint16_t type, uint16_t flags, void *body, size_t size) {
	struct nlmsghdr head = {
		.nlmsg_len = (uint32_t)(sizeof(head) + size),
		.nlmsg_type = type,
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags,
	};
	struct iovec parts[] = {{&head, sizeof(head)}, {body, size}};
	struct {
		struct nlmsghdr head;
		struct nlmsgerr body;
	} reply = {.body.error = -EBADMSG};
	if (sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)}, 0) < 0 ||
	    recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0) {
		return -errno;
	}
	return reply.body.error;
}

/* As `ip route add local default dev lo`. */
static int make_all_local(int fd, sa_family_t family) {
	struct {
		struct rtmsg route;
		struct rtattr attribute;
		int device;
	} body = {
		.route = {.rtm_family = (uint8_t)family,
	                  .rtm_table = RT_TABLE_LOCAL,
	                  .rtm_protocol = RTPROT_STATIC,
	                  .rtm_scope = RT_SCOPE_HOST,
	                  .rtm_type = RTN_LOCAL},
		.attribute = {RTA_LENGTH(sizeof(int)), RTA_OIF},
		.device = LOOPBACK_INDEX,
	};
	return request(fd, RTM_NEWROUTE, NLM_F_CREATE, &body, sizeof(body));
}

static int set_up(struct job *job) {
	[[gnu::cleanup(fd_close)]] int fd =
		socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct ifinfomsg up = {
		.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
	int result = fd < 0 ? -errno : request(fd, RTM_NEWLINK, 0, &up, sizeof(up));
	result = result < 0 ? result : make_all_local(fd, AF_INET);
	bool ipv6 = false;
	for (size_t i = 0; result >= 0 && i < job->count; i++) {
		struct address address = inet_on_loopback_device(job->addresses[i]);
		ipv6 |= address.any.sa_family == AF_INET6;
		result = job->fds[i] = stream_listener(&address);
	}
	return result < 0 ? result : ipv6 ? make_all_local(fd, AF_INET6) : 0;
}

static int map_id(int pid, const char *file, unsigned id) {
	char path[40];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	if (id == (unsigned)-1) {
		return 0;
	}
	[[gnu::cleanup(fd_close)]] int fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 || dprintf(fd, "%u %u 1\n", id, id) < 0 ? -errno : 0;
}

static int try_to_listen(struct job *job, int namespaces, uid_t uid, gid_t gid) {
	for (size_t i = 0; i < job->count; i++) {
		job->fds[i] = -1;
	}
	int pid = job_run(job, namespaces);
	if (pid < 0) {
		return pid;
	}
	int result = job->result;
	if (result == 0 && (namespaces & CLONE_NEWUSER) != 0 &&
	    (result = map_id(pid, "uid_map", uid)) == 0) {
		result = map_id(pid, "gid_map", gid);
	}
	job_reap(pid);
	/* A security module may allow a namespace to be made, and not to be entered. */
	[[gnu::cleanup(fd_close)]] int test =
		result < 0 ? result : namespace_socket(job->fds[0], &job->addresses[0]);
	for (size_t i = 0; test < 0 && i < job->count; i++) {
		fd_close(&job->fds[i]);
	}
	return test < 0 ? test : 0;
}

int namespace_listen(const struct address *addresses, size_t count, uid_t uid, gid_t gid,
                     int *fds) {
	struct job job = {.work = set_up, .addresses = addresses, .count = count, .fds = fds};
	int result = try_to_listen(&job, CLONE_NEWNET, uid, gid);
	return result == -EPERM ? try_to_listen(&job, CLONE_NEWUSER | CLONE_NEWNET, uid, gid)
	                        : result;
}

int namespace_enter(int member) {
	[[gnu::cleanup(fd_close)]] int network = ioctl(member, SIOCGSKNS);
	if (network < 0) {
		return -errno;
	}
	if (setns(network, CLONE_NEWNET) == 0) {
		return 0;
	}
	[[gnu::cleanup(fd_close)]] int user = ioctl(network, NS_GET_USERNS);
	return user < 0 || setns(user, CLONE_NEWUSER) < 0 || setns(network, CLONE_NEWNET) < 0
	               ? -errno
	               : 0;
}

static int make_socket(struct job *job) {
	int result = namespace_enter(job->member);
	return result < 0 ? result : stream_socket(job->addresses);
}

int namespace_socket(int member, const struct address *address) {
	struct job job = {.work = make_socket, .addresses = address, .member = member};
	int pid = job_run(&job, 0);
	if (pid < 0) {
		/* From a socket call, EAGAIN would mean that the server's queue is full. */
		return pid == -EAGAIN ? -ENOMEM : pid;
	}
	job_reap(pid);
	return job.result;
}
