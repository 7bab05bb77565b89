#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

[[gnu::format(printf, 3, 0)]]
static void compose(struct error *error, const char *cause, const char *format, va_list args) {
	size_t size = sizeof(error->text);
	size_t length = (size_t)vsnprintf(error->text, size, format, args);
	if (cause != nullptr && length < size) {
		length += (size_t)snprintf(error->text + length, size - length, ": %s", cause);
	}
	if (length >= size) {
		memcpy(error->text + size - sizeof("..."), "...", sizeof("..."));
	}
}

int error_set(struct error *error, int code, const char *format, ...) {
	va_list args;
	va_start(args, format);
	compose(error, nullptr, format, args);
	va_end(args);
	return -code;
}

int error_system(struct error *error, int code, const char *format, ...) {
	va_list args;
	va_start(args, format);
	compose(error, strerror(code), format, args);
	va_end(args);
	return -code;
}

int error_wrap(struct error *error, int code, const char *format, ...) {
	struct error cause = *error;
	va_list args;
	va_start(args, format);
	compose(error, cause.text, format, args);
	va_end(args);
	return -code;
}

int error_no_memory(struct error *error) {
	return error_set(error, ENOMEM, "out of memory");
}
