#include "rig.h"

#include <ftw.h>
#include <limits.h>
#include <unistd.h>

static char folder[] = "/tmp/lastcall-config-XXXXXX";
static struct config *loaded;
static struct faults faults;

static void forget(void) {
	config_destroy(loaded);
	buf_finish(&faults.text);
	loaded = nullptr;
	faults = (struct faults){0};
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *walk) {
	return remove(path);
}

static void clean_up(void) {
	forget();
	nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

const char *rig_start(void) {
	CHECK(mkdtemp(folder) != nullptr && chdir(folder) == 0 && atexit(clean_up) == 0);
	return folder;
}

const char *in_folder(const char *name) {
	static char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return path;
}

void write_bytes(const char *path, const void *bytes, size_t size) {
	FILE *file = fopen(path, "we");
	CHECK(file != nullptr);
	CHECK(fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

void write_file(const char *path, const char *text) {
	write_bytes(path, text, strlen(text));
}

const char *faults_of_file(const char *path) {
	forget();
	loaded = config_load(path, CONFIG_NO_LOOKUP, &faults);
	CHECK((loaded == nullptr) == (faults.errors > 0));
	return buf_text(&faults.text);
}

const char *faults_of(const char *text) {
	write_file("test.ini", text);
	return faults_of_file("test.ini");
}

const struct config *load(const char *text) {
	CHECK_TEXT(faults_of(text), "");
	return loaded;
}

const struct service_config *service_with(const char *lines) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	buf_printf(&text, "[service web]\ncommand = app\n%s", lines);
	return load(text.data)->services[0];
}

void check_has(const char *text, const char *part, const char *file, int line) {
	if (strstr(text, part) == nullptr) {
		fprintf(stderr, "%s:%d: \"%s\" is not in \"%s\"\n", file, line, part, text);
		exit(1);
	}
}

unsigned draw(unsigned bound) {
	static unsigned short seed[3] = {1, 2, 3};
	return (unsigned)nrand48(seed) % bound;
}
