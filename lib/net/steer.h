/* The classic BPF program that picks a member of an SO_REUSEPORT group for each new connection. */
#ifndef NET_STEER_H
#define NET_STEER_H

#include "config/address.h"

/* Two generations of the most instances, and as many again while a reload moves the address. */
constexpr int STEER_MEMBERS_MAX = 1024;
/* One probe for each instance, and a few more during an upgrade. */
constexpr int STEER_RULES_MAX = 272;

/* Sends one connection, which this machine makes from an address to that same address. */
struct steer_rule {
	uint32_t host; /* the last 32 bits of the source, in host order */
	uint16_t port; /* of the source */
	uint16_t position;
};

struct steering {
	/* All other connections are spread at random over these; at least one must be set. */
	bool chosen[STEER_MEMBERS_MAX];
	/* Except that this share of them, in hundredths of a percent, goes to `favoured`. */
	uint16_t share, favoured;
	struct steer_rule rules[STEER_RULES_MAX];
	size_t rule_count;
};

/* False if there is no room. */
bool steering_add_rule(struct steering *steering, const struct address *source, size_t position);
/* Replaces the program of the group that `fd` is in. Returns 0 or a negative errno. */
int steering_attach(const struct steering *steering, int fd);

#endif
