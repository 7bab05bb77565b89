/*
 * supervisord's dialect of INI, which is that of Python's configparser: a line indented further
 * than its key continues the value, keys ignore case, and of two equal keys the last counts.
 */
#include <ctype.h>
#include <search.h>
#include <string.h>

#include "config/textfile.h"
#include "import/supervisord.h"

struct reader {
	struct conf *conf;
	struct job *job;
	struct source source;
	struct section *section;
	struct item *open; /* its value may go on */
	struct buf value;
	size_t indent, blank_lines;
};

static int compare_sections(const void *left, const void *right) {
	const struct section *a = left, *b = right;
	return strcmp(a->header->key, b->header->key);
}

struct section *conf_find(struct conf *conf, const char *header) {
	struct section wanted = {.header = &(struct item){.key = header}};
	struct section **found = tfind(&wanted, &conf->by_header, compare_sections);
	return found != nullptr ? *found : nullptr;
}

struct item *conf_take(struct conf *conf, struct section *section, const char *key) {
	struct item *own = section_take(section, key);
	struct item *fallback = section != nullptr ? section_take(conf->fallback, key) : nullptr;
	return own != nullptr ? own : fallback;
}

void conf_finish(struct conf *conf) {
	list_for_each (link, &conf->sections) {
		tdelete(section_of(link), &conf->by_header, compare_sections);
	}
	pairs_finish(&conf->env);
	strv_finish(&conf->variables);
}

/* `;` or `#` after a blank, quoted or not. The first of each is tried, then the second, and so on.
 */
static char *find_comment(char *line) {
	char *next[] = {strchr(line, ';'), strchr(line, '#')};
	char *found = nullptr;
	while (found == nullptr && (next[0] != nullptr || next[1] != nullptr)) {
		for (size_t i = 0; i < COUNT_OF(next); i++) {
			char *sign = next[i];
			if (sign == nullptr) {
				continue;
			}
			if ((sign == line || isspace((unsigned char)sign[-1])) &&
			    (found == nullptr || sign < found)) {
				found = sign;
			}
			next[i] = strchr(sign + 1, *sign);
		}
	}
	return found;
}

static void close_value(struct reader *reader) {
	if (reader->open != nullptr) {
		reader->open->value = job_keep(reader->job, &reader->value);
		reader->open = nullptr;
	}
}

static void read_header(struct reader *reader, const char *header) {
	struct item *item = source_item(reader->job, &reader->source, header);
	reader->section = conf_find(reader->conf, header);
	if (reader->section != nullptr) {
		return;
	}
	reader->section = section_create(reader->job, &reader->conf->sections, item);
	if (reader->section != nullptr &&
	    tsearch(reader->section, &reader->conf->by_header, compare_sections) == nullptr) {
		job_fail(reader->job, nullptr, "out of memory");
	}
}

static void read_key(struct reader *reader, char *line) {
	struct item *item = source_item(reader->job, &reader->source, line);
	char *sign = strpbrk(line, "=:");
	if (item == nullptr) {
		return;
	}
	if (line[0] == '[' || sign == nullptr || sign == line) {
		job_fail(reader->job, item,
		         "expected `[section]` or `key=value`; to continue a value, indent the "
		         "line");
		return;
	}
	if (reader->section == nullptr) {
		job_fail(reader->job, item, "a key comes before the first `[section]`");
		return;
	}
	*sign = '\0';
	for (char *at = trim(line); *at != '\0'; at++) {
		*at = (char)tolower((unsigned char)*at);
	}
	item->value = "";
	buf_add_text(&reader->value, trim(sign + 1));
	list_append(&reader->section->items, &item->link);
	reader->open = item;
}

static void read_line(struct reader *reader, char *line) {
	size_t indent = blanks_length(line);
	bool continues = reader->open != nullptr && indent > reader->indent;
	char *comment = find_comment(line);
	if (comment != nullptr || line[indent] == '\0') {
		source_comment(&reader->source, comment != nullptr ? comment : "");
	}
	if (comment != nullptr) {
		*comment = '\0';
	}
	line = trim(line);
	if (line[0] == '\0') {
		reader->blank_lines += comment == nullptr;
		return;
	}
	for (size_t i = 0; continues && i <= reader->blank_lines; i++) {
		buf_add_char(&reader->value, '\n');
	}
	reader->blank_lines = 0;
	if (continues) {
		buf_add_text(&reader->value, line);
		return;
	}
	close_value(reader);
	reader->indent = indent;
	char *bracket = line[0] == '[' ? strrchr(line, ']') : nullptr;
	if (bracket != nullptr) {
		bracket[1] = '\0';
		read_header(reader, line);
	} else {
		read_key(reader, line);
	}
}

void conf_read(struct conf *conf, const char *file, char *text) {
	struct reader reader = {.conf = conf, .job = conf->outline->job, .source.file = file};
	reader.source.rest = text;
	for (char *line;
	     reader.job->status == 0 && (line = source_line(&reader.source)) != nullptr;) {
		read_line(&reader, line);
	}
	close_value(&reader);
	buf_finish(&reader.source.comment);
	conf->daemon = conf_find(conf, "[supervisord]");
	conf->fallback = conf_find(conf, "[DEFAULT]");
}
