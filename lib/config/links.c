/* How services must fit together: their names, and what they need. */
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "config/loader.h"

constexpr int CYCLE_NAMES_SHOWN = 20;
/* A suggestion looks at every service, and a fault at each of one service's entries. */
constexpr int ERRORS_WITH_ADVICE = 100;
constexpr int BROKEN_LINKS_MAX = 1000;

static const struct section *section_of(const struct loader *loader, size_t index) {
	return ARRAY_ITEMS(loader->services, struct section) + index;
}

static bool mentions(const char *list, const char *name) {
	size_t length = strlen(name);
	for (const char *at = list; (at = strstr(at, name)) != nullptr; at++) {
		if ((at == list || strchr(" \t,\"'", at[-1]) != nullptr) &&
		    strchr(" \t,\"'", at[length]) != nullptr) {
			return true;
		}
	}
	return false;
}

struct entry *links_find_mention(const struct loader *loader, const struct section *section,
                                 enum key_id key, const char *name) {
	struct entry *entry, *last = nullptr, *named = nullptr;
	for (size_t i = 0; (entry = loader_entry_for(loader, section, i)) != nullptr; i++) {
		if (entry->key == key) {
			last = entry;
			named = mentions(entry->value, name) ? entry : named;
		}
	}
	return named != nullptr ? named : last;
}

static void check_names(struct loader *loader, const struct config *config) {
	size_t instances = 0;
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service_config *service = config->services[i];
		size_t first = (size_t)config_find(config, service->name);
		if (first != i) {
			struct location location = section_of(loader, first)->location;
			loader_fault(loader, section_of(loader, i)->location,
			             "[service %.80s] is repeated; the first is at %s:%u",
			             service->name, loader_source(loader, location.source)->path,
			             location.line);
		}
		if (instances <= CONFIG_INSTANCES_MAX &&
		    (instances += service->instances) > CONFIG_INSTANCES_MAX) {
			loader_fault(loader, section_of(loader, i)->location,
			             "with %.80s there are more than %d instances in all",
			             service->name, CONFIG_INSTANCES_MAX);
		}
	}
}

static bool is_ascii(const char *text) {
	while (*text != '\0' && (unsigned char)*text < 0x80) {
		text++;
	}
	return *text == '\0';
}

static void refuse_unknown(struct loader *loader, size_t index, enum key_id key, const char *name) {
	struct entry *entry = links_find_mention(loader, section_of(loader, index), key, name);
	/* A line of its own may hold several unknown names; one from [defaults] is told once. */
	if (entry->faulted && !section_holds(loader, section_of(loader, index), entry)) {
		return;
	}
	entry->faulted = false;
	struct suggestion suggestion = {.typed = name};
	for (size_t i = 0; i < loader->config->service_count && loader->errors < ERRORS_WITH_ADVICE;
	     i++) {
		if (i != index) {
			suggestion_offer(&suggestion, loader->config->services[i]->name);
		}
	}
	const char *shown = mentions(entry->value, name) ? name : entry->value;
	if (suggestion.best != nullptr) {
		entry_fault(loader, entry, "there is no service \"%.80s\"; did you mean \"%s\"?",
		            shown, suggestion.best);
	} else {
		entry_fault(loader, entry, "there is no service \"%.80s\"%s", shown,
		            is_ascii(shown) ? ""
		                            : "; accents that look alike can be encoded "
		                              "differently, so copy the name from its section");
	}
}

/* One service on the path of a depth-first walk. The path is an array, so a chain can be long. */
struct step {
	size_t service;
	enum key_id key;
	const char *const *next;
};

static void refuse_cycle(struct loader *loader, const struct step *first, const struct step *last) {
	struct service_config *const *services = loader->config->services;
	[[gnu::cleanup(buf_finish)]] struct buf cycle = {0};
	buf_add_text(&cycle, services[last->service]->name);
	for (const struct step *step = first; step <= last; step++) {
		if (step - first == CYCLE_NAMES_SHOWN && step < last) {
			buf_add_text(&cycle, " -> ...");
			step = last;
		}
		buf_printf(&cycle, " -> %s", services[step->service]->name);
	}
	entry_fault(loader,
	            links_find_mention(loader, section_of(loader, last->service), last->key,
	                               services[first->service]->name),
	            "dependency cycle: %s", buf_text(&cycle));
}

constexpr size_t ORDERED = SIZE_MAX;

/* `depths` holds 0 for a service not yet seen, its position on the path plus one, or ORDERED. */
static void walk_from(struct loader *loader, size_t root, struct step *path, size_t *depths,
                      size_t *ordered) {
	struct config *config = loader->config;
	path[0] = (struct step){root, KEY_NEEDS, config->services[root]->needs};
	for (size_t depth = depths[root] = 1;
	     depth > 0 && loader->broken_links < BROKEN_LINKS_MAX;) {
		struct step *step = &path[depth - 1];
		if (*step->next == nullptr && step->key == KEY_NEEDS) {
			*step = (struct step){step->service, KEY_AFTER,
			                      config->services[step->service]->after};
			continue;
		}
		if (*step->next == nullptr) {
			depths[step->service] = ORDERED;
			config->start_order[(*ordered)++] = step->service;
			depth--;
			continue;
		}
		const char *name = *step->next++;
		ptrdiff_t found = config_find(config, name);
		if (found < 0) {
			refuse_unknown(loader, step->service, step->key, name);
			loader->broken_links++;
		} else if (depths[found] == 0) {
			path[depth++] = (struct step){(size_t)found, KEY_NEEDS,
			                              config->services[found]->needs};
			depths[found] = depth;
		} else if (depths[found] != ORDERED) {
			refuse_cycle(loader, &path[depths[found] - 1], step);
			loader->broken_links++;
		}
	}
}

static void find_order(struct loader *loader, struct config *config) {
	size_t count = config->service_count, ordered = 0;
	struct step *path = reallocarray(nullptr, count + 1, sizeof(*path));
	size_t *depths = calloc(count + 1, sizeof(*depths));
	config->start_order = calloc(count + 1, sizeof(*config->start_order));
	bool has_memory = path != nullptr && depths != nullptr && config->start_order != nullptr;
	for (size_t i = 0; has_memory && i < count; i++) {
		if (depths[i] == 0) {
			walk_from(loader, i, path, depths, &ordered);
		}
	}
	loader->out_of_memory |= !has_memory;
	free(path);
	free(depths);
}

void links_check(struct loader *loader) {
	if (config_index(loader->config) < 0) {
		loader->out_of_memory = true;
		return;
	}
	check_names(loader, loader->config);
	find_order(loader, loader->config);
	clashes_check(loader);
}
