#include "config/cidr.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"

#define SEPARATORS " \t,"

static struct in6_addr map_ipv4(struct in_addr address) {
	struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
	memcpy(&mapped.s6_addr[12], &address, sizeof(address));
	return mapped;
}

static bool add_range(const char *word, struct buf *list) {
	char host[INET6_ADDRSTRLEN + 1];
	const char *slash = strchrnul(word, '/');
	snprintf(host, sizeof(host), "%.*s", (int)(slash - word), word);
	struct cidr range;
	struct in_addr ipv4;
	int64_t width = 128;
	if (inet_pton(AF_INET, host, &ipv4) == 1) {
		range.address = map_ipv4(ipv4);
		width = 32;
	} else if (inet_pton(AF_INET6, host, &range.address) != 1) {
		return false;
	}
	int64_t bits = width;
	struct error ignored;
	if (*slash == '/' && parse_number(slash + 1, 0, width, &bits, &ignored) < 0) {
		return false;
	}
	range.bits = (uint8_t)(128 - width + bits);
	buf_add(list, &range, sizeof(range));
	return true;
}

int cidr_list_parse(const char *text, struct buf *list, struct error *error) {
	text = text != nullptr ? text : "loopback";
	if (strcasecmp(text, "none") == 0) {
		return 0;
	}
	do {
		char word[64];
		size_t length = strcspn(text, SEPARATORS);
		snprintf(word, sizeof(word), "%.*s", (int)length, text);
		if (strcasecmp(word, "loopback") == 0) {
			add_range("127.0.0.0/8", list);
			add_range("::1", list);
		} else if (length >= sizeof(word) || !add_range(word, list)) {
			return error_set(error, EINVAL,
			                 "\"%s\" is not an address or a range; write it like "
			                 "10.0.0.0/8, fd00::/8 or loopback",
			                 word);
		}
		text += length + strspn(text + length, SEPARATORS);
	} while (*text != '\0');
	return list->failed ? error_no_memory(error) : 0;
}

static bool contains(const struct cidr *range, const struct in6_addr *address) {
	size_t whole = range->bits / 8, spare = range->bits % 8;
	return memcmp(&range->address, address, whole) == 0 &&
	       (spare == 0 ||
	        (range->address.s6_addr[whole] ^ address->s6_addr[whole]) >> (8 - spare) == 0);
}

bool cidr_list_contains(const struct buf *list, const struct sockaddr *address) {
	if (address->sa_family != AF_INET && address->sa_family != AF_INET6) {
		return false;
	}
	const void *any = address;
	struct in6_addr wanted = address->sa_family == AF_INET
	                                 ? map_ipv4(((const struct sockaddr_in *)any)->sin_addr)
	                                 : ((const struct sockaddr_in6 *)any)->sin6_addr;
	const struct cidr *ranges = (const void *)list->data;
	for (size_t i = 0; i < list->length / sizeof(*ranges); i++) {
		if (contains(&ranges[i], &wanted)) {
			return true;
		}
	}
	return false;
}
