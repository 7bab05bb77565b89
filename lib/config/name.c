/* What a service may be called. Names end up in commands, URLs, metrics and file names. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "config/loader.h"

size_t name_character_length(const char *text) {
	unsigned char lead = (unsigned char)text[0];
	if (lead < 0x80) {
		return isalnum(lead) || (lead != '\0' && strchr("_-.@+", lead) != nullptr);
	}
	/* U+0080 to U+00BF and U+2000 to U+2FFF hold controls, spaces and signs, not letters. */
	return lead == 0xc2 || lead == 0xe2 ? 0 : utf8_length(text, strnlen(text, 4));
}

int name_check(const char *name, struct error *error) {
	const char *at = name;
	for (size_t length; (length = name_character_length(at)) > 0;) {
		at += length;
	}
	if (*at != '\0' && utf8_length(at, strnlen(at, 4)) == 0) {
		return error_set(error, EILSEQ,
		                 "the service's name is not UTF-8; save the file as UTF-8");
	}
	if (*at != '\0' || name[0] == '-' || name[strspn(name, ".")] == '\0') {
		return error_set(
			error, EINVAL,
			"\"%.80s\" cannot be a service's name; use letters, digits and _ - . @ +, "
			"and do not start with -",
			name);
	}
	if (at - name > SERVICE_NAME_MAX) {
		return error_set(error, ENAMETOOLONG,
		                 "a service's name may be at most %d bytes long", SERVICE_NAME_MAX);
	}
	return 0;
}
