#include "net/http_check.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#define SCHEME "http://"
/* '#' stands for a digit. */
#define STATUS_PATTERN "HTTP/#.# ###"
constexpr size_t STATUS_LENGTH = sizeof(STATUS_PATTERN) - 1;

static bool is_visible(char c) {
	return c > ' ' && c < 0x7f;
}

static void add_path(struct buf *request, const char *path) {
	if (*path != '/') {
		buf_add_char(request, '/');
	}
	for (; *path != '\0' && *path != '#'; path++) {
		if (is_visible(*path)) {
			buf_add_char(request, *path);
		} else {
			buf_printf(request, "%%%02X", (unsigned char)*path);
		}
	}
}

static int add_host(struct buf *host, const char *text, size_t length, struct error *error) {
	bool has_port = false;
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '@') {
			return error_set(
				error, EINVAL,
				"a probe's URL cannot hold a user name; use \"exec curl ...\"");
		}
		if (!is_visible(text[i])) {
			return error_set(error, EINVAL, "the host in the probe's URL is not valid");
		}
		has_port = text[i] == ':' || (has_port && text[i] != ']');
	}
	if (length == 0) {
		return error_set(error, EINVAL, "the probe's URL has no host");
	}
	buf_add(host, text, length);
	buf_add_text(host, has_port ? "" : ":80");
	return 0;
}

static void add_usual(struct buf *request, const char *const *headers, const char *name,
                      const char *value, size_t length) {
	for (; headers != nullptr && *headers != nullptr; headers++) {
		if (strncasecmp(*headers, name, strlen(name)) == 0) {
			return;
		}
	}
	buf_printf(request, "%s %.*s\r\n", name, (int)length, value);
}

int http_check_request(const char *target, const char *const *headers, struct buf *request,
                       struct buf *host, struct error *error) {
	const char *name = "localhost";
	size_t name_length = strlen(name);
	if (strncasecmp(target, "https://", strlen("https://")) == 0) {
		return error_set(
			error, EPROTONOSUPPORT,
			"a probe cannot speak https; use \"tcp ADDR\" or \"exec curl ...\"");
	}
	if (target[0] != '/') {
		if (strncasecmp(target, SCHEME, strlen(SCHEME)) != 0) {
			return error_set(error, EINVAL,
			                 "an http probe needs http://HOST/PATH or /PATH");
		}
		name = target + strlen(SCHEME);
		name_length = strcspn(name, "/?#");
		target = name + name_length;
		int result = add_host(host, name, name_length, error);
		if (result < 0) {
			return result;
		}
	}
	buf_add_text(request, "GET ");
	add_path(request, target);
	buf_add_text(request, " HTTP/1.1\r\n");
	add_usual(request, headers, "Host:", name, name_length);
	add_usual(request, headers, "User-Agent:", "lastcall", strlen("lastcall"));
	add_usual(request, headers, "Accept:", "*/*", strlen("*/*"));
	for (; headers != nullptr && *headers != nullptr; headers++) {
		if (strpbrk(*headers, "\r\n") != nullptr) {
			return error_set(error, EINVAL,
			                 "a variable puts a line break in health_header");
		}
		buf_printf(request, "%s\r\n", *headers);
	}
	buf_add_text(request, "Connection: close\r\n\r\n");
	return request->failed || host->failed ? error_no_memory(error) : 0;
}

static int read_status_byte(struct http_answer *answer, char c) {
	char wanted = STATUS_PATTERN[answer->length];
	if (wanted == '#' ? c < '0' || c > '9' : c != wanted) {
		return -EBADMSG;
	}
	answer->line[answer->length++] = c;
	if (answer->length < STATUS_LENGTH) {
		return 0;
	}
	const char *digits = answer->line + STATUS_LENGTH - 3;
	int status = (digits[0] - '0') * 100 + (digits[1] - '0') * 10 + (digits[2] - '0');
	answer->interim = status / 100 == 1 && status != 101;
	if (status < 100) {
		return -EBADMSG;
	}
	return answer->interim ? 0 : status;
}

int http_check_read(struct http_answer *answer, const char *bytes, size_t size) {
	int result = 0;
	for (size_t i = 0; i < size && result == 0; i++) {
		if (!answer->interim) {
			result = read_status_byte(answer, bytes[i]);
		} else if (bytes[i] == '\n') {
			answer->interim = answer->length > 0;
			answer->length = 0;
		} else if (bytes[i] != '\r') {
			answer->length++;
		}
	}
	return result;
}
