/* A crontab, as crontab(5) gives it. Each entry becomes a job, with the variables set above it. */
#include "import/crontab.h"

#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "config/schedule.h"
#include "config/textfile.h"
#include "import/quote.h"

/* Each is written into every job below it. */
constexpr size_t LATE_VARIABLES_MAX = 256;

struct crontab {
	struct job *job;
	struct outline *outline;
	struct section lines; /* an entry's key is its schedule; a variable's has its `=` */
	bool names_users;
	const char *user; /* whose it is, if its path tells */
	const char *shell, *home, *zone;
	/* The variables that were set after the first entry, and so are not in [defaults]. */
	struct item *late[LATE_VARIABLES_MAX];
	size_t late_count;
};

static const char *skip_word(const char *text) {
	while (*text != '\0' && blanks_length(text) == 0) {
		text++;
	}
	return text;
}

static const char *next_word(const char *text) {
	text = skip_word(text);
	return text + blanks_length(text);
}

static const char *first_word(struct job *job, const char *text) {
	return job_copy(job, text, (size_t)(skip_word(text) - text));
}

bool is_crontab_entry(const char *line) {
	if (line[0] == '@') {
		return isalpha((unsigned char)line[1]) && *next_word(line) != '\0';
	}
	for (enum cron_field field = 0; field < CRON_FIELD_COUNT; field++) {
		if (line[0] != '*' &&
		    !(field >= CRON_MONTH ? isalnum : isdigit)((unsigned char)line[0])) {
			return false;
		}
		line = next_word(line);
	}
	return line[0] != '\0';
}

static bool is_variable(const struct item *item) {
	return has_suffix(item->key, "=");
}

/* `NAME = value`. Quotes round the value keep its blanks, and nothing in it is expanded. */
static void read_variable(struct job *job, struct item *item, char *line) {
	char *sign = strchr(line, '='), *value = trim(sign + 1);
	size_t length = strlen(value);
	if (length >= 2 && strchr("\"'", value[0]) != nullptr && value[length - 1] == value[0]) {
		value[length - 1] = '\0';
		value++;
	}
	*sign = '\0';
	item->key = job_printf(job, "%s=", trim(line));
	item->value = value;
}

/* A step longer than its field matches only the first value, as the longest valid step does. */
static void add_field(struct buf *schedule, const char *word, enum cron_field field) {
	for (const char *end = skip_word(word); word < end;) {
		buf_add_char(schedule, *word);
		if (*word++ == '/' && isdigit((unsigned char)*word) &&
		    strtol(word, nullptr, 10) > cron_field_size(field)) {
			buf_add_number(schedule, cron_field_size(field));
			word += strspn(word, "0123456789");
		}
	}
}

static void read_entry(struct job *job, struct item *item, const char *line) {
	struct buf schedule = {};
	enum cron_field count = line[0] == '@' ? 1 : CRON_FIELD_COUNT;
	for (enum cron_field field = 0; field < count; field++, line = next_word(line)) {
		buf_add_text(&schedule, field > 0 ? " " : "");
		add_field(&schedule, line, field);
	}
	item->key = job_keep(job, &schedule);
	item->value = line;
}

static void read_lines(struct crontab *crontab, char *text) {
	struct job *job = crontab->job;
	struct source source = {.file = job->path};
	source.rest = text;
	for (char *line; job->status == 0 && (line = source_line(&source)) != nullptr;) {
		line = trim(line);
		if (line[0] == '\0' || line[0] == '#') {
			source_comment(&source, line);
			continue;
		}
		struct item *item = source_item(job, &source, line);
		if (item == nullptr) {
			break;
		}
		const char *sign = strchr(line, '=');
		if (sign != nullptr && sign > line && sign <= next_word(line)) {
			read_variable(job, item, line);
		} else if (is_crontab_entry(line)) {
			read_entry(job, item, line);
		} else {
			job_fail(job, item,
			         "this is neither NAME=value nor five time fields and a command");
		}
		list_append(&crontab->lines.items, &item->link);
	}
	crontab->outline->last_comment =
		source.comment.length > 0 ? job_keep(job, &source.comment) : nullptr;
}

/* Names such as `sync` and `mail` are both. */
static bool is_user_and_no_program(struct job *job, const char *name) {
	return getpwnam(name) != nullptr &&
	       access(job_printf(job, "/usr/bin/%s", name), F_OK) < 0 &&
	       access(job_printf(job, "/bin/%s", name), F_OK) < 0;
}

/*
 * For a file that is not where cron would read it: every entry must have a name and then a command,
 * and one of the names must be a user's. Returns that entry, or nullptr.
 */
static struct item *guess_user_column(struct crontab *crontab) {
	struct item *proof = nullptr;
	list_for_each (link, &crontab->lines.items) {
		struct item *item = item_of(link);
		if (is_variable(item)) {
			continue;
		}
		const char *name = first_word(crontab->job, item->value);
		if (strpbrk(name, "/=$;\"'") != nullptr ||
		    strchr("-><|&", *next_word(item->value)) != nullptr) {
			return nullptr;
		}
		if (proof == nullptr && is_user_and_no_program(crontab->job, name)) {
			proof = item;
		}
	}
	return proof;
}

static void find_users(struct crontab *crontab) {
	struct job *job = crontab->job;
	const char *file = basename(job->path);
	struct item *proof = nullptr;
	if (after_prefix(job->folder, "/var/spool/cron") != nullptr) {
		crontab->user = file;
	} else if (has_suffix(job->folder, "/cron.d") ||
	           (has_suffix(job->folder, "/etc") && strcmp(file, "crontab") == 0)) {
		crontab->names_users = true;
	} else if ((proof = guess_user_column(crontab)) != nullptr) {
		crontab->names_users = true;
		struct item about = *proof;
		about.comment = about.value = nullptr;
		block_note(&crontab->outline->top, &about,
		           "%s is taken for a user, as in /etc/crontab, and so is that word of "
		           "each line",
		           first_word(job, proof->value));
	}
}

static void set_variable(struct block *block, struct item *from, const struct item *variable) {
	struct job *job = block->outline->job;
	const char *name = job_copy(job, variable->key, strlen(variable->key) - 1);
	block_set(block, from, "env", quote_env(job, name, variable->value));
}

static void keep_late_variable(struct crontab *crontab, struct item *item) {
	size_t at = 0;
	while (at < crontab->late_count && strcmp(crontab->late[at]->key, item->key) != 0) {
		at++;
	}
	if (at == LATE_VARIABLES_MAX) {
		job_fail(crontab->job, item,
		         "more than %zu variables follow the first entry; move them above it",
		         LATE_VARIABLES_MAX);
		return;
	}
	crontab->late[at] = item;
	crontab->late_count += at == crontab->late_count;
}

static void import_variable(struct crontab *crontab, struct item *item) {
	struct outline *outline = crontab->outline;
	const char *name = job_copy(crontab->job, item->key, strlen(item->key) - 1);
	const char *value = item->value[0] != '\0' ? item->value : nullptr, *why = nullptr;
	if (strcmp(name, "CRON_TZ") == 0) {
		crontab->zone = value;
		block_comment(&outline->top, item, "");
		return;
	}
	if (strcmp(name, "SHELL") == 0) {
		crontab->shell = value;
	} else if (strcmp(name, "HOME") == 0) {
		crontab->home = value;
	} else if (strcmp(name, "MAILTO") == 0 && value != nullptr) {
		why = "output goes to the log and is not mailed; to hear of failures, use "
		      "on_failure";
	} else if (strcmp(name, "RANDOM_DELAY") == 0) {
		why = "no equivalent; jobs start on time";
	} else if (!is_variable_name(name)) {
		why = "left out: it is not a variable's name";
	}
	if (why != nullptr) {
		struct item about = *item;
		about.key = name;
		about.value = nullptr;
		block_note(&outline->top, &about, "%s", why);
	} else if (outline->service_count == 0) {
		set_variable(&outline->defaults, item, item);
	} else {
		keep_late_variable(crontab, item);
	}
}

/* cron starts a command in its user's home. */
static const char *find_home(struct crontab *crontab, const char *user) {
	if (crontab->home != nullptr || user == nullptr) {
		return crontab->home != nullptr ? crontab->home : VARIABLE("HOME:-/");
	}
	const struct passwd *account = getpwnam(user);
	return account != nullptr && access(account->pw_dir, F_OK) == 0
	               ? job_printf(crontab->job, "%s", account->pw_dir)
	               : "/";
}

static int compare_names(const void *a, const void *b) {
	return strcmp(a, b);
}

/* Many entries run one program, and the later ones are told apart by their lines. */
static struct block *add_job(struct crontab *crontab, struct item *entry, const char *command) {
	const char *name = crontab_command_name(crontab->job, command);
	if (tfind(name, &crontab->outline->names, compare_names) != nullptr) {
		name = job_printf(crontab->job, "%s-%u", name, entry->line);
	}
	return outline_service(crontab->outline, entry, name);
}

static void import_entry(struct crontab *crontab, struct item *entry) {
	struct job *job = crontab->job;
	const char *user = crontab->names_users ? first_word(job, entry->value) : crontab->user;
	const char *command = crontab->names_users ? next_word(entry->value) : entry->value;
	bool at_start = strcasecmp(entry->key, "@reboot") == 0;
	struct error why;
	int status = at_start ? 0 : schedule_parse(entry->key, &(struct schedule){}, &why);
	/* Notes quote the item, and a command may hold a secret. */
	entry->value = nullptr;
	if (status == -ERANGE) {
		block_note(&crontab->outline->top, entry, "left out: there is no such date");
		return;
	}
	if (status < 0 || command[0] == '\0' || command[0] == '%') {
		job_fail(job, entry, "%s", status < 0 ? why.text : "it has no command");
		return;
	}
	struct block *block = add_job(crontab, entry, command);
	if (block == nullptr) {
		return;
	}
	block_set(block, entry, at_start ? "type" : "schedule", at_start ? "oneshot" : entry->key);
	if (crontab->zone != nullptr && !at_start) {
		block_set(block, entry, "timezone", quote_value(job, crontab->zone));
	}
	crontab_set_command(block, entry, command,
	                    crontab->shell != nullptr ? crontab->shell : "/bin/sh");
	if (user != nullptr) {
		block_set(block, nullptr, "user", quote_value(job, user));
	}
	block_set(block, nullptr, "directory", quote_value(job, find_home(crontab, user)));
	for (size_t i = 0; i < crontab->late_count; i++) {
		block_comment(block, nullptr, crontab->late[i]->comment);
		crontab->late[i]->comment = nullptr;
		set_variable(block, nullptr, crontab->late[i]);
	}
}

static void import(struct outline *outline, char *text, bool names_users) {
	struct crontab crontab = {
		.job = outline->job, .outline = outline, .names_users = names_users};
	list_init(&crontab.lines.items);
	read_lines(&crontab, text);
	if (crontab.job->status == 0 && !names_users) {
		find_users(&crontab);
	}
	list_for_each (link, &crontab.lines.items) {
		if (crontab.job->status < 0) {
			return;
		}
		(is_variable(item_of(link)) ? import_variable : import_entry)(&crontab,
		                                                              item_of(link));
	}
	if (outline->service_count == 0) {
		job_fail(crontab.job, nullptr,
		         "nothing to import: the crontab has no entry that runs");
	}
}

void import_crontab(struct outline *outline, char *text) {
	import(outline, text, false);
}

void import_system_crontab(struct outline *outline, char *text) {
	import(outline, text, true);
}
