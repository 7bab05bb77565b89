/* The wrapper's options, turned into the sections and entries of a config with one service. */
#include <string.h>
#include <unistd.h>

#include "config/loader.h"

static void add_entry(struct loader *loader, struct section *section, enum key_id key,
                      const char *value) {
	struct entry entry = {.value = value, .key = key};
	section->count += loader_append(loader, &loader->entries, &entry, sizeof(entry));
}

static bool is_option(const char *word) {
	return strncmp(word, "--", 2) == 0;
}

static void refuse_option(struct loader *loader, const char *name, size_t length) {
	char typed[64] = "";
	memcpy(typed, name, length < sizeof(typed) ? length : sizeof(typed) - 1);
	const char *key = key_suggest(typed);
	if (key == nullptr || (key_find(key, strlen(key))->flags & KEY_NO_OPTION)) {
		loader_fault(loader, (struct location){0},
		             "unknown option --%s; see lastcall run --help", typed);
		return;
	}

	loader_fault(loader, (struct location){0}, "unknown option --%s; did you mean %s?", typed,
	             key_option(key).text);
}

/* Reads one option, and returns how many words it took. `key` stays nullptr after a fault. */
static size_t read_option(struct loader *loader, char *const *words, size_t count,
                          const struct key **key, const char **value) {
	if (!is_option(words[0])) {
		loader_fault(loader, (struct location){0},
		             "\"%.*s\" is not an option; the command goes after --",
		             (int)strcspn(words[0], "="), words[0]);
		return 1;
	}
	const char *name = words[0] + 2, *equals = strchrnul(name, '=');
	bool takes_next = *equals == '\0' && count > 1 && !is_option(words[1]);
	*value = takes_next ? words[1] : *equals == '=' ? equals + 1 : nullptr;
	*key = key_find(name, (size_t)(equals - name));
	if (*key == nullptr || ((*key)->flags & KEY_NO_OPTION)) {
		refuse_option(loader, name, (size_t)(equals - name));
		*key = nullptr;
	} else if (*value == nullptr) {
		*value = (*key)->flags & KEY_BOOLEAN ? "yes" : "";
	}
	return takes_next ? 2 : 1;
}

/* A service's entries must stand together, so the supervisor's wait until they are all read. */
static void read_options(struct loader *loader, char *const *options, size_t count,
                         struct section *service) {
	const char *single[KEY_COUNT] = {0};
	for (size_t i = 0; i < count;) {
		const struct key *key = nullptr;
		const char *value = nullptr;
		i += read_option(loader, options + i, count - i, &key, &value);
		if (key == nullptr) {
			continue;
		}
		if (single[key_id(key)] != nullptr && !(key->flags & KEY_REPEATABLE)) {
			entry_fault(loader, &(struct entry){.key = key_id(key)},
			            "it is given twice");
		} else if (key->section == SECTION_SERVICE) {
			add_entry(loader, service, key_id(key), value);
		}
		single[key_id(key)] = value;
	}
	struct section supervisor = {0};
	for (enum key_id id = 0; id < KEY_COUNT; id++) {
		if (config_keys[id].section == SECTION_SUPERVISOR && single[id] != nullptr) {
			add_entry(loader, &supervisor, id, single[id]);
		}
	}
}

static const char *name_after(const char *program, char name[SERVICE_NAME_MAX + 1]) {
	const char *slash = strrchr(program, '/');
	const char *at = slash != nullptr ? slash + 1 : program;
	at += strspn(at, "-");
	size_t used = 0;
	while (*at != '\0' && used + 4 <= SERVICE_NAME_MAX) {
		size_t length = name_character_length(at);
		size_t taken = length > 0 ? length : 1;
		memcpy(name + used, length > 0 ? at : "_", taken);
		used += taken;
		at += taken;
	}
	name[used] = '\0';
	return name[strspn(name, ".")] != '\0' ? name : "command";
}

struct config *config_wrap(char *const *options, size_t option_count, char *const *argv,
                           struct faults *faults) {
	struct loader loader = {.wrapping = true};
	if (argv == nullptr || argv[0] == nullptr) {
		loader_fault(&loader, (struct location){0}, "no command follows --");
		return loader_finish(&loader, faults);
	}
	struct section defaults = {0};
	add_entry(&loader, &defaults, KEY_ESSENTIAL, "yes");
	add_entry(&loader, &defaults, KEY_LOG, "inherit");
	/* The container's runtime has a deadline of its own, which may be longer than the default.
	 */
	if (getpid() == 1) {
		add_entry(&loader, &defaults, KEY_GRACE, "none");
	}
	char name[SERVICE_NAME_MAX + 1];
	struct section service = {.name = name_after(argv[0], name), .first = defaults.count};
	read_options(&loader, options, option_count, &service);
	loader_append(&loader, &loader.defaults, &defaults, sizeof(defaults));
	loader_append(&loader, &loader.services, &service, sizeof(service));
	build_config(&loader, argv);
	return loader_finish(&loader, faults);
}
