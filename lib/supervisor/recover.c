#include "supervisor/recover.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/host.h"
#include "log/log.h"
#include "net/listeners.h"
#include "os/fdstore.h"
#include "supervisor/cgroup.h"
#include "supervisor/forking.h"
#include "supervisor/handoff.h"
#include "supervisor/launch.h"
#include "supervisor/listen.h"
#include "supervisor/logging.h"
#include "supervisor/notify.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/settings.h"
#include "supervisor/settings_read.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

struct found_row {
	struct slot_record *record;
	struct saved_setting *service; /* its latest settings */
	uint32_t row;
};

static int damaged(struct error *error) {
	return error_set(error, EBADMSG, "it is damaged: a slot's record makes no sense");
}

static int compare_rows(const void *a, const void *b) {
	const struct found_row *first = a;
	const struct found_row *second = b;
	if (first->service != second->service) {
		return first->service < second->service ? -1 : 1;
	}
	return (first->record->index > second->record->index) -
	       (first->record->index < second->record->index);
}

static struct service_config *find_settings(void *settings, uint64_t number) {
	struct saved_setting *entry = settings_find(settings, number);
	struct error ignored;
	return settings_resolve(settings, entry, &ignored) == 0 ? entry->config : nullptr;
}

/* Gives the release that `*number` names, and the number that this has now. */
static int resolve(struct supervisor *supervisor, struct saved_settings *settings, uint64_t *number,
                   struct service_config **config, struct error *error) {
	struct saved_setting *entry = settings_find(settings, *number);
	int result = settings_resolve(settings, entry, error);
	if (result < 0) {
		return result;
	}
	*config = entry->config;
	if (entry->config->release != *number && !entry->saved_again) {
		/* If this fails, the memfd most likely has it. */
		(void)settings_add(supervisor, entry->config, error);
		entry->saved_again = true;
	}
	*number = entry->config->release;
	return 0;
}

/* For a release that nothing runs: it is forgotten if its pins were lost with the keeper. */
static struct service_config *resolve_exactly(struct saved_settings *settings, uint64_t *number) {
	struct service_config *config = *number != 0 ? find_settings(settings, *number) : nullptr;
	config = config != nullptr && config->release == *number ? config : nullptr;
	*number = config != nullptr ? *number : 0;
	return config;
}

static int restore_slot(struct supervisor *supervisor, struct saved_settings *settings,
                        const struct found_row *found, struct error *error) {
	struct slot_record record = *found->record;
	struct saved_slot saved = {.record = found->record};
	int result = settings_resolve(settings, found->service, error);
	saved.latest = found->service->config;
	found->service->in_config |= !record.retired;
	if (result == 0) {
		result = resolve(supervisor, settings, &record.fingerprint, &saved.own, error);
	}
	for (unsigned position = 0; result == 0 && position < 2; position++) {
		struct instance_record *instance = &record.instances[position];
		if (instance->phase != PHASE_NONE) {
			result = resolve(supervisor, settings, &instance->fingerprint,
			                 &saved.instances[position], error);
		}
	}
	if (result == 0 && record.pending != 0) {
		result = resolve(supervisor, settings, &record.pending, &saved.pending, error);
	}
	saved.previous = resolve_exactly(settings, &record.previous);
	saved.rejected = resolve_exactly(settings, &record.rejected);
	if (result == 0 && memcmp(&record, found->record, sizeof(record)) != 0) {
		table_write(&supervisor->saved.rows, found->record, &record, sizeof(record));
	}
	struct slot *slot = nullptr;
	if (result == 0 && (result = core_restore(&supervisor->core, &saved, &slot)) < 0) {
		return result == -ENOMEM ? error_no_memory(error) : damaged(error);
	}
	if (result == 0) {
		slot->host_row = found->row;
		supervisor->slots[found->row] = slot;
		supervisor->slot_count++;
	}
	return result;
}

static int restore_slots(struct supervisor *supervisor, struct saved_settings *settings,
                         struct error *error) {
	size_t rows = supervisor->saved.rows.row_count;
	struct found_row *found = calloc(rows + 1, sizeof(*found));
	if (found == nullptr) {
		return error_no_memory(error);
	}
	int result = rows_reserve(supervisor, rows, error);
	size_t count = 0;
	for (uint32_t row = 0; result == 0 && row < rows; row++) {
		struct slot_record *record = &saved_row(&supervisor->saved, row)->slot;
		struct saved_setting *entry = settings_find(settings, record->fingerprint);
		if (entry != nullptr && slot_record_valid(record)) {
			found[count++] = (struct found_row){record, entry->latest, row};
		} else if (record->fingerprint != 0) {
			result = damaged(error);
		}
	}
	qsort(found, count, sizeof(*found), compare_rows);
	for (size_t i = 0; result == 0 && i < count; i++) {
		result = restore_slot(supervisor, settings, &found[i], error);
	}
	free(found);
	return result;
}

static int watch_members(struct run *run, struct error *error) {
	struct supervisor *supervisor = supervisor_of(run->instance);
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const struct process_id *id = &run->record->processes[role];
		if (id->pid > 0 &&
		    ((role != ROLE_FIRST && run_add_extras(run) < 0) ||
		     child_adopt(run_child(run, role), supervisor->loop, id) == -ENOMEM)) {
			return error_no_memory(error);
		}
	}
	/* Unless we are its parent still, as after reexec, its orphans go elsewhere. */
	const struct child *main = run_main(run);
	run->adopted |= !supervisor->init && (!supervisor->handover.happened || main == nullptr ||
	                                      main->non_child != nullptr);
	return 0;
}

static int regain_channels(struct run *run, pid_t pid, struct error *error) {
	struct run_record *record = run->record;
	if ((record->notify.fd != 0 || record->ready.fd != 0) && run_add_extras(run) < 0) {
		return error_no_memory(error);
	}
	if (record->ready.fd != 0 && !fdstore_claim(&record->ready)) {
		fdstore_regain_pipe(&record->ready, pid,
		                    supervisor_of(run->instance)->saved.folder);
	}
	if (record->notify.fd != 0 && !fdstore_claim(&record->notify)) {
		record->notify = (struct stored_fd){0};
		if (notify_open(run, error) < 0) {
			log_about(run, "%s", error->text);
		}
	}
	notify_listen(run);
	return 0;
}

static void report_fate(struct run *run) {
	struct instance *instance = run->instance;
	bool launcher = instance->config->type == TYPE_FORKING &&
	                run->record->processes[ROLE_NAMED].pid == 0;
	notify_drain(run);
	if (run_main(run) != nullptr) {
		if (!launcher) {
			core_started(instance, run_main(run)->pid);
		}
	} else if (!forking_exit_is_handover(run, launcher ? ROLE_FIRST : ROLE_NAMED,
	                                     WAIT_STATUS_UNKNOWN)) {
		core_started(instance, 0);
		run_main_exited(run, WAIT_STATUS_UNKNOWN);
	}
}

static int take_over(struct instance *instance, struct error *error) {
	struct supervisor *supervisor = supervisor_of(instance);
	int result = run_create(instance, error);
	struct run *run = instance->host;
	if (result < 0 || run->record->processes[ROLE_FIRST].pid == 0) {
		return result;
	}
	if ((result = watch_members(run, error)) < 0) {
		return result;
	}
	pid_t pid = run_main(run) != nullptr ? run_main(run)->pid : 0;
	struct capture_spec spec = capture_spec_of(instance);
	bool mute = capture_resume(&run->capture, supervisor->logger, &spec, pid, error) < 0;
	if (pid > 0 && !service_can_launch(instance->config)) {
		command_recall_environment(run, pid);
	}
	handoff_recover(run);
	cgroup_adopt(run);
	if ((result = regain_channels(run, pid, error)) < 0) {
		return result;
	}
	report_fate(run);
	host_cancel(instance); /* a probe whose answer no one awaits */
	bool deaf = instance->config->listen_count > 0 &&
	            listeners_lost(supervisor->listeners, spec.instance_id);
	if (pid > 0 && (deaf || mute) && !fdstore_has_room()) {
		log_about(run,
		          "there is no descriptor for its %s, or for a replacement, so it is left "
		          "running; raise `ulimit -Hn` and restart it",
		          deaf ? "listeners" : "output");
	} else if (pid > 0 && (deaf || mute)) {
		log_about(run, "its %s lost with the keeper",
		          deaf ? "listeners were" : "output was");
		core_stranded(instance);
	}
	return 0;
}

static int take_over_all(struct supervisor *supervisor, struct error *error) {
	size_t alive = 0;
	for (uint32_t instance_id = 0; instance_id < 2 * supervisor->saved.rows.row_count;
	     instance_id++) {
		struct instance *instance = instance_at(supervisor, instance_id);
		struct run_record *record =
			&saved_row(&supervisor->saved, instance_id / 2)->runs[instance_id % 2];
		/* The descriptors of an instance that has ended, or made no process, stay
		 * unclaimed. */
		if (record->marker != 0 &&
		    (instance == nullptr || record->processes[ROLE_FIRST].pid == 0)) {
			*record = (struct run_record){0};
		}
		if (record->marker == 0) {
			listen_drop_lost(supervisor, instance_id);
		}
		int result = instance != nullptr ? take_over(instance, error) : 0;
		if (result < 0) {
			return result;
		}
		alive += instance != nullptr && run_main(instance->host) != nullptr;
	}
	log_supervisor(supervisor, LOG_INFO, "took over %zu running instance%s %s", alive,
	               alive == 1 ? "" : "s",
	               supervisor->handover.happened ? "across reexec"
	                                             : "from a supervisor that died");
	return 0;
}

static bool has_listeners(void *data, uint32_t instance_id) {
	const struct supervisor *supervisor = data;
	const struct slot *slot = instance_id / 2 < supervisor->slot_capacity
	                                  ? supervisor->slots[instance_id / 2]
	                                  : nullptr;
	return slot != nullptr &&
	       slot->record->instances[instance_id % 2].listen_state != LISTEN_CLOSED;
}

int recover(struct supervisor *supervisor, struct saved_settings *settings, struct error *error) {
	struct saved *saved = &supervisor->saved;
	if (!fdstore_claim(&saved->head->settings)) {
		saved->head->settings = (struct stored_fd){};
	}
	int result = settings_read(settings, saved->folder, saved->head->settings.fd, error);
	if (result == 0) {
		result = restore_slots(supervisor, settings, error);
	}
	if (result < 0) {
		return saved_unusable(saved, result, error);
	}
	core_restore_record(&supervisor->core, &saved->head->core);
	if (supervisor->core.start_anew && supervisor->options.task == SUPERVISOR_RUN) {
		log_supervisor(supervisor, LOG_INFO,
		               "finishing an interrupted shutdown, and then starting afresh");
	}
	if ((result = take_over_all(supervisor, error)) < 0) {
		return result;
	}
	logger_resume_closed(supervisor->logger, find_settings, settings);
	listeners_prune(supervisor->listeners, has_listeners, supervisor);
	listeners_commit(supervisor->listeners);
	return 0;
}
