/* The folders that systemd makes for a unit. Each kind becomes a oneshot. */
#include <string.h>

#include "import/quote.h"
#include "import/systemd-unit.h"

static const struct {
	const char *key, *variable, *root;
} folder_kinds[] = {
	{"RuntimeDirectory", "RUNTIME_DIRECTORY", "/run"},
	{"StateDirectory", "STATE_DIRECTORY", "/var/lib"},
	{"CacheDirectory", "CACHE_DIRECTORY", "/var/cache"},
	{"LogsDirectory", "LOGS_DIRECTORY", "/var/log"},
	{"ConfigurationDirectory", "CONFIGURATION_DIRECTORY", "/etc"},
};

static void add_option(struct unit *unit, struct strv *words, const char *option,
                       struct item *item) {
	if (item != nullptr) {
		job_add_word(unit->job, words, option);
		job_add_word(unit->job, words, unit_expand(unit, item, item->value));
	}
}

/* Makes one kind of folder with install(1), and tells the service where they are. */
static void import_folder_kind(struct unit *unit, size_t kind, struct item *first) {
	struct job *job = unit->job;
	const char *key = folder_kinds[kind].key, *root = folder_kinds[kind].root;
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	bool owned = strcmp(root, "/etc") != 0;
	const char *command = "install -d";
	if (owned && unit->user != nullptr && unit->group == nullptr) {
		/* The group is the user's own. */
		command = "sh -c 'exec install -d -g \"$(id -g \"$2\")\" \"$@\"' sh";
	}
	if (owned) {
		add_option(unit, &words, "-o", unit->user);
		add_option(unit, &words, "-g", unit->group);
	}
	add_option(unit, &words, "-m", unit_take(unit, job_printf(job, "%sMode", key)));
	struct buf paths = {0};
	for (struct item *item = first; item != nullptr;
	     item = section_next(unit->service, key, item)) {
		const char *rest = item->value;
		for (const char *word; (word = unit_word(unit, item, &rest)) != nullptr;) {
			word = unit_expand(unit, item, job_copy(job, word, strcspn(word, ":")));
			job_add_word(job, &words, job_printf(job, "%s/%s", root, word));
			buf_printf(&paths, "%s%s/%s", paths.length > 0 ? ":" : "", root, word);
		}
	}
	const char *value = job_keep(job, &paths);
	struct block *block =
		unit_add_oneshot(unit, first, job_printf(job, "%s-dir", basename(root)));
	if (block != nullptr) {
		block_set(block, first, "command",
		          job_printf(job, "%s %s", command, quote_command(job, &words)));
		block_set(block, nullptr, "directory", "/");
		block_set(unit->block, first, "env",
		          quote_env(job, folder_kinds[kind].variable, value));
		unit_need(unit, block);
	}
	if (block != nullptr && strcmp(root, "/run") == 0) {
		block_note(block, first, "it is no longer removed when the service stops");
	}
}

void unit_import_folders(struct unit *unit) {
	for (size_t i = 0; i < COUNT_OF(folder_kinds); i++) {
		struct item *first = section_next(unit->service, folder_kinds[i].key, nullptr);
		if (first != nullptr) {
			import_folder_kind(unit, i, first);
		}
	}
}
