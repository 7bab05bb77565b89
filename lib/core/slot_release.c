/* Which release each slot launches, and which it remembers. */
#include <string.h>

#include "config/release.h"
#include "core/deploy.h"
#include "core/internal.h"

size_t slot_releases(const struct slot *slot, struct service_config *out[SLOT_RELEASES_MAX]) {
	struct service_config *named[] = {slot->config, slot->previous, slot->pending,
	                                  slot->rejected};
	size_t count = 0;
	for (size_t i = 0; i < COUNT_OF(named); i++) {
		if (named[i] != nullptr) {
			out[count++] = named[i];
		}
	}
	for (unsigned position = 0; position < 2; position++) {
		if (slot->instances[position] != nullptr) {
			out[count++] = slot->instances[position]->config;
		}
	}
	return count;
}

static uint64_t id_of(const struct service_config *release) {
	return release != nullptr ? release->release : 0;
}

void release_set(struct slot *slot, struct service_config **field, struct service_config *release) {
	config_replace(field, release);
	host_edit_slot(slot)->fingerprint = id_of(slot->config);
	host_edit_slot(slot)->previous = id_of(slot->previous);
	host_edit_slot(slot)->pending = id_of(slot->pending);
	host_edit_slot(slot)->rejected = id_of(slot->rejected);
}

void release_adopt(struct slot *slot, struct service_config *release) {
	struct service_config *left = service_config_ref(slot->config);
	release_set(slot, &slot->config, release);
	if (id_of(release) != id_of(left)) {
		if (slot->record->track_record == RELEASE_GOOD) {
			release_set(slot, &slot->previous, left);
		}
		host_edit_slot(slot)->track_record = RELEASE_UNTRIED;
	}
	/* No rollback turns a server into a oneshot, or the other way round. */
	if (slot->previous != nullptr && (id_of(slot->previous) == id_of(release) ||
	                                  slot->previous->completes != release->completes)) {
		release_set(slot, &slot->previous, nullptr);
	}
	service_config_unref(left);
}

void release_note_running(struct slot *slot) {
	const struct instance *current = slot_current(slot);
	if (in_phase(current, PHASE_READY) && id_of(current->config) == id_of(slot->config) &&
	    slot_recent_failures(slot, slot_core(slot)->now_us) == 0) {
		host_edit_slot(slot)->track_record = RELEASE_GOOD;
	}
}

bool same_folder(const struct service_config *a, const struct service_config *b) {
	const char *first = release_folder(a);
	const char *second = release_folder(b);
	return first == nullptr || second == nullptr ? first == second : strcmp(first, second) == 0;
}

/* Whether a deploy of any service has turned that folder down, or has yet to accept it. */
static bool folder_in_doubt(const struct core *core, const struct service_config *release) {
	for (size_t i = 0; release_folder(release) != nullptr && i < core->service_count; i++) {
		/* A removed service has no slot left, after a reload that ran out of memory. */
		if (core->services[i]->slot_count == 0) {
			continue;
		}
		const struct slot *slot = core->services[i]->slots[0];
		const struct service_config *doubted[] = {slot->rejected, slot->pending};
		for (size_t at = 0; at < COUNT_OF(doubted); at++) {
			if (doubted[at] != nullptr && same_folder(doubted[at], release) &&
			    (slot->config->completes || !same_folder(doubted[at], slot->config))) {
				return true;
			}
		}
	}
	return false;
}

/* The same release with its env files read again, which is no step in its history. */
static struct service_config *reread(struct slot *slot, struct service_config **field,
                                     const struct service_config *rejected) {
	struct service_config *settings =
		service_can_launch(*field) ? *field : slot->service->config;
	struct service_config *release = host_resolve(slot_core(slot), settings, false, rejected);
	release_set(slot, field, release);
	service_config_unref(release);
	return release;
}

static struct service_config *follow_links(struct slot *slot) {
	struct core *core = slot_core(slot);
	struct service_config *latest = host_resolve(core, slot->service->config, true, nullptr);
	struct service_config *chosen = latest;
	/* No one has asked for a scheduled run, so it must not be what a deploy has refused. */
	if (slot->record->follow == FOLLOW_SCHEDULE && slot->record->deploy == 0 &&
	    folder_in_doubt(core, latest)) {
		bool own_too = slot->previous != nullptr && folder_in_doubt(core, slot->config);
		chosen = own_too ? slot->previous : slot->config;
	} else if (slot->record->follow == FOLLOW_SCHEDULE &&
	           (slot->record->deploy != 0 || id_of(latest) == id_of(slot->rejected))) {
		chosen = slot->config;
	} else {
		release_set(slot, &slot->rejected, nullptr);
	}
	release_adopt(slot, chosen);
	bool fresh = chosen == latest;
	service_config_unref(latest);
	return fresh ? slot->config : reread(slot, &slot->config, slot->rejected);
}

/* Its part of a deploy is done, though the deploy may yet be rejected. */
static bool has_moved(const struct slot *slot) {
	const struct slot_record *record = slot->record;
	return record->deploy != 0 && !slot_reverting(slot) && !record->upgrade_queued &&
	       !is_job(slot->pending) &&
	       (record->upgrade == UPGRADE_NONE || record->upgrade == UPGRADE_RETIRING);
}

struct service_config *slot_release(const struct slot *slot) {
	return has_moved(slot) ? slot->pending : slot->config;
}

struct service_config *release_for_launch(struct slot *slot, bool candidate) {
	struct slot_record *record = host_edit_slot(slot);
	bool forward = record->deploy != 0 && !slot_reverting(slot);
	struct service_config *release = nullptr;
	if ((forward && candidate) || has_moved(slot)) {
		release = reread(slot, &slot->pending,
		                 record->deploy_kind == DEPLOY_ROLLBACK  ? slot->config
		                 : record->deploy_kind == DEPLOY_RECYCLE ? slot->rejected
		                                                         : nullptr);
		/* A oneshot is not undone, and a recycle has nothing to go back from. */
		if (record->deploy_kind == DEPLOY_RECYCLE) {
			release_set(slot, &slot->config, release);
		} else if (release->completes) {
			release_adopt(slot, release);
		}
	} else if (record->follow == FOLLOW_NOTHING ||
	           (record->deploy != 0 && record->follow != FOLLOW_SCHEDULE)) {
		release = reread(slot, &slot->config, forward ? slot->pending : slot->rejected);
	} else {
		release = follow_links(slot);
	}
	record->follow = FOLLOW_NOTHING;
	return release;
}

void release_join_siblings(struct slot *slot) {
	const struct service *service = slot->service;
	host_edit_slot(slot)->follow = FOLLOW_LINKS;
	for (size_t i = 0; i < service->slot_count; i++) {
		const struct slot *model = service->slots[i];
		if (model->record->follow == FOLLOW_NOTHING && slot_wanted(model)) {
			release_set(slot, &slot->config, model->config);
			release_set(slot, &slot->previous, model->previous);
			release_set(slot, &slot->rejected, model->rejected);
			host_edit_slot(slot)->track_record = model->record->track_record;
			host_edit_slot(slot)->follow = FOLLOW_NOTHING;
			return;
		}
	}
}

void release_share(struct service *service) {
	unsigned paused = service->deploy != nullptr && service->deploy->paused;
	for (size_t i = 0; i < service->slot_count; i++) {
		if (service->slots[i]->deploy_count > paused) {
			return;
		}
	}
	for (size_t i = 0; i < service->slot_count; i++) {
		if (service->slots[i]->record->follow == FOLLOW_SIBLINGS) {
			release_join_siblings(service->slots[i]);
			slot_changed(service->slots[i]);
		}
	}
}

/* Slots mostly share their releases, and should go on sharing them. */
struct rebased {
	struct service_config *from, *to;
};

static void refresh(struct service_config **field, struct service_config *settings,
                    struct rebased *last) {
	if (*field == nullptr || *field == settings ||
	    release_fingerprint(*field) != settings->fingerprint) {
		return;
	}
	if (id_of(last->from) != id_of(*field)) {
		config_replace(&last->from, *field);
		service_config_unref(last->to);
		last->to = release_rebase(*field, settings);
	}
	config_replace(field, last->to);
}

void release_refresh(struct service *service) {
	struct rebased last[3] = {};
	for (size_t i = 0; i < service->slot_count; i++) {
		struct slot *slot = service->slots[i];
		refresh(&slot->config, service->config, &last[0]);
		for (unsigned position = 0; position < 2; position++) {
			struct instance *instance = slot->instances[position];
			if (instance != nullptr) {
				bool own = id_of(instance->config) == id_of(slot->config);
				refresh(&instance->config, service->config, &last[own ? 0 : 1]);
				instance_edit(instance)->fingerprint = id_of(instance->config);
			}
		}
		refresh(&slot->pending, service->config, &last[1]);
		refresh(&slot->previous, service->config, &last[2]);
		release_set(slot, &slot->config, slot->config);
	}
	for (size_t i = 0; i < COUNT_OF(last); i++) {
		service_config_unref(last[i].from);
		service_config_unref(last[i].to);
	}
}
