/* Two listeners on one address. With SO_REUSEPORT the kernel would let them share it silently. */
#include <stdlib.h>
#include <string.h>

#include "config/loader.h"

/* :PORT, 0.0.0.0:PORT and [::]:PORT. */
constexpr int WILDCARD_KINDS = 3;

struct claim {
	const struct address *address;
	const struct section *section; /* nullptr: the supervisor's own */
	size_t rank;                   /* which of the section's `listen` lines */
	size_t serial;                 /* grows in the order written */
};

static int port_of(const struct address *address) {
	return address->any.sa_family == AF_UNIX ? 0 : address->in.sin_port;
}

/* By port, with its wildcards first; equal addresses end up side by side, in the order written. */
static int compare_claims(const void *left, const void *right) {
	const struct claim *a = left, *b = right;
	const struct address *x = a->address, *y = b->address;
	int order = port_of(x) - port_of(y);
	order = order != 0 ? order : address_is_wildcard(y) - address_is_wildcard(x);
	order = order != 0 ? order : memcmp(&x->un, &y->un, sizeof(x->un));
	order = order != 0 ? order : y->any_family - x->any_family;
	return order != 0 ? order : a->serial < b->serial ? -1 : 1;
}

static bool covers(const struct address *wide, const struct address *other) {
	return address_is_wildcard(wide) && port_of(wide) == port_of(other) &&
	       (wide->any_family || other->any_family ||
	        wide->any.sa_family == other->any.sa_family);
}

static struct entry *entry_of(const struct loader *loader, const struct claim *claim) {
	struct entry *entry, *found = nullptr;
	for (size_t i = 0, rank = 0;
	     rank <= claim->rank &&
	     (entry = loader_entry_for(loader, claim->section, i)) != nullptr;
	     i++) {
		if (entry->key == KEY_LISTEN && (!entry->idle || found == nullptr)) {
			found = entry;
			rank += !entry->idle;
		}
	}
	return found;
}

static void refuse(struct loader *loader, const struct claim *a, const struct claim *b) {
	const struct claim *first = a->serial < b->serial ? a : b, *second = first == a ? b : a;
	if (second->section == nullptr) {
		loader_fault(loader, (struct location){0}, "http and socket are the same path");
		return;
	}
	entry_fault(loader, entry_of(loader, second),
	            "%s of %.80s clashes with %s of %.80s; each address can be used once",
	            address_format(second->address).text, second->section->name,
	            address_format(first->address).text,
	            first->section != nullptr ? first->section->name : "the supervisor");
}

static void compare_neighbours(struct loader *loader, const struct claim *claims, size_t count) {
	for (size_t i = 1, port_start = 0; i < count; i++) {
		const struct claim *claim = &claims[i], *rival = nullptr;
		if (port_of(claim->address) != port_of(claim[-1].address)) {
			port_start = i;
		}
		for (size_t j = port_start; j < i && j < port_start + WILDCARD_KINDS; j++) {
			rival = rival == nullptr && covers(claims[j].address, claim->address)
			                ? &claims[j]
			                : rival;
		}
		if (rival != nullptr || address_equal(claim->address, claim[-1].address)) {
			refuse(loader, rival != nullptr ? rival : claim - 1, claim);
		}
	}
}

static void add_claim(struct loader *loader, struct buf *claims, struct claim claim) {
	claim.serial = claims->length;
	loader_append(loader, claims, &claim, sizeof(claim));
}

void clashes_check(struct loader *loader) {
	const struct config *config = loader->config;
	[[gnu::cleanup(buf_finish)]] struct buf claims = {0};
	struct address control;
	struct error error;
	if (config->socket != nullptr &&
	    address_parse(config->socket, nullptr, false, &control, &error) == 0) {
		add_claim(loader, &claims, (struct claim){.address = &control});
	}
	if (config->http != nullptr) {
		add_claim(loader, &claims, (struct claim){.address = config->http});
	}
	for (size_t i = 0; i < config->service_count; i++) {
		const struct section *section = ARRAY_ITEMS(loader->services, struct section) + i;
		for (size_t rank = 0; rank < config->services[i]->listen_count; rank++) {
			add_claim(loader, &claims,
			          (struct claim){&config->services[i]->listen[rank], section, rank,
			                         0});
		}
	}
	size_t count = ARRAY_COUNT(claims, struct claim);
	if (count > 1) {
		qsort(claims.data, count, sizeof(struct claim), compare_claims);
		compare_neighbours(loader, ARRAY_ITEMS(claims, struct claim), count);
	}
}
