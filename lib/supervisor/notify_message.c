#include "supervisor/notify_message.h"

#include <string.h>

#include "base/buf.h"
#include "base/units.h"

static int64_t number_or_zero(const char *text, int64_t max) {
	int64_t number = 0;
	struct error ignored;
	return parse_number(text, 1, max, &number, &ignored) == 0 ? number : 0;
}

static void assign(struct message *message, const char *key, char *value) {
	bool set = strcmp(value, "1") == 0;
	if (strcmp(key, "READY") == 0) {
		message->ready |= set;
	} else if (strcmp(key, "RELOADING") == 0) {
		message->reloading |= set;
	} else if (strcmp(key, "WATCHDOG_USEC") == 0) {
		message->watchdog_us = number_or_zero(value, DURATION_MAX);
	} else if (strcmp(key, "STOPPING") == 0) {
		message->stopping |= set;
	} else if (strcmp(key, "WATCHDOG") == 0) {
		message->watchdog |= set;
		message->watchdog_trigger |= strcmp(value, "trigger") == 0;
	} else if (strcmp(key, "STATUS") == 0) {
		message->status = text_flatten(value);
	} else if (strcmp(key, "MAINPID") == 0) {
		message->main_pid = (pid_t)number_or_zero(value, INT32_MAX);
	} else if (strcmp(key, "EXTEND_TIMEOUT_USEC") == 0) {
		message->extend_us = usec_min(number_or_zero(value, INT64_MAX), DURATION_MAX);
	}
}

struct message message_parse(char *text) {
	struct message message = {0};
	for (char *line; (line = strsep(&text, "\n")) != nullptr;) {
		const char *key = strsep(&line, "=");
		if (line != nullptr) {
			assign(&message, key, line);
		}
	}
	return message;
}
