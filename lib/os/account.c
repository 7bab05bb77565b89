#include "os/account.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/units.h"

struct known {
	struct known *next;
	struct account account;
};

static struct known *known_accounts;

static bool numeric_id(const char *name, int64_t *id) {
	struct error ignored;
	return parse_number(name, 0, UINT32_MAX - 1, id, &ignored) == 0;
}

static int not_found(const char *kind, const char *file, const char *name, struct error *error) {
	return LASTCALL_STATIC ? error_set(error, ENOENT,
	                                   "there is no %s \"%s\" in %s, and this static build "
	                                   "cannot ask NSS (LDAP, SSSD); give the number",
	                                   kind, name, file)
	                       : error_set(error, ENOENT, "there is no %s \"%s\"", kind, name);
}

static int find_group(const char *name, gid_t *gid, struct error *error) {
	int64_t id = 0;
	const struct group *entry = numeric_id(name, &id) ? nullptr : getgrnam(name);
	if (entry == nullptr && !numeric_id(name, &id)) {
		return not_found("group", "/etc/group", name, error);
	}
	*gid = entry != nullptr ? entry->gr_gid : (gid_t)id;
	return 0;
}

static int add_variable(struct account *account, const char *name, const char *value) {
	struct buf text = {0};
	buf_printf(&text, "%s=%s", name, value);
	return strv_take(&account->variables, buf_take(&text));
}

static int find_groups(struct account *account, const char *name) {
	int count = 0;
	getgrouplist(name, account->gid, &account->gid, &count);
	account->groups = calloc((size_t)count + 1, sizeof(gid_t));
	if (account->groups == nullptr ||
	    getgrouplist(name, account->gid, account->groups, &count) < 0) {
		return -ENOMEM;
	}
	account->group_count = (size_t)count;
	return 0;
}

static int find_user(const char *name, struct account *account, struct error *error) {
	int64_t id = 0;
	bool numeric = numeric_id(name, &id);
	const struct passwd *entry = numeric ? getpwuid((uid_t)id) : getpwnam(name);
	if (entry == nullptr && !numeric) {
		return not_found("user", "/etc/passwd", name, error);
	}
	/* Containers often run as a number that has no entry. */
	account->uid = entry != nullptr ? entry->pw_uid : (uid_t)id;
	if (account->gid == (gid_t)-1) {
		account->gid = entry != nullptr ? entry->pw_gid : (gid_t)id;
	}
	name = entry != nullptr ? entry->pw_name : name;
	if (add_variable(account, "USER", name) < 0 || add_variable(account, "LOGNAME", name) < 0 ||
	    add_variable(account, "HOME", entry != nullptr ? entry->pw_dir : "/") < 0 ||
	    (entry != nullptr &&
	     find_groups(account, account->variables.items[0] + strlen("USER=")) < 0)) {
		return error_no_memory(error);
	}
	/* Only root may set groups, even to what they are. */
	if (account->uid == geteuid() && account->uid != 0) {
		account->uid = (uid_t)-1;
	}
	return 0;
}

static void known_free(struct known *known) {
	strv_finish(&known->account.variables);
	free(known->account.groups);
	free(known->account.name);
	free(known);
}

int account_find(const char *user, const char *group, const struct account **account,
                 struct error *error) {
	static const struct account unchanged = {.uid = (uid_t)-1, .gid = (gid_t)-1};
	*account = &unchanged;
	if (user == nullptr && group == nullptr) {
		return 0;
	}
	[[gnu::cleanup(buf_finish)]] struct buf key = {0};
	buf_printf(&key, "%s%s%s", user != nullptr ? user : "", group != nullptr ? ":" : "",
	           group != nullptr ? group : "");
	for (const struct known *known = known_accounts; known != nullptr; known = known->next) {
		if (strcmp(known->account.name, buf_text(&key)) == 0) {
			*account = &known->account;
			return 0;
		}
	}
	struct known *known = malloc(sizeof(*known));
	if (known == nullptr) {
		return error_no_memory(error);
	}
	*known = (struct known){known_accounts, unchanged};
	known->account.name = buf_take(&key);
	int result = known->account.name != nullptr ? 0 : error_no_memory(error);
	if (result == 0 && group != nullptr) {
		result = find_group(group, &known->account.gid, error);
	}
	if (result == 0 && user != nullptr) {
		result = find_user(user, &known->account, error);
	}
	if (result < 0) {
		known_free(known);
		return result;
	}
	known_accounts = known;
	*account = &known->account;
	return 0;
}

void accounts_forget(void) {
	while (known_accounts != nullptr) {
		struct known *known = known_accounts;
		known_accounts = known->next;
		known_free(known);
	}
}
