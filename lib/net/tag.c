#include "net/tag.h"

#include <linux/inet_diag.h>

#include "net/inet.h"

/* Older C libraries lack the name. */
constexpr int OPTION_RECVERR_RFC4884 = 26;

/* From the lowest bit up, as tag_read has them. */
static const int tag_options[] = {
	IP_FREEBIND,
	IP_MULTICAST_LOOP,
	IP_MULTICAST_ALL,
	IP_BIND_ADDRESS_NO_PORT,
	OPTION_RECVERR_RFC4884,
};

uint8_t tag_read(const struct inet_diag_sockopt *options) {
	return (uint8_t)(options->freebind | options->mc_loop << 1 | options->mc_all << 2 |
	                 options->bind_address_no_port << 3 | options->recverr_rfc4884 << 4);
}

static void count_uses(const struct listeners *listeners, const struct listener *except,
                       unsigned uses[TAG_COUNT]) {
	const struct address *address = &except->row->address;
	for (struct site *site = registry_bucket(listeners, address); site; site = site->next) {
		if (!inet_overlap(&site->address, address)) {
			continue;
		}
		site_for_each(other, site) {
			if (other != except && other->row->listen_state != LISTEN_CLOSED &&
			    other->row->tag < TAG_COUNT) {
				uses[other->row->tag]++;
			}
		}
	}
}

void tag_apply(const struct listeners *listeners, struct listener *listener) {
	unsigned uses[TAG_COUNT] = {0};
	count_uses(listeners, listener, uses);
	uint8_t rarest = 0;
	for (uint8_t tag = 1; tag < TAG_COUNT; tag++) {
		rarest = uses[tag] < uses[rarest] ? tag : rarest;
	}
	listener->row->tag = TAG_UNKNOWN;
	for (size_t bit = 0; bit < COUNT_OF(tag_options); bit++) {
		if (socket_set(listener_fd(listener), IPPROTO_IP, tag_options[bit],
		               rarest >> bit & 1) < 0) {
			return;
		}
	}
	listener->row->tag = rarest;
}

bool tag_is_shared(const struct listeners *listeners, const struct listener *listener) {
	unsigned uses[TAG_COUNT] = {0};
	count_uses(listeners, listener, uses);
	return listener->row->tag >= TAG_COUNT || uses[listener->row->tag] > 0;
}
