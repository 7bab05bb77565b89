/* A service unit, with its drop-ins and its socket unit: how it starts, restarts and stops. */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "import/formats.h"
#include "import/quote.h"
#include "import/systemd-unit.h"

/* systemd's defaults. */
constexpr usec_t TIMEOUT_US = 90 * USEC_PER_SEC;
constexpr usec_t RESTART_US = 100 * USEC_PER_MS;
constexpr usec_t START_INTERVAL_US = 10 * USEC_PER_SEC;
constexpr int START_BURST = 5;
/* Every stop has a deadline. This one stands for "infinity". */
#define LONGEST_GRACE "24h"

/* By how they start. */
static const char *const sandbox_keys[] = {
	"Protect",
	"Private",
	"Restrict",
	"SystemCall",
	"ReadOnly",
	"ReadWrite",
	"Inaccessible",
	"Device",
	"IPAddress",
	"IPIngress",
	"IPEgress",
	"SocketBind",
	"Bind",
	"Root",
	"TemporaryFileSystem",
	"ProcSubset",
	"LockPersonality",
	"MemoryDenyWriteExecute",
	"NoExecPaths",
	"ExecPaths",
	"Mount",
	"RemoveIPC",
	"KeyringMode",
	"NetworkNamespacePath",
	"IPCNamespacePath",
};
#define PRIVILEGE_KEYS                                                                             \
	"CapabilityBoundingSet AmbientCapabilities Capabilities NoNewPrivileges SecureBits "       \
	"SupplementaryGroups PAMName SELinuxContext AppArmorProfile SmackProcessLabel"

static const char *duration(struct unit *unit, usec_t span) {
	return job_printf(unit->job, "%s", format_duration(span).text);
}

/* Of two keys for one setting, the later counts. */
static struct item *later(struct item *a, struct item *b) {
	return a == nullptr || (b != nullptr && b->order > a->order) ? b : a;
}

static usec_t take_timeout(struct unit *unit, const char *key, usec_t usual, struct item **item) {
	*item = later(unit_take(unit, key), unit_take(unit, "TimeoutSec"));
	usec_t span = unit_time(unit, *item, usual);
	return span == 0 ? USEC_NEVER : span;
}

static void import_type(struct unit *unit, struct item *item, const char *type) {
	struct block *block = unit->block;
	struct item *pid_file = unit_take(unit, "PIDFile");
	bool notifies = is_one_of(type, "notify notify-reload"),
	     forks = strcmp(type, "forking") == 0;
	if (notifies) {
		block_set(block, item, "ready", "notify");
		unit_take(unit, "NotifyAccess");
	} else if (forks || unit->oneshot) {
		block_set(block, item, "type", type);
	} else if (!is_one_of(type, "simple exec idle oneshot")) {
		block_note(block, item, "no equivalent; it counts as ready once it has started");
	}
	if (forks && pid_file != nullptr) {
		const char *path = unit_expand(unit, pid_file, pid_file->value);
		path = path[0] == '/' || path[0] == MARK_VARIABLE
		               ? path
		               : job_printf(unit->job, "/run/%s", path);
		block_set(block, pid_file, "pid_file", quote_value(unit->job, path));
	} else if (pid_file != nullptr) {
		block_note(block, pid_file, "not needed, as the service does not fork");
	}

	usec_t span = take_timeout(unit, "TimeoutStartSec", unit->oneshot ? USEC_NEVER : TIMEOUT_US,
	                           &item);
	if ((notifies || forks || unit->oneshot) && span != USEC_NEVER) {
		block_set(block, item, "ready_timeout", duration(unit, span));
	}
	item = unit_take(unit, "WatchdogSec");
	span = unit_time(unit, item, 0);
	if (span != 0 && span != USEC_NEVER) {
		block_set(block, item, "watchdog", duration(unit, span));
	}
}

/* systemd gives up after a burst of starts within an interval, which a long delay never fills. */
static void import_start_limit(struct unit *unit, usec_t delay) {
	struct section *head = unit_section(unit, "[Unit]");
	struct item *interval = later(later(section_take(head, "StartLimitIntervalSec"),
	                                    section_take(head, "StartLimitInterval")),
	                              unit_take(unit, "StartLimitInterval"));
	struct item *burst =
		later(section_take(head, "StartLimitBurst"), unit_take(unit, "StartLimitBurst"));
	int64_t count = START_BURST;
	struct error why;
	if (burst != nullptr && parse_number(burst->value, 0, UINT16_MAX, &count, &why) < 0) {
		block_note(unit->block, burst, "out of range, so there is no limit");
		return;
	}
	usec_t span = unit_time(unit, interval, START_INTERVAL_US);
	if (count > 0 && delay < span / count) {
		block_set(unit->block, burst, "restart_limit",
		          job_printf(unit->job, "%" PRId64, count));
	}
}

static void import_restart(struct unit *unit) {
	struct block *block = unit->block;
	struct item *item = unit_take(unit, "Restart");
	const char *policy = item != nullptr ? item->value : "no";
	if (is_one_of(policy, "on-abnormal on-abort on-watchdog")) {
		block_note(block, item, "it now restarts after any failure");
		policy = "on-failure";
	} else if (strcmp(policy, "on-success") == 0) {
		block_note(block, item, "it now restarts after a failure too");
		policy = "always";
	} else if (!is_one_of(policy, "no always on-failure")) {
		block_note(block, item, "not a policy; systemd ignores it too");
	}
	if (!is_one_of(policy, unit->failure_ignored ? "always" : "always on-failure")) {
		policy = "never";
	}
	block_set_unless(block, item, "restart", policy, unit->oneshot ? "never" : "always");

	item = unit_take(unit, "RestartSec");
	struct item *longest = unit_take(unit, "RestartSteps") != nullptr
	                               ? unit_take(unit, "RestartMaxDelaySec")
	                               : nullptr;
	if (strcmp(policy, "never") == 0) {
		return;
	}
	usec_t delay = usec_min(unit_time(unit, item, RESTART_US), DURATION_MAX);
	usec_t max_delay = usec_min(unit_time(unit, longest, delay), DURATION_MAX);
	if (item != nullptr && delay > 0) {
		block_set_unless(block, item, "restart_delay", duration(unit, delay), "100ms");
		block_set_unless(block, later(item, longest), "restart_max_delay",
		                 duration(unit, max_delay > delay ? max_delay : delay), "30s");
	}
	import_start_limit(unit, delay);
}

static void import_success_codes(struct unit *unit) {
	struct buf codes = {0};
	struct item *first = section_next(unit->service, "SuccessExitStatus", nullptr);
	for (struct item *item = first; item != nullptr;
	     item = section_next(unit->service, "SuccessExitStatus", item)) {
		const char *rest = item->value;
		bool named = false;
		for (const char *word; (word = unit_word(unit, item, &rest)) != nullptr;) {
			int64_t code;
			struct error why;
			if (parse_number(word, 0, UINT8_MAX, &code, &why) < 0) {
				named = true;
			} else if (code != 0) {
				buf_printf(&codes, " %" PRId64, code);
			}
		}
		if (named) {
			block_note(unit->block, item, "only the numbers are kept");
		}
	}
	block_set_unless(unit->block, first, "success_codes",
	                 job_printf(unit->job, "0%s", job_keep(unit->job, &codes)), "0");
}

static void import_stop(struct unit *unit) {
	struct block *block = unit->block;
	struct item *item = unit_take(unit, "KillSignal");
	int signal;
	struct error why;
	if (item != nullptr && parse_signal(item->value, &signal, &why) < 0) {
		block_note(block, item, "left out: %s", why.text);
	} else if (item != nullptr) {
		block_set_unless(block, item, "stop_signal",
		                 job_printf(unit->job, "%s", format_signal(signal).text), "TERM");
	}
	usec_t grace = take_timeout(unit, "TimeoutStopSec", TIMEOUT_US, &item);
	if (grace == USEC_NEVER) {
		block_note(block, item,
		           "every stop has a deadline; " LONGEST_GRACE " stands in for none");
	}
	block_set_unless(block, item, "grace",
	                 grace == USEC_NEVER ? LONGEST_GRACE : duration(unit, grace), "10s");
	item = unit_take(unit, "KillMode");
	if (item != nullptr && !is_one_of(item->value, "mixed control-group")) {
		block_note(block, item, "a stop now ends every process that the service started");
	}
}

static void import_user(struct unit *unit) {
	unit->user = unit_take(unit, "User");
	unit->group = unit_take(unit, "Group");
	if (!unit_take_bool(unit, "DynamicUser")) {
		return;
	}
	struct item *dynamic = unit_take(unit, "DynamicUser");
	block_note(unit->block, dynamic,
	           PRIVILEGE_LOST "no user is made and no sandbox is set up; %s",
	           unit->user != nullptr ? "the user must exist" : "it runs as nobody");
	if (unit->user == nullptr &&
	    (unit->user = job_alloc(unit->job, sizeof(*dynamic))) != nullptr) {
		*unit->user = *dynamic;
		unit->user->value = "nobody";
	}
}

static void import_socket(struct unit *unit, struct section *socket) {
	struct item *accept = section_take(socket, "Accept");
	if (accept != nullptr && is_one_of(accept->value, "yes true on 1")) {
		accept->used = false;
		return;
	}
	for (struct item *item = nullptr;
	     (item = section_next(socket, "ListenStream", item)) != nullptr;) {
		const char *address = unit_expand(unit, item, item->value);
		bool port = address[strspn(address, "0123456789")] == '\0';
		block_set(unit->block, item, "listen",
		          quote_value(unit->job,
		                      job_printf(unit->job, "%s%s", port ? ":" : "", address)));
	}
}

static const char *why_not(const struct item *item) {
	const char *key = item->key;
	for (size_t i = 0; i < COUNT_OF(sandbox_keys); i++) {
		if (after_prefix(key, sandbox_keys[i]) != nullptr && strcmp(key, "BindsTo") != 0) {
			return "lost sandbox setting: the service runs without it";
		}
	}
	if (is_one_of(key, PRIVILEGE_KEYS)) {
		return PRIVILEGE_LOST "the service has what its user has, no more and no less";
	}
	if (is_one_of(key, "Requires Requisite Wants BindsTo After") &&
	    strstr(item->value, ".socket")) {
		return "other units are not imported; a socket is `listen`";
	}
	if (is_one_of(key, "Requires Requisite Wants BindsTo After Before")) {
		return "other units are not imported; between services, use `needs` or `after`";
	}
	if (strcmp(key, "ExecReload") == 0) {
		return "no equivalent; use `lastcall signal` or `lastcall upgrade`";
	}
	return "no equivalent";
}

static void note_the_rest(struct unit *unit, struct section *section) {
	list_for_each (link, &section->items) {
		struct item *item = item_of(link);
		/* Being wanted is `autostart`, which is the default. */
		if (item->used || is_one_of(item->key, "WantedBy RequiredBy")) {
			continue;
		}
		if (is_one_of(item->key, "Description Documentation")) {
			block_comment(&unit->outline->top, item,
			              job_printf(unit->job, "# %s\n", item->value));
		} else {
			block_note(unit->block, item, "%s", why_not(item));
		}
	}
}

static void read_beside(struct unit *unit, const char *stem, const char *pattern) {
	struct buf whole = {0};
	buf_add_escaped(&whole, stem, "*?[\\");
	buf_add_text(&whole, pattern);
	[[gnu::cleanup(strv_finish)]] struct strv paths = {0};
	job_glob(unit->job, unit->job->folder, job_keep(unit->job, &whole), &paths);
	for (size_t i = 0; i < paths.count; i++) {
		const char *path = job_printf(unit->job, "%s", paths.items[i]);
		unit_read(unit, path, job_read(unit->job, path));
	}
}

/* Returns the name for the service. */
static const char *read_files(struct unit *unit, char *text) {
	struct job *job = unit->job;
	const char *file = basename(job->path), *suffix = strstr(file, ".service");
	const char *stem = job_copy(
		job, file, suffix != nullptr ? (size_t)(suffix - file) : strcspn(file, "."));
	const char *at = strchr(stem, '@');
	bool template = at != nullptr && at[1] == '\0';
	unit->prefix = job_copy(job, stem, strcspn(stem, "@"));
	unit->instance = template ? VARIABLE("INSTANCE") : at != nullptr ? at + 1 : "";
	unit->name = template ? job_printf(job, "%s%s", stem, unit->instance) : stem;
	unit_read(unit, job->path, text);
	if (at != nullptr && !template) {
		read_beside(unit, unit->prefix, "@.service.d/*.conf");
	}
	read_beside(unit, stem, ".service.d/*.conf");
	if (unit_section(unit, "[Service]") != nullptr) {
		read_beside(unit, stem, ".socket");
	}
	return template ? unit->prefix : stem;
}

static void import_unit(struct unit *unit) {
	if (has_variable(unit->instance)) {
		block_note(
			unit->block, unit->service->header,
			"this is a template, and %%i is now $INSTANCE: set it, or write its value");
	}
	struct item *type = unit_take(unit, "Type");
	unit->oneshot = type != nullptr && strcmp(type->value, "oneshot") == 0;
	import_user(unit);
	unit_read_environment(unit);
	unit_import_folders(unit);
	unit_import_commands(unit);
	import_type(unit, type, type != nullptr ? type->value : "simple");
	import_restart(unit);
	import_success_codes(unit);
	import_stop(unit);
	import_socket(unit, unit_section(unit, "[Socket]"));
	if (unit->needs.length > 0) {
		block_set(unit->block, nullptr, "needs", job_keep(unit->job, &unit->needs));
	}
	list_for_each (link, &unit->sections) {
		note_the_rest(unit, section_of(link));
	}
}

void import_systemd(struct outline *outline, char *text) {
	struct unit unit = {.job = outline->job, .outline = outline};
	list_init(&unit.sections);
	const char *name = read_files(&unit, text);
	unit.service = unit_section(&unit, "[Service]");
	if (unit.service == nullptr) {
		job_fail(unit.job, nullptr, "no [Service] section: import the .service unit");
		return;
	}
	block_comment(&outline->top, section_of(unit.sections.next)->header, "");
	unit.block = outline_service(outline, unit.service->header, name);
	if (unit.block != nullptr) {
		import_unit(&unit);
	}
	strv_finish(&unit.env);
	buf_finish(&unit.env_items);
	buf_finish(&unit.needs);
}
