/* Looks at the links and env files that a launch would use, and makes a release of them. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "config/envfile.h"
#include "config/release_internal.h"
#include "config/words.h"

struct resolver {
	const struct service_config *config;
	const struct release_query *query;
	struct release_contents contents;
	struct buf program; /* the command's first word */
	bool out_of_memory;
};

static void pin_text(struct resolver *resolver, const char *text) {
	if (text != nullptr && !resolver->out_of_memory) {
		resolver->out_of_memory = symlinks_find(&resolver->contents.symlinks,
		                                        resolver->config->shared->directory, text,
		                                        &resolver->query->cache->plain_paths) < 0;
	}
}

static void pin_words(struct resolver *resolver, const char *const *words) {
	for (; *words != nullptr; words++) {
		pin_text(resolver, *words);
	}
}

/* In PATH=bin:$PATH, only the first part is the service's own. */
static void pin_variable(struct resolver *resolver, const char *entry) {
	size_t skipped = strcspn(entry, "=") + 1;
	const char *value = entry + skipped, *inherited = nullptr;
	if (strchr(value, '/') == nullptr) {
		return;
	}
	for (char *const *at = resolver->query->layers.inherited; at != nullptr && *at != nullptr;
	     at++) {
		inherited = strncmp(*at, entry, skipped) == 0 ? *at + skipped : inherited;
	}
	const char *found = inherited != nullptr && strchr(value, ':') != nullptr
	                            ? strstr(value, inherited)
	                            : nullptr;
	if (found == nullptr) {
		pin_text(resolver, value);
		return;
	}
	[[gnu::cleanup(buf_finish)]] struct buf own = {0};
	buf_add(&own, value, (size_t)(found - value));
	buf_add_text(&own, found + strlen(inherited));
	resolver->out_of_memory |= own.failed;
	pin_text(resolver, buf_text(&own));
}

/* Of an inherited PATH, only the folder that has the program belongs to the release. */
static void pin_program_folder(struct resolver *resolver, const char *folders) {
	char path[PATH_MAX];
	size_t count = resolver->contents.symlinks.links.count;
	for (size_t length; folders != nullptr && *folders != '\0';
	     folders += length + (folders[length] == ':')) {
		length = strcspn(folders, ":");
		if (*folders != '/' || length + 1 + resolver->program.length >= sizeof(path)) {
			continue;
		}
		stpcpy(stpcpy(mempcpy(path, folders, length), "/"), buf_text(&resolver->program));
		if (!symlinks_ignore(path) && access(path, X_OK) == 0) {
			pin_text(resolver, path);
			break;
		}
	}
	resolver->contents.unwritten = resolver->contents.symlinks.links.count - count;
}

/* A fault in a command is for its launch to report. */
static void pin_command(struct resolver *resolver, const char *command, const struct env *env) {
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	struct error error;
	int status = command != nullptr ? words_expand(command, env, &words, &error) : 0;
	resolver->out_of_memory |= status == -ENOMEM;
	if (status == 0 && words.count > 0) {
		pin_words(resolver, (const char *const *)words.items);
		if (command == resolver->config->command) {
			buf_add_text(&resolver->program, words.items[0]);
		}
	}
}

static void pin_commands_and_variables(struct resolver *resolver) {
	const struct service_config *config = resolver->config;
	[[gnu::cleanup(env_finish)]] struct env env = {0};
	struct error error;
	resolver->out_of_memory |= env_start(&env, &resolver->query->layers, &error) < 0;
	env.incomplete = true;
	for (size_t i = 0; !resolver->out_of_memory && config->shared->env_files[i] != nullptr;
	     i++) {
		const char *text = resolver->contents.env_texts.items[i];
		resolver->out_of_memory =
			envfile_apply(config->shared->env_files[i], text, &env, &error) == -ENOMEM;
	}
	for (size_t i = 0; !resolver->out_of_memory && config->shared->env[i] != nullptr; i++) {
		resolver->out_of_memory =
			env_add_line(&env, config->shared->env[i], &error) == -ENOMEM;
	}
	if (config->argv != nullptr) {
		pin_words(resolver, config->argv);
	}
	pin_command(resolver, config->command, &env);
	pin_command(resolver, config->shared->on_shutdown, &env);
	pin_command(resolver, config->ready.kind == CHECK_EXEC ? config->ready.target : nullptr,
	            &env);
	pin_command(resolver,
	            config->shared->health.kind == CHECK_EXEC ? config->shared->health.target
	                                                      : nullptr,
	            &env);
	for (size_t i = 0; i < env.owned.count; i++) {
		pin_variable(resolver, env.owned.items[i]);
	}
	if (resolver->program.length > 0 && strchr(resolver->program.data, '/') == nullptr) {
		pin_program_folder(resolver, env_get(&env, "PATH"));
	}
	resolver->out_of_memory |= resolver->program.failed;
	buf_finish(&resolver->program);
}

static bool was_rejected(const struct service_config *rejected, const char *file,
                         const char *text) {
	for (size_t i = 0; rejected != nullptr && rejected->shared->env_files[i] != nullptr; i++) {
		const char *theirs = release_env_text(rejected, i);
		if (theirs != nullptr && strcmp(rejected->shared->env_files[i], file) == 0 &&
		    strcmp(theirs, text) == 0) {
			return true;
		}
	}
	return false;
}

static int read_env_file(struct resolver *resolver, size_t index, struct error *error) {
	const struct service_config *config = resolver->config;
	const char *file = config->shared->env_files[index];
	[[gnu::cleanup(buf_finish)]] struct buf pinned = {0};
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	buf_add(&pinned, file, (size_t)(envfile_path(file) - file));
	symlinks_apply(&resolver->contents.symlinks, SIZE_MAX, config->shared->directory,
	               envfile_path(file), &pinned);
	int status =
		pinned.failed ? error_no_memory(error) : envfile_read(pinned.data, &text, error);
	if (status < 0) {
		return status;
	}
	const char *own = resolver->query->follow ? nullptr : release_env_text(config, index);
	bool keeps =
		own != nullptr && was_rejected(resolver->query->rejected, file, buf_text(&text));
	return strv_add(&resolver->contents.env_texts, keeps ? own : buf_text(&text)) < 0
	               ? error_no_memory(error)
	               : 0;
}

static int gather(struct resolver *resolver, bool follow, struct error *error) {
	const struct service_config *config = resolver->config;
	if (follow) {
		pin_text(resolver, config->shared->directory);
	} else {
		resolver->contents.unwritten = config->pins->contents.unwritten;
		resolver->out_of_memory = symlinks_copy(&resolver->contents.symlinks,
		                                        &config->pins->contents.symlinks) < 0;
	}
	for (size_t i = 0; config->shared->env_files[i] != nullptr; i++) {
		pin_text(resolver, follow ? envfile_path(config->shared->env_files[i]) : nullptr);
		int status = read_env_file(resolver, i, error);
		if (status < 0) {
			return status;
		}
	}
	if (follow) {
		pin_commands_and_variables(resolver);
	}
	return resolver->out_of_memory ? error_no_memory(error) : 0;
}

static bool same_texts(const struct strv *a, const struct strv *b) {
	bool same = a->count == b->count;
	for (size_t i = 0; same && i < a->count; i++) {
		same = strcmp(a->items[i], b->items[i]) == 0;
	}
	return same;
}

static bool unchanged(const struct service_config *config, const struct release_contents *now) {
	const struct release_contents *then =
		config->pins != nullptr ? &config->pins->contents : nullptr;
	return then != nullptr && same_texts(&then->symlinks.links, &now->symlinks.links) &&
	       same_texts(&then->symlinks.targets, &now->symlinks.targets) &&
	       same_texts(&then->env_texts, &now->env_texts);
}

int release_resolve(struct service_config *config, const struct release_query *query,
                    struct service_config **release, struct error *error) {
	struct service_config *settings = release_settings(config);
	struct release_cache *cache = query->cache;
	bool afresh = query->follow || config == settings;
	if (afresh && cache->settings == settings) {
		*release = cache->release == settings->release
		                   ? service_config_ref(settings)
		                   : release_find(settings, cache->release);
		if (*release != nullptr) {
			return 0;
		}
	}
	struct resolver resolver = {.config = config, .query = query};
	/* With no link to keep, it looks for one that has appeared since. */
	int status = gather(&resolver, afresh || config->pins->contents.symlinks.links.count == 0,
	                    error);
	*release = status < 0 ? nullptr
	           : unchanged(config, &resolver.contents)
	                   ? service_config_ref(config)
	                   : release_make(settings, &resolver.contents);
	release_contents_finish(&resolver.contents);
	if (*release == nullptr) {
		return status < 0 ? status : error_no_memory(error);
	}
	if (afresh) {
		cache->settings = settings;
		cache->release = (*release)->release;
	}
	return 0;
}
