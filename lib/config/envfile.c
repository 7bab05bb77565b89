#include "config/envfile.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "config/envfile_syntax.h"
#include "config/textfile.h"

const char *envfile_path(const char *file) {
	file += file[0] == '-';
	size_t length = strlen(ENVFILE_SYSTEMD);
	return strncmp(file, ENVFILE_SYSTEMD, length) == 0 ? file + length : file;
}

size_t envfile_name_length(const char *text) {
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) || (unsigned char)text[length] >= 0x80 ||
	       (text[length] != '\0' && strchr("_.-", text[length]) != nullptr)) {
		if (blanks_length(text + length) > 0) {
			break;
		}
		length++;
	}
	return length;
}

/* What follows a variable is digested apart, because version 1 of the saved state left it out. */
static void add_digest(const struct buf *entry, struct buf *digests) {
	buf_printf(digests, "%.*s=%" PRIx64, (int)strcspn(entry->data, "="), entry->data,
	           hash_text(entry->data));
	if (strlen(entry->data) < entry->length) {
		buf_printf(digests, ":%" PRIx64, hash_add(HASH_START, entry->data, entry->length));
	}
	buf_add_char(digests, '\0');
}

/* Sets each variable in `env`, or if that is nullptr adds it to `digests`. */
static int parse(const char *file, const char *text, struct env *env, struct buf *digests,
                 struct error *error) {
	struct envfile_parser parser = {.at = text, .env = env, .error = error};
	bool is_systemd = envfile_path(file) > file + 1;
	const char *line = text;
	int status = 0;
	for (unsigned count = 0; status == 0 && *parser.at != '\0';) {
		/* Files that were joined have a byte order mark in the middle. */
		parser.at += strncmp(parser.at, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
		line = parser.at += blanks_length(parser.at);
		buf_clear(&parser.entry);
		if (strchr("#;\n", *line) == nullptr && is_systemd) {
			systemd_env_read_assignment(&parser);
		} else if (strchr("#;\n", *line) == nullptr) {
			status = dotenv_read_assignment(&parser);
		}
		parser.at = strchrnul(parser.at, '\n');
		parser.at += *parser.at == '\n';
		if (status < 0 || (parser.entry.length == 0 && !parser.entry.failed)) {
			continue;
		}
		if (parser.entry.failed) {
			status = error_no_memory(error);
		} else if (++count > ENVFILE_VARIABLES_MAX) {
			status = error_set(error, E2BIG, "an env file may set at most %d variables",
			                   ENVFILE_VARIABLES_MAX);
		} else if (env != nullptr) {
			status = (is_systemd ? env_assign_fixed : env_assign)(env, &parser.entry,
			                                                      error);
		} else {
			add_digest(&parser.entry, digests);
		}
	}
	buf_finish(&parser.entry);
	if (status == 0) {
		return 0;
	}
	unsigned number = 1;
	for (; text < line; text++) {
		number += *text == '\n';
	}
	return error_wrap(error, -status, "%s:%u", envfile_path(file), number);
}

int envfile_apply(const char *file, const char *text, struct env *env, struct error *error) {
	return parse(file, text, env, nullptr, error);
}

int envfile_digest(const char *file, const char *text, struct buf *digests, struct error *error) {
	int status = parse(file, text, nullptr, digests, error);
	return status == 0 && digests->failed ? error_no_memory(error) : status;
}

int envfile_read(const char *file, struct buf *text, struct error *error) {
	struct textfile source = {.path = envfile_path(file), .size_max = ENVFILE_SIZE_MAX};
	int status = textfile_read(&source, text, error);
	if (status == 0 || (file[0] == '-' && (status == -ENOENT || status == -ENOTDIR))) {
		return 0;
	}
	if (source.faulty_line > 0) {
		return error_wrap(error, -status, "%s:%u", source.path, source.faulty_line);
	}
	return error_wrap(error, -status, "the env file %s", source.path);
}
