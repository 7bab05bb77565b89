/* A service's settings in memory: the structure and all that it points to are one allocation. */
#include "config/service.h"

#include <errno.h>
#include <stdlib.h>

#include "base/packer.h"
#include "config/keys.h"
#include "config/release.h"

const struct service_extra service_extra_none = {.health_headers = no_texts};

static bool has_extra(const struct service_config *service) {
	for_each_service_key (key) {
		if ((key->flags & KEY_EXTRA) && service_has(service, key_id(key))) {
			return true;
		}
	}
	return false;
}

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

static struct service_config pack(struct packer *packer, const struct service_config *service) {
	struct service_config copy = *service;
	struct service_extra extra = *service->extra;
	packer->used = sizeof(copy);
	copy.limits = pack_bytes(packer, copy.limits, copy.limit_count * sizeof(struct limit));
	copy.listen = pack_bytes(packer, copy.listen, copy.listen_count * sizeof(struct address));
	copy.argv = copy.argv != nullptr ? pack_list(packer, copy.argv) : nullptr;
	copy.name = pack_text(packer, copy.name);
	for_each_service_key (key) {
		char *block = key->flags & KEY_EXTRA ? (char *)&extra : (char *)&copy;
		pack_field(packer, key, block + key->offset);
	}
	copy.extra = &service_extra_none;
	if (has_extra(service)) {
		pack_align(packer);
		copy.extra = pack_bytes(packer, &extra, sizeof(extra));
	}
	copy.references = 1;
	copy.pins = nullptr;
	return copy;
}

struct service_config *service_config_copy(const struct service_config *service) {
	struct packer packer = {};
	pack(&packer, service);
	struct service_config *copy = malloc(packer.used);
	if (copy == nullptr) {
		return nullptr;
	}
	packer.block = (char *)copy;
	*copy = pack(&packer, service);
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
	free(service);
}
