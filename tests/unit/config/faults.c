/* What bad configs are told. */
#include <sys/stat.h>
#include <unistd.h>

#include "rig.h"

/* Lines that follow "[service web]" and its command, and the one fault that they cause. */
static const char *const cases[][2] = {
	{"garce = 1", ":3: unknown key \"garce\"; did you mean \"grace\"?"},
	{"grace 1", ":3: this line is not key = value"},
	{"listen 127.0.0.1:80", ":3: the = after \"listen\" is missing"},
	{"grace =", ":3: grace: the value is missing"},
	{"grace = 1,5", ":3: grace: the comma"},
	{"grace = 1\n\nGrace = 2", ":5: \"grace\" is repeated; the first is on line 3"},
	{"http = :1", ":3: \"http\" belongs in [supervisor]"},
	{"[service web]\ncommand = a", ":3: [service web] is repeated; the first is at test.ini:1"},
	{"[defaults]\n[defaults]", ":4: [defaults] is repeated"},
	{"[superviser]\nx = 1", ":3: unknown section \"superviser\"; did you mean [supervisor]?"},
	{"[db]\ncommand = a", ":3: unknown section \"db\"; did you mean [service db]?"},
	{"[service db]", ":3: [service db] has no command"},
	{"[service -x]\ncommand = a", ":3: \"-x\" cannot be a service's name"},
	{"[service caf\xe9]\ncommand = a", ":3: the service's name is not UTF-8"},
	{"on_shutdown = a ; note", ":3: on_shutdown: \";\" is a shell operator"},
	{"on_shutdown = A=1 a", ":3: on_shutdown: commands run without a shell"},
	{"on_shutdown = a \\\n b\nenv = A=$NO\nenv = B=$A",
         ":5: env: the value of A: the variable NO is not set"},
	{"on_shutdown = a\xc2\xa0-b", ":3: on_shutdown: it has a no-break space"},
	{"on_shutdown = \"sleep 1\"",
         ":3: warning: on_shutdown: all of it is taken as the program"},
	{"needs = cafe\xcc\x81\n[service caf\xc3\xa9]\ncommand = a", "encoded differently"},
	{"env = A=$MAINPID", "MAINPID is not set"},
	{"ready = tcp :$PORT", "PORT is not set"},
	{"env = hunter2", ":3: env: write it as KEY=value"},
	{"grace = $SECRET", ":3: grace: $SECRET does not expand to"},
	{"log = $LASTCALL_INSTANCE.log", "expanded when the config is read"},
	{"directory = ~/app", "~ is not expanded"},
	{"needs = web", ":3: needs: dependency cycle: web -> web"},
	{"needs = db\n[service db]\ncommand = a\nafter = web",
         ":6: after: dependency cycle: db -> web -> db"},
	{"needs = cahce\nneeds = cache\n[service cache]\ncommand = a",
         ":3: needs: there is no service \"cahce\"; did you mean \"cache\"?"},
	{"[service db]\ncommand = a\n[defaults]\nafter = x", ":6: after: there is no service"},
	{"ready = accept", ":3: ready: this probes the service's own listener"},
	{"health = http /up", ":3: health: this probes the service's own listener"},
	{"health = notify", ":3: health: \"notify\" cannot be used here"},
	{"ready = http https://a/", "no TLS"},
	{"ready = tcp", "something must follow"},
	{"ready = fd 64", "from 3 to 63"},
	{"ready = fd 4\nlisten = :1\nlisten = :2", ":3: ready: descriptor 4 carries a socket"},
	{"handoff = http", ":3: handoff: there is no listen"},
	{"handoff = http\nlisten = 80", ":4: listen: \"80\" is not an address"},
	{"listen = db.invalid:1", "write its IP address"},
	{"listen = :1\ninstances = 257",
         ":4: instances: a service with listen may have at most 256"},
	{"listen = 127.0.0.1:1\n[service db]\ncommand = a\nlisten = :2\nlisten = :1",
         ":7: listen: :1 of db clashes with 127.0.0.1:1 of web"},
	{"listen = ./s\n[supervisor]\nsocket = s", "of the supervisor"},
	{"drain_delay = 10", ":3: drain_delay: drain_delay (10s) would use the whole grace"},
	{"drain_delay = 4\ndrain_timeout = 6",
         ":4: drain_timeout: drain_delay plus drain_timeout (10s)"},
	{"grace = 1\n[defaults]\ndrain_delay = 2", ":3: grace: drain_delay (2s)"},
	{"type = oneshot\nrestart = always", ":4: restart: a oneshot"},
	{"type = forking\npid_file = p\ninstances = 2", "cannot share one pid_file"},
	{"restart_delay = 2\nrestart_max_delay = 1", ":4: restart_max_delay: "},
	{"health_interval = 0", "at least 1ms"},
	{"limit = locks 1", "locks cannot be set"},
	{"limit = nofile 2:1", "above the hard one"},
	{"limit = nofile 1 2 3", "write it like"},
	{"instances = 10001", "from 1 to 10000"},
	{"instances = 10000\n[service db]\ncommand = a",
         ":4: with db there are more than 10000 instances"},
	{"env_file = fifo", "it is a pipe"},
	{"env_file = /dev/zero", "it is a device"},
	{"env_file = bad.env", "bad.env:2: "},
	{"[supervisor]\ninclude = fifo", ":4: include: "},
	{"[supervisor]\ninclude = /dev/zero", "it is a device"},
	{"[supervisor]\ninclude = absent.ini", "No such file"},
	{"[supervisor]\ninclude = test.ini", "cycle"},
	{"[supervisor]\ninclude = 0.ini", "7.ini:2: include: includes are nested too deep"},
	{"[supervisor]\ninclude = socket.ini", "socket.ini:2: socket: it belongs in the main file"},
};

static void check_one_fault(const char *faults, const char *wanted) {
	CHECK_HAS(faults, wanted);
	CHECK_TEXT(strchr(faults, '\n'), "\n");
	CHECK(strstr(faults, "hunter2") == nullptr);
}

static void test_cases(void) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	for (int i = 0; i < 10; i++) {
		buf_printf(&text, "[supervisor]\ninclude = %d.ini", i + 1);
		write_file((char[]){(char)('0' + i), '.', 'i', 'n', 'i', '\0'}, text.data);
		buf_clear(&text);
	}
	write_file("socket.ini", "[supervisor]\nsocket = s");
	write_file("bad.env", "A=1\nhunter2");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		buf_printf(&text, "[service web]\ncommand = app\n%s", cases[i][0]);
		check_one_fault(faults_of(text.data), cases[i][1]);
		buf_clear(&text);
	}
}

static void test_files(void) {
	check_one_fault(faults_of(""), "test.ini:1: there is no service");
	check_one_fault(faults_of_file("absent.ini"), "absent.ini: cannot open it");
	check_one_fault(faults_of_file("fifo"), "it is a pipe");
	check_one_fault(faults_of_file("/dev/zero"), "it is a device");
	check_one_fault(faults_of_file("."), "it is a folder");
	write_bytes("odd.ini", "\xff\xfe[\0s\0", 6);
	check_one_fault(faults_of_file("odd.ini"), "UTF-16");
	write_bytes("odd.ini", "\0[\0s", 4);
	check_one_fault(faults_of_file("odd.ini"), "UTF-16");
	write_bytes("odd.ini", "[a]\r\nb\n\0c", 9);
	check_one_fault(faults_of_file("odd.ini"), "odd.ini:3: there is a NUL byte");
	CHECK(truncate("odd.ini", INT64_C(1) << 30) == 0);
	check_one_fault(faults_of_file("odd.ini"), "the limit is 16 MiB");

	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	buf_printf(&text, "[service a]\ncommand = %065537d\n", 1);
	check_one_fault(faults_of(text.data),
	                ":2: command: the line is too long; the limit is 64 KiB");
}

static void test_foreign_files(void) {
	const char *files[] = {
		"; note\n[supervisord]\nnodaemon=true\n[program:a]\ncommand=a",
		"[program:a]\ncommand=a",
		"[Unit]\nAfter=a\n[Service]\nExecStart=/a",
		"[Service]\nExecStart=/a",
		"web: a --b=c\nworker: b",
	};
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		check_one_fault(faults_of(files[i]), "lastcall import test.ini");
	}
}

static void test_every_fault_comes_in_order(void) {
	const char *faults = faults_of(
		"[service a]\nneeds = x\nenv = no\nenv = A=$NO\nbad\ncommand = 'a\nnice = 99");
	for (int line = '2'; line <= '7'; line++) {
		CHECK(strncmp(faults, "test.ini:", 9) == 0 && faults[9] == line);
		faults = strchr(faults, '\n') + 1;
	}
	CHECK_TEXT(faults, "");
}

int main(void) {
	rig_start();
	CHECK(clearenv() == 0 && setenv("SECRET", "hunter2", 1) == 0 && mkfifo("fifo", 0600) == 0);
	test_cases();
	test_files();
	test_foreign_files();
	test_every_fault_comes_in_order();
	return 0;
}
