/*
 * The Exec lines. Commands that systemd runs one after another become one `sh -e` script, so that
 * they still run at every start; so does one with a $VARIABLE to split into words.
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
	bool splits;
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
	} else if (known != nullptr && strpbrk(known, "'\"") != nullptr) {
		/* A shell would take these quotes as text, and systemd does not. */
		while ((word = unit_word(unit, item, &known)) != nullptr) {
			job_add_word(job, &chain->last, word);
		}
	} else {
		job_add_word(job, &chain->last,
		             job_printf(job, "%c%s%c", MARK_SPLIT, name, MARK_END));
		chain->splits = true;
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
	chain->splits |= next->splits;
	chain->last_may_fail = next->last_may_fail;
	chain->last = next->last;
	next->last = (struct strv){0};
}

static const char *chain_quote(struct job *job, const struct chain *chain) {
	if (chain->count == 1 && !chain->splits && !chain->last_may_fail) {
		return quote_command(job, &chain->last);
	}
	struct buf script = {0};
	buf_printf(&script, "%s%s", buf_text(&chain->earlier), chain->last_may_fail ? "" : "exec ");
	script.failed |= chain->earlier.failed;
	add_last(&script, chain);
	const char *shell =
		job_printf(job, "sh -%s%sc", chain->count > 1 ? "e" : "", chain->splits ? "f" : "");
	return quote_script(job, shell, job_keep(job, &script));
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
		block_set(block, chain->first, "command", chain_quote(unit->job, chain));
		block_note(block, chain->first, "runs once, and not again at a restart");
		unit_import_process(unit, block, privileged);
	}
	return block;
}

/* What runs before the start joins its script, unless it runs as another user. */
static void import_before(struct unit *unit, struct chain *start, bool start_is_root,
                          bool rest_is_root) {
	[[gnu::cleanup(chain_finish)]] struct chain before = {0};
	chain_read(unit, "ExecCondition", &before);
	if (before.count > 0) {
		block_note(unit->block, before.first,
		           "if it fails, the start now counts as failed");
	}
	chain_read(unit, "ExecStartPre", &before);
	bool privileged = is_privileged(unit, &before, rest_is_root);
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
	buf_add_text(&unit->needs, block != nullptr ? block->name : "");
}

static void import_after(struct unit *unit, struct chain *start, bool start_is_root,
                         bool rest_is_root) {
	[[gnu::cleanup(chain_finish)]] struct chain after = {0};
	chain_read(unit, "ExecStartPost", &after);
	if (after.count == 0) {
		return;
	}
	bool privileged = is_privileged(unit, &after, rest_is_root);
	if (unit->oneshot && privileged == start_is_root) {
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
                        bool rest_is_root) {
	[[gnu::cleanup(chain_finish)]] struct chain stop = {0};
	chain_read(unit, "ExecStop", &stop);
	bool remains = unit_take_bool(unit, "RemainAfterExit");
	if (remains && !unit->oneshot) {
		block_note(unit->block, unit_take(unit, "RemainAfterExit"), "no equivalent");
	}
	if (stop.count == 0) {
		return;
	}
	if (unit->oneshot && !remains) {
		chain_append(start, &stop);
		return;
	}
	if (is_privileged(unit, &stop, rest_is_root) != start_is_root) {
		block_note(unit->block, stop.first,
		           PRIVILEGE_LOST "it now runs as the service does");
	}
	/* A hook's failure is only logged. */
	stop.last_may_fail = false;
	block_set(unit->block, stop.first, "on_shutdown", chain_quote(unit->job, &stop));
	if (unit->oneshot) {
		block_note(
			unit->block, unit_take(unit, "RemainAfterExit"),
			"a hook needs a running service, so this one sleeps once its work is done");
		chain_advance(start);
		job_split(unit->job, "sleep infinity", BLANKS, &start->last);
		unit->oneshot = false;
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
	bool rest_is_root = unit_take_bool(unit, "PermissionsStartOnly");
	import_before(unit, &start, start_is_root, rest_is_root);
	import_after(unit, &start, start_is_root, rest_is_root);
	import_stop(unit, &start, start_is_root, rest_is_root);
	block_set(unit->block, start.first, "command", chain_quote(unit->job, &start));
	unit_import_process(unit, unit->block, start_is_root);
}
