/* The syntax of a unit file, as systemd.syntax(7), systemd.time(7) and systemd.unit(5) give it. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "import/quote.h"
#include "import/systemd-unit.h"

constexpr int SECTIONS_MAX = 64;

struct section *unit_section(struct unit *unit, const char *header) {
	list_for_each (link, &unit->sections) {
		if (strcmp(section_of(link)->header->key, header) == 0) {
			return section_of(link);
		}
	}
	return nullptr;
}

static bool is_comment(const char *line) {
	return line[0] == '#' || line[0] == ';';
}

/* A backslash at the end joins the next line that is no comment, unless it is itself escaped. */
static const char *read_value(struct job *job, struct source *source, const char *line) {
	struct buf value = {0};
	while (line != nullptr) {
		size_t length = strlen(line), slashes = 0;
		while (slashes < length && line[length - slashes - 1] == '\\') {
			slashes++;
		}
		buf_add(&value, line, length - slashes % 2);
		if (slashes % 2 == 0) {
			break;
		}
		buf_add_char(&value, ' ');
		while ((line = source_line(source)) != nullptr &&
		       is_comment(line + strspn(line, BLANKS))) {
		}
	}
	if (value.data != nullptr) {
		trim(value.data);
	}
	return job_keep(job, &value);
}

static struct section *read_header(struct unit *unit, struct item *header, size_t *count) {
	struct section *section = unit_section(unit, header->key);
	if (!has_suffix(header->key, "]")) {
		job_fail(unit->job, header, "a section's header must end in `]`");
	} else if (section == nullptr && ++*count > SECTIONS_MAX) {
		job_fail(unit->job, header, "more than %d sections", SECTIONS_MAX);
	}
	return section != nullptr ? section : section_create(unit->job, &unit->sections, header);
}

void unit_read(struct unit *unit, const char *file, char *text) {
	struct source source = {.file = file};
	source.rest = text;
	struct section *section = nullptr;
	size_t section_count = 0;
	for (char *line; (line = source_line(&source)) != nullptr;) {
		line = trim(line);
		if (line[0] == '\0' || is_comment(line)) {
			source_comment(&source, line);
			continue;
		}
		struct item *item = source_item(unit->job, &source, line);
		char *sign = strchr(line, '=');
		if (item == nullptr || unit->job->status < 0) {
			break;
		}
		if (line[0] == '[') {
			section = read_header(unit, item, &section_count);
		} else if (sign == nullptr || section == nullptr) {
			block_note(&unit->outline->top, item, "left out; systemd ignores it too");
		} else {
			*sign = '\0';
			trim(line);
			item->value = read_value(unit->job, &source, trim(sign + 1));
			list_append(&section->items, &item->link);
		}
	}
	buf_finish(&source.comment);
}

struct item *unit_take(struct unit *unit, const char *key) {
	struct item *item = section_take(unit->service, key);
	return item != nullptr && item->value[0] != '\0' ? item : nullptr;
}

bool unit_take_bool(struct unit *unit, const char *key) {
	struct item *item = unit_take(unit, key);
	bool value = false;
	struct error why;
	return item != nullptr && parse_bool(item->value, &value, &why) == 0 && value;
}

struct item *section_next(struct section *section, const char *key, struct item *previous) {
	if (section == nullptr) {
		return nullptr;
	}
	struct list *start = previous != nullptr ? &previous->link : &section->items;
	if (previous == nullptr) {
		section_take(section, key);
		list_for_each (link, &section->items) {
			if (strcmp(item_of(link)->key, key) == 0 &&
			    item_of(link)->value[0] == '\0') {
				start = link;
			}
		}
	}
	for (struct list *link = start->next; link != &section->items; link = link->next) {
		if (strcmp(item_of(link)->key, key) == 0) {
			return item_of(link);
		}
	}
	return nullptr;
}

/* The folders are those of the system's manager. */
static const char *specifier(struct unit *unit, char letter) {
	static const struct {
		char letter;
		const char *value;
	} fixed[] = {
		{'%', "%"},
		{'t', "/run"},
		{'S', "/var/lib"},
		{'C', "/var/cache"},
		{'L', "/var/log"},
		{'E', "/etc"},
		{'T', "/tmp"},
		{'V', "/var/tmp"},
		{'s', "/bin/sh"},
		{'h', VARIABLE("HOME")},
		{'u', VARIABLE("USER:-root")},
	};
	/* With User=, these two still mean the manager's user. */
	if (unit->user != nullptr && (letter == 'h' || letter == 'u')) {
		return letter == 'h' ? "/root" : "root";
	}
	for (size_t i = 0; i < COUNT_OF(fixed); i++) {
		if (fixed[i].letter == letter) {
			return fixed[i].value;
		}
	}
	const char *dash = strrchr(unit->prefix, '-');
	switch (letter) {
	case 'n':
		return job_printf(unit->job, "%s.service", unit->name);
	case 'N':
		return unit->name;
	case 'p':
	case 'P':
		return unit->prefix;
	case 'j':
	case 'J':
		return dash != nullptr ? dash + 1 : unit->prefix;
	case 'i':
		return unit->instance;
	case 'y':
		return job_printf(unit->job, "%s/%s", unit->job->folder, basename(unit->job->path));
	case 'Y':
		return unit->job->folder;
	default:
		return nullptr;
	}
}

const char *unit_expand(struct unit *unit, struct item *item, const char *text) {
	struct buf out = {0};
	char unknown = '\0';
	for (; *text != '\0'; text++) {
		const char *value = *text == '%' ? specifier(unit, text[1]) : nullptr;
		if (text[0] == '%' && text[1] == 'I') {
			/* In a unit's name, a dash stands for a slash. */
			for (value = unit->instance; *value != '\0'; value++) {
				buf_add(&out, *value == '-' ? "/" : value, 1);
			}
		} else if (value == nullptr && text[0] == '%' && isalnum((unsigned char)text[1])) {
			unknown = text[1];
		}
		buf_add(&out, value != nullptr ? value : text,
		        value != nullptr ? strlen(value) : 1);
		text += value != nullptr;
	}
	if (unknown != '\0') {
		block_note(unit->block, item, "%%%c is kept as text: write its value instead",
		           unknown);
	}
	return job_keep(unit->job, &out);
}

static void add_code_point(struct buf *out, unsigned long code) {
	size_t extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
	static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
	buf_add_char(out, (char)(leads[extra] | code >> 6 * extra));
	while (extra-- > 0) {
		buf_add_char(out, (char)(0x80 | (code >> 6 * extra & 0x3f)));
	}
}

/* `at` follows a backslash. Returns the escape's length; an unknown one stays as it is written. */
static size_t read_escape(const char *at, struct buf *word) {
	static const char letters[] = "abfnrtv\\\"'s", meanings[] = "\a\b\f\n\r\t\v\\\"' ";
	const char *letter = *at != '\0' ? strchr(letters, *at) : nullptr;
	if (letter != nullptr) {
		buf_add_char(word, meanings[letter - letters]);
		return 1;
	}
	bool octal = isdigit((unsigned char)*at), unicode = *at == 'u' || *at == 'U';
	size_t count = octal ? 3 : *at == 'x' ? 2 : *at == 'u' ? 4 : *at == 'U' ? 8 : 0;
	char digits[9] = {0};
	if (count > 0 &&
	    strspn(at + !octal, octal ? "01234567" : "0123456789abcdefABCDEF") >= count) {
		memcpy(digits, at + !octal, count);
	}
	unsigned long code = strtoul(digits, nullptr, octal ? 8 : 16);
	if (code <= MARK_END || code > (unicode ? 0x10ffff : 0xff)) {
		buf_add_char(word, '\\');
		buf_add(word, at, *at != '\0');
		return *at != '\0';
	}
	if (unicode) {
		add_code_point(word, code);
	} else {
		buf_add_char(word, (char)code);
	}
	return count + !octal;
}

const char *unit_word(struct unit *unit, struct item *item, const char **text) {
	const char *at = *text + strspn(*text, BLANKS);
	if (*at == '\0') {
		return nullptr;
	}
	struct buf word = {0};
	char quote = '\0';
	for (; *at != '\0' && (quote != '\0' || strchr(BLANKS, *at) == nullptr); at++) {
		if (*at == '\\') {
			at += read_escape(at + 1, &word);
		} else if (*at == quote) {
			quote = '\0';
		} else if (quote == '\0' && (*at == '"' || *at == '\'')) {
			quote = *at;
		} else {
			buf_add_char(&word, *at);
		}
	}
	if (quote != '\0') {
		job_fail(unit->job, item, "%s: a quote is not closed", item->key);
	}
	*text = at;
	return job_keep(unit->job, &word);
}

static usec_t time_unit(const char *name, size_t length) {
	static const struct {
		const char *names;
		usec_t size;
	} units[] = {
		{"us usec µs μs", 1},
		{"ms msec", USEC_PER_MS},
		{"s sec second seconds", USEC_PER_SEC},
		{"m min minute minutes", USEC_PER_SEC * 60},
		{"h hr hour hours", USEC_PER_SEC * 3600},
		{"d day days", USEC_PER_SEC * 86400},
		{"w week weeks", USEC_PER_SEC * 604800},
		{"M month months", USEC_PER_SEC * 2629800},
		{"y year years", USEC_PER_SEC * 31557600},
	};
	char word[8] = {0};
	memcpy(word, name, length < sizeof(word) ? length : 0);
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if (is_one_of(word, units[i].names)) {
			return units[i].size;
		}
	}
	return 0;
}

bool parse_time_span(const char *text, usec_t bare_unit, usec_t *span) {
	double total = strcmp(text, "infinity") == 0 ? (double)USEC_NEVER : 0;
	while (total <= (double)DURATION_MAX && *text != '\0') {
		char *end;
		double count = strtod(text, &end);
		if (end == text || end != text + strspn(text, "0123456789.")) {
			return false;
		}
		text = end + strspn(end, BLANKS);
		size_t length = strcspn(text, "0123456789." BLANKS);
		usec_t size = length > 0 ? time_unit(text, length) : bare_unit;
		if (size == 0) {
			return false;
		}
		total += count * (double)size;
		text += length + strspn(text + length, BLANKS);
	}
	*span = total > (double)DURATION_MAX ? USEC_NEVER : (usec_t)(total + 0.5);
	return true;
}

usec_t unit_time(struct unit *unit, struct item *item, usec_t usual) {
	usec_t span = usual;
	if (item != nullptr && !parse_time_span(item->value, USEC_PER_SEC, &span)) {
		block_note(unit->block, item, "not a time span; systemd ignores it too");
	}
	return span;
}
