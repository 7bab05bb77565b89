/* Any text loads or is refused, and what loads is the same after saving and restoring. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char folder[] = "/tmp/lastcall-fuzz-XXXXXX";
static char path[sizeof(folder) + sizeof("/a.ini")];

static void require(bool holds) {
	if (!holds) {
		abort();
	}
}

static void clean_up(void) {
	unlink(path);
	rmdir(folder);
}

/* Includes and env files must stay inside the scratch folder. */
static bool may_leave_folder(const char *text) {
	return (strcasestr(text, "include") != nullptr || strcasestr(text, "file") != nullptr) &&
	       strchr(text, '/') != nullptr;
}

static void write_config(const char *text, size_t size) {
	if (path[0] == '\0') {
		require(mkdtemp(folder) != nullptr && atexit(clean_up) == 0 && clearenv() == 0);
		stpcpy(stpcpy(path, folder), "/a.ini");
	}
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	require(fd >= 0 && write(fd, text, size) == (ssize_t)size && close(fd) == 0);
}

static void check_restores(const struct service_config *service) {
	[[gnu::cleanup(buf_finish)]] struct buf saved = {0};
	[[gnu::cleanup(buf_finish)]] struct buf difference = {0};
	struct service_config *restored;
	struct error error;
	service_config_save(service, &saved);
	service_config_save_secrets(service, &saved);
	require(service_config_restore(service->name, service->fingerprint, buf_text(&saved),
	                               &restored, &error) == 0);
	service_config_diff(service, restored, &difference);
	require(difference.length == 0 && service_can_launch(restored));
	service_config_unref(restored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	buf_add(&text, data, size);
	if (may_leave_folder(buf_text(&text))) {
		return 0;
	}
	write_config(buf_text(&text), size);
	struct faults faults = {0};
	struct config *config = config_load(path, CONFIG_NO_LOOKUP, &faults);
	require((config == nullptr) == (faults.errors > 0));
	for (size_t i = 0; config != nullptr && i < config->service_count; i++) {
		check_restores(config->services[i]);
		service_config_diff(config->services[0], config->services[i], &faults.text);
	}
	config_destroy(config);
	buf_finish(&faults.text);
	free(config_peek_socket(path));
	return 0;
}
