#include "net/diag.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/hash.h"
#include "net/inet.h"
#include "net/tag.h"
#include "os/fd.h"

/* The most that the kernel puts in one datagram. */
constexpr int REPLY_BYTES = 32768;

struct query {
	void (*parse)(const struct query *query, const char *bytes, size_t size);
	diag_visit *visit;
	void *data;
};

/* Returns the payload of an attribute and sets its size, or returns nullptr. */
static const void *find_attribute(const char *bytes, size_t size, unsigned type, size_t *found) {
	while (size >= sizeof(struct rtattr)) {
		const struct rtattr *attribute = (const void *)bytes;
		if (attribute->rta_len < sizeof(*attribute) || attribute->rta_len > size) {
			break;
		}
		if (attribute->rta_type == type) {
			*found = attribute->rta_len - sizeof(*attribute);
			return attribute + 1;
		}
		size_t step = RTA_ALIGN(attribute->rta_len);
		bytes += step;
		size -= step < size ? step : size;
	}
	return nullptr;
}

static enum connection_state tcp_state(const struct inet_diag_msg *message) {
	if (message->idiag_state == TCP_LISTEN) {
		return CONNECTION_LISTENER;
	}
	/* A socket has an inode exactly while some process holds it. */
	if (message->idiag_inode != 0) {
		return CONNECTION_ACCEPTED;
	}
	switch (message->idiag_state) {
	case TCP_SYN_RECV:
		return CONNECTION_HALF_OPEN;
	case TCP_ESTABLISHED:
	case TCP_CLOSE_WAIT:
		return CONNECTION_QUEUED;
	default:
		return CONNECTION_CLOSED;
	}
}

static void parse_tcp(const struct query *query, const char *bytes, size_t size) {
	const struct inet_diag_msg *message = (const void *)bytes;
	if (size < sizeof(*message)) {
		return;
	}
	const struct inet_diag_sockid *id = &message->id;
	bool v4 = message->idiag_family == AF_INET;
	uint32_t ends[] = {id->idiag_sport, id->idiag_dport, id->idiag_dst[v4 ? 0 : 3]};
	struct in6_addr host;
	memcpy(&host, id->idiag_src, sizeof(host));
	struct connection connection = {
		.state = tcp_state(message),
		.inode = message->idiag_inode,
		.id = (uint32_t)hash_add(HASH_START, ends, sizeof(ends)),
		.local = v4 ? inet_v4(ntohl(id->idiag_src[0]), ntohs(id->idiag_sport))
	                    : inet_v6(&host, ntohs(id->idiag_sport)),
		.tag = TAG_UNKNOWN,
	};
	size_t found = 0;
	const struct inet_diag_sockopt *options = find_attribute(
		bytes + sizeof(*message), size - sizeof(*message), INET_DIAG_SOCKOPT, &found);
	if (options != nullptr && found >= sizeof(*options)) {
		connection.tag = tag_read(options);
	}
	query->visit(query->data, &connection);
}

static void parse_unix(const struct query *query, const char *bytes, size_t size) {
	const struct unix_diag_msg *message = (const void *)bytes;
	if (size < sizeof(*message)) {
		return;
	}
	bytes += sizeof(*message);
	size -= sizeof(*message);
	size_t found = 0;
	const char *name = find_attribute(bytes, size, UNIX_DIAG_NAME, &found);
	if (name == nullptr) {
		const uint32_t *peer = find_attribute(bytes, size, UNIX_DIAG_PEER, &found);
		if (peer != nullptr && found >= sizeof(*peer)) {
			query->visit(query->data, &(struct connection){.peer = *peer});
		}
		return;
	}
	struct connection connection = {
		.state = message->udiag_ino != 0 ? CONNECTION_ACCEPTED : CONNECTION_QUEUED,
		.id = message->udiag_ino,
		.inode = message->udiag_ino,
		.local = {.length = sizeof(struct sockaddr_un), .un.sun_family = AF_UNIX},
		.name_hash = hash_add(HASH_START, name, strnlen(name, found)),
	};
	if (message->udiag_state == TCP_LISTEN) {
		size_t room = sizeof(connection.local.un.sun_path) - 1;
		memcpy(connection.local.un.sun_path, name, found < room ? found : room);
		const struct unix_diag_rqlen *queue =
			find_attribute(bytes, size, UNIX_DIAG_RQLEN, &found);
		connection.state = CONNECTION_LISTENER;
		connection.queued =
			queue != nullptr && found >= sizeof(*queue) ? queue->udiag_rqueue : 0;
	}
	query->visit(query->data, &connection);
}

uint64_t diag_name_hash(const struct address *name) {
	const char *path = name->un.sun_path;
	return hash_add(HASH_START, path, strnlen(path, sizeof(name->un.sun_path)));
}

/* Returns 1 if more datagrams follow. */
static int parse_reply(const struct query *query, const char *bytes, size_t size) {
	while (size >= sizeof(struct nlmsghdr)) {
		const struct nlmsghdr *head = (const void *)bytes;
		if (head->nlmsg_len < sizeof(*head) + sizeof(int) || head->nlmsg_len > size) {
			return -EBADMSG;
		}
		if (head->nlmsg_type == NLMSG_DONE || head->nlmsg_type == NLMSG_ERROR) {
			int code = *(const int *)(head + 1);
			return code < 0 ? code : 0;
		}
		query->parse(query, bytes + sizeof(*head), head->nlmsg_len - sizeof(*head));
		if ((head->nlmsg_flags & NLM_F_MULTI) == 0) {
			return 0;
		}
		size_t step = NLMSG_ALIGN(head->nlmsg_len);
		bytes += step;
		size -= step < size ? step : size;
	}
	return 1;
}

/* The kernel answers within our own calls, so nothing here waits. */
static int ask(const struct query *query, uint16_t flags, void *request, size_t size) {
	[[gnu::cleanup(fd_close)]]
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
	struct nlmsghdr head = {
		.nlmsg_len = (uint32_t)(sizeof(head) + size),
		.nlmsg_type = SOCK_DIAG_BY_FAMILY,
		.nlmsg_flags = NLM_F_REQUEST | flags,
	};
	struct iovec parts[] = {{&head, sizeof(head)}, {request, size}};
	if (fd < 0 || sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) < 0) {
		return -errno;
	}
	int result = 1;
	while (result > 0) {
		alignas(struct nlmsghdr) char reply[REPLY_BYTES];
		ssize_t got = recv(fd, reply, sizeof(reply), 0);
		if (got <= 0) {
			return got < 0 ? -errno : -EBADMSG;
		}
		result = parse_reply(query, reply, (size_t)got);
	}
	return result;
}

int diag_list_tcp(int family, uint16_t port, diag_visit *visit, void *data) {
	struct inet_diag_req_v2 request = {
		.sdiag_family = (uint8_t)family,
		.sdiag_protocol = IPPROTO_TCP,
		/* In the last two, a server that has finished sending may still be reading. */
		.idiag_states = 1 << TCP_SYN_RECV | 1 << TCP_ESTABLISHED | 1 << TCP_CLOSE_WAIT |
	                        1 << TCP_FIN_WAIT1 | 1 << TCP_FIN_WAIT2,
		.id.idiag_sport = htons(port),
	};
	return ask(&(struct query){parse_tcp, visit, data}, NLM_F_DUMP, &request, sizeof(request));
}

int diag_list_unix(diag_visit *visit, void *data) {
	struct unix_diag_req request = {
		.sdiag_family = AF_UNIX,
		.udiag_states = 1 << TCP_LISTEN | 1 << TCP_ESTABLISHED,
		.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_RQLEN,
	};
	return ask(&(struct query){parse_unix, visit, data}, NLM_F_DUMP, &request, sizeof(request));
}

int diag_list_listeners(diag_visit *visit, void *data) {
	struct inet_diag_req_v2 tcp = {.sdiag_family = AF_INET,
	                               .sdiag_protocol = IPPROTO_TCP,
	                               .idiag_states = 1 << TCP_LISTEN};
	struct unix_diag_req local = {.sdiag_family = AF_UNIX,
	                              .udiag_states = 1 << TCP_LISTEN,
	                              .udiag_show = UDIAG_SHOW_NAME};
	int result = ask(&(struct query){parse_tcp, visit, data}, NLM_F_DUMP, &tcp, sizeof(tcp));
	tcp.sdiag_family = AF_INET6;
	ask(&(struct query){parse_tcp, visit, data}, NLM_F_DUMP, &tcp, sizeof(tcp));
	ask(&(struct query){parse_unix, visit, data}, NLM_F_DUMP, &local, sizeof(local));
	return result;
}

static void keep(void *data, const struct connection *connection) {
	*(struct connection *)data = *connection;
}

int diag_find_peer(uint32_t inode, uint32_t *peer) {
	struct unix_diag_req request = {
		.sdiag_family = AF_UNIX,
		.udiag_ino = inode,
		.udiag_show = UDIAG_SHOW_PEER,
		.udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
	};
	struct connection connection = {};
	int result =
		ask(&(struct query){parse_unix, keep, &connection}, 0, &request, sizeof(request));
	*peer = connection.peer;
	return result;
}

int diag_find(const struct address *server, const struct address *client,
              struct connection *connection) {
	struct inet_diag_req_v2 request = {
		.sdiag_family = AF_INET6,
		.sdiag_protocol = IPPROTO_TCP,
		.id = {.idiag_sport = htons(inet_port(server)),
	               .idiag_dport = htons(inet_port(client)),
	               .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
	};
	if (server->any.sa_family == AF_INET) {
		request.sdiag_family = AF_INET;
		request.id.idiag_src[0] = server->in.sin_addr.s_addr;
		request.id.idiag_dst[0] = client->in.sin_addr.s_addr;
	} else {
		request.id.idiag_if = server->in6.sin6_scope_id;
		memcpy(request.id.idiag_src, &server->in6.sin6_addr, sizeof(struct in6_addr));
		memcpy(request.id.idiag_dst, &client->in6.sin6_addr, sizeof(struct in6_addr));
	}
	*connection = (struct connection){.state = CONNECTION_HALF_OPEN, .tag = TAG_UNKNOWN};
	return ask(&(struct query){parse_tcp, keep, connection}, 0, &request, sizeof(request));
}
