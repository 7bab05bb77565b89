#include "config/keys.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "config/config.h"

#define FIELD(type, field) .offset = offsetof(type, field), .size = sizeof(((type *)nullptr)->field)
#define SUPERVISOR(value, field, key_flags)                                                        \
	.section = SECTION_SUPERVISOR, .flags = (key_flags), .kind = VALUE_##value,                \
	FIELD(struct config, field)
#define SERVICE(value, field, key_flags)                                                           \
	.section = SECTION_SERVICE, .flags = (key_flags), .kind = VALUE_##value,                   \
	FIELD(struct service_config, field)

// NOLINTBEGIN(bugprone-sizeof-expression): some fields are pointers.
const struct key config_keys[KEY_COUNT] = {
	[KEY_SOCKET] = {"socket", "PATH", "derived from the config's path",
                        "The control socket; state is kept beside it", SUPERVISOR(PATH, socket, 0)},
	[KEY_SOCKET_GROUP] = {"socket_group", "GROUP", "none",
                              "A group that may use the control socket",
                              SUPERVISOR(TEXT, socket_group, KEY_RESETS)},
	[KEY_INCLUDE] = {"include", "GLOB", "none", "More files to read",
                         .section = SECTION_SUPERVISOR, .flags = KEY_REPEATABLE | KEY_NO_OPTION,
                         .kind = VALUE_PATH},
	[KEY_SHUTDOWN_TIMEOUT] = {"shutdown_timeout", "TIME", "none", "A cap on the whole shutdown",
                                  SUPERVISOR(TIMEOUT, shutdown_timeout_us, 0), .min = 1},
	[KEY_HTTP] = {"http", "ADDRESS", "off", "Where to serve /ready, /live and /metrics",
                      SUPERVISOR(ADDRESS, http, KEY_RESETS)},

	[KEY_COMMAND] = {"command", "COMMAND", "required", "The program and its arguments",
                         SERVICE(COMMAND, command, KEY_NO_OPTION | KEY_SECRET)},
	[KEY_TYPE] = {"type", "simple|oneshot|forking", "simple",
                      "Whether it stays, runs to an end, or forks away",
                      SERVICE(CHOICE, type, KEY_PRESET)},
	[KEY_PID_FILE] = {"pid_file", "PATH", "none", "Where a forking service writes its pid",
                          SERVICE(PATH, pid_file, KEY_RESETS)},
	[KEY_DIRECTORY] = {"directory", "PATH", "the config's folder", "The working directory",
                           SERVICE(PATH, directory, 0)},
	[KEY_USER] = {"user", "USER", "inherited", "The user to run as",
                      SERVICE(TEXT, user, KEY_RESETS)},
	[KEY_GROUP] = {"group", "GROUP", "inherited", "The group to run as",
                       SERVICE(TEXT, group, KEY_RESETS)},
	[KEY_UMASK] = {"umask", "OCTAL", "inherited", "The file creation mask",
                       SERVICE(OCTAL, umask, KEY_RESETS), .unset = SETTING_INHERITED},
	[KEY_NICE] = {"nice", "N", "inherited", "The scheduling priority, from -20 to 19",
                      SERVICE(NUMBER, nice, KEY_RESETS), .min = -20, .max = 19,
                      .unset = SETTING_INHERITED},
	[KEY_OOM_SCORE_ADJ] = {"oom_score_adj", "N", "inherited",
                               "How readily it is killed when memory runs out",
                               SERVICE(NUMBER, oom_score_adj, KEY_RESETS), .min = -1000,
                               .max = 1000, .unset = SETTING_INHERITED},
	[KEY_ENV] = {"env", "KEY=VALUE", "none", "An environment variable",
                     SERVICE(ENV, env, KEY_REPEATABLE | KEY_SECRET)},
	[KEY_ENV_FILE] = {"env_file", "PATH", "none",
                          "A dotenv file, read at each start; -PATH may be absent",
                          SERVICE(ENV_FILE, env_files, KEY_REPEATABLE)},
	[KEY_LIMIT] = {"limit", "NAME SOFT[:HARD]", "none",
                       "A resource limit, such as nofile 65536",
                       SERVICE(LIMIT, limits, KEY_REPEATABLE)},
	[KEY_INSTANCES] = {"instances", "N", "1", "How many copies run",
                           SERVICE(NUMBER, instances, KEY_PRESET | KEY_LIVE), .min = 1,
                           .max = CONFIG_INSTANCES_MAX},
	[KEY_AUTOSTART] = {"autostart", "yes|no", "yes", "Whether it starts with the supervisor",
                           SERVICE(BOOL, autostart, KEY_BOOLEAN | KEY_PRESET | KEY_LIVE)},
	[KEY_NEEDS] = {"needs", "NAME...", "none", "Services that must be ready or done first",
                       SERVICE(NAMES, needs, KEY_REPEATABLE | KEY_LIVE)},
	[KEY_AFTER] = {"after", "NAME...", "none", "Services that go first, if they start at all",
                       SERVICE(NAMES, after, KEY_REPEATABLE | KEY_LIVE)},
	[KEY_ESSENTIAL] = {"essential", "yes|no", "no", "Whether its end shuts everything down",
                           SERVICE(BOOL, essential, KEY_BOOLEAN | KEY_PRESET | KEY_LIVE)},
	[KEY_RESTART] = {"restart", "always|on-failure|never",
                         "always; never if oneshot or essential",
                         "When it is started again after an exit",
                         SERVICE(CHOICE, restart, KEY_LIVE)},
	[KEY_RESTART_DELAY] = {"restart_delay", "TIME", "100ms",
                               "The first delay after a short run; it doubles",
                               SERVICE(DURATION, restart_delay_us, KEY_PRESET | KEY_LIVE)},
	[KEY_RESTART_MAX_DELAY] = {"restart_max_delay", "TIME", "30s",
                                   "The longest delay before a restart",
                                   SERVICE(DURATION, restart_max_delay_us, KEY_PRESET | KEY_LIVE)},
	[KEY_RESTART_LIMIT] = {"restart_limit", "N", "none",
                               "Failed short runs in a row after which it has failed",
                               SERVICE(NUMBER, restart_limit, KEY_RESETS | KEY_LIVE), .min = 1,
                               .max = INT32_MAX},
	[KEY_SUCCESS_CODES] = {"success_codes", "CODE...", "0", "Exit codes that count as success",
                               SERVICE(CODES, success_codes, KEY_PRESET | KEY_LIVE)},
	[KEY_READY] = {"ready", "CHECK", "accept with listen, else started",
                       "started, accept, notify, fd N, delay TIME, or a probe",
                       SERVICE(CHECK, ready, 0)},
	[KEY_READY_TIMEOUT] = {"ready_timeout", "TIME", "60s in an overlapping upgrade, else none",
                               "How long it may take to become ready",
                               SERVICE(TIMEOUT, ready_timeout_us, KEY_LIVE), .min = 1,
                               .unset = USEC_UNSET},
	[KEY_HEALTH] = {"health", "PROBE", "none",
                        "tcp ADDRESS, http URL, http /PATH or exec COMMAND",
                        SERVICE(CHECK, health, KEY_RESETS | KEY_LIVE)},
	[KEY_HEALTH_INTERVAL] = {"health_interval", "TIME", "10s", "The time between health probes",
                                 SERVICE(DURATION, health_interval_us, KEY_PRESET | KEY_LIVE),
                                 .min = USEC_PER_MS},
	[KEY_HEALTH_TIMEOUT] = {"health_timeout", "TIME", "5s", "How long one probe may take",
                                SERVICE(DURATION, health_timeout_us, KEY_PRESET | KEY_LIVE),
                                .min = USEC_PER_MS},
	[KEY_HEALTH_FAILURES] = {"health_failures", "N", "3",
                                 "Failed probes in a row after which it is replaced",
                                 SERVICE(NUMBER, health_failures, KEY_PRESET | KEY_LIVE), .min = 1,
                                 .max = INT32_MAX},
	[KEY_WATCHDOG] = {"watchdog", "TIME", "none",
                          "The longest silence between WATCHDOG=1 messages",
                          SERVICE(DURATION, watchdog_us, KEY_RESETS)},
	[KEY_LISTEN] = {"listen", "ADDRESS", "none",
                        "HOST:PORT, :PORT or a socket's path, opened for it",
                        SERVICE(ADDRESS, listen, KEY_REPEATABLE)},
	[KEY_HANDOFF] = {"handoff", "socket|http|tcp", "socket",
                         "Pass the socket itself, or relay to $PORT",
                         SERVICE(CHOICE, handoff, KEY_PRESET)},
	[KEY_LISTEN_NONBLOCK] = {"listen_nonblock", "yes|no", "no",
                                 "Whether passed sockets are non-blocking",
                                 SERVICE(BOOL, listen_nonblock, KEY_BOOLEAN | KEY_PRESET)},
	[KEY_OVERLAP] = {"overlap", "yes|no", "yes with listen, else no",
                         "Whether an upgrade may run old and new together",
                         SERVICE(BOOL, overlap, KEY_BOOLEAN)},
	[KEY_GRACE] = {"grace", "TIME", "10s", "The deadline for the whole of a stop",
                       SERVICE(DURATION, grace_us, KEY_PRESET)},
	[KEY_STOP_SIGNAL] = {"stop_signal", "SIGNAL", "TERM", "The signal that asks it to exit",
                             SERVICE(SIGNAL, stop_signal, KEY_PRESET)},
	[KEY_DRAIN_SIGNAL] = {"drain_signal", "SIGNAL", "none",
                              "The signal that asks it to finish its work",
                              SERVICE(SIGNAL, drain_signal, KEY_RESETS)},
	[KEY_DRAIN_DELAY] = {"drain_delay", "TIME", "0",
                             "How long it still accepts once a stop has begun",
                             SERVICE(DURATION, drain_delay_us, KEY_PRESET)},
	[KEY_DRAIN_TIMEOUT] = {"drain_timeout", "TIME", "half of the grace that the delay leaves",
                               "How long open connections are waited for",
                               SERVICE(DURATION, drain_timeout_us, 0), .unset = USEC_UNSET},
	[KEY_ON_SHUTDOWN] = {"on_shutdown", "COMMAND", "none",
                             "A hook that runs before the stop signal",
                             SERVICE(COMMAND, on_shutdown, KEY_RESETS)},
	[KEY_LOG] = {"log", "console|inherit|none|PATH", "console", "Where its output goes",
                     SERVICE(LOG, log, 0)},
	[KEY_LOG_STDERR] = {"log_stderr", "console|inherit|none|PATH", "with stdout",
                            "Where its stderr goes", SERVICE(LOG, log_stderr, KEY_RESETS)},
	[KEY_LOG_FORMAT] = {"log_format", "prefix|timestamp|plain|json",
                            "prefix on the console, timestamp in a file",
                            "What each line of output looks like", SERVICE(CHOICE, log.format, 0)},
	[KEY_LOG_MAX_SIZE] = {"log_max_size", "SIZE", "50MB",
                              "The size at which a log file is rotated; 0 for never",
                              SERVICE(SIZE, log_max_size, KEY_PRESET)},
	[KEY_LOG_KEEP] = {"log_keep", "N", "10", "How many rotated files are kept",
                          SERVICE(NUMBER, log_keep, KEY_PRESET), .max = 1000},
};
// NOLINTEND(bugprone-sizeof-expression)

const struct key *key_find(const char *name, size_t length) {
	char folded[24] = "";
	if (length >= sizeof(folded)) {
		return nullptr;
	}
	for (size_t i = 0; i < length; i++) {
		folded[i] = (char)(name[i] == '-' ? '_' : tolower((unsigned char)name[i]));
	}
	for (const struct key *key = config_keys; key < config_keys + KEY_COUNT; key++) {
		if (key->name[0] == folded[0] && strcmp(key->name, folded) == 0) {
			return key;
		}
	}
	return nullptr;
}

struct short_text key_option(const char *name) {
	struct short_text option = {"--"};
	for (size_t i = 0; name[i] != '\0'; i++) {
		option.text[2 + i] = (char)(name[i] == '_' ? '-' : name[i]);
	}
	return option;
}

const char *key_suggest(const char *typed) {
	/* What people bring from other supervisors, where the spelling is no help. */
	static const struct {
		char word[18];
		enum key_id id;
	} habits[] = {
		{"cmd", KEY_COMMAND},
		{"exec", KEY_COMMAND},
		{"execstart", KEY_COMMAND},
		{"cwd", KEY_DIRECTORY},
		{"workdir", KEY_DIRECTORY},
		{"working_dir", KEY_DIRECTORY},
		{"depends_on", KEY_NEEDS},
		{"requires", KEY_NEEDS},
		{"numprocs", KEY_INSTANCES},
		{"replicas", KEY_INSTANCES},
		{"autorestart", KEY_RESTART},
		{"port", KEY_LISTEN},
		{"stopwaitsecs", KEY_GRACE},
		{"stop_timeout", KEY_GRACE},
		{"exitcodes", KEY_SUCCESS_CODES},
		{"stdout_logfile", KEY_LOG},
		{"stderr_logfile", KEY_LOG_STDERR},
	};
	for (size_t i = 0; i < COUNT_OF(habits); i++) {
		if (strcasecmp(typed, habits[i].word) == 0) {
			return config_keys[habits[i].id].name;
		}
	}
	struct suggestion suggestion = {.typed = typed};
	for (size_t i = 0; i < KEY_COUNT; i++) {
		suggestion_offer(&suggestion, config_keys[i].name);
	}
	return suggestion.best;
}
