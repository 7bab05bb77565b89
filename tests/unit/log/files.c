/* Log files: rotation, sharing, deletion, a full disk, and links. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "rig.h"

constexpr int OTHER_USER = 65534;

/* Puts our own lines in "console" too, for as long as the loop runs. */
static void settle_with_notes(void) {
	int kept = dup(2);
	dup2(1, 2);
	settle();
	dup2(kept, 2);
	close(kept);
}

static void rotation_keeps_whole_lines(void) {
	struct service_config a = service_for("a", "new/folder/log", LOG_FORMAT_PLAIN);
	struct service_config b = service_for("b", "new/../new/folder/log", LOG_FORMAT_PLAIN);
	a.shared = b.shared = &(struct service_shared){.log_max_size = 8, .log_keep = 3};
	struct writer first = writer_open(&a, 0);
	struct writer second = writer_open(&b, 0);
	say(&first, "dropped\naaa\nbbb\ncc\n");
	say(&second, "dd\na very long line\ne\n");
	CHECK_TEXT(contents("new/folder/log"), "e\n");
	CHECK_TEXT(contents("new/folder/log.1"), "a very long line\n");
	CHECK_TEXT(contents("new/folder/log.2"), "cc\ndd\n");
	CHECK_TEXT(contents("new/folder/log.3"), "aaa\nbbb\n");
	CHECK(contents("new/folder/log.4") == nullptr);
	struct stat file;
	CHECK(stat("new/folder/log", &file) == 0 && (file.st_mode & 0777) == 0640);
	writer_close(&first);
	writer_close(&second);
}

static void deleted_and_moved_files(void) {
	struct service_config web = service_for("web", "logs/log", LOG_FORMAT_PLAIN);
	struct writer writer = writer_open(&web, 0);
	CHECK(unlink("logs/log") == 0 && rmdir("logs") == 0);
	say(&writer, "one\n");
	CHECK(rename("logs/log", "moved") == 0);
	say(&writer, "two\n");
	[[gnu::cleanup(fd_close)]] int foreign = open("logs/log", O_WRONLY | O_CREAT, 0600);
	put(foreign, "unended");
	logger_reopen(rig.logger);
	say(&writer, "three\n");
	CHECK_TEXT(contents("moved"), "one\ntwo\n");
	CHECK_TEXT(contents("logs/log"), "unended\nthree\n");
	writer_close(&writer);
}

static void full_disk_goes_to_the_console(void) {
	struct service_config web = service_for("web", "log", LOG_FORMAT_PLAIN);
	struct writer writer = writer_open(&web, 0);
	struct buf text = {0};
	add_numbers(&text, "", 1000, 1200);
	say(&writer, text.data);
	struct rlimit limit;
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){text.length + 7, limit.rlim_max});
	put(writer.fds[0], "fits\ntorn\n");
	settle_with_notes();
	put(writer.fds[0], "more\n");
	settle_with_notes();
	setrlimit(RLIMIT_FSIZE, &limit);
	put(writer.fds[0], "back\n");
	settle_with_notes();
	CHECK_TEXT(contents("log") + text.length, "fits\nback\n");
	const char *console = contents("console");
	CHECK(strstr(console, "web | torn\n") != nullptr &&
	      strstr(console, "web | more\n") != nullptr);
	CHECK_NUMBER(occurrences(console, "File too large"), 1);
	CHECK_NUMBER(occurrences(console, "log file log works again"), 1);
	writer_close(&writer);
	buf_finish(&text);
}

static void log_once(const char *path) {
	struct service_config web = service_for("web", path, LOG_FORMAT_PLAIN);
	struct writer writer = writer_open(&web, 0);
	put(writer.fds[0], "line\n");
	close(writer.fds[0]);
	capture_close(writer.capture);
	settle_with_notes();
}

static void own_links_are_followed(void) {
	CHECK(mkdir("v1", 0755) == 0 && symlink("v1", "current") == 0);
	CHECK(symlink("current/log", "link") == 0);
	log_once("link");
	CHECK_TEXT(contents("v1/log"), "line\n");
	log_once("/dev/stdout");
	CHECK_TEXT(contents("console"), "line\n");
	CHECK(symlink("loop", "loop") == 0);
	log_once("loop");
	CHECK(strstr(contents("console"), "Too many levels") != nullptr);
}

static void planted_links_are_refused(void) {
	CHECK(mkdir("private", 0700) == 0 && mkdir("theirs", 0755) == 0);
	close(open("private/log", O_WRONLY | O_CREAT, 0600));
	CHECK(symlink("../private/log", "theirs/soft") == 0 &&
	      link("private/log", "theirs/hard") == 0);
	CHECK(symlink("../private", "theirs/folder") == 0);
	if (chown("theirs", OTHER_USER, OTHER_USER) < 0 ||
	    lchown("theirs/folder", OTHER_USER, OTHER_USER) < 0 || geteuid() != 0) {
		return; /* only root can stage this */
	}
	log_once("theirs/soft");
	log_once("theirs/hard");
	log_once("theirs/folder/log");
	log_once("theirs/folder/log");
	CHECK_TEXT(contents("private/log"), "");
	CHECK_NUMBER(occurrences(contents("console"), "another user controls"), 3);
	CHECK_NUMBER(occurrences(contents("console"), "web | line\n"), 4);
}

int main(void) {
	RUN(rotation_keeps_whole_lines);
	RUN(deleted_and_moved_files);
	RUN(full_disk_goes_to_the_console);
	RUN(own_links_are_followed);
	RUN(planted_links_are_refused);
	return 0;
}
