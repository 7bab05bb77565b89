#include "exec.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"
#include "config/env.h"
#include "config/words.h"
#include "control/exec.h"
#include "os/spawn.h"
#include "os/unix.h"
#include "output.h"

/*
 * The answer chooses the user, the $PATH and so the program. Root must not do for another user's
 * supervisor what that could not do itself, and so becomes that user first.
 */
static int become_peer(int fd, struct error *error) {
	static gid_t groups[NGROUPS_MAX];
	struct ucred peer = unix_peer(fd);
	socklen_t size = sizeof(groups);
	if (peer.uid == geteuid()) {
		return 0;
	}
	if (peer.uid == (uid_t)-1 || getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0 ||
	    setgroups(size / sizeof(gid_t), groups) < 0 ||
	    setresgid(peer.gid, peer.gid, peer.gid) < 0 ||
	    setresuid(peer.uid, peer.uid, peer.uid) < 0) {
		return error_system(error, errno, "cannot become the supervisor's user");
	}
	return 0;
}

/* These describe the caller's terminal, which the supervisor knows nothing of. */
static int add_terminal_variables(struct env *env, struct error *error) {
	static const char *const names[] = {"TERM", "COLORTERM"};
	int status = 0;
	for (size_t i = 0; status == 0 && i < COUNT_OF(names); i++) {
		const char *value = getenv(names[i]);
		if (value != nullptr && (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO))) {
			struct buf entry = {};
			buf_printf(&entry, "%s=%s", names[i], value);
			status = env_assign(env, &entry, error);
			buf_finish(&entry);
		}
	}
	return status;
}

static void replace_self(const struct service_config *settings, char *const *words, char **argv,
                         struct spawn_failure *failure) {
	struct error *error = &failure->error;
	[[gnu::cleanup(env_finish)]] struct env env = {};
	struct spawn_spec spec = {
		.argv = argv,
		.fds = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
		.fd_count = FIRST_PASSED_FD,
		.directory = words[EXEC_DIRECTORY],
		.settings = settings,
	};
	if (env_start(&env, &(struct env_layers){.inherited = words + EXEC_FIRST_VARIABLE},
	              error) == 0 &&
	    add_terminal_variables(&env, error) == 0 &&
	    account_find(settings->shared->user, settings->shared->group, &spec.account, error) ==
	            0) {
		spec.envp = env.items;
		spec.search_path = env_get(&env, "PATH");
		spawn_replace(&spec, failure);
	}
}

int exec_run(int fd, struct invocation *invocation) {
	[[gnu::cleanup(buf_finish)]] struct buf answer = {};
	int result = client_fetch(fd, invocation, &answer);
	if (result != RESULT_OK) {
		return result;
	}
	[[gnu::cleanup(strv_finish)]] struct strv words = {};
	struct spawn_failure failure = {.exit_code = RESULT_FAILED};
	struct error *error = &failure.error;
	struct service_config *settings = nullptr;
	uid_t caller = geteuid();
	int status = answer.failed ? error_no_memory(error) : become_peer(fd, error);
	if (status == 0 && (status = words_split(buf_text(&answer), &words, error)) == 0 &&
	    words.count < EXEC_FIRST_VARIABLE) {
		status = error_set(error, EPROTO, "the supervisor's answer is incomplete");
	}
	if (status == 0 &&
	    service_config_restore(invocation->operands[0], 1, words.items[EXEC_SETTINGS],
	                           &settings, error) == 0) {
		/* After a change of user, the kernel closes a process's own /proc files to it. */
		if (geteuid() != caller) {
			settings->oom_score_adj = SETTING_INHERITED;
		}
		replace_self(settings, words.items, invocation->wrapped, &failure);
	}
	service_config_unref(settings);
	return complain((int)failure.exit_code, "%s", error->text);
}
