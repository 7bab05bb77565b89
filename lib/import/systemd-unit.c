/* A service unit, with its drop-ins and its socket or timer unit. */
#include <ctype.h>
#include <string.h>

#include "base/units.h"
#include "import/formats.h"
#include "import/quote.h"
#include "import/systemd-timer.h"
#include "import/systemd-unit.h"

#define DIFFERENCES                                                                                \
	"passes on its own environment, $PATH included, and its own resource limits\n"             \
	"sends to the console what went to the journal\n"                                          \
	"doubles the delay between restarts, and counts failed runs under 10s toward "             \
	"`restart_limit`\n"                                                                        \
	"keeps a service running when the kernel kills one of its children for memory"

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
	"CapabilityBoundingSet Capabilities SecureBits "                                           \
	"SupplementaryGroups PAMName SELinuxContext AppArmorProfile SmackProcessLabel"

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

static bool is_sandbox_key(const char *key) {
	for (size_t i = 0; i < COUNT_OF(sandbox_keys); i++) {
		if (after_prefix(key, sandbox_keys[i]) != nullptr) {
			return !is_one_of(key, "BindsTo BindIPv6Only BindToDevice");
		}
	}
	return false;
}

/* Whether the item only says what holds anyway. */
static bool changes_nothing(const struct unit *unit, const struct item *item) {
	const char *key = item->key, *value = item->value;
	bool on = false;
	struct error why;
	if (is_one_of(key, "Requires Wants After") && unit->has_socket) {
		return strcmp(value, job_printf(unit->job, "%s.socket", unit->name)) == 0;
	}
	if (strcmp(key, "StandardInput") == 0) {
		return strcmp(value, "null") == 0;
	}
	if (parse_bool(value, &on, &why) < 0 || isdigit((unsigned char)value[0])) {
		return false;
	}
	return on ? is_one_of(key, "SendSIGKILL GuessMainPID DefaultDependencies")
	          : is_sandbox_key(key) ||
	                       is_one_of(key, "SendSIGHUP Delegate Accept DefaultDependencies");
}

static const char *why_not(const struct item *item) {
	const char *key = item->key;
	if (is_sandbox_key(key)) {
		return "lost sandbox setting: the service runs without it";
	}
	if (is_one_of(key, PRIVILEGE_KEYS)) {
		return PRIVILEGE_LOST "the service runs without it";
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
	if (strcmp(key, "RuntimeMaxSec") == 0) {
		return "no equivalent; `recycle_age` replaces a service of that age";
	}
	if (is_one_of(key, "OnFailure ExecStopPost")) {
		return "no equivalent; `on_failure` runs a command after a failure";
	}
	return "no equivalent";
}

static void note_unused(struct unit *unit, struct section *section) {
	list_for_each (link, &section->items) {
		struct item *item = item_of(link);
		/* Being wanted is `autostart`, which is the default. */
		if (item->used || is_one_of(item->key, "WantedBy RequiredBy") ||
		    changes_nothing(unit, item)) {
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
	const char *file = basename(job->path);
	bool is_timer = has_suffix(file, ".timer");
	const char *suffix = is_timer ? strrchr(file, '.') : strstr(file, ".service");
	const char *stem = job_copy(
		job, file, suffix != nullptr ? (size_t)(suffix - file) : strcspn(file, "."));
	const char *at = strchr(stem, '@');
	bool template = at != nullptr && at[1] == '\0';
	unit->prefix = job_copy(job, stem, strcspn(stem, "@"));
	unit->instance = template ? VARIABLE("INSTANCE") : at != nullptr ? at + 1 : "";
	unit->name = template ? job_printf(job, "%s%s", stem, unit->instance) : stem;
	if (is_timer) {
		read_beside(unit, stem, ".service");
	}
	unit_read(unit, job->path, text);
	if (at != nullptr && !template) {
		read_beside(unit, unit->prefix, "@.service.d/*.conf");
	}
	read_beside(unit, stem, ".service.d/*.conf");
	if (unit_section(unit, "[Service]") != nullptr) {
		read_beside(unit, stem, ".socket");
	}
	if (unit_section(unit, "[Service]") != nullptr && !is_timer) {
		read_beside(unit, stem, ".timer");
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
	unit->scheduled = unit_import_timer(unit);
	unit->oneshot = unit->scheduled || (type != nullptr && strcmp(type->value, "oneshot") == 0);
	import_user(unit);
	unit_read_environment(unit);
	unit_import_folders(unit);
	unit_import_socket(unit);
	unit_import_commands(unit);
	unit_import_lifecycle(unit);
	if (unit->needs.length > 0) {
		block_set(unit->block, nullptr, "needs", job_keep(unit->job, &unit->needs));
	}
	list_for_each (link, &unit->sections) {
		note_unused(unit, section_of(link));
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
		outline_remark(outline, "systemd", DIFFERENCES);
	}
	pairs_finish(&unit.env);
	buf_finish(&unit.env_items);
	buf_finish(&unit.needs);
}
