/*
 * How one service's keys must fit together. A key from [defaults] that makes no sense for this
 * service is dropped; the same key in its own section is a mistake.
 */
#include <signal.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "config/loader.h"
#include "config/schedule_zone.h"

static bool is_own(const struct build *build, enum key_id key) {
	return build->entries[key] != nullptr &&
	       section_holds(build->loader, build->section, build->entries[key]);
}

static void refuse(struct build *build, enum key_id key, const char *why) {
	if (is_own(build, key) && service_has(&build->draft->service, key)) {
		entry_fault(build->loader, build->entries[key], "%s", why);
	}
	draft_unset(build->draft, key);
}

static void overlook(struct build *build, enum key_id key, const char *why) {
	if (is_own(build, key) && service_has(&build->draft->service, key)) {
		entry_warn(build->loader, build->entries[key], "it has no effect %s", why);
	}
	draft_unset(build->draft, key);
}

/* Of two keys at odds, the one to point at: the service's own, if only one of them is. */
static struct entry *culprit(const struct build *build, enum key_id first, enum key_id second) {
	bool second_wins = build->entries[first] == nullptr ||
	                   (!is_own(build, first) && is_own(build, second));
	return build->entries[second_wins ? second : first];
}

/* `user = name:group` gives both keys. */
static void split_user(struct build *build, struct service_config *service) {
	const char *colon =
		service->shared->user != nullptr ? strchr(service->shared->user, ':') : nullptr;
	if (colon == nullptr) {
		return;
	}
	if (service->shared->group != nullptr &&
	    is_own(build, KEY_GROUP) == is_own(build, KEY_USER) &&
	    strcmp(service->shared->group, colon + 1) != 0) {
		entry_fault(build->loader, build->entries[KEY_GROUP],
		            "user already names another group; keep one of them");
	} else if (!is_own(build, KEY_GROUP) || service->shared->group == nullptr) {
		build->draft->shared.group = colon + 1;
		key_set_add(&service->keys_given, KEY_GROUP);
		build->entries[KEY_GROUP] = build->entries[KEY_USER];
	}
	struct buf user = {};
	buf_add(&user, service->shared->user, (size_t)(colon - service->shared->user));
	build->draft->shared.user = draft_keep(build->draft, &user);
	build->loader->out_of_memory |= service->shared->user == nullptr;
}

static void check_schedule(struct build *build, struct service_config *service) {
	if (service->shared->schedule == nullptr) {
		overlook(build, KEY_TIMEZONE, "without schedule");
		return;
	}
	struct error error;
	if (service->shared->timezone != nullptr &&
	    timezone_check(service->shared->timezone, &error) < 0) {
		entry_fault(build->loader, build->entries[KEY_TIMEZONE], "%s", error.text);
	}
	if (service->listen_count > 0) {
		refuse(build, KEY_LISTEN, "a job that runs on a schedule cannot serve a socket");
		service->listen_count = 0;
	}
	if (service->type != TYPE_ONESHOT) {
		refuse(build, KEY_TYPE, "a service with a schedule is a oneshot; remove this line");
		service->type = TYPE_ONESHOT;
		key_set_add(&service->keys_given, KEY_TYPE);
	}
	if (service->essential) {
		refuse(build, KEY_ESSENTIAL, "the job's first run would shut everything down");
	}
}

static void check_type(struct build *build, const struct service_config *service) {
	if (service->type == TYPE_ONESHOT) {
		overlook(build, KEY_READY, "on a oneshot, which is done when it exits");
		overlook(build, KEY_HEALTH, "on a oneshot");
		overlook(build, KEY_RECYCLE_MEMORY, "on a oneshot; memory_max limits one");
		overlook(build, KEY_RECYCLE_AGE, "on a oneshot; timeout limits one");
		if (service->restart == RESTART_ALWAYS) {
			refuse(build, KEY_RESTART,
			       "a oneshot that always restarts is never done; write on-failure or "
			       "never");
		}
	} else if (service->shared->timeout_us != USEC_NEVER) {
		refuse(build, KEY_TIMEOUT,
		       "only a oneshot can time out; add type = oneshot, or use ready_timeout, "
		       "grace or recycle_age");
	}
	if (service->type != TYPE_FORKING) {
		overlook(build, KEY_PID_FILE, "without type = forking");
	} else if (service->shared->pid_file != nullptr && service->instances > 1) {
		entry_fault(build->loader, culprit(build, KEY_PID_FILE, KEY_INSTANCES),
		            "%u instances cannot share one pid_file", service->instances);
	}
}

static bool uses_listener(const struct check *check) {
	return check->kind == CHECK_ACCEPT ||
	       (check->kind == CHECK_HTTP && check->target[0] == '/');
}

static void check_without_listen(struct build *build, const struct service_config *service) {
	static const char advice[] =
		"this probes the service's own listener, and it has no listen; "
		"add one, or probe with tcp ADDRESS or http URL";
	refuse(build, KEY_HANDOFF, "there is no listen to hand over; add listen = HOST:PORT");
	overlook(build, KEY_LISTEN_NONBLOCK, "without listen");
	if (uses_listener(&service->ready)) {
		refuse(build, KEY_READY, advice);
	}
	if (uses_listener(&service->shared->health)) {
		refuse(build, KEY_HEALTH, advice);
	}
	if (service->drain_signal == 0 && !is_own(build, KEY_DRAIN_TIMEOUT)) {
		draft_unset(build->draft, KEY_DRAIN_TIMEOUT);
	}
}

static void check_with_listen(struct build *build, const struct service_config *service) {
	int first_free = FIRST_PASSED_FD + service->listen_count;
	if (service->ready.kind == CHECK_FD &&
	    (service->handoff == HANDOFF_SOCKET || service->handoff == HANDOFF_AUTO) &&
	    service->ready.fd < first_free) {
		entry_fault(build->loader, build->entries[KEY_READY],
		            "descriptor %d carries a socket from listen; use fd %d or higher",
		            service->ready.fd, first_free);
	}
	if (service->instances > SERVICE_LISTENING_INSTANCES_MAX) {
		entry_fault(build->loader, culprit(build, KEY_INSTANCES, KEY_LISTEN),
		            "a service with listen may have at most %d instances",
		            SERVICE_LISTENING_INSTANCES_MAX);
	}
}

/* Keys that only adjust what another key sets up. */
static void check_details(struct build *build, const struct service_config *service) {
	bool has_path = false;
	for (size_t i = 0; i < service->listen_count; i++) {
		has_path |= build->draft->listen[i].any.sa_family == AF_UNIX;
	}
	if (!has_path) {
		overlook(build, KEY_LISTEN_MODE, "without a Unix socket in listen");
		overlook(build, KEY_LISTEN_GROUP, "without a Unix socket in listen");
	}
	if (service->listen_count == 0 || service->handoff == HANDOFF_SOCKET ||
	    service->handoff == HANDOFF_TCP) {
		overlook(build, KEY_TRUSTED_PROXIES,
		         "without listen and a handoff of auto or http");
	}
	if (service->ready.kind != CHECK_HTTP && service->shared->health.kind != CHECK_HTTP) {
		overlook(build, KEY_HEALTH_HEADER, "without an http probe in ready or health");
	}
	if (service->tty &&
	    (service->log.kind == LOG_KIND_INHERIT || service->log.kind == LOG_KIND_NONE)) {
		overlook(build, KEY_TTY, "unless log is console or a file");
	}
	if (service->log.kind != LOG_KIND_FILE && service->log_stderr.kind != LOG_KIND_FILE) {
		overlook(build, KEY_LOG_MODE, "without a log file");
		overlook(build, KEY_LOG_OWNER, "without a log file");
	}
}

/* Values that Linux accepts, and that then do nothing. */
static void check_effects(struct build *build, const struct service_config *service) {
	struct entry *entry;
	for (size_t i = 0; service->limit_count > 0 &&
	                   (entry = loader_entry_for(build->loader, build->section, i)) != nullptr;
	     i++) {
		if (entry->key == KEY_LIMIT && strncasecmp(entry->value, "rss", 3) == 0) {
			entry_warn(build->loader, entry,
			           "Linux does not enforce rss; use memory_max or recycle_memory");
		} else if (entry->key == KEY_LIMIT && strncasecmp(entry->value, "nproc", 5) == 0 &&
		           service->shared->user != nullptr &&
		           (strcmp(service->shared->user, "root") == 0 ||
		            strcmp(service->shared->user, "0") == 0)) {
			entry_warn(build->loader, entry,
			           "Linux does not hold root to nproc; use tasks_max");
		}
	}
	if (service->stop_signal == SIGSTOP || service->stop_signal == SIGCONT) {
		entry_warn(build->loader, build->entries[KEY_STOP_SIGNAL],
		           "this signal ends no process, so each stop waits for the grace and then "
		           "kills");
	}
	const struct service_shared *shared = service->shared;
	if (shared->memory_max > 0 && shared->recycle_memory >= shared->memory_max) {
		entry_warn(build->loader, culprit(build, KEY_RECYCLE_MEMORY, KEY_MEMORY_MAX),
		           "an instance is killed at memory_max before it reaches recycle_memory");
	}
}

static void check_times(struct build *build, const struct service_config *service) {
	bool timed = service->shared->drain_timeout_us != USEC_UNSET;
	usec_t drain_us =
		service->shared->drain_delay_us + (timed ? service->shared->drain_timeout_us : 0);
	if (drain_us > 0 && drain_us >= service->shared->grace_us &&
	    !key_set_has(&build->failed, KEY_GRACE)) {
		bool delay_alone = service->shared->drain_delay_us == drain_us;
		entry_fault(build->loader,
		            culprit(build, delay_alone ? KEY_DRAIN_DELAY : KEY_DRAIN_TIMEOUT,
		                    KEY_GRACE),
		            "%s (%s) would use the whole grace of %.80s (%s), and leave none for "
		            "the hook and the stop signal; raise grace",
		            delay_alone                           ? "drain_delay"
		            : service->shared->drain_delay_us > 0 ? "drain_delay plus drain_timeout"
		                                                  : "drain_timeout",
		            format_duration(drain_us).text, service->name,
		            format_duration(service->shared->grace_us).text);
	}
	if (is_own(build, KEY_RESTART_DELAY) && is_own(build, KEY_RESTART_MAX_DELAY) &&
	    service_has(service, KEY_RESTART_MAX_DELAY) &&
	    service->shared->restart_delay_us > service->shared->restart_max_delay_us) {
		entry_fault(build->loader, build->entries[KEY_RESTART_MAX_DELAY],
		            "it is shorter than restart_delay");
	}
}

/* [defaults] can make everyone need one service, which then does not need itself. */
static void drop_self(struct build *build, enum key_id key) {
	struct buf *list = &build->draft->lists[key];
	const char **names = ARRAY_ITEMS(*list, const char *);
	const char *self = build->section->name;
	size_t kept = 0;
	for (size_t i = 0; i < ARRAY_COUNT(*list, char *); i++) {
		if (strcmp(names[i], self) != 0) {
			names[kept++] = names[i];
		}
	}
	if (kept == ARRAY_COUNT(*list, char *)) {
		return;
	}
	list->length = kept * sizeof(*names);
	struct entry *entry = links_find_mention(build->loader, build->section, key, self);
	if (section_holds(build->loader, build->section, entry)) {
		entry_fault(build->loader, entry, "dependency cycle: %.80s -> %.80s", self, self);
	}
}

void rules_apply(struct build *build) {
	struct service_config *service = &build->draft->service;
	if (build->entries[KEY_COMMAND] == nullptr && service->argv == nullptr) {
		loader_fault(build->loader, build->section->location,
		             "[service %.80s] has no command", service->name);
	}
	split_user(build, service);
	if (!key_set_has(&build->failed, KEY_SCHEDULE)) {
		check_schedule(build, service);
	}
	if (!key_set_has(&build->failed, KEY_TYPE)) {
		check_type(build, service);
	}
	if (service->listen_count > 0) {
		check_with_listen(build, service);
	} else if (!key_set_has(&build->failed, KEY_LISTEN)) {
		check_without_listen(build, service);
	}
	if (build->loader->errors == 0) {
		check_details(build, service);
	}
	check_effects(build, service);
	check_times(build, service);
	drop_self(build, KEY_NEEDS);
	drop_self(build, KEY_AFTER);
}
