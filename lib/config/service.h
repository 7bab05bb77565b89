/* One service's settings: checked, with defaults filled in, and never changed afterwards. */
#ifndef CONFIG_SERVICE_H
#define CONFIG_SERVICE_H

#include <sys/resource.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"
#include "config/address.h"

constexpr int SERVICE_NAME_MAX = 255;
constexpr int SERVICE_LISTEN_MAX = 32;
/* Of a service that has `listen`: the steering program must name each of them. */
constexpr int SERVICE_LISTENING_INSTANCES_MAX = 256;
/* Where programs are looked for when a service has no $PATH. */
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
/* A umask, nice or oom_score_adj that is left as the supervisor has it. */
constexpr int SETTING_INHERITED = INT16_MIN;

enum service_type {
	TYPE_SIMPLE,
	TYPE_ONESHOT,
	TYPE_FORKING,
};

enum restart_policy {
	RESTART_ALWAYS,
	RESTART_ON_FAILURE,
	RESTART_NEVER,
};

enum handoff {
	HANDOFF_SOCKET,
	HANDOFF_HTTP,
	HANDOFF_TCP,
};

enum check_kind {
	CHECK_NONE,
	CHECK_STARTED,
	CHECK_ACCEPT,
	CHECK_NOTIFY,
	CHECK_FD,
	CHECK_DELAY,
	CHECK_TCP,
	CHECK_HTTP,
	CHECK_EXEC,
};

/* A `ready` or `health` value. */
struct check {
	enum check_kind kind;
	int fd;
	usec_t delay_us;
	const char *target; /* unexpanded: an address, a URL, a /path or a command */
};

enum log_kind {
	LOG_KIND_CONSOLE,
	LOG_KIND_FILE,
	LOG_KIND_INHERIT,
	LOG_KIND_NONE,
	LOG_KIND_WITH_STDOUT, /* log_stderr only */
};

enum log_format {
	LOG_FORMAT_PREFIX,
	LOG_FORMAT_TIMESTAMP,
	LOG_FORMAT_PLAIN,
	LOG_FORMAT_JSON,
};

struct log_target {
	enum log_kind kind;
	enum log_format format;
	const char *path;
};

struct limit {
	int resource;
	struct rlimit value;
};

/* Paths are absolute, with links left in them. Lists of strings end in nullptr and are never
 * nullptr. */
struct service_config {
	unsigned references;
	unsigned instances;
	/* Of the name and all that a running process cannot pick up, env files' contents included.
	 */
	uint64_t fingerprint;
	/* "KEY=a hash" for each assignment in the env files, when the config was read. */
	struct strv file_variables;
	uint64_t keys_given; /* one bit for each entry of config_keys that was written */
	const char *name;

	const char *command;     /* unexpanded; nullptr if wrapped or read back from saved state */
	const char *const *argv; /* a wrapped command's words, taken as they are; else nullptr */
	const char *directory;   /* nullptr: the supervisor's own */
	const char *pid_file, *user, *group;
	const char *on_shutdown; /* unexpanded */
	const char *const *env, *const *env_files;
	const char *const *needs, *const *after;
	const struct limit *limits;
	const struct address *listen;
	uint8_t limit_count, listen_count;
	int16_t umask, nice, oom_score_adj;

	enum service_type type;
	enum restart_policy restart;
	enum handoff handoff;
	bool autostart, essential, overlap, listen_nonblock;
	bool stop_signal_given;
	int stop_signal, drain_signal; /* drain_signal: 0 for none */
	unsigned restart_limit;        /* 0: none */
	unsigned health_failures;
	uint64_t success_codes[4]; /* one bit for each exit code */
	usec_t restart_delay_us, restart_max_delay_us;

	struct check ready, health;
	usec_t ready_timeout_us; /* USEC_UNSET if not given, USEC_NEVER for `none` */
	usec_t health_interval_us, health_timeout_us;
	usec_t watchdog_us; /* 0: none */

	usec_t grace_us, drain_delay_us;
	usec_t drain_timeout_us; /* USEC_UNSET if not given: it follows the grace in force */

	struct log_target log, log_stderr;
	uint64_t log_max_size; /* 0: never rotate */
	unsigned log_keep;
};

struct service_config *service_config_ref(struct service_config *service);
/* Accepts nullptr. */
void service_config_unref(struct service_config *service);

/*
 * The settings as text for saved state: enough to watch, log and stop a process whose section has
 * since changed or gone. `command` and `env` are left out, because they may hold secrets.
 */
void service_config_save(const struct service_config *service, struct buf *text);
/* Reads that text back. It looks at no file and no variable. */
[[nodiscard]] int service_config_restore(const char *name, uint64_t fingerprint, const char *text,
                                         struct service_config **service, struct error *error);

/* Adds an indented line for each key that differs. Variables are named, their values never shown.
 */
void service_config_diff(const struct service_config *before, const struct service_config *after,
                         struct buf *text);

#endif
