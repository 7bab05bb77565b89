/*
 * Every key, in the manual's order. A new key is one row here and one field in service.h.
 * KEY(id, name, the form of its value, its default, help, BLOCK(kind, field, flags), bounds)
 */
KEY(SOCKET, "socket", "PATH", "derived from the config's path",
    "The control socket; state is kept beside it", SUPERVISOR(PATH, socket, 0))
KEY(SOCKET_GROUP, "socket_group", "GROUP", "none", "A group that may use the control socket",
    SUPERVISOR(TEXT, socket_group, KEY_RESETS))
KEY(INCLUDE, "include", "GLOB", "none", "More files to read", .section = SECTION_SUPERVISOR,
    .flags = KEY_REPEATABLE | KEY_NO_OPTION, .kind = VALUE_PATH)
KEY(SHUTDOWN_TIMEOUT, "shutdown_timeout", "TIME", "none", "A cap on the whole shutdown",
    SUPERVISOR(TIMEOUT, shutdown_timeout_us, 0), .min = 1)
KEY(HTTP, "http", "ADDRESS", "off", "Where to serve /ready, /live and /metrics",
    SUPERVISOR(ADDRESS, http, KEY_RESETS))
KEY(SUPERVISOR_LOG_FORMAT, "log_format", "prefix|timestamp|plain|json", "prefix",
    "What the supervisor's own lines look like", SUPERVISOR(CHOICE, log_format, KEY_NO_OPTION))

KEY(COMMAND, "command", "COMMAND", "required", "The program and its arguments",
    SERVICE(COMMAND, command, KEY_NO_OPTION | KEY_SECRET))
KEY(TYPE, "type", "simple|oneshot|forking", "simple",
    "Whether it stays, runs to an end, or forks away", SERVICE(CHOICE, type, KEY_PRESET))
KEY(PID_FILE, "pid_file", "PATH", "none", "Where a forking service writes its pid",
    SHARED(PATH, pid_file, KEY_RESETS))
KEY(DIRECTORY, "directory", "PATH", "the config's folder", "The working directory",
    SHARED(PATH, directory, 0))
KEY(USER, "user", "USER[:GROUP]", "inherited", "The user to run as",
    SHARED(ACCOUNT, user, KEY_RESETS))
KEY(GROUP, "group", "GROUP", "inherited", "The group to run as", SHARED(TEXT, group, KEY_RESETS))
KEY(UMASK, "umask", "OCTAL", "inherited", "The file creation mask",
    SERVICE(OCTAL, umask, KEY_RESETS), .unset = SETTING_INHERITED)
KEY(NICE, "nice", "N", "inherited", "The scheduling priority, from -20 to 19",
    SERVICE(NUMBER, nice, KEY_RESETS), .min = -20, .max = 19, .unset = SETTING_INHERITED)
KEY(OOM_SCORE_ADJ, "oom_score_adj", "N", "inherited",
    "How readily it is killed when memory runs out", SERVICE(NUMBER, oom_score_adj, KEY_RESETS),
    .min = -1000, .max = 1000, .unset = SETTING_INHERITED)
KEY(ENV, "env", "KEY=VALUE", "none", "An environment variable",
    SHARED(ENV, env, KEY_REPEATABLE | KEY_SECRET))
KEY(ENV_FILE, "env_file", "PATH", "none", "A dotenv file, read at each start; -PATH may be absent",
    SHARED(ENV_FILE, env_files, KEY_REPEATABLE))
KEY(LIMIT, "limit", "NAME SOFT[:HARD]", "none", "A resource limit, such as nofile 65536",
    SERVICE(LIMIT, limits, KEY_REPEATABLE))
KEY(STDIN, "stdin", "null|open", "null", "Whether its input is empty, or stays open",
    SERVICE(CHOICE, stdin_mode, KEY_PRESET))
KEY(TTY, "tty", "yes|no", "no", "Whether its output goes through a terminal",
    SERVICE(BOOL, tty, KEY_BOOLEAN | KEY_PRESET))
KEY(IGNORE_SIGNALS, "ignore_signals", "SIGNAL...", "none", "Signals that it starts with ignored",
    SHARED(SIGNALS, ignore_signals, KEY_RESETS))
KEY(NO_NEW_PRIVILEGES, "no_new_privileges", "yes|no", "no",
    "Whether setuid programs gain nothing in it",
    SERVICE(BOOL, no_new_privileges, KEY_BOOLEAN | KEY_PRESET))
KEY(CAPABILITIES, "capabilities", "NAME...", "none",
    "Capabilities that its user keeps, such as NET_BIND_SERVICE",
    SHARED(CAPABILITIES, capabilities, KEY_RESETS))
KEY(MEMORY_MAX, "memory_max", "SIZE", "none", "The most memory that an instance may use",
    SHARED(SIZE, memory_max, KEY_RESETS), .min = 1 << 20)
KEY(CPU_MAX, "cpu_max", "PERCENT", "none",
    "The most CPU that an instance may use; 100% is one core",
    SHARED(PERCENT, cpu_max_percent, KEY_RESETS), .min = 1, .max = 1000000)
KEY(TASKS_MAX, "tasks_max", "N", "none", "The most processes and threads that an instance may have",
    SHARED(NUMBER, tasks_max, KEY_RESETS), .min = 1, .max = 1 << 22)
KEY(INSTANCES, "instances", "N", "1", "How many copies run",
    SERVICE(NUMBER, instances, KEY_PRESET | KEY_LIVE), .min = 1, .max = CONFIG_INSTANCES_MAX)
KEY(AUTOSTART, "autostart", "yes|no", "yes", "Whether it starts with the supervisor",
    SERVICE(BOOL, autostart, KEY_BOOLEAN | KEY_PRESET | KEY_LIVE))
KEY(NEEDS, "needs", "NAME...", "none", "Services that must be ready or done first",
    SERVICE(NAMES, needs, KEY_REPEATABLE | KEY_LIVE))
KEY(AFTER, "after", "NAME...", "none", "Services that go first, if they start at all",
    SERVICE(NAMES, after, KEY_REPEATABLE | KEY_LIVE))
KEY(ESSENTIAL, "essential", "yes|no", "no", "Whether its end shuts everything down",
    SERVICE(BOOL, essential, KEY_BOOLEAN | KEY_PRESET | KEY_LIVE))
KEY(RESTART, "restart", "always|on-failure|never", "always; never if oneshot or essential",
    "When it is started again after an exit", SERVICE(CHOICE, restart, KEY_LIVE))
KEY(RESTART_DELAY, "restart_delay", "TIME", "100ms",
    "The first delay after a short run; it doubles",
    SHARED(DURATION, restart_delay_us, KEY_PRESET | KEY_LIVE))
KEY(RESTART_MAX_DELAY, "restart_max_delay", "TIME", "30s", "The longest delay before a restart",
    SHARED(DURATION, restart_max_delay_us, KEY_PRESET | KEY_LIVE))
KEY(RESTART_LIMIT, "restart_limit", "N", "none",
    "Failed short runs in a row after which it has failed",
    SHARED(NUMBER, restart_limit, KEY_RESETS | KEY_LIVE), .min = 1, .max = INT32_MAX)
KEY(SUCCESS_CODES, "success_codes", "CODE...", "0", "Exit codes and signals that count as success",
    SHARED(CODES, success_codes, KEY_PRESET | KEY_LIVE))
KEY(SCHEDULE, "schedule", "WHEN", "none",
    "Runs it as a job: cron's five fields, @daily or every TIME",
    SHARED(SCHEDULE, schedule, KEY_RESETS | KEY_LIVE))
KEY(TIMEZONE, "timezone", "ZONE", "local", "The schedule's time zone, such as Europe/Paris",
    SHARED(TEXT, timezone, KEY_RESETS | KEY_LIVE))
KEY(TIMEOUT, "timeout", "TIME", "none", "How long a oneshot may run",
    SHARED(TIMEOUT, timeout_us, KEY_PRESET | KEY_LIVE), .min = 1)
KEY(ON_FAILURE, "on_failure", "COMMAND", "none", "An alarm that runs when it fails",
    SHARED(COMMAND, on_failure, KEY_RESETS | KEY_LIVE | KEY_SECRET))
KEY(RECYCLE_MEMORY, "recycle_memory", "SIZE", "none", "The memory at which an instance is replaced",
    SHARED(SIZE, recycle_memory, KEY_RESETS | KEY_LIVE), .min = 1 << 20)
KEY(RECYCLE_AGE, "recycle_age", "TIME", "none", "The age at which an instance is replaced",
    SHARED(DURATION, recycle_age_us, KEY_RESETS | KEY_LIVE), .min = USEC_PER_SEC)
KEY(READY, "ready", "CHECK", "accept with listen, else started",
    "started, accept, notify, fd N, delay TIME, or a probe", SERVICE(CHECK, ready, 0))
KEY(READY_TIMEOUT, "ready_timeout", "TIME", "60s in an overlapping upgrade, else none",
    "How long it may take to become ready", SHARED(TIMEOUT, ready_timeout_us, KEY_LIVE), .min = 1,
    .unset = USEC_UNSET)
KEY(HEALTH, "health", "PROBE", "none", "tcp ADDRESS, http URL, http /PATH or exec COMMAND",
    SHARED(CHECK, health, KEY_RESETS | KEY_LIVE))
KEY(HEALTH_INTERVAL, "health_interval", "TIME", "10s", "The time between health probes",
    SHARED(DURATION, health_interval_us, KEY_PRESET | KEY_LIVE), .min = USEC_PER_MS)
KEY(HEALTH_TIMEOUT, "health_timeout", "TIME", "5s", "How long one probe may take",
    SHARED(DURATION, health_timeout_us, KEY_PRESET | KEY_LIVE), .min = USEC_PER_MS)
KEY(HEALTH_FAILURES, "health_failures", "N", "3",
    "Failed probes in a row after which it is replaced",
    SHARED(NUMBER, health_failures, KEY_PRESET | KEY_LIVE), .min = 1, .max = INT32_MAX)
KEY(HEALTH_HEADER, "health_header", "NAME:VALUE", "none", "A header for HTTP probes",
    SHARED(HEADER, health_headers, KEY_REPEATABLE | KEY_LIVE | KEY_SECRET))
KEY(WATCHDOG, "watchdog", "TIME", "none", "The longest silence between WATCHDOG=1 messages",
    SHARED(DURATION, watchdog_us, KEY_RESETS))
KEY(LISTEN, "listen", "ADDRESS", "none", "HOST:PORT, :PORT or a socket's path, opened for it",
    SERVICE(ADDRESS, listen, KEY_REPEATABLE))
KEY(HANDOFF, "handoff", "socket|http|tcp|auto", "auto",
    "How connections reach it; auto goes by what the server takes",
    SERVICE(CHOICE, handoff, KEY_PRESET))
KEY(LISTEN_NONBLOCK, "listen_nonblock", "yes|no", "no", "Whether passed sockets are non-blocking",
    SERVICE(BOOL, listen_nonblock, KEY_BOOLEAN | KEY_PRESET))
KEY(LISTEN_MODE, "listen_mode", "OCTAL", "660", "The permissions of its Unix sockets",
    SHARED(OCTAL, listen_mode, 0), .min = 1)
KEY(LISTEN_GROUP, "listen_group", "GROUP", "the service's", "The group of its Unix sockets",
    SHARED(TEXT, listen_group, KEY_RESETS))
KEY(TRUSTED_PROXIES, "trusted_proxies", "CIDR...", "loopback",
    "Clients whose forwarding headers are kept", SHARED(NETWORKS, trusted_proxies, KEY_RESETS))
KEY(OVERLAP, "overlap", "yes|no", "yes with listen, else no",
    "Whether an upgrade may run old and new together", SERVICE(BOOL, overlap, KEY_BOOLEAN))
KEY(SOAK, "soak", "TIME", "5s", "How long a new release must last before the old one stops",
    SHARED(DURATION, soak_us, KEY_PRESET | KEY_LIVE))
KEY(SOAK_ERRORS, "soak_errors", "yes|no", "yes", "Whether more 5xx answers fail a soak",
    SERVICE(BOOL, soak_errors, KEY_BOOLEAN | KEY_PRESET | KEY_LIVE))
KEY(GRACE, "grace", "TIME", "10s", "The deadline for the whole of a stop",
    SHARED(DURATION, grace_us, KEY_PRESET))
KEY(STOP_SIGNAL, "stop_signal", "SIGNAL", "TERM", "The signal that asks it to exit",
    SERVICE(SIGNAL, stop_signal, KEY_PRESET))
KEY(STOP_GROUP, "stop_group", "yes|no", "no",
    "Whether the stop signal goes to all of its processes",
    SERVICE(BOOL, stop_group, KEY_BOOLEAN | KEY_PRESET))
KEY(DRAIN_SIGNAL, "drain_signal", "SIGNAL", "none", "The signal that asks it to finish its work",
    SERVICE(SIGNAL, drain_signal, KEY_RESETS))
KEY(DRAIN_DELAY, "drain_delay", "TIME", "0", "How long it still accepts once a stop has begun",
    SHARED(DURATION, drain_delay_us, KEY_PRESET))
KEY(DRAIN_TIMEOUT, "drain_timeout", "TIME", "half of the grace that the delay leaves",
    "How long open connections are waited for", SHARED(DURATION, drain_timeout_us, 0),
    .unset = USEC_UNSET)
KEY(ON_SHUTDOWN, "on_shutdown", "COMMAND", "none", "A hook that runs before the stop signal",
    SHARED(COMMAND, on_shutdown, KEY_RESETS))
KEY(LOG, "log", "console|inherit|none|PATH", "console", "Where its output goes",
    SERVICE(LOG, log, 0))
KEY(LOG_STDERR, "log_stderr", "console|inherit|none|PATH", "with stdout", "Where its stderr goes",
    SERVICE(LOG, log_stderr, KEY_RESETS))
KEY(LOG_FORMAT, "log_format", "prefix|timestamp|plain|json",
    "prefix on the console, timestamp in a file", "What each line of output looks like",
    SERVICE(CHOICE, log.format, 0))
KEY(LOG_MAX_SIZE, "log_max_size", "SIZE", "50MB",
    "The size at which a log file is rotated; 0 for never", SHARED(SIZE, log_max_size, KEY_PRESET))
KEY(LOG_KEEP, "log_keep", "N", "10", "How many rotated files are kept",
    SHARED(NUMBER, log_keep, KEY_PRESET), .max = 1000)
KEY(LOG_MODE, "log_mode", "OCTAL", "640", "The permissions of its log files",
    SHARED(OCTAL, log_mode, 0), .min = 1)
KEY(LOG_OWNER, "log_owner", "USER[:GROUP]", "the supervisor's", "The owner of its log files",
    SHARED(ACCOUNT, log_owner, KEY_RESETS))
