#include "net/group.h"

#include <string.h>

#include "net/diag.h"
#include "net/inet.h"
#include "net/route.h"
#include "net/tag.h"
#include "os/fd.h"

int listen_state_rank(enum listen_state listen_state) {
	static const int ranks[] = {[LISTEN_CLOSED] = 0,
	                            [LISTEN_DRAINING] = 1,
	                            [LISTEN_STANDBY] = 2,
	                            [LISTEN_SERVING] = 3};
	return ranks[listen_state];
}

static void add_routes(struct steering *steering, const struct listener *member) {
	list_for_each (link, &member->routes) {
		steering_add_rule(steering, &CONTAINER_OF(link, struct route, link)->source,
		                  member->row->position);
	}
}

/* With no one else to serve, a canary gets everything. */
static void set_share(struct steering *steering, const struct group *group) {
	const struct listener *canary = nullptr;
	size_t chosen = 0;
	for (size_t position = 0; position < group->count; position++) {
		chosen += steering->chosen[position];
		if (steering->chosen[position] && group->members[position]->share > 0) {
			canary = group->members[position];
		}
	}
	if (canary != nullptr && chosen > 1) {
		steering->share = canary->share;
		steering->favoured = canary->row->position;
		steering->chosen[steering->favoured] = false;
	}
}

int group_steer(const struct group *group, const struct listener *except,
                const struct listener *only) {
	struct steering steering = {0};
	for (size_t position = 0; position < group->count; position++) {
		const struct listener *member = group->members[position];
		if (only != nullptr) {
			steering.chosen[position] = member == only;
		} else {
			steering.chosen[position] =
				member != except && member->row->listen_state == group->best;
			add_routes(&steering, member);
		}
	}
	set_share(&steering, group);
	return steering_attach(&steering, listener_fd(group->members[0]));
}

/* Connects to whatever is at `position`, and returns its tag. Other traffic goes to `others`. */
static uint8_t measure(const struct listeners *listeners, const struct listener *member,
                       size_t position, size_t others) {
	struct address target = route_target(listeners, member);
	struct address source;
	[[gnu::cleanup(fd_close)]] int fd = route_socket(&target, &source);
	if (fd < 0) {
		return TAG_UNKNOWN;
	}
	struct steering steering = {0};
	steering.chosen[others] = true;
	steering_add_rule(&steering, &source, position);
	struct connection connection;
	/* Within one machine the handshake is over when connect returns. */
	if (steering_attach(&steering, listener_fd(member)) < 0 ||
	    (connect(fd, &target.any, target.length) < 0 && errno != EINPROGRESS) ||
	    diag_find(&target, &source, &connection) < 0 ||
	    connection.state == CONNECTION_LISTENER) {
		return TAG_UNKNOWN;
	}
	return connection.tag;
}

/* The best guess at where traffic belongs while the order is in doubt. */
static size_t known_target(const struct group *group, size_t otherwise) {
	for (size_t position = 0; position < group->count; position++) {
		const struct listener *member = group->members[position];
		if (member != nullptr && member->row->listen_state == group->best) {
			return position;
		}
	}
	return otherwise;
}

/*
 * Those beyond the end have moved into the gaps. With several gaps, who went where depends on the
 * order in which members left unseen, and only a test connection can tell.
 */
static void fill_gaps(struct group *group, const struct listeners *listeners,
                      struct listener **moved, size_t moved_count) {
	for (size_t position = 0; moved_count > 0; position++) {
		if (group->members[position] != nullptr) {
			continue;
		}
		size_t found = moved_count - 1;
		if (moved_count > 1) {
			uint8_t tag = measure(listeners, moved[0], position,
			                      known_target(group, position));
			for (size_t i = 0; i < moved_count; i++) {
				found = moved[i]->row->tag == tag ? i : found;
			}
		}
		group->members[position] = moved[found];
		moved[found]->row->position = (uint16_t)position;
		moved[found] = moved[--moved_count];
	}
}

void group_load(struct group *group, const struct listeners *listeners, struct site *site) {
	struct listener *present[STEER_MEMBERS_MAX];
	size_t count = 0;
	group->best = LISTEN_CLOSED;
	site_for_each(listener, site) {
		struct listener_row *row = listener->row;
		if (row->position == POSITION_NONE || row->fence == FENCE_DONE) {
			continue;
		}
		if (count == STEER_MEMBERS_MAX || !listener_is_listening(listener)) {
			row->position = POSITION_NONE;
			continue;
		}
		present[count++] = listener;
		group->best = listen_state_rank(row->listen_state) > listen_state_rank(group->best)
		                      ? row->listen_state
		                      : group->best;
	}
	group->count = count;
	memset(group->members, 0, count * sizeof(struct listener *));
	size_t moved_count = 0;
	for (size_t i = 0; i < count; i++) {
		size_t position = present[i]->row->position;
		if (position < count && group->members[position] == nullptr) {
			group->members[position] = present[i];
		} else {
			present[moved_count++] = present[i];
		}
	}
	fill_gaps(group, listeners, present, moved_count);
}
