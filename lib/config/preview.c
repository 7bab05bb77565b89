#include "config/preview.h"

#include <pwd.h>
#include <string.h>

#include "base/units.h"

struct passwd *preview_find_user(const char *user) {
	int64_t id;
	struct error error;
	return parse_number(user, 0, UINT32_MAX, &id, &error) == 0 ? getpwuid((uid_t)id)
	                                                           : getpwnam(user);
}

static void format_variable(struct buf *entry, const char *name, const char *value) {
	size_t length = strcspn(name, "=");
	buf_add(entry, name, length);
	buf_add_text(entry, value != nullptr ? "=" : "=$");
	buf_add(entry, value != nullptr ? value : name, value != nullptr ? strlen(value) : length);
}

/* A nullptr value makes a placeholder. */
static bool add(struct strv *list, const char *name, const char *value) {
	struct buf entry = {0};
	format_variable(&entry, name, value);
	return strv_take(list, buf_take(&entry)) == 0;
}

static bool add_number(struct strv *list, const char *name, int64_t number) {
	struct buf entry = {0};
	format_variable(&entry, name, "");
	buf_add_number(&entry, number);
	return strv_take(list, buf_take(&entry)) == 0;
}

static bool add_account(struct strv *list, const struct passwd *user) {
	return add(list, "HOME", user != nullptr ? user->pw_dir : nullptr) &&
	       add(list, "USER", user != nullptr ? user->pw_name : nullptr) &&
	       add(list, "LOGNAME", user != nullptr ? user->pw_name : nullptr);
}

static bool add_given(struct strv *list, const struct service_config *service) {
	bool ok = add(list, "LASTCALL_SERVICE", service->name) &&
	          add(list, "LASTCALL_INSTANCE", "0") && add(list, "LASTCALL_GENERATION", "1") &&
	          add_number(list, "LASTCALL_GRACE", grace_seconds(service->shared->grace_us)) &&
	          add(list, "NOTIFY_SOCKET", nullptr);
	if (service->shared->watchdog_us > 0) {
		ok = ok && add_number(list, "WATCHDOG_USEC", service->shared->watchdog_us);
	}
	if (service->listen_count == 0) {
		return ok;
	}
	if (service->handoff != HANDOFF_SOCKET) {
		ok = ok && add(list, "PORT", nullptr);
	}
	if (service->handoff == HANDOFF_SOCKET || service->handoff == HANDOFF_AUTO) {
		ok = ok && add_number(list, "LISTEN_FDS", service->listen_count) &&
		     add(list, "LISTEN_PID", nullptr) && add(list, "LISTEN_FDNAMES", nullptr);
	}
	return ok;
}

int preview_start(struct preview *preview, const struct service_config *service,
                  char *const *inherited, bool look_up_user, struct error *error) {
	*preview = (struct preview){0};
	if (!add_given(&preview->given, service) ||
	    (service->shared->user != nullptr &&
	     !add_account(&preview->account,
	                  look_up_user ? preview_find_user(service->shared->user) : nullptr))) {
		return error_no_memory(error);
	}
	struct env_layers layers = {inherited, preview->account.items, preview->given.items};
	return env_start(&preview->env, &layers, error);
}

int preview_expect(struct preview *preview, const char *name, struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf entry = {0};
	format_variable(&entry, name, nullptr);
	return env_assign(&preview->env, &entry, error);
}

bool preview_is_placeholder(const char *entry) {
	size_t length = strcspn(entry, "=");
	return strlen(entry) == 2 * length + 2 && entry[length + 1] == '$' &&
	       strncmp(entry, entry + length + 2, length) == 0;
}

void preview_finish(struct preview *preview) {
	env_finish(&preview->env);
	strv_finish(&preview->account);
	strv_finish(&preview->given);
}
