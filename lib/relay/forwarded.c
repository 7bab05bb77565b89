#include "relay/forwarded.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* CGI and WSGI make one variable of names that differ only in their punctuation. */
static bool starts_like(struct span line, const char *pattern) {
	for (size_t i = 0; pattern[i] != '\0'; i++) {
		char c = i < line.size ? line.bytes[i] : '\0';
		if (pattern[i] == '-' ? isalnum((unsigned char)c) || !is_token(c)
		                      : tolower((unsigned char)c) != pattern[i]) {
			return false;
		}
	}
	return true;
}

enum forwarding forwarding_of(struct span line) {
	if (starts_like(line, "x-forwarded-")) {
		return starts_like(line, "x-forwarded-for:")     ? FORWARDING_FOR
		       : starts_like(line, "x-forwarded-proto:") ? FORWARDING_PROTO
		                                                 : FORWARDING_OTHER;
	}
	/* gunicorn takes the last two from a proxy that it trusts. */
	return starts_like(line, "x-real-ip:")                                ? FORWARDING_REAL_IP
	       : field_is(line, "forwarded")                                  ? FORWARDING_STANDARD
	       : field_is(line, "script_name") || field_is(line, "path_info") ? FORWARDING_OTHER
	                                                                      : FORWARDING_NONE;
}

static bool is_forwarding(struct span line) {
	return forwarding_of(line) != FORWARDING_NONE;
}

static bool append_to_last_list(struct buf *out, size_t head_at, const char *address) {
	struct span last = {};
	const char *end = out->data + out->length;
	for (const char *at = out->data + head_at; at < end;) {
		const char *next = (const char *)memchr(at, '\n', (size_t)(end - at)) + 1;
		struct span line = {at, (size_t)(next - at)};
		last = field_is(line, "x-forwarded-for") ? line : last;
		at = next;
	}
	if (last.size == 0) {
		return false;
	}
	struct span value = field_value(last);
	const char *after = value.size > 0 ? value.bytes + value.size : last.bytes + last.size - 2;
	size_t at = (size_t)(after - out->data);
	buf_insert(out, at, address);
	buf_insert(out, at, value.size > 0 ? ", " : " ");
	return true;
}

void forwarded_rewrite(struct buf *out, size_t head_at, unsigned found,
                       const struct sender *sender) {
	const char *address = sender->address;
	unsigned replaced = sender->trusted ? 0 : found;
	if (replaced != 0) {
		head_remove(out, head_at, is_forwarding);
	}
	if (address[0] == '\0' || (sender->trusted && (found & FORWARDING_FOR) != 0 &&
	                           append_to_last_list(out, head_at, address))) {
		return;
	}
	head_add(out, "X-Forwarded-For", address);
	if (replaced & FORWARDING_PROTO) {
		head_add(out, "X-Forwarded-Proto", "http");
	}
	if (replaced & FORWARDING_REAL_IP) {
		head_add(out, "X-Real-IP", address);
	}
	if (replaced & FORWARDING_STANDARD) {
		char value[INET6_ADDRSTRLEN + 32];
		bool ipv6 = strchr(address, ':') != nullptr;
		snprintf(value, sizeof(value), "for=%s%s%s;proto=http", ipv6 ? "\"[" : "", address,
		         ipv6 ? "]\"" : "");
		head_add(out, "Forwarded", value);
	}
}
