/* What good configs mean. */
#include <signal.h>
#include <sys/stat.h>

#include "rig.h"

static void test_defaults(const char *folder) {
	const struct service_config *plain = service_with("");
	CHECK_TEXT(plain->shared->directory, folder);
	CHECK(plain->instances == 1 && plain->autostart && !plain->essential && !plain->overlap);
	CHECK(plain->restart == RESTART_ALWAYS && plain->ready.kind == CHECK_STARTED);
	CHECK(plain->shared->grace_us == 10 * USEC_PER_SEC && plain->stop_signal == SIGTERM &&
	      !plain->stop_signal_given);
	CHECK(plain->shared->drain_timeout_us == USEC_UNSET &&
	      plain->shared->ready_timeout_us == USEC_UNSET);
	CHECK(plain->umask == SETTING_INHERITED && plain->shared->success_codes[0] == 1 &&
	      plain->needs[0] == nullptr);
	CHECK(plain->log.kind == LOG_KIND_CONSOLE &&
	      plain->log_stderr.kind == LOG_KIND_WITH_STDOUT);
	CHECK(plain->shared->log_max_size == 50 << 20 && plain->shared->log_keep == 10);

	const struct service_config *other =
		service_with("listen = :80\nlog = a.log\nlog_stderr = console");
	CHECK(other->overlap && other->ready.kind == CHECK_ACCEPT);
	CHECK(other->log.format == LOG_FORMAT_TIMESTAMP &&
	      other->log_stderr.format == LOG_FORMAT_PREFIX);
	other = service_with("type = OneShot\nlog = /dev/stdout");
	CHECK(other->restart == RESTART_NEVER && other->ready.kind == CHECK_NONE);
	CHECK(other->log.kind == LOG_KIND_CONSOLE && other->log.format == LOG_FORMAT_PLAIN);
	other = service_with(
		"log_format = json\nlog = a\nlog_stderr = b\nessential = on\nrestart_delay = 0");
	CHECK(other->log.format == LOG_FORMAT_JSON && other->log_stderr.format == LOG_FORMAT_JSON);
	CHECK(other->restart == RESTART_NEVER && other->shared->restart_delay_us > 0);
}

static const char *hook(const char *lines) {
	return service_with(lines)->shared->on_shutdown;
}

static void test_lines(void) {
	CHECK_TEXT(hook("On-Shutdown=a \"b ; c # d\" e#f 100%  # note"),
	           "a \"b ; c # d\" e#f 100%");
	CHECK_TEXT(hook("on_shutdown = a \\\n   # --off \\\n   b\\  \n\tc \\ # note\n d"),
	           "a b c d");
	CHECK_TEXT(hook("on_shutdown = sh -c 'a; \\\n  b # c'"), "sh -c 'a; b # c'");
	CHECK_TEXT(hook("on_shutdown = a\\\\\ngrace = 1"), "a\\\\");
	CHECK_TEXT(hook("grace = 1 # C:\\\non_shutdown = a"), "a");
	CHECK_TEXT(service_with("env = P=/a:\\\n   /b ; note")->shared->env[0], "P=/a:/b");
	CHECK_TEXT(service_with("env = M=it's # isn't")->shared->env[0], "M=it's");
	CHECK_TEXT(service_with("ready = exec a ';' # note")->ready.target, "a ';'");
	CHECK_TEXT(service_with("directory = \"/a #b/\"")->shared->directory, "/a #b");
	CHECK_TEXT(load("\xef\xbb\xbf [ Service  caf\xc3\xa9@1 ] ; note\r\n\xc2\xa0"
	                "command\xc2\xa0= a\r")
	                   ->services[0]
	                   ->name,
	           "caf\xc3\xa9@1");

	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	buf_printf(&text, "[service %0255d]\ncommand = %065536d", 1, 2);
	const struct service_config *service = load(text.data)->services[0];
	CHECK(strlen(service->name) == 255 && strlen(service->command) == 65536);
}

static void test_values(void) {
	const struct service_config *service =
		service_with("limit = nofile 1024:4096\nlimit = core unlimited\nlimit = NOFILE "
	                     "8K\nsuccess_codes = 0, 2 255\n"
	                     "umask = 027\nnice = -5\nrestart = on_failure\nready_timeout = "
	                     "none\nready = fd 63\nhealth = tcp ./a.sock");
	CHECK(service->limit_count == 2 && service->limits[0].value.rlim_max == RLIM_INFINITY);
	CHECK(service->limits[1].resource == RLIMIT_NOFILE &&
	      service->limits[1].value.rlim_cur == 8192);
	CHECK(service->shared->success_codes[0] == 5 &&
	      service->shared->success_codes[3] == UINT64_C(1) << 63);
	CHECK(service->umask == 027 && service->nice == -5 &&
	      service->restart == RESTART_ON_FAILURE);
	CHECK(service->shared->ready_timeout_us == USEC_NEVER && service->ready.fd == 63);
	CHECK_TEXT(service->shared->health.target, in_folder("a.sock"));
}

static void test_variables(void) {
	setenv("WAIT", "3s", 1);
	write_file("port.env", "WEB_PORT=81");
	const struct service_config *service = service_with(
		"grace = $WAIT\nlisten = :$WEB_PORT\nenv_file = port.env\nlog = "
		"/log/$LASTCALL_SERVICE\nuser = ${NO:-}\n"
		"handoff = http\nenv = URL=$PORT\nready = http "
		"http://localhost:$PORT/\non_shutdown = a $MAINPID $URL $LASTCALL_REASON");
	CHECK(service->shared->grace_us == 3 * USEC_PER_SEC && service->shared->user == nullptr);
	CHECK_TEXT(address_format(service->listen).text, ":81");
	CHECK_TEXT(service->log.path, "/log/web");
	CHECK_TEXT(service->ready.target, "http://localhost:$PORT/");
	CHECK_TEXT(hook("env_file = later.env\non_shutdown = a $LATER"), "a $LATER");
}

static void test_defaults_section(void) {
	const struct config *config =
		load("[service web]\ncommand = a\nlisten = :80\nenv = B=2\ngrace = 2\non_shutdown "
	             "= none\nafter = job\n"
	             "[defaults]\nenv = A=1\ngrace = 5\nneeds = job\nhandoff = http\nrestart = "
	             "always\nhealth = http /\non_shutdown = b\n"
	             "[service job]\ncommand = a\ntype = oneshot\n");
	const struct service_config *web = config->services[0], *job = config->services[1];
	CHECK_TEXT(web->shared->env[0], "A=1");
	CHECK_TEXT(web->shared->env[1], "B=2");
	CHECK(web->shared->grace_us == 2 * USEC_PER_SEC && web->shared->on_shutdown == nullptr &&
	      web->handoff == HANDOFF_HTTP);
	CHECK(job->needs[0] == nullptr && job->handoff == HANDOFF_AUTO &&
	      job->restart == RESTART_NEVER);
	CHECK(job->shared->health.kind == CHECK_NONE && config->start_order[0] == 1);
}

static void test_includes(const char *folder) {
	CHECK(mkdir("a[1]", 0700) == 0);
	write_file("a[1]/two.ini", "[defaults]\nlog = all.log\n[service two]\ncommand = a");
	write_file("a[1]/one.conf",
	           "[supervisor]\ninclude = *.ini\ninclude = *.conf\n[service one]\ncommand = a");
	const struct config *config =
		load("[service main]\ncommand = a\nneeds = two\n[supervisor]\ninclude = "
	             "*/one.conf\ninclude = none/*\n"
	             "include = */two.ini\nsocket = run/c.sock # note\nhttp = "
	             ":9090\nshutdown_timeout = 1m");
	CHECK_NUMBER(config->service_count, 3);
	CHECK_NUMBER(config_find(config, "two"), 2);
	CHECK_NUMBER(config_find(config, "three"), -1);
	CHECK_TEXT(config->services[0]->log.path, in_folder("a[1]/all.log"));
	CHECK_TEXT(config->services[2]->shared->directory, folder);
	CHECK_TEXT(config->path, in_folder("test.ini"));
	CHECK_TEXT(config->socket, in_folder("run/c.sock"));
	CHECK(config->http != nullptr && config->shutdown_timeout_us == 60 * USEC_PER_SEC);
}

static void test_peek(void) {
	write_file("peek.ini", "# [supervisor]\n[service a]\nsocket = no\n "
	                       "[Supervisor]\nbad\nSocket = 's'\n[x]\nsocket = no");
	char *socket = config_peek_socket("peek.ini");
	CHECK_TEXT(socket, in_folder("s"));
	free(socket);
	write_file("peek.ini", "[service a]\ncommand = a");
	CHECK(config_peek_socket("peek.ini") == nullptr &&
	      config_peek_socket("absent.ini") == nullptr);
}

static void test_chains(void) {
	const struct config *config =
		load("[defaults]\ncommand = a\n[service a]\nneeds = b c\n[service b]\nafter = d\n"
	             "[service c]\nneeds = d\n[service d]\n[service e]\n");
	usec_t stops[] = {1, 10, 100, 1000, 5}, chains[5], wanted[] = {1101, 1011, 1101, 1101, 5};
	CHECK_NUMBER(config_stop_chains(config, stops, chains), 0);
	CHECK(memcmp(chains, wanted, sizeof(wanted)) == 0);

	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	for (int i = 1; i < CONFIG_INSTANCES_MAX; i++) {
		buf_printf(&text, "[service s%d]\ncommand = a\nneeds = s%d\n", i, i + 1);
	}
	buf_printf(&text, "[service s%d]\ncommand = a\n", CONFIG_INSTANCES_MAX);
	CHECK_NUMBER(load(text.data)->start_order[0], CONFIG_INSTANCES_MAX - 1);
	buf_add_text(&text, "after = s1");
	CHECK_HAS(faults_of(text.data), "s20 -> ... -> s10000\n");
}

static void test_wrapper(void) {
	struct faults faults = {0};
	char *options[] = {"--http", ":9090", "--overlap", "--on-shutdown=a $MAINPID # b",
	                   "--env",  "A=1",   "--env=B=2", "--autostart",
	                   "no"};
	struct config *config = config_wrap(options, COUNT_OF(options),
	                                    (char *[]){"/bin/-my app", "$A;", nullptr}, &faults);
	CHECK_TEXT(buf_text(&faults.text), "");
	const struct service_config *service = config->services[0];
	CHECK_TEXT(service->name, "my_app");
	CHECK_TEXT(service->argv[1], "$A;");
	CHECK_TEXT(service->shared->on_shutdown, "a $MAINPID # b");
	CHECK_TEXT(service->shared->env[1], "B=2");
	CHECK(config->http != nullptr && config->path == nullptr &&
	      service->shared->directory == nullptr && service->command == nullptr);
	CHECK(service->essential && service->restart == RESTART_NEVER && service->overlap &&
	      !service->autostart);
	CHECK(service->log.kind == LOG_KIND_INHERIT);
	config_destroy(config);

	char *bad[] = {"--drain-dealy",   "1",     "--grace",    "--nice=1", "--nice=2",
	               "--stop_signal=x", "stray", "--command=a"};
	CHECK(config_wrap(bad, COUNT_OF(bad), (char *[]){"a", nullptr}, &faults) == nullptr);
	CHECK_NUMBER(faults.errors, 6);
	CHECK_HAS(faults.text.data, "did you mean --drain-delay?");
	CHECK_HAS(faults.text.data, "\n--stop-signal: ");
	buf_finish(&faults.text);
}

int main(void) {
	const char *folder = rig_start();
	test_defaults(folder);
	test_lines();
	test_values();
	test_variables();
	test_defaults_section();
	test_includes(folder);
	test_peek();
	test_chains();
	test_wrapper();
	return 0;
}
