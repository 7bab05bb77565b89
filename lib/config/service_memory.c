/* A service's settings in memory: two allocations, each with all that it points to. */
#include "config/service.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/packer.h"
#include "config/keys.h"
#include "config/release.h"

const struct service_shared service_shared_none = {
	.env = no_texts, .env_files = no_texts, .health_headers = no_texts};

/* Every service_shared that service_config_copy has made. */
static void *shared_blocks;

static const char *const *pack_list(struct packer *packer, const char *const *list) {
	return list[0] != nullptr ? (const char *const *)pack_texts(packer, list, texts_count(list))
	                          : no_texts;
}

/* Points `field` at a copy of the strings that it holds. */
static void pack_field(struct packer *packer, const struct key *key, void *field) {
	if (key_is_list(key)) {
		*(const char *const **)field = pack_list(packer, *(const char *const **)field);
	} else if (key_is_text(key)) {
		*(const char **)field = pack_text(packer, *(const char **)field);
	} else if (key->kind == VALUE_CHECK) {
		struct check *check = field;
		check->target = pack_text(packer, check->target);
	} else if (key->kind == VALUE_LOG) {
		struct log_target *log = field;
		log->path = pack_text(packer, log->path);
	}
}

static void pack_fields(struct packer *packer, void *block, bool shared) {
	for_each_service_key (key) {
		if (((key->flags & KEY_SHARED) != 0) == shared) {
			pack_field(packer, key, (char *)block + key->offset);
		}
	}
}

/* Unlike value_digest, it takes in every byte of a text. */
static uint64_t digest_field(uint64_t hash, const struct key *key, const void *field) {
	if (key_is_list(key)) {
		const char *const *list = *(const char *const *const *)field;
		return hash_add_texts(hash_add_number(hash, texts_count(list)), list);
	}
	if (key_is_text(key)) {
		const char *text = *(const char *const *)field;
		return hash_add_text(hash_add_number(hash, text != nullptr), text);
	}
	if (key->kind == VALUE_CHECK) {
		const struct check *check = field;
		return hash_add_text(hash_add_number(hash, check->kind), check->target);
	}
	return hash_add(hash, field, key->size);
}

static int compare_digests(const void *left, const void *right) {
	const struct service_shared *a = left, *b = right;
	return (a->digest > b->digest) - (a->digest < b->digest);
}

/* A new reference to the one object with this service's shared settings. nullptr without memory. */
static const struct service_shared *share(const struct service_config *service) {
	struct service_shared wanted = *service->shared;
	wanted.digest = HASH_START;
	for_each_service_key (key) {
		if (key->flags & KEY_SHARED) {
			wanted.digest =
				digest_field(wanted.digest, key, service_field(service, key));
		}
	}
	struct service_shared **found = tfind(&wanted, &shared_blocks, compare_digests);
	if (found != nullptr) {
		(*found)->references++;
		return *found;
	}
	struct packer packer = {.used = sizeof(wanted)};
	struct service_shared measured = wanted;
	pack_fields(&packer, &measured, true);
	struct service_shared *made = malloc(packer.used);
	if (made == nullptr) {
		return nullptr;
	}
	*made = wanted;
	made->references = 1;
	pack_fields(&(struct packer){(char *)made, sizeof(wanted)}, made, true);
	if (tsearch(made, &shared_blocks, compare_digests) == nullptr) {
		free(made);
		return nullptr;
	}
	return made;
}

static void shared_unref(const struct service_shared *shared) {
	struct service_shared *own = (struct service_shared *)shared;
	if (own->references > 0 && --own->references == 0) {
		tdelete(own, &shared_blocks, compare_digests);
		free(own);
	}
}

static struct service_config pack(struct packer *packer, const struct service_config *service) {
	struct service_config copy = *service;
	packer->used = sizeof(copy);
	copy.limits = pack_bytes(packer, copy.limits, copy.limit_count * sizeof(struct limit));
	copy.listen = pack_bytes(packer, copy.listen, copy.listen_count * sizeof(struct address));
	copy.argv = copy.argv != nullptr ? pack_list(packer, copy.argv) : nullptr;
	copy.name = pack_text(packer, copy.name);
	pack_fields(packer, &copy, false);
	copy.references = 1;
	copy.pins = nullptr;
	return copy;
}

struct service_config *service_config_copy(const struct service_config *service) {
	struct packer packer = {};
	pack(&packer, service);
	struct service_config *copy = malloc(packer.used);
	const struct service_shared *shared = copy != nullptr ? share(service) : nullptr;
	if (shared == nullptr) {
		free(copy);
		return nullptr;
	}
	packer.block = (char *)copy;
	*copy = pack(&packer, service);
	copy->shared = shared;
	if (copy->file_variables != nullptr) {
		copy->file_variables->references++;
	}
	return copy;
}

int service_set_file_variables(struct service_config *service, const struct buf *digests,
                               const struct service_config *other) {
	if (digests->failed || digests->length == 0) {
		return digests->failed ? -ENOMEM : 0;
	}
	struct file_variables *variables = other != nullptr ? other->file_variables : nullptr;
	if (variables == nullptr || variables->size != digests->length ||
	    memcmp(variables->digests, digests->data, digests->length) != 0) {
		variables = malloc(sizeof(*variables) + digests->length);
		if (variables == nullptr) {
			return -ENOMEM;
		}
		*variables = (struct file_variables){.size = digests->length};
		memcpy(variables->digests, digests->data, digests->length);
	}
	variables->references++;
	service->file_variables = variables;
	return 0;
}

const char *service_next_file_variable(const struct service_config *service, const char *previous) {
	const struct file_variables *variables = service->file_variables;
	if (variables == nullptr) {
		return nullptr;
	}
	const char *next =
		previous != nullptr ? previous + strlen(previous) + 1 : variables->digests;
	return next < variables->digests + variables->size ? next : nullptr;
}

struct service_config *service_config_ref(struct service_config *service) {
	service->references++;
	return service;
}

void service_config_unref(struct service_config *service) {
	if (service == nullptr || --service->references > 0) {
		return;
	}
	if (service->pins != nullptr) {
		release_destroy(service);
		return;
	}
	if (service->file_variables != nullptr && --service->file_variables->references == 0) {
		free(service->file_variables);
	}
	shared_unref(service->shared);
	free(service);
}
