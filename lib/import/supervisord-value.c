/* supervisord's values: Python's `%(name)s` formats, numbers and booleans. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "import/quote.h"
#include "import/supervisord.h"

constexpr int WIDTH_MAX = 99;

/* One `%(name)02d`. */
struct format {
	const char *name;
	int width;
	bool zeros, left;
};

/* Returns what follows the format, or nullptr if `text`, which follows a `%`, does not start one.
 */
static const char *read_format(struct job *job, const char *text, struct format *format) {
	size_t length = text[0] == '(' ? strcspn(text + 1, "%)") : 0;
	if (length == 0 || text[length + 1] != ')') {
		return nullptr;
	}
	const char *flags = text + length + 2;
	size_t flag_count = strspn(flags, "0-");
	const char *digits = flags + flag_count;
	const char *kind = digits + strspn(digits, "0123456789");
	long width = kind > digits ? strtol(digits, nullptr, 10) : 0;
	if (*kind == '\0' || strchr("sdi", *kind) == nullptr || width > WIDTH_MAX) {
		return nullptr;
	}
	*format = (struct format){.name = job_copy(job, text + 1, length),
	                          .width = (int)width,
	                          .left = memchr(flags, '-', flag_count) != nullptr};
	format->zeros = *kind != 's' && !format->left && memchr(flags, '0', flag_count) != nullptr;
	return kind + 1;
}

static void add_padded(struct buf *out, const struct format *format, const char *text) {
	int missing = has_variable(text) ? 0 : format->width - (int)strnlen(text, WIDTH_MAX);
	buf_add_text(out, format->left ? text : "");
	for (int i = 0; i < missing; i++) {
		buf_add_char(out, format->zeros ? '0' : ' ');
	}
	buf_add_text(out, format->left ? "" : text);
}

static void add_process_num(struct buf *out, struct scope *scope, const struct format *format) {
	struct job *job = scope->conf->outline->job;
	const char *first = job_printf(job, "%" PRId64, scope->process_num);
	if (scope->process_count == 1 || !scope->in_launch_value) {
		scope->instances_differ |= scope->process_count != 1;
		add_padded(out, format, first);
		return;
	}
	/* Numbers that differ only in their last digit, from 0 up, end in the instance's. */
	bool last_digit = scope->process_num % 10 == 0 && scope->process_num >= 0 &&
	                  scope->process_count > 0 && scope->process_count <= 10 && !format->left;
	if (last_digit) {
		add_padded(out, format, first);
		out->length -= !out->failed;
	} else if (scope->process_num != 0 || format->width > 1) {
		scope->instances_differ = true;
	}
	buf_add_text(out, VARIABLE("LASTCALL_INSTANCE"));
}

static void add_env(struct buf *out, struct scope *scope, struct item *item, const char *name) {
	struct job *job = scope->conf->outline->job;
	const char *known = scope->env != nullptr ? pairs_find(scope->env, name) : nullptr;
	known = known != nullptr ? known : pairs_find(&scope->conf->env, name);
	if (known == nullptr && !is_variable_name(name)) {
		job_fail(job, item, "%s: lastcall cannot expand a variable called %s", item->key,
		         name);
	} else if (known == nullptr) {
		job_add_word(job, &scope->conf->variables, name);
		add_variable(out, MARK_VARIABLE, name);
	} else if (scope->env != nullptr && scope->in_launch_value && known[0] != '\0' &&
	           is_variable_name(name) && strpbrk(known, BLANKS "'\"\\") == nullptr) {
		/* The command sees the `env` line, and one word needs no splitting. */
		add_variable(out, MARK_VARIABLE, name);
	} else {
		buf_add_text(out, job_copy(job, known, strlen(known)));
	}
}

static void add_format(struct buf *out, struct scope *scope, struct item *item,
                       const struct format *format) {
	struct job *job = scope->conf->outline->job;
	const char *name = format->name;
	bool in_program = scope->program_name != nullptr;
	if (after_prefix(name, "ENV_") != nullptr) {
		add_env(out, scope, item, after_prefix(name, "ENV_"));
	} else if (strcmp(name, "here") == 0) {
		add_padded(out, format, job_folder_of(job, item->file));
	} else if (strcmp(name, "host_node_name") == 0) {
		block_note(scope->block, item,
		           "the host's name is now $HOSTNAME, which must be set");
		add_env(out, scope, item, "HOSTNAME");
	} else if (in_program && strcmp(name, "program_name") == 0) {
		add_padded(out, format, scope->program_name);
	} else if (in_program && strcmp(name, "group_name") == 0) {
		add_padded(out, format, scope->group_name);
	} else if (scope->numprocs != nullptr && strcmp(name, "numprocs") == 0) {
		add_padded(out, format, scope->numprocs);
	} else if (in_program && strcmp(name, "process_num") == 0) {
		add_process_num(out, scope, format);
	} else {
		job_fail(job, item,
		         "%s: supervisord has no %%(%s)s here; a variable is written %%(ENV_NAME)s",
		         item->key, name);
	}
}

const char *scope_expand(struct scope *scope, struct item *item, const char *usual) {
	if (item == nullptr) {
		return usual;
	}
	struct job *job = scope->conf->outline->job;
	struct buf out = {0};
	bool stray = false;
	for (const char *at = item->value; *at != '\0' && job->status == 0;) {
		struct format format;
		const char *next = *at == '%' ? read_format(job, at + 1, &format) : nullptr;
		if (next != nullptr) {
			add_format(&out, scope, item, &format);
			at = next;
			continue;
		}
		/* Templates such as %HOME% are filled in before supervisord sees them. */
		stray |= at[0] == '%' && at[1] != '%';
		buf_add_char(&out, *at);
		at += at[0] == '%' && at[1] == '%' ? 2 : 1;
	}
	if (stray) {
		block_note(scope->block, item, "a lone %% is kept as text; supervisord rejects it");
	}
	return job_keep(job, &out);
}

const char *fill_variables(struct job *job, const char *text) {
	[[gnu::cleanup(buf_finish)]] struct buf out = {0};
	for (;;) {
		size_t length = strcspn(text, MARKS);
		buf_add(&out, text, length);
		const char *end = strchr(text + length, MARK_END);
		if (end == nullptr || end == text + length) {
			return job_keep(job, &out);
		}
		text += length + 1;
		const char *value = getenv(job_copy(job, text, (size_t)(end - text)));
		if (value == nullptr || strpbrk(value, MARKS) != nullptr) {
			return nullptr;
		}
		buf_add_text(&out, value);
		text = end + 1;
	}
}

const char *scope_settle(struct scope *scope, struct item *item, const char *usual) {
	size_t required = scope->conf->variables.count;
	const char *text = scope_expand(scope, item, usual);
	if (item == nullptr || !has_variable(text)) {
		return text;
	}
	for (struct strv *variables = &scope->conf->variables; variables->count > required;) {
		free(variables->items[--variables->count]);
		variables->items[variables->count] = nullptr;
	}
	const char *filled = fill_variables(scope->conf->outline->job, text);
	block_note(scope->block, item, "this cannot stay a variable, so %s",
	           filled != nullptr ? "the value that it had at the import is used"
	                             : "supervisord's default is used: set it and import again");
	return filled != nullptr ? filled : usual;
}

int64_t scope_number(struct scope *scope, struct item *item, const char *text, int64_t min,
                     int64_t max) {
	int64_t number = min;
	struct error why;
	if (parse_number(text, min, max, &number, &why) < 0) {
		job_fail(scope->conf->outline->job, item, "%s: %s",
		         item != nullptr ? item->key : "",
		         max == INT64_MAX ? "expected a whole number" : why.text);
		return min;
	}
	return number;
}

bool scope_bool(struct scope *scope, struct item *item, const char *text) {
	bool value = false;
	struct error why;
	if (parse_bool(text, &value, &why) < 0) {
		job_fail(scope->conf->outline->job, item, "%s: expected true or false",
		         item != nullptr ? item->key : "");
	}
	return value;
}
