#include "config/schedule_zone.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#define TZIF_MAGIC "TZif"

static char **own_environment; /* while a zone is entered */

static bool is_utc(const char *name) {
	return strcasecmp(name, "UTC") == 0;
}

static const char *database(void) {
	const char *folder = getenv("TZDIR");
	return folder != nullptr && folder[0] == '/' ? folder : "/usr/share/zoneinfo";
}

/* The C library takes an unknown zone for UTC without a word, so the file has to be looked at. */
static bool is_in_database(const char *name) {
	char path[PATH_MAX], magic[sizeof(TZIF_MAGIC)] = "";
	if (name[0] == '/' || strstr(name, "..") != nullptr ||
	    (size_t)snprintf(path, sizeof(path), "%s/%s", database(), name) >= sizeof(path)) {
		return false;
	}
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0) {
		return false;
	}
	bool found = read(fd, magic, sizeof(magic) - 1) > 0 && strcmp(magic, TZIF_MAGIC) == 0;
	close(fd);
	return found;
}

int timezone_check(const char *name, struct error *error) {
	if (is_utc(name) || is_in_database(name)) {
		return 0;
	}
	if (access(database(), F_OK) < 0) {
		return error_set(
			error, EINVAL,
			"the time zone \"%.80s\" needs %s, which is missing; install tzdata", name,
			database());
	}
	return error_set(error, EINVAL,
	                 "\"%.80s\" is not a time zone in %s; write it like Europe/Paris or UTC",
	                 name, database());
}

/*
 * The C library takes a zone only from $TZ, and setenv is not safe while another thread looks up a
 * host. So the environment is swapped for a static one, with the variables that a lookup reads.
 */
void timezone_enter(const char *name) {
	static const char *const kept[] = {"LOCALDOMAIN=", "RES_OPTIONS=", "HOSTALIASES="};
	static char variable[PATH_MAX + sizeof("TZ=:")];
	static char *environment[COUNT_OF(kept) + 2] = {variable};
	if (name != nullptr) {
		if (is_utc(name)) {
			strcpy(variable, "TZ=UTC0");
		} else {
			snprintf(variable, sizeof(variable), "TZ=:%s/%s", database(), name);
		}
		size_t count = 1;
		for (size_t i = 0; i < COUNT_OF(kept); i++) {
			char **entry = environ;
			while (*entry != nullptr &&
			       strncmp(*entry, kept[i], strlen(kept[i])) != 0) {
				entry++;
			}
			environment[count] = *entry;
			count += *entry != nullptr;
		}
		own_environment = environ;
		environ = environment;
	}
	tzset();
}

void timezone_leave(void) {
	if (own_environment != nullptr) {
		environ = own_environment;
		own_environment = nullptr;
		tzset();
	}
}

int64_t timezone_offset(int64_t time_s) {
	struct tm parts = {};
	localtime_r(&(time_t){time_s}, &parts);
	return parts.tm_gmtoff;
}

struct short_text timezone_format(int64_t time_s) {
	struct short_text out = {""};
	struct tm parts = {};
	localtime_r(&(time_t){time_s}, &parts);
	size_t length = strftime(out.text, sizeof(out.text) - 1, "%Y-%m-%dT%H:%M:%S%z", &parts);
	if (length > 2) {
		memmove(out.text + length - 1, out.text + length - 2, 3);
		out.text[length - 2] = ':';
	}
	return out;
}
