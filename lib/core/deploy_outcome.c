/* What a deploy tells its users: that it begins, why it failed, and what is running now. */
#include <string.h>

#include "config/release.h"
#include "core/deploy.h"
#include "core/internal.h"

constexpr size_t SERVICES_LISTED_MAX = 12;

static const char *const kind_names[DEPLOY_KIND_COUNT] = {
	[DEPLOY_UPGRADE] = "upgrade",
	[DEPLOY_RELOAD] = "upgrade",
	[DEPLOY_ROLLBACK] = "rollback",
	[DEPLOY_RECYCLE] = "recycle",
};

const char *deploy_name(const struct slot *slot) {
	return slot_reverting(slot) ? "revert" : kind_names[slot->record->deploy_kind];
}

/* Whether this member speaks for its service. */
static bool is_first(const struct deploy *deploy, size_t at) {
	struct slot *const *members = deploy->members;
	return takes_part(members[at], deploy) &&
	       (at == 0 || members[at - 1]->service != members[at]->service ||
	        !takes_part(members[at - 1], deploy));
}

/* " to release 42", or nothing where the release has no name. */
static struct error naming(const char *preposition, const struct service_config *release) {
	struct error words = {""};
	if (release_name(release) != nullptr) {
		error_set(&words, 0, " %s release %s", preposition, release_name(release));
	}
	return words;
}

static struct event deploy_event(struct slot *slot, enum weight weight) {
	return (struct event){.slot = slot, .weight = weight, .deploy = true};
}

void deploy_announce(const struct deploy *deploy) {
	for (size_t i = 0; deploy->kind != DEPLOY_RECYCLE && i < deploy->member_count; i++) {
		struct slot *slot = deploy->members[i];
		if (is_first(deploy, i)) {
			report_event(deploy_event(slot, WEIGHT_ROUTINE), "the %s%s begins",
			             kind_names[deploy->kind], naming("to", slot->pending).text);
		}
	}
}

void deploy_reject(struct slot *slot, struct instance *culprit, const char *why) {
	struct deploy *deploy = slot->service->deploy;
	bool server = culprit != nullptr && !culprit->config->completes;
	deploy->blamed = slot;
	text_format(&deploy->failure, "%s%s",
	            !server                   ? ""
	            : slot->record->share > 0 ? "failed, as its canary "
	                                      : "failed, as its new instance ",
	            why);
	if (culprit != nullptr) {
		deploy_note_output(culprit);
	}
	report_event(deploy_event(slot, deploy->called_off ? WEIGHT_ROUTINE : WEIGHT_TROUBLE),
	             "%s; the %s is called off", deploy->failure != nullptr ? deploy->failure : why,
	             kind_names[deploy->kind]);
	deploy_set_stage(deploy, DEPLOY_REJECTED);
	slot_core(slot)->deploys_changed = true;
}

void deploy_note_output(const struct instance *culprit) {
	struct deploy *deploy = culprit->slot->service->deploy;
	if (deploy != nullptr && deploy->blamed == culprit->slot) {
		buf_clear(&deploy->output);
		host_last_output(culprit, &deploy->output);
		if (culprit->record->reason == STOP_EXITED) {
			deploy->exit = culprit->record->exit;
		}
	}
}

void deploy_note_stuck(struct slot *slot, const char *why) {
	struct deploy *deploy = slot->service->deploy;
	text_format(&deploy->stuck, "%s could not go back: its old release %s",
	            slot_label(slot).text, why);
	report_event(deploy_event(slot, WEIGHT_TROUBLE), "could not go back: its old release %s",
	             why);
}

static void add_now(struct buf *text, const struct slot *slot) {
	const struct instance *current = slot_current(slot);
	bool differs = slot->pending->release != slot->config->release;
	buf_add_text(text, slot->service->config->name);
	if (slot->config->completes) {
		bool ran = slot->upgraded && slot->record->outcome == OUTCOME_DONE;
		buf_add_text(text, ran              ? " has run and is not undone"
		                   : slot->upgraded ? " has failed"
		                                    : " was not run");
	} else if (!instance_running(current)) {
		enum state state = slot_state(slot);
		buf_printf(text, " is %s%s", state == STATE_BACKOFF ? "in " : "",
		           state_name(state));
	} else {
		bool old = current->config->release != slot->pending->release;
		buf_printf(text, " is %s%s", state_name(slot_state(slot)),
		           naming("on", current->config).text);
		if (release_name(current->config) == nullptr && differs) {
			buf_add_text(text, old ? " on its old settings" : " on its new settings");
		}
		if (!differs && current->record->generation == slot->record->generation &&
		    slot->upgraded && slot->record->deploy_kind != DEPLOY_RECYCLE) {
			buf_add_text(text, " as upgraded, with no older release to go back to");
		}
		if (current->pid > 0 && slot->service->slot_count == 1) {
			buf_printf(text, " (pid %d)", current->pid);
		}
	}
}

static void add_rejection(struct buf *text, const struct deploy *deploy) {
	if (deploy->blamed != nullptr && deploy->failure != nullptr) {
		buf_printf(text, "%s %s\n", slot_label(deploy->blamed).text, deploy->failure);
	}
	if (deploy->stuck != nullptr) {
		buf_printf(text, "%s\n", deploy->stuck);
	}
	buf_printf(text, "the %s was called off", kind_names[deploy->kind]);
	size_t listed = 0;
	for (size_t i = 0; i < deploy->member_count; i++) {
		if (is_first(deploy, i) && ++listed <= SERVICES_LISTED_MAX) {
			buf_add_text(text, listed == 1 ? ". Now " : "; ");
			add_now(text, deploy->members[i]);
		}
	}
	if (listed > SERVICES_LISTED_MAX) {
		buf_printf(text, "; `status` shows %zu more", listed - SERVICES_LISTED_MAX);
	}
}

static void report_rejection(const struct deploy *deploy, struct slot *slot) {
	struct event event =
		deploy_event(slot, deploy->called_off ? WEIGHT_ROUTINE : WEIGHT_TROUBLE);
	bool guilty = deploy->blamed != nullptr && deploy->blamed->service == slot->service;
	if (!deploy->called_off && (guilty || deploy->blamed == nullptr || slot->upgraded)) {
		event.failure = FAILURE_REVERT;
		event.exit = deploy->exit;
		event.output = buf_text(&deploy->output);
	}
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	if (deploy->blamed != nullptr && deploy->failure != nullptr) {
		buf_printf(&text, ": %s %s", slot_label(deploy->blamed).text, deploy->failure);
	}
	buf_add_text(&text, ". Now ");
	add_now(&text, slot);
	report_event(event, "the %s%s was reverted%s", kind_names[deploy->kind],
	             naming("to", slot->pending).text, buf_text(&text));
}

void deploy_conclude(struct deploy *deploy) {
	bool rejected = deploy->stage == DEPLOY_REJECTED;
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	if (rejected) {
		add_rejection(&text, deploy);
	}
	for (size_t i = 0; i < deploy->member_count; i++) {
		struct slot *slot = deploy->members[i];
		struct service_stats *stats = stats_to_update(slot->service);
		bool accepted = deploy->stage == DEPLOY_ACCEPTED && takes_part(slot, deploy);
		stats->upgrades += accepted && slot->upgraded && deploy->kind != DEPLOY_RECYCLE;
		if (rejected && is_first(deploy, i)) {
			stats->failed_upgrades += !deploy->called_off;
			report_rejection(deploy, slot);
		} else if (accepted && is_first(deploy, i) && deploy->kind != DEPLOY_RECYCLE) {
			report_event(deploy_event(slot, WEIGHT_ROUTINE), "the %s%s is complete",
			             kind_names[deploy->kind], naming("to", slot->pending).text);
		}
	}
	for (size_t i = 0; i < deploy->member_count; i++) {
		watches_end_deploy(deploy->members[i], deploy,
		                   rejected ? buf_text(&text) : nullptr);
	}
}
