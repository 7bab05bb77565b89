/* A deploy's stages, from waiting for its turn until its slots are let go. */
#include "core/deploy.h"

#include <errno.h>
#include <stdlib.h>

#include "config/release.h"
#include "core/internal.h"

#define deploy_at(at) CONTAINER_OF(at, struct deploy, link)

bool deploy_reserve(struct deploy *deploy, size_t more) {
	size_t wanted = deploy->member_count + more;
	if (wanted <= deploy->member_capacity) {
		return true;
	}
	wanted += deploy->member_capacity;
	struct slot **members = reallocarray(deploy->members, wanted, sizeof(struct slot *));
	if (members != nullptr) {
		deploy->members = members;
		deploy->member_capacity = wanted;
	}
	return members != nullptr;
}

struct deploy *deploy_create(enum deploy_kind kind, size_t capacity) {
	struct deploy *deploy = malloc(sizeof(*deploy));
	if (deploy == nullptr) {
		return nullptr;
	}
	*deploy = (struct deploy){.kind = kind, .soak_us = USEC_UNSET};
	if (!deploy_reserve(deploy, capacity)) {
		free(deploy);
		return nullptr;
	}
	return deploy;
}

void deploy_free(struct deploy *deploy) {
	if (deploy != nullptr) {
		list_remove(&deploy->link);
		buf_finish(&deploy->output);
		free(deploy->members);
		free(deploy->failure);
		free(deploy->stuck);
		free(deploy);
	}
}

void deploy_add(struct deploy *deploy, struct slot *slot) {
	deploy->members[deploy->member_count++] = slot;
	slot->deploy_count++;
}

void deploy_submit(struct core *core, struct deploy *deploy) {
	if (deploy == nullptr || deploy->member_count == 0) {
		deploy_free(deploy);
		return;
	}
	list_append(&core->deploys, &deploy->link);
	core->deploys_changed = core->deploys_may_begin = true;
}

static void let_go(struct slot *slot) {
	struct slot_record *record = host_edit_slot(slot);
	record->deploy = record->soak_ms = record->share = 0;
	record->deploy_stage = DEPLOY_WAITING;
	record->deploy_kind = DEPLOY_UPGRADE;
	record->upgrade = UPGRADE_NONE;
	record->upgrade_queued = record->was_stopped = false;
	record->instances[0].candidate = record->instances[1].candidate = false;
	release_set(slot, &slot->pending, nullptr);
}

static void take_pending(struct slot *slot) {
	struct service_config *left = service_config_ref(slot->config);
	bool moves = left->release != slot->pending->release;
	release_adopt(slot, slot->pending);
	if (slot->record->deploy_kind == DEPLOY_ROLLBACK && moves) {
		release_set(slot, &slot->rejected, left);
		release_set(slot, &slot->previous, nullptr);
	} else if (slot->record->deploy_kind != DEPLOY_RECYCLE) {
		release_set(slot, &slot->rejected, nullptr);
	}
	host_edit_slot(slot)->track_record = RELEASE_GOOD;
	service_config_unref(left);
}

void deploy_set_stage(struct deploy *deploy, enum deploy_stage stage) {
	deploy->stage = stage;
	deploy->paused = false;
	for (size_t i = 0; i < deploy->member_count; i++) {
		struct slot *slot = deploy->members[i];
		if (!takes_part(slot, deploy) || slot->record->deploy_stage >= stage) {
			continue;
		}
		host_edit_slot(slot)->deploy_stage = stage;
		if (stage == DEPLOY_SERVERS) {
			host_edit_slot(slot)->share = 0;
		} else if (stage == DEPLOY_ACCEPTED) {
			take_pending(slot);
		} else if (stage == DEPLOY_REJECTED) {
			upgrade_revert(slot);
		}
		slot_changed(slot);
	}
}

void deploy_enlist(struct deploy *deploy, struct slot *slot, struct service_config *release) {
	struct slot_record *record = host_edit_slot(slot);
	if (record->follow == FOLLOW_SIBLINGS) {
		release_join_siblings(slot);
	}
	release_note_running(slot);
	release_set(slot, &slot->pending, release);
	slot->upgraded = false;
	record->deploy = deploy->id;
	record->deploy_stage = deploy->stage;
	record->deploy_kind = deploy->kind;
	record->was_stopped = slot_stopped(slot) && !release->completes;
	/* A job runs when it is due, and an old migration is never run to undo a new one. */
	record->upgrade_queued =
		!is_job(release) && !(release->completes && deploy->kind == DEPLOY_ROLLBACK);
	if (slot->service->deploy != deploy && !release->completes) {
		usec_t soak_us =
			deploy->soak_us != USEC_UNSET ? deploy->soak_us : release->shared->soak_us;
		record->soak_ms =
			(uint32_t)usec_min((soak_us + USEC_PER_MS - 1) / USEC_PER_MS, UINT32_MAX);
		record->share = release->overlap && slot->config->overlap ? deploy->share : 0;
	}
	slot->service->deploy = deploy;
	slot_changed(slot);
}

/* What the slot is to move to, or nullptr if there is no longer any need. */
static struct service_config *target_for(const struct deploy *deploy, struct slot *slot,
                                         struct service_config **latest) {
	struct service_config *settings = slot->service->config;
	bool known = release_fingerprint(slot->config) == settings->fingerprint;
	const struct instance *current = slot_current(slot);
	bool stale = instance_running(current) && current->config->release != slot->config->release;
	if (slot->record->retired || (deploy->kind == DEPLOY_RELOAD && known && !stale)) {
		return nullptr;
	}
	if (deploy->kind == DEPLOY_ROLLBACK || deploy->kind == DEPLOY_RECYCLE) {
		return deploy->kind == DEPLOY_ROLLBACK ? slot->previous : slot->config;
	}
	/* Once for each service, so that all of its instances agree. */
	if (slot->service->deploy != deploy) {
		service_config_unref(*latest);
		*latest = host_resolve(slot_core(slot), settings, true, nullptr);
	}
	return *latest;
}

bool deploy_begin(struct core *core, struct deploy *deploy) {
	for (size_t i = 0; i < deploy->member_count; i++) {
		struct slot *slot = deploy->members[i];
		struct deploy *other = slot->service->deploy;
		if (other != nullptr && other->paused) {
			other->called_off = true;
			deploy_reject(slot, nullptr, "has a newer deploy than its canary");
		}
		if (other != nullptr) {
			return false;
		}
	}
	deploy->id = ++core->last_deploy;
	deploy->stage = DEPLOY_PREPARED;
	struct service_config *latest = nullptr;
	for (size_t i = 0; i < deploy->member_count; i++) {
		struct service_config *release = target_for(deploy, deploy->members[i], &latest);
		if (release != nullptr) {
			deploy_enlist(deploy, deploy->members[i], release);
		}
	}
	service_config_unref(latest);
	deploy_set_stage(deploy, DEPLOY_ONESHOTS);
	deploy_announce(deploy);
	return true;
}

/* Whether it has work left in the deploy's present stage. */
static bool busy(const struct slot *slot, const struct deploy *deploy) {
	const struct slot_record *record = slot->record;
	if (!takes_part(slot, deploy)) {
		return false;
	}
	bool canary_up = record->share > 0 && record->upgrade == UPGRADE_SOAKING;
	if (upgrade_due(slot) || (record->upgrade != UPGRADE_NONE && !canary_up)) {
		return true;
	}
	const struct instance *current = slot_current(slot);
	bool failing = current != nullptr && instance_stopping(current) &&
	               (current->blamed || record->was_stopped);
	return deploy->stage == DEPLOY_REJECTED &&
	       (slot_other(slot) != nullptr || failing ||
	        (record->was_stopped && record->stop_reason != STOP_NONE));
}

/* It looks first where it last found work, so that a long deploy costs no more than its slots. */
static bool any_busy(struct deploy *deploy) {
	for (size_t tried = 0; tried < deploy->member_count; tried++) {
		if (busy(deploy->members[deploy->busy], deploy)) {
			return true;
		}
		deploy->busy = (deploy->busy + 1) % deploy->member_count;
	}
	return false;
}

static bool has_canary(const struct deploy *deploy) {
	for (size_t i = 0; i < deploy->member_count; i++) {
		if (takes_part(deploy->members[i], deploy) &&
		    deploy->members[i]->record->share > 0) {
			return true;
		}
	}
	return false;
}

static void share_releases(const struct deploy *deploy) {
	for (size_t i = 0; i < deploy->member_count; i++) {
		struct service *service = deploy->members[i]->service;
		if (i == 0 || service != deploy->members[i - 1]->service) {
			release_share(service);
		}
	}
}

static void finish(struct core *core, struct deploy *deploy) {
	deploy_conclude(deploy);
	for (size_t i = 0; i < deploy->member_count; i++) {
		struct slot *slot = deploy->members[i];
		slot->deploy_count--;
		if (takes_part(slot, deploy)) {
			let_go(slot);
			slot_changed(slot);
		}
		if (slot->service->deploy == deploy) {
			slot->service->deploy = nullptr;
		}
	}
	share_releases(deploy);
	deploy_free(deploy);
	core->deploys_may_begin = true;
}

static bool advance(struct core *core, struct deploy *deploy, bool may_begin) {
	if (deploy->stage == DEPLOY_WAITING) {
		return may_begin && deploy_begin(core, deploy);
	}
	if (any_busy(deploy) || deploy->paused) {
		return false;
	}
	if (deploy->stage == DEPLOY_CANARY && has_canary(deploy)) {
		deploy->paused = core->deploys_may_begin = true;
		deploy_conclude(deploy);
		share_releases(deploy);
	} else if (deploy->stage == DEPLOY_PREPARED || deploy->stage >= DEPLOY_ACCEPTED) {
		finish(core, deploy);
	} else {
		bool skip = deploy->stage == DEPLOY_ONESHOTS && !has_canary(deploy);
		deploy_set_stage(deploy, skip ? DEPLOY_SERVERS : deploy->stage + 1);
	}
	return true;
}

bool deploys_advance(struct core *core) {
	bool may_begin = core->deploys_may_begin && !core->record.shutting_down;
	if (!core->deploys_changed) {
		return false;
	}
	core->deploys_changed = core->deploys_may_begin = false;
	list_for_each_safe (link, &core->deploys) {
		if (advance(core, deploy_at(link), may_begin)) {
			core->deploys_changed = true;
		}
	}
	return core->deploys_changed;
}

static struct deploy *deploy_with_id(const struct core *core, uint32_t id) {
	for (struct list *link = core->deploys.prev; link != &core->deploys; link = link->prev) {
		if (deploy_at(link)->id == id) {
			return deploy_at(link);
		}
	}
	return nullptr;
}

int deploy_restore(struct slot *slot) {
	struct core *core = slot_core(slot);
	const struct slot_record *record = slot->record;
	if (slot->pending == nullptr) {
		const struct instance *candidate = slot_candidate(slot);
		release_set(slot, &slot->pending,
		            candidate != nullptr ? candidate->config : slot->service->config);
	}
	struct deploy *deploy = deploy_with_id(core, record->deploy);
	if (deploy == nullptr && (deploy = deploy_create(record->deploy_kind, 1)) != nullptr) {
		deploy->id = record->deploy;
		list_append(&core->deploys, &deploy->link);
	}
	if (deploy == nullptr || !deploy_reserve(deploy, 1)) {
		return -ENOMEM;
	}
	deploy_add(deploy, slot);
	deploy->stage = record->deploy_stage > deploy->stage ? record->deploy_stage : deploy->stage;
	core->last_deploy = deploy->id > core->last_deploy ? deploy->id : core->last_deploy;
	if (slot->service->deploy != nullptr && slot->service->deploy != deploy) {
		return -EBADMSG;
	}
	slot->service->deploy = deploy;
	return 0;
}

void deploys_resume(struct core *core) {
	list_for_each_safe (link, &core->deploys) {
		struct deploy *deploy = deploy_at(link);
		if (deploy->stage == DEPLOY_PREPARED) {
			finish(core, deploy);
		} else if (deploy->stage != DEPLOY_WAITING && !deploy->paused) {
			deploy_set_stage(deploy, deploy->stage);
		}
	}
	core->deploys_changed = true;
}

static void cancel_waiting(struct slot *slot, const char *why) {
	list_for_each (link, &slot_core(slot)->deploys) {
		struct deploy *deploy = deploy_at(link);
		for (size_t i = 0; deploy->stage == DEPLOY_WAITING && i < deploy->member_count;
		     i++) {
			if (deploy->members[i] == slot) {
				deploy->stage = DEPLOY_REJECTED;
				deploy->called_off = slot_core(slot)->deploys_changed = true;
				deploy->blamed = slot;
				text_replace(&deploy->failure, why);
			}
		}
	}
}

void deploys_leave(struct slot *slot, const char *why) {
	struct deploy *deploy = slot->service->deploy;
	bool taking_part = slot->record->deploy != 0;
	if (why != nullptr && slot->deploy_count > taking_part) {
		cancel_waiting(slot, why);
	}
	if (!taking_part) {
		return;
	}
	/* The others must not go on without a oneshot, or without their canary. */
	bool relied_on =
		slot->record->share > 0 || (slot->pending->completes && busy(slot, deploy));
	if (deploy->stage < DEPLOY_ACCEPTED && (why != nullptr || relied_on)) {
		deploy->called_off = true;
		deploy_reject(slot, nullptr, why != nullptr ? why : "was removed from the config");
	}
	let_go(slot);
	slot_changed(slot);
	slot_core(slot)->deploys_changed = true;
}
