#include "config/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "config/path.h"

constexpr int HOST_MAX = 255;

static int parse_path(const char *text, const char *folder, struct address *address,
                      struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf path = {0};
	int status = path_resolve(folder, text, &path, error);
	if (status < 0) {
		return status;
	}
	if (path.length >= sizeof(address->un.sun_path)) {
		return error_set(error, ENAMETOOLONG,
		                 "%.200s is too long for a Unix socket; the limit is %zu bytes",
		                 path.data, sizeof(address->un.sun_path) - 1);
	}
	address->un.sun_family = AF_UNIX;
	memcpy(address->un.sun_path, path.data, path.length + 1);
	address->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + path.length + 1);
	return 0;
}

static int parse_ipv6(char *host, struct address *address, struct error *error) {
	address->in6.sin6_family = AF_INET6;
	address->length = sizeof(address->in6);
	const char *zone = host;
	char *percent = strchr(host, '%');
	if (percent != nullptr) {
		*percent = '\0';
		zone = percent + 1;
	}
	if (inet_pton(AF_INET6, host, &address->in6.sin6_addr) != 1) {
		return error_set(error, EINVAL, "\"%s\" is not an IPv6 address", host);
	}
	if (percent != nullptr) {
		int64_t index;
		if (parse_number(zone, 1, INT32_MAX, &index, error) < 0) {
			index = if_nametoindex(zone);
		}
		if (index == 0) {
			return error_set(error, ENXIO, "there is no network interface \"%s\"",
			                 zone);
		}
		address->in6.sin6_scope_id = (uint32_t)index;
	}
	return 0;
}

/* Digits and dots alone are a mistyped IPv4 address, which no resolver should be asked about. */
static bool is_host_name(const char *host) {
	for (const char *at = host; *at != '\0'; at++) {
		if (!isalnum((unsigned char)*at) && strchr("-_.", *at) == nullptr) {
			return false;
		}
	}
	return host[strspn(host, "0123456789.")] != '\0';
}

static int look_up(const char *host, struct address *address, struct error *error) {
	struct addrinfo *found;
	int status =
		getaddrinfo(host, nullptr, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
	if (status != 0) {
		return error_set(error, ENXIO, "cannot look up the host \"%s\": %s", host,
		                 gai_strerror(status));
	}
	/* A server that is given a name mostly binds its IPv4 address. */
	const struct addrinfo *chosen = found;
	for (const struct addrinfo *next = found->ai_next; next != nullptr; next = next->ai_next) {
		chosen = chosen->ai_family != AF_INET && next->ai_family == AF_INET ? next : chosen;
	}
	memcpy(&address->un, chosen->ai_addr, chosen->ai_addrlen);
	address->length = chosen->ai_addrlen;
	freeaddrinfo(found);
	return 0;
}

static int parse_host(char *host, bool may_look_up, struct address *address, struct error *error) {
	size_t length = strlen(host);
	if (length == 0 || strcmp(host, "*") == 0) {
		address->any_family = true;
		return parse_ipv6((char[]){"::"}, address, error);
	}
	if (host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		return parse_ipv6(host + 1, address, error);
	}
	if (strchr(host, ':') != nullptr) {
		return error_set(error, EINVAL,
		                 "write an IPv6 address in brackets, like [::1]:8080");
	}
	const char *digits = strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host;
	if (inet_pton(AF_INET, digits, &address->in.sin_addr) == 1) {
		address->in.sin_family = AF_INET;
		address->length = sizeof(address->in);
		return 0;
	}
	if (!is_host_name(host)) {
		return error_set(error, EINVAL, "\"%s\" is not an IP address or a host name", host);
	}
	if (!may_look_up) {
		return error_set(error, EWOULDBLOCK,
		                 "the host \"%s\" cannot be looked up now; write its IP address",
		                 host);
	}
	return look_up(host, address, error);
}

/* A bare word is more often a host that lacks its port than a file. */
static bool is_path(const char *text) {
	if (strchr(text, ':') != nullptr) {
		return text[0] == '/' || (text[0] == '.' && strchr(text, '/') != nullptr);
	}
	return strchr(text, '/') != nullptr || strstr(text, ".sock") != nullptr;
}

int address_parse(const char *text, const char *folder, bool may_look_up, struct address *address,
                  struct error *error) {
	memset(address, 0, sizeof(*address));
	if (strncasecmp(text, "unix:", 5) == 0 && text[5] != '\0') {
		return parse_path(text + 5, folder, address, error);
	}
	if (is_path(text)) {
		return parse_path(text, folder, address, error);
	}
	const char *colon = strrchr(text, ':');
	if (colon == nullptr || colon - text > HOST_MAX || strchr(colon, ']') != nullptr ||
	    strchr(text, '/') != nullptr) {
		return error_set(error, EINVAL,
		                 "\"%.80s\" is not an address; write it like 127.0.0.1:8080, "
		                 "[::1]:8080, :8080 (every interface) or ./app.sock",
		                 text);
	}
	int64_t port;
	if (parse_number(colon + 1, 1, UINT16_MAX, &port, error) < 0) {
		return error_wrap(error, EINVAL, "the port");
	}
	char host[HOST_MAX + 1];
	*(char *)mempcpy(host, text, (size_t)(colon - text)) = '\0';
	int status = parse_host(host, may_look_up, address, error);
	/* Both families keep the port at the same offset. */
	address->in.sin_port = htons((uint16_t)port);
	return status;
}

struct address_text address_format(const struct address *address) {
	struct address_text out;
	char host[INET6_ADDRSTRLEN] = "", zone[16] = "";
	unsigned port = ntohs(address->in.sin_port);
	if (address->any.sa_family == AF_UNIX) {
		snprintf(out.text, sizeof(out.text), "%.*s", (int)sizeof(address->un.sun_path),
		         address->un.sun_path);
	} else if (address->any_family) {
		snprintf(out.text, sizeof(out.text), ":%u", port);
	} else if (address->any.sa_family == AF_INET) {
		inet_ntop(AF_INET, &address->in.sin_addr, host, sizeof(host));
		snprintf(out.text, sizeof(out.text), "%s:%u", host, port);
	} else {
		inet_ntop(AF_INET6, &address->in6.sin6_addr, host, sizeof(host));
		if (address->in6.sin6_scope_id != 0) {
			snprintf(zone, sizeof(zone), "%%%u", address->in6.sin6_scope_id);
		}
		snprintf(out.text, sizeof(out.text), "[%s%s]:%u", host, zone, port);
	}
	return out;
}

bool address_is_wildcard(const struct address *address) {
	return address->any.sa_family == AF_INET
	               ? address->in.sin_addr.s_addr == INADDR_ANY
	               : address->any.sa_family == AF_INET6 &&
	                         IN6_IS_ADDR_UNSPECIFIED(&address->in6.sin6_addr);
}

bool address_equal(const struct address *a, const struct address *b) {
	if (a->any.sa_family != b->any.sa_family || a->any_family != b->any_family) {
		return false;
	}
	switch (a->any.sa_family) {
	case AF_INET:
		return a->in.sin_port == b->in.sin_port &&
		       a->in.sin_addr.s_addr == b->in.sin_addr.s_addr;
	case AF_INET6:
		return a->in6.sin6_port == b->in6.sin6_port &&
		       a->in6.sin6_scope_id == b->in6.sin6_scope_id &&
		       IN6_ARE_ADDR_EQUAL(&a->in6.sin6_addr, &b->in6.sin6_addr);
	default:
		return strncmp(a->un.sun_path, b->un.sun_path, sizeof(a->un.sun_path)) == 0;
	}
}
