/* Fingerprints, differences and saved settings. */
#include "config/draft_parse.h"
#include "config/value.h"
#include "rig.h"

/* For each key of a service but `command`, a value that is not its default. */
static const char *const samples[KEY_COUNT] = {
	[KEY_TYPE] = "forking",
	[KEY_PID_FILE] = "it's.pid",
	[KEY_DIRECTORY] = "'/a $b'",
	[KEY_USER] = "www",
	[KEY_GROUP] = "www",
	[KEY_UMASK] = "0",
	[KEY_NICE] = "0",
	[KEY_OOM_SCORE_ADJ] = "-1000",
	[KEY_ENV] = "A=hunter2",
	[KEY_ENV_FILE] = "-a.env",
	[KEY_LIMIT] = "cpu 1m:unlimited",
	[KEY_INSTANCES] = "2",
	[KEY_AUTOSTART] = "no",
	[KEY_NEEDS] = "db",
	[KEY_AFTER] = "db",
	[KEY_ESSENTIAL] = "yes",
	[KEY_RESTART] = "on-failure",
	[KEY_RESTART_DELAY] = "1.5",
	[KEY_RESTART_MAX_DELAY] = "1h",
	[KEY_RESTART_LIMIT] = "3",
	[KEY_SUCCESS_CODES] = "1 200 sigterm",
	[KEY_READY] = "delay 1.5",
	[KEY_READY_TIMEOUT] = "none",
	[KEY_HEALTH] = "exec a 'b c' $MAINPID",
	[KEY_HEALTH_INTERVAL] = "1",
	[KEY_HEALTH_TIMEOUT] = "1",
	[KEY_HEALTH_FAILURES] = "1",
	[KEY_WATCHDOG] = "1",
	[KEY_LISTEN] = "[::1]:2",
	[KEY_HANDOFF] = "tcp",
	[KEY_LISTEN_NONBLOCK] = "yes",
	[KEY_OVERLAP] = "no",
	[KEY_GRACE] = "0",
	[KEY_STOP_SIGNAL] = "RTMIN+1",
	[KEY_DRAIN_SIGNAL] = "QUIT",
	[KEY_DRAIN_DELAY] = "1",
	[KEY_DRAIN_TIMEOUT] = "0",
	[KEY_ON_SHUTDOWN] = "a \"b\"",
	[KEY_LOG] = "/dev/stdout",
	[KEY_LOG_STDERR] = "err.log",
	[KEY_LOG_FORMAT] = "json",
	[KEY_LOG_MAX_SIZE] = "0",
	[KEY_LOG_KEEP] = "0",
	[KEY_LOG_MODE] = "644",
	[KEY_LOG_OWNER] = "www:adm",
	[KEY_STDIN] = "open",
	[KEY_TTY] = "yes",
	[KEY_IGNORE_SIGNALS] = "PIPE, sighup RTMAX",
	[KEY_NO_NEW_PRIVILEGES] = "yes",
	[KEY_CAPABILITIES] = "cap_chown CHECKPOINT_RESTORE",
	[KEY_MEMORY_MAX] = "1.5G",
	[KEY_CPU_MAX] = "150%",
	[KEY_TASKS_MAX] = "5",
	[KEY_SCHEDULE] = "30 2 * * mon-fri",
	[KEY_TIMEZONE] = "UTC",
	[KEY_TIMEOUT] = "1h",
	[KEY_ON_FAILURE] = "mail root",
	[KEY_RECYCLE_MEMORY] = "1G",
	[KEY_RECYCLE_AGE] = "1d",
	[KEY_HEALTH_HEADER] = "'Authorization:hunter2'",
	[KEY_LISTEN_MODE] = "0660",
	[KEY_LISTEN_GROUP] = "www",
	[KEY_TRUSTED_PROXIES] = "10.0.0.0/8, fd00::/8 loopback",
	[KEY_SOAK] = "0",
	[KEY_SOAK_ERRORS] = "no",
	[KEY_STOP_GROUP] = "yes",
};

/* What a key needs beside it to have an effect, where a listener will not do. */
static const char *const bases[KEY_COUNT] = {
	[KEY_PID_FILE] = "type = forking",
	[KEY_SCHEDULE] = "type = oneshot",
	[KEY_TIMEOUT] = "type = oneshot",
	[KEY_TIMEZONE] = "schedule = @daily",
	[KEY_HEALTH_HEADER] = "health = http://localhost/",
	[KEY_LISTEN_MODE] = "listen = ./a.sock",
	[KEY_LISTEN_GROUP] = "listen = ./a.sock",
	[KEY_TRUSTED_PROXIES] = "listen = :1\nhandoff = http",
	[KEY_LOG_MODE] = "log = a.log",
	[KEY_LOG_OWNER] = "log = a.log",
};

static struct service_config *keep(const char *lines) {
	return service_config_ref((struct service_config *)service_with(lines));
}

static const char *difference(const struct service_config *before,
                              const struct service_config *after) {
	static char shown[4096];
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	service_config_diff(before, after, &text);
	snprintf(shown, sizeof(shown), "%s", buf_text(&text));
	CHECK(strstr(shown, "hunter2") == nullptr);
	return shown;
}

static struct draft blank;

static void check_restores(const struct service_config *service) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	service_config_save(service, &text);
	CHECK(strstr(text.data, "hunter2") == nullptr && strstr(text.data, "command") == nullptr);
	struct service_config *restored;
	struct error error;
	CHECK_NUMBER(
		service_config_restore("web", service->fingerprint, text.data, &restored, &error),
		0);
	CHECK(restored->fingerprint == service->fingerprint && restored->command == nullptr);
	CHECK(restored->log_stderr.format == service->log_stderr.format);
	CHECK_TEXT(difference(restored, service), "");
	service_config_unref(restored);

	service_config_save_secrets(service, &text);
	CHECK_NUMBER(service_config_restore("web", 1, text.data, &restored, &error), 0);
	CHECK(service_can_launch(restored));
	CHECK(service_fingerprint(restored, &blank.blank) == service->fingerprint);
	for_each_service_key (key) {
		CHECK(!value_differs(restored, service, key));
	}
	service_config_unref(restored);
}

static void test_each_key(void) {
	for (const struct key *key = &config_keys[KEY_TYPE]; key < config_keys + KEY_COUNT; key++) {
		const char *base =
			bases[key_id(key)] != nullptr ? bases[key_id(key)] : "listen = :1";
		[[gnu::cleanup(buf_finish)]] struct buf lines = {0};
		CHECK(samples[key_id(key)] != nullptr);
		buf_printf(&lines, "%s\n%s = %s\n[service db]\ncommand = a", base, key->name,
		           samples[key_id(key)]);
		struct service_config *before = keep(base);
		const struct service_config *after = service_with(lines.data);
		CHECK_NUMBER(before->fingerprint == after->fingerprint,
		             (key->flags & KEY_LIVE) != 0);
		CHECK_HAS(difference(before, after), key->name);
		check_restores(after);
		service_config_unref(before);
	}
}

static bool same(const char *a, const char *b) {
	uint64_t fingerprint = service_with(a)->fingerprint;
	return fingerprint == service_with(b)->fingerprint;
}

static void test_fingerprints(void) {
	CHECK(same("", "grace = 10\nstop_signal = 15\nready = started\ndirectory = ./\nlog_stderr "
	               "= stdout"));
	CHECK(same("grace = 90\nlimit = core 0\nlimit = as 1K",
	           "limit = AS 1024:1024\nGRACE=1m30s\nlimit = core 0"));
	CHECK(same("env = A=1\nenv = B=${C:-}", "env = B=${C:-}\nenv = A=1"));
	CHECK(same("on_shutdown = a b", "on_shutdown = a   \\\n b"));
	CHECK(!same("on_shutdown = a 'b c'", "on_shutdown = a 'b  c'"));
	CHECK(!same("env = A=1\nenv = A=2", "env = A=2\nenv = A=1"));
	CHECK(!same("env = A=1\nenv = B=${A:-}", "env = B=${A:-}\nenv = A=1"));
	CHECK(!same("listen = :1\nlisten = :2", "listen = :2\nlisten = :1"));

	setenv("OUTER", "1", 1);
	write_file("a.env", "A=${OUTER}");
	struct service_config *before = keep("env_file = a.env\nenv = B=$OUTER");
	setenv("OUTER", "2", 1);
	write_file("a.env", "# note\r\nexport A=\"${OUTER}\"\r\n");
	CHECK(service_with("env_file = a.env\nenv = B=$OUTER")->fingerprint == before->fingerprint);
	write_file("a.env", "A=${OUTER}/more");
	CHECK(service_with("env_file = a.env\nenv = B=$OUTER")->fingerprint != before->fingerprint);
	write_file("a.env", "A=hunter2");
	const struct service_config *after = service_with("env_file = a.env\nenv = B=$OUTER");
	CHECK(after->fingerprint != before->fingerprint);
	CHECK_HAS(difference(before, after), "env_file: A changed");
	service_config_unref(before);
}

/* Saved state holds these numbers, so a change here would replace running services. */
static void test_fingerprints_stay(void) {
	static const struct {
		const char *lines;
		uint64_t now, version_1;
	} known[] = {
		{"", 0xe080bef17cfdc5a1, 0xa1779e22d1921981},
		{"listen = /tmp/a.sock\nhandoff = http\nready = http /", 0xa683da74e1e93d96,
	         0xbc2f53454860a199},
		{"type = forking\nlog = /dev/stdout\nlimit = core 0\nstop_signal = INT",
	         0x66827addc7a616c6, 0xea21fe3a0520519b},
		{"env = A=1\nenv = AB=${A}\nenv = A=$AB\ngrace = 3\nready = delay 1",
	         0xcb31390510fbe94a, 0xdde07f2c66dfa022},
	};
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		[[gnu::cleanup(buf_finish)]] struct buf text = {};
		buf_printf(&text, "[service web]\ncommand = sleep 30\ndirectory = /\n%s\n",
		           known[i].lines);
		const struct service_config *service = load(text.data)->services[0];
		CHECK(service->fingerprint == known[i].now);
		CHECK(service_fingerprint_v1(service) == known[i].version_1);
	}
}

static void test_difference(void) {
	struct service_config *before = keep("env = A=1\nenv = B=1\nenv = C=1\nuser = a");
	CHECK_TEXT(difference(before,
	                      service_with("env = B=hunter2\nenv = C=1\nenv = D=1\ngrace = 90")),
	           "    user: a -> inherited\n    env: B changed\n    env: D added\n    env: A "
	           "removed\n    grace: 10s -> 1m30s\n");
	service_config_unref(before);
}

int main(void) {
	rig_start();
	draft_init(&blank);
	test_each_key();
	test_fingerprints();
	test_fingerprints_stay();
	test_difference();
	const char *damaged[] = {"grace", "grace x", "what 1", "socket /a", "user 'a"};
	for (size_t i = 0; i < COUNT_OF(damaged); i++) {
		struct service_config *service;
		struct error error;
		CHECK(service_config_restore("web", 1, damaged[i], &service, &error) < 0);
	}
	return 0;
}
