/* An instance's processes: which they are, which is the main one, and what their exits mean. */
#ifndef SUPERVISOR_RUN_H
#define SUPERVISOR_RUN_H

#include "core/core.h"
#include "log/log.h"
#include "os/children.h"
#include "supervisor/checks.h"
#include "supervisor/forking.h"
#include "supervisor/helper.h"
#include "supervisor/marks.h"
#include "supervisor/members.h"
#include "supervisor/notify.h"
#include "supervisor/relay.h"
#include "supervisor/state.h"

struct supervisor;

/* What a run needs only for listeners, probes, hooks, notifications or forking. */
struct run_extras {
	struct run *run;
	struct child named;
	struct helper helpers[ROLE_COUNT - ROLE_HOOK];
	struct notify notify;
	struct forking forking;
	struct relay relay;
	struct checks checks;
	struct strv environment; /* as at the launch, where an env file could change it */
};

/* The supervisor's side of an instance: its processes and descriptors. */
struct run {
	struct child first;
	struct instance *instance;
	struct run_record *record;
	struct capture *capture;
	struct run_extras *extras;
	struct list sweep_link;
	struct buf *members; /* see members.h; nullptr while there are none */
	uint8_t sweep_signal;
	bool sweep_begun, found;
	bool adopted; /* its orphans do not come to us */
};

[[nodiscard]] int run_create(struct instance *instance, struct error *error);
int run_add_extras(struct run *run);
/* Leaves the processes, the stored descriptors and the record as they are. */
void run_free(struct run *run);
/* nullptr for a role that this run cannot have. */
struct child *run_child(struct run *run, enum role role);
/* For ROLE_HOOK and the roles after it, in a run that has its extras. */
struct helper *run_helper(struct run *run, enum role role);
/* nullptr if it has no main process now. */
struct child *run_main(struct run *run);
/* Makes another process the main one. */
int run_name_main(struct run *run, pid_t pid);
void run_main_exited(struct run *run, int wait_status);
int run_grace_left_ms(const struct run *run);
/* Takes what process_signal or child_signal returned, and reports a refusal. */
void run_note_signal(struct run *run, pid_t pid, int result);
bool run_owns(struct run *run, pid_t pid);

#endif
