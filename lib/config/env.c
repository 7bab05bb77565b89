#include "config/env.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"

/* What Linux lets one variable be, and twice what it commonly allows for all of them. */
constexpr int ENTRY_SIZE_MAX = 128 << 10;
constexpr int TOTAL_SIZE_MAX = 4 << 20;
/* For fewer assignments, searching the list costs less than indexing it. */
constexpr int UNINDEXED_SETS_MAX = 32;

size_t env_name_length(const char *text) {
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) || text[length] == '_') {
		length++;
	}
	return isdigit((unsigned char)text[0]) ? 0 : length;
}

static bool has_name(const char *entry, const char *name, size_t length) {
	return entry[0] == name[0] && strncmp(entry, name, length) == 0 && entry[length] == '=';
}

static char *const *search_list(char *const *list, const char *name, size_t length) {
	for (; list != nullptr && *list != nullptr; list++) {
		if (has_name(*list, name, length)) {
			return list;
		}
	}
	return nullptr;
}

/* The slot that holds the name, or the empty one where it belongs. */
static uint32_t *find_slot(const struct env *env, const char *name, size_t length) {
	for (size_t at = (size_t)hash_add(HASH_START, name, length);; at++) {
		uint32_t *slot = &env->slots[at % env->slot_count];
		if (*slot == 0 || has_name(env->items[*slot - 1], name, length)) {
			return slot;
		}
	}
}

static char *const *find_entry(const struct env *env, const char *name, size_t length) {
	if (env->slots == nullptr) {
		return search_list(env->items, name, length);
	}
	uint32_t position = *find_slot(env, name, length);
	return position > 0 ? &env->items[position - 1] : nullptr;
}

const char *env_find(const struct env *env, const char *name, size_t length) {
	char *const *found = env != nullptr ? find_entry(env, name, length) : nullptr;
	return found != nullptr ? *found + length + 1 : nullptr;
}

const char *env_get(const struct env *env, const char *name) {
	return env_find(env, name, strlen(name));
}

bool env_is_private(const char *entry) {
	/* Whole names: LISTEN_ADDR or WATCHDOG_URL would be the application's own. */
	static const char names[][18] = {
		"NOTIFY_SOCKET=",  "LISTEN_FDS=",    "LISTEN_PID=",   "LISTEN_PIDFDID=",
		"LISTEN_FDNAMES=", "WATCHDOG_USEC=", "WATCHDOG_PID=", "LASTCALL_",
	};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (entry[0] == names[i][0] && strncmp(entry, names[i], strlen(names[i])) == 0) {
			return strncmp(entry, "LASTCALL_SOCKET=", strlen("LASTCALL_SOCKET=")) != 0;
		}
	}
	return false;
}

static size_t count_entries(char *const *list) {
	return list != nullptr ? texts_count(list) : 0;
}

char **env_inherit(void) {
	size_t count = count_entries(environ);
	char **inherited = calloc(count + 1, sizeof(*inherited));
	for (size_t i = 0, kept = 0; inherited != nullptr && i < count; i++) {
		if (!env_is_private(environ[i])) {
			inherited[kept++] = environ[i];
		}
	}
	return inherited;
}

static int reserve(struct env *env, size_t more) {
	if (env->items == nullptr || env->count + more >= env->capacity) {
		size_t capacity = env->capacity * 2 + more + 8;
		char **items = reallocarray(env->items, capacity, sizeof(*items));
		if (items == nullptr) {
			return -ENOMEM;
		}
		items[env->count] = nullptr;
		env->items = items;
		env->capacity = capacity;
	}
	return 0;
}

/* Keeps the index at most half full. Of two inherited entries with one name, the first counts. */
static int grow_index(struct env *env) {
	if (env->set_count < UNINDEXED_SETS_MAX || env->count * 2 < env->slot_count) {
		return 0;
	}
	free(env->slots);
	env->slot_count = env->count * 8 + 1;
	env->slots = calloc(env->slot_count, sizeof(*env->slots));
	if (env->slots == nullptr) {
		env->slot_count = 0;
		return -ENOMEM;
	}
	for (size_t i = env->count; i > 0; i--) {
		const char *entry = env->items[i - 1];
		*find_slot(env, entry, strcspn(entry, "=")) = (uint32_t)i;
	}
	return 0;
}

int env_put(struct env *env, char *entry) {
	if (reserve(env, 1) < 0 || grow_index(env) < 0 || env->items == nullptr) {
		return -ENOMEM;
	}
	env->set_count++;
	size_t length = strcspn(entry, "=");
	char *const *found = find_entry(env, entry, length);
	if (found != nullptr) {
		env->items[found - env->items] = entry;
		return 0;
	}
	if (env->slots != nullptr) {
		*find_slot(env, entry, length) = (uint32_t)env->count + 1;
	}
	env->items[env->count++] = entry;
	env->items[env->count] = nullptr;
	return 0;
}

int env_start(struct env *env, const struct env_layers *layers, struct error *error) {
	size_t inherited = count_entries(layers->inherited);
	size_t account = count_entries(layers->account), given = count_entries(layers->given);
	*env = (struct env){.given = layers->given};
	if (reserve(env, inherited + account + given) < 0) {
		return error_no_memory(error);
	}
	for (; env->count < inherited; env->count++) {
		env->items[env->count] = layers->inherited[env->count];
	}
	env->items[env->count] = nullptr;
	for (size_t i = 0; i < account + given; i++) {
		if (env_put(env, i < account ? layers->account[i] : layers->given[i - account]) <
		    0) {
			return error_no_memory(error);
		}
	}
	return 0;
}

int env_assign(struct env *env, struct buf *entry, struct error *error) {
	size_t length = strcspn(buf_text(entry), "=");
	if (entry->length >= ENTRY_SIZE_MAX) {
		return error_set(error, E2BIG, "%.*s is longer than the %d KiB that Linux allows",
		                 (int)length, entry->data, ENTRY_SIZE_MAX >> 10);
	}
	env->owned_size += entry->length;
	if (env->owned_size > TOTAL_SIZE_MAX) {
		return error_set(error, E2BIG, "the environment is larger than %d MiB",
		                 TOTAL_SIZE_MAX >> 20);
	}
	char *text = buf_take(entry);
	if (strv_take(&env->owned, text) < 0 ||
	    (search_list(env->given, text, length) == nullptr && env_put(env, text) < 0)) {
		return error_no_memory(error);
	}
	return 0;
}

int env_assign_fixed(struct env *env, struct buf *entry, struct error *error) {
	int status = env_assign(env, entry, error);
	if (status < 0) {
		return status;
	}
	env->fixed = env->fixed != nullptr ? env->fixed : calloc(1, sizeof(*env->fixed));
	if (env->fixed == nullptr ||
	    env_put(env->fixed, env->owned.items[env->owned.count - 1]) < 0) {
		return error_no_memory(error);
	}
	return 0;
}

void env_finish(struct env *env) {
	if (env->fixed != nullptr) {
		free(env->fixed->items);
		free(env->fixed->slots);
		free(env->fixed);
	}
	free(env->items);
	free(env->slots);
	strv_finish(&env->owned);
	*env = (struct env){0};
}
