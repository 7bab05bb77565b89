/*
 * Dependencies. Each service tells its neighbours what it means to them, and each counts how many
 * hold it back, so a change costs only its own edges however long the chains are.
 */
#include <string.h>

#include "core/internal.h"

#define BIT(influence) (1U << (influence))
/* Stops and reverts go against the order of starts, and all else along it. */
constexpr unsigned FROM_DEPENDENTS = BIT(INFLUENCE_DELAYS_STOP) | BIT(INFLUENCE_DELAYS_REVERT);
static_assert(INFLUENCE_COUNT <= 8, "a service keeps its influences in a byte");

size_t graph_edge_bound(struct service_config *config) {
	return 2 * (texts_count(config->needs) + texts_count(config->after));
}

static void for_each_dependency(struct core *core,
                                void (*visit)(struct service *from, struct edge to)) {
	for (size_t i = 0; i < core->service_count; i++) {
		struct service *service = core->services[i];
		const char *const *lists[] = {service->config->after, service->config->needs};
		for (size_t needs = 0; needs < COUNT_OF(lists); needs++) {
			for (const char *const *name = lists[needs]; *name != nullptr; name++) {
				struct service *other = core_find(core, *name);
				if (other != nullptr) {
					visit(service, (struct edge){other, needs});
				}
			}
		}
	}
}

static void count_edge(struct service *from, struct edge to) {
	from->before_count++;
	to.service->edge_count++;
}

static void add_edge(struct service *from, struct edge to) {
	from->edges[from->before_count++] = to;
	to.service->edges[to.service->edge_count++] = (struct edge){from, to.needs};
}

void graph_build(struct core *core, struct edge *edges) {
	for (size_t i = 0; i < core->service_count; i++) {
		struct service *service = core->services[i];
		service->before_count = service->edge_count = 0;
		memset(service->influenced, 0, sizeof(service->influenced));
		memset(service->exerted, 0, sizeof(service->exerted));
		service_touch(service);
	}
	for_each_dependency(core, count_edge);
	for (size_t i = 0; i < core->service_count; i++) {
		/* Each count goes back to where its part of the array begins. */
		struct service *service = core->services[i];
		service->edges = edges;
		edges += service->before_count + service->edge_count;
		service->edge_count = service->before_count;
		service->before_count = 0;
	}
	for_each_dependency(core, add_edge);
}

/* What it has yet to launch waits for a need that no one is starting. */
static bool stuck(const struct service *service) {
	return service->influenced[INFLUENCE_NEED_STOPPED] > 0 &&
	       service->tally[FACT_STARTING] == 0;
}

static unsigned influence_as_need(const struct service *service) {
	const uint16_t *tally = service->tally;
	bool oneshot = service->config->completes;
	bool lacking = tally[FACT_PENDING] + tally[FACT_BACKOFF] > 0;
	bool coming = lacking && !stuck(service);
	/* A server can do with some of its instances. A oneshot's work is done only by all. */
	bool enough = coming || (tally[FACT_UP] > 0 && !(oneshot && lacking));
	if (tally[FACT_FAILED] > 0 && (!enough || oneshot)) {
		return BIT(INFLUENCE_DELAYS_START) | BIT(INFLUENCE_FAILS_START);
	}
	if (!enough) {
		return BIT(INFLUENCE_DELAYS_START) | BIT(INFLUENCE_NEED_STOPPED);
	}
	return coming ? BIT(INFLUENCE_DELAYS_START) : 0;
}

static unsigned influence_of(const struct service *service, bool needed) {
	const uint16_t *tally = service->tally;
	unsigned bits = needed ? influence_as_need(service) : 0;
	if (tally[FACT_PENDING] > 0 && !stuck(service)) {
		bits |= BIT(INFLUENCE_DELAYS_START);
	}
	/* What has run already is restarted whatever a oneshot does later. */
	if ((bits & BIT(INFLUENCE_DELAYS_START)) != 0 && !service->config->completes) {
		bits |= BIT(INFLUENCE_DELAYS_RESTART);
	}
	/* These three pass through a service that has nothing to do itself. */
	if (tally[FACT_QUEUED] + tally[FACT_UPGRADING] +
	            service->influenced[INFLUENCE_DELAYS_UPGRADE] >
	    0) {
		bits |= BIT(INFLUENCE_DELAYS_UPGRADE);
	}
	if (tally[FACT_REVERTING] + service->influenced[INFLUENCE_DELAYS_REVERT] > 0) {
		bits |= BIT(INFLUENCE_DELAYS_REVERT);
	}
	if (tally[FACT_LEAVING] + service->influenced[INFLUENCE_DELAYS_STOP] > 0) {
		bits |= BIT(INFLUENCE_DELAYS_STOP);
	}
	return bits;
}

static void touch_all(struct service *service) {
	service_touch(service);
	for (size_t i = 0; i < service->slot_count; i++) {
		slot_touch(service->slots[i]);
	}
}

static void tell(struct service *neighbour, unsigned before, unsigned after) {
	for (unsigned influence = 0; influence < INFLUENCE_COUNT; influence++) {
		if (((before ^ after) & BIT(influence)) == 0) {
			continue;
		}
		bool gained = (after & BIT(influence)) != 0;
		neighbour->influenced[influence] += gained ? 1 : -1;
		/* A restart overlooks oneshots, so a second missing need may be the first to count.
		 */
		bool missing =
			influence == INFLUENCE_FAILS_START || influence == INFLUENCE_NEED_STOPPED;
		if (neighbour->influenced[influence] == gained || (gained && missing)) {
			touch_all(neighbour);
		}
	}
}

void service_advance(struct service *service) {
	upgrade_schedule(service);
	uint8_t now[2] = {influence_of(service, false), influence_of(service, true)};
	if (memcmp(now, service->exerted, sizeof(now)) == 0) {
		return;
	}
	for (size_t i = 0; i < service->edge_count; i++) {
		struct edge *edge = &service->edges[i];
		unsigned mask = FROM_DEPENDENTS ^ (i < service->before_count ? 0 : ~0U);
		tell(edge->service, service->exerted[edge->needs] & mask, now[edge->needs] & mask);
	}
	memcpy(service->exerted, now, sizeof(now));
}

const struct service *service_influencer(const struct service *service, enum influence influence) {
	bool from_dependents = (BIT(influence) & FROM_DEPENDENTS) != 0;
	size_t end = from_dependents ? service->edge_count : service->before_count;
	for (size_t i = from_dependents ? service->before_count : 0; i < end; i++) {
		const struct edge *edge = &service->edges[i];
		if ((edge->service->exerted[edge->needs] & BIT(influence)) != 0) {
			return edge->service;
		}
	}
	return nullptr;
}

void graph_mark(struct core *core, bool needs) {
	for (size_t i = 0; i < core->service_count; i++) {
		const struct service *service =
			core->ordered[needs ? core->service_count - 1 - i : i];
		if (!service->named && !service->marked) {
			continue;
		}
		size_t end = needs ? service->before_count : service->edge_count;
		for (size_t at = needs ? 0 : service->before_count; at < end; at++) {
			service->edges[at].service->marked |= service->edges[at].needs;
		}
	}
}
