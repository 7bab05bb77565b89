/* One service's settings: checked, with defaults filled in, and never changed afterwards. */
#ifndef CONFIG_SERVICE_H
#define CONFIG_SERVICE_H

#include <sys/resource.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"
#include "config/address.h"
#include "config/key_set.h"

constexpr int SERVICE_NAME_MAX = 255;
constexpr int SERVICE_LISTEN_MAX = 32;
/* Of a service that has `listen`: the steering program must name each of them. */
constexpr int SERVICE_LISTENING_INSTANCES_MAX = 256;
/* Where programs are looked for when a service has no $PATH. */
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
/* A umask, nice or oom_score_adj that is left as the supervisor has it. */
constexpr int SETTING_INHERITED = INT16_MIN;
constexpr int SUCCESS_WORDS = 4;

enum service_type : uint8_t {
	TYPE_SIMPLE,
	TYPE_ONESHOT,
	TYPE_FORKING,
};

enum restart_policy : uint8_t {
	RESTART_ALWAYS,
	RESTART_ON_FAILURE,
	RESTART_NEVER,
};

enum handoff : uint8_t {
	HANDOFF_SOCKET,
	HANDOFF_HTTP,
	HANDOFF_TCP,
	HANDOFF_AUTO,
};

enum stdin_mode : uint8_t {
	STDIN_NULL,
	STDIN_OPEN,
};

enum check_kind : uint8_t {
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

enum log_kind : uint8_t {
	LOG_KIND_CONSOLE,
	LOG_KIND_FILE,
	LOG_KIND_INHERIT,
	LOG_KIND_NONE,
	LOG_KIND_WITH_STDOUT, /* log_stderr only */
};

enum log_format : uint8_t {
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

/* What env files assigned when the config was read. Services with the same files share one. */
struct file_variables {
	unsigned references;
	size_t size;
	char digests[]; /* for each assignment, "KEY=a hash of its value" and a NUL */
};

/* The settings that services often have alike. Equal ones are one object. 0 or nullptr: not set. */
struct service_shared {
	uint64_t digest;
	unsigned references; /* 0 unless service_config_copy made it */

	const char *directory; /* nullptr: the supervisor's own */
	const char *pid_file, *user, *group;
	const char *const *env, *const *env_files;
	uint64_t ignore_signals; /* bit N - 1 for signal N */
	uint64_t capabilities;   /* bit N for capability N */
	uint64_t memory_max;
	unsigned cpu_max_percent; /* of one core */
	unsigned tasks_max;

	unsigned restart_limit;
	usec_t restart_delay_us, restart_max_delay_us;
	uint64_t success_codes[SUCCESS_WORDS]; /* a bit for each code; signal N is 128 + N */

	const char *schedule; /* as written; nullptr unless it is a job */
	const char *timezone;
	usec_t timeout_us;      /* USEC_NEVER: none */
	const char *on_failure; /* unexpanded */
	uint64_t recycle_memory;
	usec_t recycle_age_us;

	usec_t ready_timeout_us; /* USEC_UNSET if not given, USEC_NEVER for `none` */
	struct check health;
	usec_t health_interval_us, health_timeout_us;
	unsigned health_failures;
	const char *const *health_headers; /* "Name: value", unexpanded */
	usec_t watchdog_us;

	uint16_t listen_mode;
	const char *listen_group;
	const char *trusted_proxies; /* for cidr_list_parse */
	usec_t soak_us;

	usec_t grace_us, drain_delay_us;
	usec_t drain_timeout_us; /* USEC_UNSET if not given: it follows the grace in force */
	const char *on_shutdown; /* unexpanded */

	uint64_t log_max_size; /* 0: never rotate */
	unsigned log_keep;
	uint16_t log_mode;
	const char *log_owner; /* "USER" or "USER:GROUP" */
};

/*
 * Paths are absolute, with links left in them. Lists of strings end in nullptr and are never
 * nullptr. There is one of these for every service, so a new key usually belongs in `shared`.
 */
struct service_config {
	unsigned references;
	unsigned instances;
	/* Of the name and all that a running process cannot pick up, env files included. */
	uint64_t fingerprint;
	/* Identifies the settings together with their pins. The fingerprint, if there are none. */
	uint64_t release;
	struct pins *pins;
	struct file_variables *file_variables; /* nullptr if its env files set none */
	const char *name;
	const struct service_shared *shared; /* never nullptr */

	const char *command;     /* unexpanded; nullptr if wrapped, or restored without secrets */
	const char *const *argv; /* a wrapped command's words, taken as they are; else nullptr */
	const char *const *needs, *const *after;
	const struct limit *limits;
	const struct address *listen;
	uint8_t limit_count, listen_count;
	int16_t umask, nice, oom_score_adj;

	struct key_set keys_given;
	enum service_type type;
	enum restart_policy restart;
	enum handoff handoff;
	enum stdin_mode stdin_mode;
	bool autostart, essential, overlap, listen_nonblock, soak_errors;
	bool tty, no_new_privileges, stop_group;

	/* These follow from the keys. */
	bool completes;  /* a successful exit means that it is done */
	bool repeatable; /* it may be run again without being asked */
	bool stop_signal_given;

	uint8_t stop_signal, drain_signal; /* drain_signal: 0 for none */
	struct check ready;
	struct log_target log, log_stderr;
};

/* For settings that are made by hand, and set none of those keys. */
extern const struct service_shared service_shared_none;

static inline bool service_has(const struct service_config *service, enum key_id id) {
	return key_set_has(&service->keys_given, id);
}

/* False for settings that were restored without their secrets. */
static inline bool service_can_launch(const struct service_config *service) {
	return service->command != nullptr || service->argv != nullptr;
}

/* A copy with one reference and no pins, which borrows nothing. nullptr without memory. */
[[nodiscard]] struct service_config *service_config_copy(const struct service_config *service);
/*
 * For a service that is still being built. `digests` comes from envfile_digest, and `other`, which
 * may be nullptr, is a service to share them with if its own are equal. Returns 0 or -ENOMEM.
 */
[[nodiscard]] int service_set_file_variables(struct service_config *service,
                                             const struct buf *digests,
                                             const struct service_config *other);
/* Steps through the digests of its env files. Start with nullptr; nullptr ends them. */
const char *service_next_file_variable(const struct service_config *service, const char *previous);
struct service_config *service_config_ref(struct service_config *service);
/* Accepts nullptr. */
void service_config_unref(struct service_config *service);

/*
 * The settings as text for saved state, in two parts. The first is enough to watch, log and stop a
 * process. The second has the command, the environment and whatever else may hold a secret.
 */
void service_config_save(const struct service_config *service, struct buf *text);
void service_config_save_secrets(const struct service_config *service, struct buf *text);
/* Reads back the first part, or both joined. It looks at no file and no variable. */
[[nodiscard]] int service_config_restore(const char *name, uint64_t fingerprint, const char *text,
                                         struct service_config **service, struct error *error);

/*
 * The fingerprint that version 1 of the saved state has for these settings. A `handoff` that was
 * not written counts as `socket`.
 */
uint64_t service_fingerprint_v1(const struct service_config *service);

/* Adds an indented line for each key that differs. Variables are named, their values never shown.
 */
void service_config_diff(const struct service_config *before, const struct service_config *after,
                         struct buf *text);

#endif
