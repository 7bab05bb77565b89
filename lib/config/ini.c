/*
 * From one file's text to sections and entries. inih finds each line's key. It is shown only the
 * head of a line, and no section header, because it would cut long ones short without a word.
 */
#include <ini.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "config/lines.h"
#include "config/loader.h"
#include "config/textfile.h"
#include "config/value.h"

constexpr int HEAD_MAX = 100;

struct reading {
	struct loader *loader;
	struct lines lines;
	struct location location;
	bool one_section, seen_section, seen_ours, seen_supervisor;
	struct buf *sections; /* the last of these is being read; nullptr in a faulty one */
	unsigned first_lines[KEY_COUNT];
	char *pending; /* the line that inih has, until it finds a key in it */
};

/* Says so once, in place of a fault for each line of another tool's file. */
static bool refuse_foreign(struct reading *reading, const char *what) {
	if (reading->seen_ours) {
		return false;
	}
	loader_fault(reading->loader, reading->location,
	             "this looks like %s; convert it with: lastcall import %s", what,
	             loader_source(reading->loader, reading->location.source)->path);
	reading->loader->gave_up = true;
	return true;
}

static const char *recognise_section(const char *kind) {
	static const char supervisord[][18] = {
		"program",          "supervisord",  "supervisorctl", "unix_http_server",
		"inet_http_server", "rpcinterface", "group",         "eventlistener",
		"fcgi-program",     "include",
	};
	for (size_t i = 0; i < COUNT_OF(supervisord); i++) {
		if (strcasecmp(kind, supervisord[i]) == 0) {
			return "a supervisord config";
		}
	}
	return strcasecmp(kind, "unit") == 0 || strcasecmp(kind, "install") == 0 ? "a systemd unit"
	                                                                         : nullptr;
}

static void refuse_section(struct reading *reading, const char *kind, const char *name) {
	const char *foreign = recognise_section(kind);
	if (foreign != nullptr && refuse_foreign(reading, foreign)) {
		return;
	}
	struct suggestion suggestion = {.typed = kind};
	suggestion_offer(&suggestion, "service");
	suggestion_offer(&suggestion, "supervisor");
	suggestion_offer(&suggestion, "defaults");
	const char *meant = suggestion.best != nullptr ? suggestion.best : "service";
	name = suggestion.best == nullptr && *name == '\0' ? kind : name;
	loader_fault(reading->loader, reading->location,
	             "unknown section \"%.80s\"; did you mean [%s%s%.80s]?", kind, meant,
	             *name != '\0' ? " " : "", name);
}

static struct buf *open_service(struct reading *reading, const char *name) {
	struct loader *loader = reading->loader;
	struct error error;
	if (*name == '\0') {
		const char *rest = reading->lines.next;
		if (rest == nullptr || loader->errors > 0 || strstr(rest, "ExecStart") == nullptr ||
		    !refuse_foreign(reading, "a systemd unit")) {
			loader_fault(loader, reading->location,
			             "the service has no name; write [service NAME]");
		}
		return nullptr;
	}
	if (ARRAY_COUNT(loader->services, struct section) == CONFIG_INSTANCES_MAX) {
		loader_fault(loader, reading->location, "there may be at most %d services",
		             CONFIG_INSTANCES_MAX);
		loader->gave_up = true;
	} else if (name_check(name, &error) < 0) {
		loader_fault(loader, reading->location, "%s", error.text);
	}
	return &loader->services;
}

/* The array that a section of this kind belongs in, or nullptr after a fault. */
static struct buf *choose_sections(struct reading *reading, const char *kind, const char *name) {
	struct loader *loader = reading->loader;
	if (strcasecmp(kind, "service") == 0) {
		return open_service(reading, name);
	}
	bool is_defaults = strcasecmp(kind, "defaults") == 0;
	if (!is_defaults && strcasecmp(kind, "supervisor") != 0) {
		refuse_section(reading, kind, name);
		return nullptr;
	}
	struct buf *sections = is_defaults ? &loader->defaults : &loader->supervisors;
	if (*name != '\0') {
		loader_fault(loader, reading->location, "[%s] takes no name", kind);
	}
	/* Each file may have a [supervisor], so that it can include others. */
	if (sections->length > 0 && (is_defaults || reading->seen_supervisor)) {
		struct location first = (ARRAY_ITEMS(*sections, struct section) +
		                         ARRAY_COUNT(*sections, struct section) - 1)
		                                ->location;
		loader_fault(loader, reading->location, "[%s] is repeated; the first is at %s:%u",
		             kind, loader_source(loader, first.source)->path, first.line);
		return nullptr;
	}
	reading->seen_supervisor |= !is_defaults;
	return sections;
}

static void read_header(struct reading *reading, char *line) {
	struct loader *loader = reading->loader;
	reading->seen_section = true;
	reading->sections = nullptr;
	char *end = strchrnul(line, ']');
	const char *rest = *end == ']' ? end + 1 + blanks_length(end + 1) : end;
	if (*end != ']') {
		loader_fault(loader, reading->location, "the closing ] is missing");
	} else if (*rest != '\0' && !line_is_comment(rest)) {
		loader_fault(loader, reading->location, "only a comment may follow the closing ]");
	}
	line[trimmed_length(line, (size_t)(end - line))] = '\0';
	char *kind = line + 1 + blanks_length(line + 1), *gap = kind;
	while (*gap != '\0' && *gap != ':' && blanks_length(gap) == 0) {
		gap++;
	}
	const char *name = gap + (*gap == ':');
	name += blanks_length(name);
	*gap = '\0';
	struct section section = {name, reading->location,
	                          (unsigned)ARRAY_COUNT(loader->entries, struct entry), 0};
	struct buf *sections = choose_sections(reading, kind, name);
	if (sections != nullptr && loader_append(loader, sections, &section, sizeof(section))) {
		reading->sections = sections;
		reading->seen_ours = true;
		memset(reading->first_lines, 0, sizeof(reading->first_lines));
	}
}

static void refuse_key(struct reading *reading, const char *name) {
	struct loader *loader = reading->loader;
	/* Suggestions cost time, and no one reads this far. */
	const char *meant = loader->errors < 1000 ? key_suggest(name) : nullptr;
	size_t first_word = strcspn(name, " \t");
	const struct key *first = key_find(name, first_word);
	if (first != nullptr && (meant == nullptr || meant == first->name)) {
		loader_fault(loader, reading->location, "the = after \"%s\" is missing",
		             first->name);
	} else if (meant != nullptr) {
		loader_fault(loader, reading->location, "unknown key \"%s\"; did you mean \"%s\"?",
		             name, meant);
	} else {
		loader_fault(loader, reading->location,
		             "unknown key \"%s\"; lastcall.ini(5) lists the keys", name);
	}
}

static void add_entry(struct reading *reading, const struct key *key, const char *value) {
	struct loader *loader = reading->loader;
	if (reading->sections == &loader->supervisors) {
		key = key_for_supervisor(key);
	}
	struct entry entry = {.value = value, .location = reading->location, .key = key_id(key)};
	unsigned *first_line = &reading->first_lines[entry.key];
	if ((key->section == SECTION_SUPERVISOR) != (reading->sections == &loader->supervisors)) {
		loader_fault(loader, entry.location, "\"%s\" belongs in %s", key->name,
		             key->section == SECTION_SUPERVISOR ? "[supervisor]"
		                                                : "[service NAME] or [defaults]");
		return;
	}
	if (*first_line != 0 && !(key->flags & KEY_REPEATABLE)) {
		loader_fault(loader, entry.location, "\"%s\" is repeated; the first is on line %u",
		             key->name, *first_line);
		return;
	}
	*first_line = entry.location.line;
	if (strlen(value) > CONFIG_LINE_MAX) {
		entry_fault(loader, &entry, "the line is too long; the limit is %d KiB",
		            CONFIG_LINE_MAX >> 10);
		entry.value = "";
	}
	if (loader_append(loader, &loader->entries, &entry, sizeof(entry))) {
		ARRAY_ITEMS(*reading->sections, struct section)
		[ARRAY_COUNT(*reading->sections, struct section) - 1].count++;
	}
}

static enum value_syntax syntax_of(const struct key *key, const char *rest) {
	switch (key != nullptr ? key->kind : VALUE_TEXT) {
	case VALUE_COMMAND:
		return SYNTAX_COMMAND;
	case VALUE_CHECK:
		return check_kind_of(rest + blanks_length(rest)) == CHECK_EXEC ? SYNTAX_COMMAND
		                                                               : SYNTAX_TEXT;
	case VALUE_NAMES:
	case VALUE_CODES:
	case VALUE_SIGNALS:
	case VALUE_CAPABILITIES:
	case VALUE_NETWORKS:
	case VALUE_SCHEDULE:
	case VALUE_LIMIT:
		return SYNTAX_WORDS;
	default:
		return SYNTAX_TEXT;
	}
}

static int on_key(void *user, const char *section, const char *name, const char *head) {
	struct reading *reading = user;
	char *separator = strpbrk(reading->pending, "=:");
	if (separator == nullptr) {
		return 1;
	}
	reading->pending = nullptr;
	const struct key *key = key_find(name, trimmed_length(name, strlen(name)));
	const char *value =
		lines_take_value(&reading->lines, separator + 1, syntax_of(key, separator + 1));
	if (!reading->seen_section) {
		if (*separator != ':' || key != nullptr || !refuse_foreign(reading, "a Procfile")) {
			loader_fault(reading->loader, reading->location,
			             "\"%s\" is in no section; put [service NAME] above it", name);
		}
	} else if (reading->sections != nullptr && key == nullptr) {
		refuse_key(reading, name);
	} else if (reading->sections != nullptr) {
		add_entry(reading, key, value);
	}
	return 1;
}

static char *next_head(char *head, int size, void *user) {
	struct reading *reading = user;
	struct loader *loader = reading->loader;
	if (reading->pending != nullptr) {
		loader_fault(loader, reading->location,
		             "this line is not key = value; to continue the line above, end that "
		             "with \\");
	}
	char *line;
	while (!loader->gave_up && !loader->out_of_memory &&
	       (line = lines_next(&reading->lines)) != nullptr) {
		reading->location.line = reading->lines.number;
		if (line[0] == '[' && reading->one_section && reading->seen_section) {
			break;
		}
		if (line[0] == '[') {
			read_header(reading, line);
		} else if (line[0] != '\0' && !line_is_comment(line)) {
			size_t length =
				strnlen(line, size - 2 < HEAD_MAX ? (size_t)size - 2 : HEAD_MAX);
			memcpy(mempcpy(head, line, length), "\n", sizeof("\n"));
			reading->pending = line;
			return head;
		}
	}
	return nullptr;
}

void ini_read(struct loader *loader, unsigned source, char *start, bool one_section) {
	struct reading reading = {.loader = loader,
	                          .lines.next = start,
	                          .location.source = source,
	                          .one_section = one_section};
	/* A positive result is a faulty line, and next_head has reported each of those. */
	loader->out_of_memory |= ini_parse_stream(next_head, &reading, on_key, &reading) < 0;
}
