/* Which links a release pins, how paths are mapped once they move, and how env files are taken. */
#include "config/release.h"

#include <sys/stat.h>
#include <unistd.h>

#include "config/symlinks.h"
#include "unit/config/rig.h"

static char *inherited[2];

static void point(const char *link, const char *target) {
	unlink(link);
	CHECK(symlink(target, link) == 0);
}

static struct service_config *resolve(const struct service_config *config, bool follow,
                                      const struct service_config *rejected) {
	struct release_cache cache = {0};
	struct release_query query = {.follow = follow,
	                              .rejected = rejected,
	                              .layers.inherited = inherited,
	                              .cache = &cache};
	struct service_config *release;
	struct error error;
	CHECK(release_resolve((struct service_config *)config, &query, &release, &error) == 0);
	buf_finish(&cache.plain_paths);
	return release;
}

static void release_drop(struct service_config **release) {
	service_config_unref(*release);
}
#define RELEASE [[gnu::cleanup(release_drop)]] struct service_config *

/* In both texts, @ stands for the scratch folder. */
static void check_mapped(const struct service_config *release, const char *text,
                         const char *wanted) {
	struct buf texts[3] = {0};
	for (size_t i = 0; i < 2; i++) {
		for (const char *at = i == 0 ? text : wanted; *at != '\0'; at++) {
			buf_add_text(&texts[i], *at == '@' ? in_folder("") : (char[]){*at, '\0'});
			texts[i].length -= *at == '@' && texts[i].data[texts[i].length - 1] == '/';
		}
	}
	CHECK_TEXT(release_path(release, texts[0].data, &texts[2]), texts[1].data);
	for (size_t i = 0; i < 3; i++) {
		buf_finish(&texts[i]);
	}
}

static void test_plain_settings_are_their_own_release(void) {
	point("python", "/bin/sh");
	const struct service_config *settings =
		load("[service a]\ncommand = ./python /bin/sh /var/run/x /lib/y current\n")
			->services[0];
	RELEASE release = resolve(settings, true, nullptr);
	CHECK(release == settings && release_name(release) == nullptr);
}

static void test_a_release_may_be_in_shared_memory(void) {
	CHECK(symlinks_ignore("/dev/fd/3") && !symlinks_ignore("/dev/shm/app/current"));
}

static void test_each_way_through_a_link_is_pinned(void) {
	static const char *const lines[] = {
		"command = run\ndirectory = current",
		"command = current/bin/run",
		"command = node ./current",
		"command = node --app=current/app.js",
		"command = sh -c 'cd ./current && exec ./run'",
		"command = run\nenv = PATH=/usr/bin:current/bin",
		"command = $APP/run\nenv = NAME=current\nenv = APP=./$NAME",
		"command = run\nenv_file = -current/.env",
		"command = run\nhealth = exec current/check",
	};
	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		[[gnu::cleanup(buf_finish)]] struct buf text = {0};
		buf_printf(&text, "[service a]\n%s\n", lines[i]);
		RELEASE release = resolve(load(text.data)->services[0], true, nullptr);
		check_text(release_name(release), "one", lines[i], __FILE__, __LINE__);
	}
}

static void test_an_inherited_path_names_no_release(void) {
	[[gnu::cleanup(buf_finish)]] struct buf path = {0};
	[[gnu::cleanup(buf_finish)]] struct buf saved = {0};
	buf_printf(&path, "PATH=%s:/bin", in_folder("current"));
	inherited[0] = path.data;
	write_file("one/tool", "");
	CHECK(chmod("one/tool", 0700) == 0);
	RELEASE elsewhere =
		resolve(load("[service a]\ncommand = sh\nenv = PATH=x:$PATH\n")->services[0], true,
	                nullptr);
	CHECK(elsewhere->pins == nullptr);

	RELEASE found = resolve(load("[service a]\ncommand = tool\n")->services[0], true, nullptr);
	release_save(found, &saved);
	struct service_config *settings = load("[service a]\ncommand = tool\n")->services[0];
	struct error error;
	RELEASE restored = nullptr;
	CHECK(release_restore(settings, saved.data, &restored, &error) == 0);
	CHECK(release_folder(found) == nullptr && release_folder(restored) == nullptr);
	point("current", "two");
	check_mapped(restored, "PATH=@/current:/bin", "PATH=@/one:/bin");
	point("current", "one");
	inherited[0] = nullptr;
}

static void test_paths_name_the_pinned_folders(void) {
	const struct service_config *settings =
		load("[service a]\ncommand = current/venv/python './my app/x'\n")->services[0];
	RELEASE release = resolve(settings, true, nullptr);
	RELEASE same = resolve(settings, true, nullptr);
	CHECK(same == release);
	check_mapped(release, "current/x", "@/one/x");
	check_mapped(release, "./my app/x", "./my app/x");
	RELEASE task = resolve(
		load("[service a]\ntype = oneshot\ncommand = ln -sfn two ./current\n")->services[0],
		true, nullptr);
	check_mapped(task, "./current", "./current");

	point("current", "two");
	point("my app", "two");
	check_mapped(release, "current/x", "@/one/x");
	check_mapped(release, "@/current", "@/one");
	check_mapped(release, "@/current/", "@/one/");
	check_mapped(release, "@/current/venv/python", "@/shared/python");
	check_mapped(release, "--app=@/my app/x", "--app=@/one/x");
	check_mapped(release, "P=@/current/a:/b:./current/c", "P=@/one/a:/b:@/one/c");
	check_mapped(release, "cd @/current && current/run", "cd @/one && @/one/run");
	check_mapped(release, "sqlite:///@/current/db", "sqlite:///@/one/db");
	check_mapped(release, "current", "current");
	check_mapped(release, "@/currently/x", "@/currently/x");
	check_mapped(release, "http://current/x", "http://current/x");

	RELEASE kept = resolve(release, false, nullptr);
	RELEASE next = resolve(release, true, nullptr);
	CHECK(kept == release && next->release != release->release);
	CHECK_TEXT(release_name(next), "two");
	point("current", "one");
}

static void test_relative_words_stay_inside_a_mapped_directory(void) {
	RELEASE release = resolve(service_with("directory = current\n"), true, nullptr);
	point("current", "two");
	check_mapped(release, "@/current", "@/one");
	check_mapped(release, "./run", "./run");
	point("current", "one");
}

static void test_env_files_are_read_again_unless_rejected(void) {
	write_file("a.env", "A=good\n");
	write_file("b.env", "B='it'\\''s'\n");
	const struct service_config *settings =
		service_with("env_file = a.env\nenv_file = b.env\n");
	RELEASE good = resolve(settings, true, nullptr);
	write_file("a.env", "A=bad\n");
	RELEASE bad = resolve(settings, true, nullptr);
	RELEASE again = resolve(good, false, bad);
	CHECK(again == good);
	write_file("b.env", "B=rotated\n");
	RELEASE rotated = resolve(good, false, bad);
	CHECK_TEXT(release_env_text(rotated, 0), "A=good\n");
	CHECK_TEXT(release_env_text(rotated, 1), "B=rotated\n");

	write_file("a.env", "A=good\n");
	settings = service_with("env_file = a.env\nenv_file = b.env\n");
	CHECK(release_fingerprint(rotated) == settings->fingerprint);
	CHECK(release_fingerprint(good) != settings->fingerprint);
	RELEASE rebased = release_rebase(rotated, (struct service_config *)settings);
	CHECK(rebased->release == rotated->release);
}

static void test_a_release_is_saved_and_rebased_whole(void) {
	write_file("a.env", "A='it'\\''s'\n\n# \"x\"\n");
	const char *lines = "directory = my app\nenv_file = a.env\nenv_file = -none\n";
	RELEASE release = resolve(service_with(lines), true, nullptr);
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	release_save(release, &text);

	struct service_config *settings = (struct service_config *)service_with(lines);
	struct error error;
	RELEASE restored = nullptr;
	CHECK(release_restore(settings, text.data, &restored, &error) == 0);
	RELEASE rebased = release_rebase(release, settings);
	CHECK(restored != release && restored == rebased && restored->release == release->release);
	CHECK_TEXT(release_env_text(restored, 0), release_env_text(release, 0));
	struct service_config *none;
	CHECK(release_restore(settings, "link /a", &none, &error) < 0);
}

int main(void) {
	rig_start();
	CHECK(mkdir("one", 0700) == 0 && mkdir("two", 0700) == 0 && mkdir("shared", 0700) == 0);
	point("one/venv", "../shared");
	point("current", "one");
	point("my app", "one");
	test_plain_settings_are_their_own_release();
	test_a_release_may_be_in_shared_memory();
	test_each_way_through_a_link_is_pinned();
	test_an_inherited_path_names_no_release();
	test_paths_name_the_pinned_folders();
	test_relative_words_stay_inside_a_mapped_directory();
	test_env_files_are_read_again_unless_rejected();
	test_a_release_is_saved_and_rebased_whole();
	return 0;
}
