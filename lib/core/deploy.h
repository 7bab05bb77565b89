/*
 * A deploy moves some slots to a new release, all or none of them: an upgrade, a reload, a rollback
 * or a recycle. It is private to the core.
 */
#ifndef CORE_DEPLOY_H
#define CORE_DEPLOY_H

#include "core/request.h"

struct deploy {
	struct list link; /* in the core's list */
	uint32_t id;      /* 0 while it waits */
	enum deploy_kind kind;
	enum deploy_stage stage;
	/* Those named, a service's together. One takes part while its record has this deploy's id.
	 */
	struct slot **members;
	size_t member_count, member_capacity;
	size_t busy; /* the member that was last found to have work left */

	/* As asked for. */
	usec_t soak_us;
	uint16_t share;

	bool paused;           /* its canaries are up, and await `promote` */
	bool called_off;       /* by a user, so it raises no alarm */
	struct slot *blamed;   /* for its rejection; nullptr if that is not known */
	char *failure, *stuck; /* why it was rejected, and why a slot could not go back */
	struct exit_status exit;
	struct buf output; /* of the instance that failed */
};

static inline bool takes_part(const struct slot *slot, const struct deploy *deploy) {
	return deploy->id != 0 && slot->record->deploy == deploy->id;
}

/* deploy.c */
/* nullptr without memory. */
struct deploy *deploy_create(enum deploy_kind kind, size_t capacity);
/* Accepts nullptr. */
void deploy_free(struct deploy *deploy);
[[nodiscard]] bool deploy_reserve(struct deploy *deploy, size_t more);
/* There must be room. */
void deploy_add(struct deploy *deploy, struct slot *slot);
/* Takes it over. It begins once no other deploy has any of its services. */
void deploy_submit(struct core *core, struct deploy *deploy);
/* Begins one that has been submitted, if it may. */
bool deploy_begin(struct core *core, struct deploy *deploy);
/* Makes one more member take part, at the deploy's stage. */
void deploy_enlist(struct deploy *deploy, struct slot *slot, struct service_config *release);
void deploy_set_stage(struct deploy *deploy, enum deploy_stage stage);
/* Returns whether it changed anything. */
bool deploys_advance(struct core *core);
[[nodiscard]] int deploy_restore(struct slot *slot);
/* After a crash, brings the slots of each deploy to one stage. */
void deploys_resume(struct core *core);
/* Takes the slot out of every deploy. With a reason, that rejects them. */
void deploys_leave(struct slot *slot, const char *why);

/* deploy_outcome.c */
/* "upgrade", "rollback", "recycle" or "revert": why the slot's instance is being replaced. */
const char *deploy_name(const struct slot *slot);
void deploy_announce(const struct deploy *deploy);
/* Rejects the deploy under way, for a fault of this slot. `culprit` may be nullptr. */
void deploy_reject(struct slot *slot, struct instance *culprit, const char *why);
void deploy_note_output(const struct instance *culprit);
void deploy_note_stuck(struct slot *slot, const char *why);
/* Reports how it has ended, and answers those who wait for that. */
void deploy_conclude(struct deploy *deploy);

/* deploy_request.c */
/* Checks a request for the selected slots, and finds its memory. `deploy` may come out nullptr. */
[[nodiscard]] int deploy_prepare(struct core *core, const struct request *request,
                                 struct deploy **deploy, struct error *error);
void deploy_order(struct request *request, struct slot *slot, struct deploy *deploy);

#endif
