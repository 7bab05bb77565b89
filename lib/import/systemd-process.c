/* The keys of systemd.exec(5) that have an equivalent: user, folders, environment, limits, log. */
#include <ctype.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "config/draft_parse.h"
#include "config/env.h"
#include "config/envfile.h"
#include "config/value.h"
#include "import/quote.h"
#include "import/systemd-unit.h"

#define LIMIT_NAMES                                                                                \
	"cpu fsize data stack core rss nofile as nproc memlock sigpending msgqueue nice rtprio "   \
	"rttime"

void unit_read_environment(struct unit *unit) {
	unit->has_env_files = section_next(unit->service, "EnvironmentFile", nullptr) != nullptr;
	for (struct item *item = nullptr;
	     (item = section_next(unit->service, "Environment", item)) != nullptr;) {
		const char *rest = item->value;
		for (const char *word; (word = unit_word(unit, item, &rest)) != nullptr;) {
			size_t length = env_name_length(word);
			if (length == 0 || word[length] != '=') {
				block_note(
					unit->block, item,
					"a word that is not NAME=value is left out, as by systemd");
				continue;
			}
			pairs_add(unit->job, &unit->env, job_copy(unit->job, word, length),
			          unit_expand(unit, item, word + length + 1));
			buf_add(&unit->env_items, (const void *)&item, sizeof(struct item *));
		}
	}
	if (unit->env_items.failed) {
		job_fail(unit->job, nullptr, "out of memory");
	}
}

static void import_environment(struct unit *unit, struct block *block) {
	struct item **items = (void *)unit->env_items.data;
	for (size_t i = 0; i < unit->env.list.count && unit->job->status == 0; i += 2) {
		block_set(
			block, items[i / 2], "env",
			quote_env(unit->job, unit->env.list.items[i], unit->env.list.items[i + 1]));
	}
	for (struct item *item = nullptr;
	     (item = section_next(unit->service, "EnvironmentFile", item)) != nullptr;) {
		bool optional = item->value[0] == '-';
		const char *file =
			job_printf(unit->job, "%s" ENVFILE_SYSTEMD "%s", optional ? "-" : "",
		                   unit_expand(unit, item, item->value + optional));
		block_set(block, item, "env_file", quote_value(unit->job, file));
		if (strpbrk(item->value, "*?[") != nullptr) {
			block_note(block, item, "patterns are not expanded: name each file");
		}
	}
}

static void import_text(struct unit *unit, struct block *block, struct item *item,
                        const char *key) {
	if (item != nullptr) {
		block_set(block, item, key,
		          quote_value(unit->job, unit_expand(unit, item, item->value)));
	}
}

static void import_number(struct unit *unit, struct block *block, const char *from, const char *key,
                          int64_t min, int64_t max) {
	struct item *item = unit_take(unit, from);
	int64_t number;
	struct error why;
	if (item != nullptr && parse_number(item->value, min, max, &number, &why) == 0) {
		block_set(block, item, key, job_printf(unit->job, "%" PRId64, number));
	} else if (item != nullptr) {
		block_note(block, item, "out of range; systemd ignores it too");
	}
}

static void import_directory(struct unit *unit, struct block *block) {
	struct item *item = unit_take(unit, "WorkingDirectory");
	const char *path = item != nullptr ? unit_expand(unit, item, item->value) : "/";
	if (path[0] == '-') {
		block_note(block, item, "the folder must now exist");
		path++;
	}
	if (strcmp(path, "~") == 0 && unit->user == nullptr) {
		path = VARIABLE("HOME");
	} else if (strcmp(path, "~") == 0) {
		const struct passwd *account = getpwnam(unit->user->value);
		path = account != nullptr ? account->pw_dir
		                          : job_printf(unit->job, "/home/%s", unit->user->value);
		block_note(block, item, "taken to be %s", path);
	}
	block_set(block, item, "directory", quote_value(unit->job, path[0] != '\0' ? path : "/"));
}

/* One side of SOFT:HARD as a plain number, or nullptr. */
static const char *limit_value(struct job *job, const char *name, const char *text) {
	if (strcmp(text, "infinity") == 0) {
		return "unlimited";
	}
	usec_t span, step = strcmp(name, "cpu") == 0 ? USEC_PER_SEC : 1;
	if (is_one_of(name, "cpu rttime")) {
		return text[0] == '\0' || !parse_time_span(text, step, &span) ? nullptr
		       : span == USEC_NEVER ? "unlimited"
		                            : job_printf(job, "%" PRId64, (span + step - 1) / step);
	}
	int64_t level;
	uint64_t number;
	struct error why;
	if (strcmp(name, "nice") == 0 && (text[0] == '+' || text[0] == '-')) {
		return parse_number(text, -20, 19, &level, &why) == 0
		               ? job_printf(job, "%" PRId64, 20 - level)
		               : nullptr;
	}
	return parse_size(text, &number, &why) == 0 ? job_printf(job, "%" PRIu64, number) : nullptr;
}

static void import_limits(struct unit *unit, struct block *block) {
	struct job *job = unit->job;
	[[gnu::cleanup(strv_finish)]] struct strv names = {0};
	job_split(job, LIMIT_NAMES, " ", &names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		char key[sizeof("LimitSIGPENDING")] = "Limit";
		for (size_t j = 0; name[j] != '\0'; j++) {
			key[strlen("Limit") + j] = (char)toupper((unsigned char)name[j]);
		}
		struct item *item = unit_take(unit, key);
		if (item == nullptr) {
			continue;
		}
		const char *colon = strchrnul(item->value, ':');
		const char *soft = limit_value(
			job, name, job_copy(job, item->value, (size_t)(colon - item->value)));
		const char *hard = *colon != '\0' ? limit_value(job, name, colon + 1) : "";
		if (soft == nullptr || hard == nullptr) {
			block_note(block, item, "left out: not a limit that lastcall can read");
		} else {
			block_set(block, item, "limit",
			          job_printf(job, "%s %s%s%s", name, soft,
			                     *colon != '\0' ? ":" : "", hard));
		}
	}
}

/* A key of systemd.resource-control(5) whose value lastcall spells the same way. */
static void import_resource(struct unit *unit, struct block *block, struct item *item,
                            enum key_id id) {
	if (item == nullptr || strcmp(item->value, "infinity") == 0) {
		return;
	}
	[[gnu::cleanup(draft_finish)]] struct draft draft;
	draft_init(&draft);
	draft_begin(&draft, "");
	struct error why;
	if (draft_set(&draft, &config_keys[id], item->value, &why) == 0) {
		block_set(block, item, config_keys[id].name, item->value);
	} else if (block == unit->block) {
		block_note(block, item, "left out: %s", why.text);
	}
}

static void import_resources(struct unit *unit, struct block *block) {
	struct item *older = unit_take(unit, "MemoryLimit"), *memory = unit_take(unit, "MemoryMax");
	import_resource(unit, block, memory != nullptr ? memory : older, KEY_MEMORY_MAX);
	import_resource(unit, block, unit_take(unit, "CPUQuota"), KEY_CPU_MAX);
	import_resource(unit, block, unit_take(unit, "TasksMax"), KEY_TASKS_MAX);
}

static void import_privileges(struct unit *unit, struct block *block) {
	struct item *no_new = unit_take(unit, "NoNewPrivileges");
	bool gains_nothing = unit_take_bool(unit, "NoNewPrivileges");
	if (gains_nothing) {
		block_set(block, no_new, "no_new_privileges", "yes");
	}
	const struct key *key = &config_keys[KEY_CAPABILITIES];
	struct item *first = section_next(unit->service, "AmbientCapabilities", nullptr);
	uint64_t all = 0;
	for (struct item *item = first; item != nullptr;
	     item = section_next(unit->service, "AmbientCapabilities", item)) {
		uint64_t some = 0;
		struct error why;
		if (mask_parse(key, item->value, &some, &why) < 0) {
			block_note(block, item, PRIVILEGE_LOST "%s", why.text);
		}
		all |= some;
	}
	/* Root has them all anyway. */
	bool is_root = unit->user == nullptr || is_one_of(unit->user->value, "root 0");
	if (all != 0 && !is_root) {
		struct buf names = {};
		mask_format(key, all, &names);
		block_set(block, first, key->name, job_keep(unit->job, &names));
	}
	/* The bounding set limits only what a process may still gain. */
	if (gains_nothing && !is_root) {
		section_take(unit->service, "CapabilityBoundingSet");
	}
}

/* The value for `log`. The console stands in for the journal. */
static const char *log_target(struct unit *unit, struct block *block, struct item *item) {
	const char *colon = strchr(item->value, ':');
	const char *kind = job_copy(unit->job, item->value, strcspn(item->value, ":+"));
	if (colon != nullptr && is_one_of(kind, "file append truncate")) {
		if (strcmp(kind, "append") != 0) {
			block_note(block, item, "the file is now appended to");
		}
		return quote_value(unit->job, unit_expand(unit, item, colon + 1));
	}
	if (is_one_of(kind, "null inherit")) {
		return "none";
	}
	if (!is_one_of(kind, "journal syslog kmsg")) {
		block_note(block, item, "no equivalent; the output goes to the console");
	}
	return "console";
}

static void import_log(struct unit *unit, struct block *block) {
	struct item *out = unit_take(unit, "StandardOutput"),
		    *err = unit_take(unit, "StandardError");
	const char *log = out != nullptr ? log_target(unit, block, out) : "console";
	const char *log_stderr = err != nullptr && strcmp(err->value, "inherit") != 0
	                                 ? log_target(unit, block, err)
	                                 : log;
	block_set_unless(block, out, "log", log, "console");
	if (strcmp(log, log_stderr) != 0) {
		block_set(block, err, "log_stderr", log_stderr);
	}
	if (!is_one_of(log, "console none") || !is_one_of(log_stderr, "console none")) {
		block_set(block, out, "log_format", "plain");
		block_set(block, out, "log_max_size", "0");
		block_set(block, out, "log_mode", "644");
	}
}

void unit_import_process(struct unit *unit, struct block *block, bool privileged) {
	if (!privileged) {
		import_text(unit, block, unit->user, "user");
		import_text(unit, block, unit->group, "group");
		import_privileges(unit, block);
	}
	import_directory(unit, block);
	struct item *umask = unit_take(unit, "UMask");
	block_set(block, umask, "umask",
	          umask != nullptr ? quote_value(unit->job, umask->value) : "022");
	struct item *pipe = unit_take(unit, "IgnoreSIGPIPE");
	block_set_unless(block, pipe, "ignore_signals",
	                 pipe == nullptr || unit_take_bool(unit, "IgnoreSIGPIPE") ? "PIPE" : "none",
	                 "none");
	import_number(unit, block, "Nice", "nice", -20, 19);
	import_number(unit, block, "OOMScoreAdjust", "oom_score_adj", -1000, 1000);
	import_environment(unit, block);
	import_limits(unit, block);
	import_resources(unit, block);
	import_log(unit, block);
}
