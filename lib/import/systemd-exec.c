/*
 * The Exec lines. Commands that systemd runs one after another become one `sh -e` script, so that
 * they still run at every start.
 */
#include <string.h>

#include "config/env.h"
#include "import/quote.h"
#include "import/systemd-unit.h"

/* Commands that run in turn. */
struct chain {
	struct item *first;
	size_t count;
	struct buf earlier; /* all but the last, as script */
	struct strv last;
	bool last_may_fail;
	struct item *last_splits;    /* if the last has a $VARIABLE to split into words */
	struct item *earlier_splits; /* if another has, which sh must then split */
	size_t privileged_count;
};

static void chain_finish(struct chain *chain) {
	buf_finish(&chain->earlier);
	strv_finish(&chain->last);
}

/* To systemd a variable that is not set is empty. */
static void add_reference(struct unit *unit, struct buf *out, const char *name) {
	bool certain = pairs_find(&unit->env, name) != nullptr || strcmp(name, "MAINPID") == 0;
	add_variable(out, MARK_VARIABLE, certain ? name : job_printf(unit->job, "%s:-", name));
}

/* Inside a word only ${NAME} and $$ mean anything. */
static const char *expand_braces(struct unit *unit, const char *word) {
	struct buf out = {0};
	for (; *word != '\0'; word++) {
		size_t length = word[0] == '$' && word[1] == '{' ? env_name_length(word + 2) : 0;
		if (length > 0 && word[length + 2] == '}') {
			add_reference(unit, &out, job_copy(unit->job, word + 2, length));
			word += length + 2;
		} else {
			buf_add_char(&out, *word);
			word += word[0] == '$' && word[1] == '$';
		}
	}
	return job_keep(unit->job, &out);
}

static void add_argument(struct unit *unit, struct item *item, struct chain *chain,
                         const char *word) {
	struct job *job = unit->job;
	if (word[0] != '$' || !is_variable_name(word + 1)) {
		job_add_word(job, &chain->last, expand_braces(unit, word));
		return;
	}
	const char *name = word + 1;
	const char *known = unit->has_env_files ? nullptr : pairs_find(&unit->env, name);
	if (strcmp(name, "MAINPID") == 0 ||
	    (known != nullptr && known[0] != '\0' && strpbrk(known, BLANKS "'\"\\") == nullptr)) {
		job_add_word(job, &chain->last, job_printf(job, VARIABLE("%s"), name));
	} else {
		job_add_word(job, &chain->last,
		             job_printf(job, "%c%s:-%c", MARK_SPLIT, name, MARK_END));
		chain->last_splits = item;
	}
}

static void add_last(struct buf *script, const struct chain *chain) {
	add_shell_words(script, &chain->last);
	buf_add_text(script, chain->last_may_fail ? " || true" : "");
}

/* Makes room for another last command. */
static void chain_advance(struct chain *chain) {
	if (chain->count++ > 0) {
		add_last(&chain->earlier, chain);
		buf_add_text(&chain->earlier, "; ");
	}
	strv_finish(&chain->last);
	chain->last_may_fail = false;
	chain->earlier_splits =
		chain->last_splits != nullptr ? chain->last_splits : chain->earlier_splits;
	chain->last_splits = nullptr;
}

/* Whether a lone `;` or `\;` comes next, which is then skipped. */
static bool skip_word(const char **text, const char *word) {
	const char *rest = after_prefix(*text + strspn(*text, BLANKS), word);
	if (rest == nullptr || strchr(BLANKS, *rest) == nullptr) {
		return false;
	}
	*text = rest;
	return true;
}

static void read_command(struct unit *unit, struct item *item, struct chain *chain,
                         const char *program, const char **rest) {
	struct job *job = unit->job;
	const char *prefixes = job_copy(job, program, strspn(program, "-@:+!"));
	program += strlen(prefixes);
	if (program[0] == '\0') {
		job_fail(job, item, "%s: it names no program", item->key);
	}
	chain_advance(chain);
	chain->last_may_fail = strchr(prefixes, '-') != nullptr;
	/* `!!` matters only on kernels without ambient capabilities. */
	chain->privileged_count +=
		strpbrk(prefixes, "+!") != nullptr && strstr(prefixes, "!!") == nullptr;
	job_add_word(job, &chain->last, unit_expand(unit, item, program));
	if (strchr(prefixes, '@') != nullptr && unit_word(unit, item, rest) != nullptr) {
		block_note(unit->block, item, "the program now sees its own path as argv[0]");
	}
	while (!skip_word(rest, ";")) {
		const char *word = skip_word(rest, "\\;") ? ";" : unit_word(unit, item, rest);
		if (word == nullptr) {
			break;
		}
		word = unit_expand(unit, item, word);
		if (strchr(prefixes, ':') != nullptr) {
			job_add_word(job, &chain->last, word);
		} else {
			add_argument(unit, item, chain, word);
		}
	}
}

static void chain_read(struct unit *unit, const char *key, struct chain *chain) {
	for (struct item *item = nullptr;
	     (item = section_next(unit->service, key, item)) != nullptr;) {
		chain->first = chain->first != nullptr ? chain->first : item;
		const char *rest = item->value;
		for (const char *program; (program = unit_word(unit, item, &rest)) != nullptr;) {
			read_command(unit, item, chain, program, &rest);
		}
	}
}

/* Moves all of `next` to the end of the chain. */
static void chain_append(struct chain *chain, struct chain *next) {
	chain_advance(chain);
	chain->count += next->count - 1;
	buf_add_text(&chain->earlier, buf_text(&next->earlier));
	chain->earlier.failed |= next->earlier.failed;
	chain->earlier_splits =
		next->earlier_splits != nullptr ? next->earlier_splits : chain->earlier_splits;
	chain->last_splits = next->last_splits;
	chain->last_may_fail = next->last_may_fail;
	chain->last = next->last;
	next->last = (struct strv){0};
}

/* A last command with a variable to split is passed to sh as arguments, so that lastcall splits it.
 */
static const char *chain_quote(struct block *block, const struct chain *chain) {
	struct job *job = block->outline->job;
	bool as_arguments = chain->last_splits != nullptr && !has_line_break(&chain->last);
	struct item *split_by_sh = chain->earlier_splits != nullptr || as_arguments
	                                   ? chain->earlier_splits
	                                   : chain->last_splits;
	if (split_by_sh != nullptr) {
		block_note(block, split_by_sh,
		           "sh splits its variables into words, and takes quotes in them as text");
	}
	if (chain->count == 1 && !chain->last_may_fail) {
		return quote_command(job, &chain->last);
	}
	struct buf script = {0};
	buf_printf(&script, "%s%s", buf_text(&chain->earlier), chain->last_may_fail ? "" : "exec ");
	script.failed |= chain->earlier.failed;
	if (as_arguments) {
		buf_add_text(&script, chain->last_may_fail ? "\"$@\" || true" : "\"$@\"");
	} else {
		add_last(&script, chain);
	}
	const char *shell = job_printf(job, "sh -%s%sc", chain->count > 1 ? "e" : "",
	                               split_by_sh != nullptr ? "f" : "");
	const char *command = quote_script(job, shell, job_keep(job, &script));
	return as_arguments ? job_printf(job, "%s sh %s", command, quote_command(job, &chain->last))
	                    : command;
}

void unit_need(struct unit *unit, const struct block *block) {
	buf_printf(&unit->needs, "%s%s", unit->needs.length > 0 ? " " : "", block->name);
}

struct block *unit_add_oneshot(struct unit *unit, struct item *from, const char *suffix) {
	struct block *block = outline_service(
		unit->outline,
		&(struct item){.file = from->file, .line = from->line, .key = from->key},
		job_printf(unit->job, "%s-%s", unit->block->name, suffix));
	if (block != nullptr) {
		block_set(block, from, "type", "oneshot");
	}
	return block;
}

/* Whether the commands are to run as the supervisor's user rather than the unit's. */
static bool is_privileged(struct unit *unit, const struct chain *chain, bool by_default) {
	if (unit->user == nullptr || chain->count == 0) {
		return false;
	}
	if (by_default || chain->privileged_count == chain->count) {
		return true;
	}
	if (chain->privileged_count > 0) {
		block_note(unit->block, chain->first,
		           PRIVILEGE_LOST
		           "the commands marked + or ! now run as the service's user");
	}
	return false;
}

static struct block *add_side_service(struct unit *unit, struct chain *chain, const char *suffix,
                                      bool privileged) {
	struct block *block = unit_add_oneshot(unit, chain->first, suffix);
	if (block != nullptr) {
		block_set(block, chain->first, "command", chain_quote(block, chain));
		block_note(block, chain->first, "runs once, and not again at %s",
		           unit->scheduled ? "each run of the job" : "a restart");
		unit_import_process(unit, block, privileged);
	}
	return block;
}

/* What runs before the start joins its script, unless it runs as another user. */
static void import_before(struct unit *unit, struct chain *start, bool start_is_root,
                          bool others_are_root) {
	[[gnu::cleanup(chain_finish)]] struct chain before = {0};
	chain_read(unit, "ExecCondition", &before);
	if (before.count > 0) {
		block_note(unit->block, before.first,
		           "if it fails, the start now counts as failed");
	}
	chain_read(unit, "ExecStartPre", &before);
	bool privileged = is_privileged(unit, &before, others_are_root);
	if (before.count == 0) {
		return;
	}
	if (privileged == start_is_root) {
		chain_append(&before, start);
		before.first = start->first;
		chain_finish(start);
		*start = before;
		before = (struct chain){0};
		return;
	}
	struct block *block = add_side_service(unit, &before, "pre", privileged);
	if (block != nullptr && unit->needs.length > 0) {
		block_set(block, nullptr, "needs", job_keep(unit->job, &unit->needs));
	}
	if (block != nullptr) {
		unit_need(unit, block);
	}
}

static void import_after(struct unit *unit, struct chain *start, bool start_is_root,
                         bool others_are_root) {
	[[gnu::cleanup(chain_finish)]] struct chain after = {0};
	chain_read(unit, "ExecStartPost", &after);
	if (after.count == 0) {
		return;
	}
	bool privileged = is_privileged(unit, &after, others_are_root);
	if (unit->oneshot && privileged == start_is_root) {
		chain_append(start, &after);
		return;
	}
	if (unit->scheduled) {
		block_note(unit->block, after.first, PRIVILEGE_LOST "it now runs as the job does");
		chain_append(start, &after);
		return;
	}
	if (strstr(after.first->value, "MAINPID") != nullptr) {
		block_note(unit->block, after.first,
		           "$MAINPID is not set for this command: replace it");
	}
	struct block *block = add_side_service(unit, &after, "post", privileged);
	if (block != nullptr) {
		block_set(block, nullptr, "needs", unit->block->name);
	}
}

static void import_stop(struct unit *unit, struct chain *start, bool start_is_root,
                        bool others_are_root) {
	[[gnu::cleanup(chain_finish)]] struct chain stop = {0};
	chain_read(unit, "ExecStop", &stop);
	bool remains = unit_take_bool(unit, "RemainAfterExit");
	if (remains && !unit->oneshot) {
		block_note(unit->block, unit_take(unit, "RemainAfterExit"), "no equivalent");
	}
	if (stop.count == 0) {
		return;
	}
	if (unit->oneshot && (!remains || unit->scheduled)) {
		chain_append(start, &stop);
		return;
	}
	if (is_privileged(unit, &stop, others_are_root) != start_is_root) {
		block_note(unit->block, stop.first,
		           PRIVILEGE_LOST "it now runs as the service does");
	}
	/* A hook's failure is only logged. */
	stop.last_may_fail = false;
	block_set(unit->block, stop.first, "on_shutdown", chain_quote(unit->block, &stop));
	if (unit->oneshot) {
		block_note(
			unit->block, unit_take(unit, "RemainAfterExit"),
			"a hook needs a running service, so this one sleeps once its work is done");
		chain_advance(start);
		job_split(unit->job, "sleep infinity", BLANKS, &start->last);
		unit->oneshot = false;
	} else {
		block_note(unit->block, stop.first,
		           "it no longer runs after the service has exited by itself");
	}
}

void unit_import_commands(struct unit *unit) {
	[[gnu::cleanup(chain_finish)]] struct chain start = {0};
	chain_read(unit, "ExecStart", &start);
	if (start.count == 0) {
		job_fail(unit->job, unit->service->header,
		         "[Service] has no ExecStart; for a drop-in, import the unit that it "
		         "belongs to");
		return;
	}
	if (start.count > 1 && !unit->oneshot) {
		job_fail(unit->job, start.first,
		         "only Type=oneshot may have more than one ExecStart");
	}
	if (!unit->oneshot) {
		unit->failure_ignored = start.last_may_fail;
		start.last_may_fail = false;
	}
	bool start_is_root = is_privileged(unit, &start, false);
	bool others_are_root = unit_take_bool(unit, "PermissionsStartOnly");
	import_before(unit, &start, start_is_root, others_are_root);
	import_after(unit, &start, start_is_root, others_are_root);
	import_stop(unit, &start, start_is_root, others_are_root);
	block_set(unit->block, start.first, "command", chain_quote(unit->block, &start));
	unit_import_process(unit, unit->block, start_is_root);
}
