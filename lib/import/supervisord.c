/* A supervisord config as a whole: its includes, [supervisord], groups and numbered processes. */
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "import/formats.h"
#include "import/quote.h"
#include "import/supervisord.h"

/* About supervisord's own process, or ways to talk to it. */
#define DAEMON_KEYS                                                                                \
	"nodaemon silent pidfile identifier loglevel logfile_maxbytes logfile_backups nocleanup"
#define RPC_SECTIONS "unix_http_server inet_http_server supervisorctl rpcinterface ctlplugin"
/* Without an equivalent, and without an effect when they are off. */
#define SWITCH_KEYS                                                                                \
	"stdout_capture_maxbytes stderr_capture_maxbytes stdout_events_enabled "                   \
	"stderr_events_enabled stdout_syslog stderr_syslog strip_ansi"
#define DIFFERENCES                                                                                \
	"starts a program with no `directory` in this file's folder\n"                             \
	"sets HOME, USER and LOGNAME for `user`, and SUPERVISOR_* only if the command names "      \
	"them\n"                                                                                   \
	"sends output that has no file of its own to the console\n"                                \
	"ends all that a program started when it stops or exits, as with killasgroup\n"            \
	"counts each failed run under 10s, whatever startsecs was, toward `restart_limit`\n"       \
	"tries a program that exits at once again only if `restart` says so"

struct group {
	const char *program; /* first, for compare_texts */
	const char *name;
	int64_t priority;
};

struct importer {
	struct conf conf;
	struct job *job;
	struct buf groups, ranks; /* arrays */
};

static int compare_texts(const void *a, const void *b) {
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *kind_of(struct job *job, const struct section *section) {
	return job_copy(job, section->header->key + 1, strcspn(section->header->key + 1, ":]"));
}

static const char *name_of(struct job *job, const struct section *section) {
	const char *header = section->header->key, *colon = strchr(header, ':');
	[[gnu::cleanup(buf_finish)]] struct buf name = {0};
	if (colon != nullptr) {
		buf_add(&name, colon + 1, strlen(colon) - 2);
	}
	return job_printf(job, "%s", name.data != nullptr ? trim(name.data) : "");
}

static void note_unused(struct block *block, struct section *section) {
	list_for_each (link, &section->items) {
		struct item *item = item_of(link);
		bool is_switch = is_one_of(item->key, SWITCH_KEYS);
		if (item->used || (is_switch && is_one_of(item->value, "0 false False no off"))) {
			continue;
		}
		bool known =
			is_switch || is_one_of(item->key, "serverurl socket_backlog socket_owner "
		                                          "socket_mode");
		block_note(block, item,
		           known ? "no equivalent" : "left out; supervisord ignores it too");
	}
}

/* As in supervisord, an included file's own [include] is not followed. */
static void read_includes(struct importer *importer, struct scope *scope) {
	struct job *job = importer->job;
	struct section *section = conf_find(&importer->conf, "[include]");
	struct item *item = section_take(section, "files");
	if (item == nullptr) {
		return;
	}
	[[gnu::cleanup(strv_finish)]] struct strv patterns = {0};
	job_split(job, scope_settle(scope, item, ""), BLANKS, &patterns);
	for (size_t i = 0; i < patterns.count; i++) {
		[[gnu::cleanup(strv_finish)]] struct strv paths = {0};
		job_glob(job, job->folder, patterns.items[i], &paths);
		if (paths.count == 0) {
			block_note(scope->block, item,
			           "nothing is included%s: no file matches here",
			           patterns.count > 1 ? job_printf(job, " by pattern %zu", i + 1)
			                              : "");
		}
		for (size_t j = 0; j < paths.count && job->status == 0; j++) {
			const char *path = job_printf(job, "%s", paths.items[j]);
			conf_read(&importer->conf, path, job_read(job, path));
		}
	}
}

static const char *quoted_or_null(struct scope *scope, struct item *item) {
	const char *text = scope_expand(scope, item, "");
	return text[0] != '\0' ? quote_value(scope->conf->outline->job, text) : nullptr;
}

static void import_daemon(struct conf *conf, struct scope *scope) {
	struct section *daemon = conf->daemon;
	struct scope shared = {.conf = conf, .block = &conf->outline->defaults};
	scope_environment(&shared, section_take(daemon, "environment"), &conf->env);

	/* supervisord can switch to root only if it is root already. */
	struct item *item = section_take(daemon, "user");
	conf->user = item != nullptr && !is_one_of(item->value, "root 0")
	                     ? quoted_or_null(scope, item)
	                     : nullptr;
	/* These two take effect only when it goes into the background. */
	item = section_take(daemon, "nodaemon");
	bool foreground = scope_bool(scope, item, scope_settle(scope, item, "false"));
	struct item *directory = section_take(daemon, "directory");
	struct item *umask = section_take(daemon, "umask");
	conf->directory = foreground ? nullptr : quoted_or_null(scope, directory);
	conf->umask = foreground         ? nullptr
	              : umask != nullptr ? quoted_or_null(scope, umask)
	                                 : "022";

	list_for_each (link, &daemon->items) {
		item = item_of(link);
		item->used |= is_one_of(item->key, DAEMON_KEYS);
		item->comment = nullptr;
		if (strcmp(item->key, "logfile") == 0 &&
		    after_prefix(item->value, "/dev/") != nullptr) {
			item->used = true;
		} else if (strcmp(item->key, "logfile") == 0) {
			block_note(scope->block, item, "lastcall's own messages go to the console");
		} else if (strcmp(item->key, "childlogdir") == 0) {
			block_note(scope->block, item,
			           "output with no file of its own goes to the console");
		} else if (is_one_of(item->key, "minfds minprocs")) {
			block_note(scope->block, item,
			           "limits are inherited; to raise one, use `limit`");
		}
	}
	note_unused(scope->block, daemon);
}

static int64_t priority_of(struct scope *scope, struct item *item) {
	return item == nullptr ? PRIORITY_USUAL
	                       : scope_number(scope, item, scope_settle(scope, item, "999"),
	                                      INT64_MIN, INT64_MAX);
}

static void import_group(struct importer *importer, struct scope *scope, struct section *section) {
	struct job *job = importer->job;
	struct group group = {
		.name = name_of(job, section),
		.priority = priority_of(scope, conf_take(scope->conf, section, "priority"))};
	[[gnu::cleanup(strv_finish)]] struct strv members = {0};
	job_split(job, scope_settle(scope, section_take(section, "programs"), ""), "," BLANKS,
	          &members);
	struct buf names = {0};
	for (size_t i = 0; i < members.count; i++) {
		group.program = job_printf(job, "%s", members.items[i]);
		buf_add(&importer->groups, &group, sizeof(group));
		buf_printf(&names, " %s", group.program);
	}
	block_note(scope->block, section->header, "there are no groups; name its services:%s",
	           job_keep(job, &names));
	note_unused(scope->block, section);
}

static void add_service(struct importer *importer, struct program *program, const char *name) {
	struct block *block =
		outline_service(importer->conf.outline, program->section->header, name);
	if (block != nullptr) {
		program->scope.block = program->rank.block = block;
		program->rank.serial = importer->ranks.length;
		program_import(program);
		note_unused(block, program->section);
		buf_add(&importer->ranks, &program->rank, sizeof(program->rank));
	}
}

/* Whether the processes differ in a way that LASTCALL_INSTANCE cannot say. */
static bool instances_differ(const struct program *program) {
	struct conf *conf = program->scope.conf;
	struct outline *outline = conf->outline;
	[[gnu::cleanup(outline_finish)]] struct outline scratch;
	outline_init(&scratch, outline->job);
	struct scope scope = program->scope;
	scope.block = &scratch.top;
	list_for_each (link, &program->section->items) {
		struct item item = *item_of(link);
		bool is_name = strcmp(item.key, "process_name") == 0;
		struct item *command =
			is_name ? section_take(program->section, "command") : nullptr;
		if (strstr(item.value, "%(process_num)") != nullptr &&
		    (!is_name ||
		     (command != nullptr && strstr(command->value, "SUPERVISOR_PROCESS_NAME")))) {
			scope.in_launch_value =
				is_name || is_one_of(item.key, "command environment");
			scope_expand(&scope, &item, "");
		}
	}
	return scope.instances_differ;
}

/* One service for each process, under the name that supervisord gives it. */
static void add_each_process(struct importer *importer, struct program *program) {
	struct scope *scope = &program->scope;
	struct item *pattern = conf_take(scope->conf, program->section, "process_name");
	int64_t count = scope->process_count;
	scope->process_count = 1;
	for (int64_t i = 0; i < count && importer->job->status == 0; i++, scope->process_num++) {
		const char *name = scope_settle(scope, pattern, scope->program_name);
		if (name[0] >= '0' && name[0] <= '9') {
			name = job_printf(importer->job, "%s-%s", scope->program_name, name);
		}
		add_service(importer, program, name);
	}
}

static void add_instances(struct importer *importer, struct program *program) {
	struct scope *scope = &program->scope;
	struct item *numprocs = conf_take(scope->conf, program->section, "numprocs");
	struct item *start = conf_take(scope->conf, program->section, "numprocs_start");
	struct item *name = conf_take(scope->conf, program->section, "process_name");
	scope->numprocs = scope_expand(scope, numprocs, "1");
	scope->process_num =
		scope_number(scope, start, scope_settle(scope, start, "0"), INT32_MIN, INT32_MAX);
	if (!has_variable(scope->numprocs)) {
		scope->process_count =
			scope_number(scope, numprocs, scope->numprocs, 0, CONFIG_INSTANCES_MAX);
		scope->process_count += scope->process_count == 0;
	}
	if (scope->process_count > 1 && !program->fastcgi && instances_differ(program)) {
		add_each_process(importer, program);
		return;
	}
	add_service(importer, program, scope->program_name);
	if (scope->process_count != 1 && numprocs != nullptr) {
		block_set(scope->block, numprocs, "instances",
		          quote_value(importer->job, scope->numprocs));
		if (scope->instances_differ) {
			block_note(scope->block, numprocs,
			           "process_num is now unpadded and counts from 0, and is fixed in "
			           "a path");
		}
	}
	if (name != nullptr && strchr(name->value, '%') == nullptr &&
	    strcmp(name->value, scope->program_name) != 0) {
		block_note(scope->block, name, "the service goes by its section's name");
	}
}

static void import_program(struct importer *importer, struct scope *top, struct section *section) {
	struct program program = {.scope = *top, .section = section};
	struct scope *scope = &program.scope;
	program.fastcgi = after_prefix(section->header->key, "[fcgi") != nullptr;
	scope->program_name = scope->group_name = name_of(importer->job, section);
	program.rank.from = conf_take(scope->conf, section, "priority");
	program.rank.priority = program.rank.group_priority = priority_of(scope, program.rank.from);

	size_t count = importer->groups.length / sizeof(struct group);
	const struct group *group = count == 0
	                                    ? nullptr
	                                    : bsearch(&scope->program_name, importer->groups.data,
	                                              count, sizeof(*group), compare_texts);
	if (group != nullptr) {
		scope->group_name = group->name;
		program.rank.group_priority = group->priority;
	}
	add_instances(importer, &program);
}

static void import_other(struct importer *importer, struct scope *scope, struct section *section) {
	const char *kind = kind_of(importer->job, section);
	if (section == importer->conf.daemon) {
		import_daemon(&importer->conf, scope);
	} else if (strcmp(kind, "group") == 0) {
		import_group(importer, scope, section);
	} else if (strcmp(kind, "eventlistener") == 0) {
		block_note(scope->block, section->header,
		           "left out. To end all when a service ends, give it `essential = yes`; "
		           "for an alarm, use `on_failure`; to follow events, `lastcall events`");
	} else if (!is_one_of(kind, RPC_SECTIONS " include DEFAULT program fcgi-program")) {
		block_note(scope->block, section->header, "left out; supervisord ignores it too");
	}
}

static bool is_program(const struct section *section) {
	return after_prefix(section->header->key, "[program:") != nullptr ||
	       after_prefix(section->header->key, "[fcgi-program:") != nullptr;
}

static void list_variables(struct conf *conf) {
	struct strv *variables = &conf->variables;
	if (variables->count == 0) {
		return;
	}
	qsort((void *)variables->items, variables->count, sizeof(char *), compare_texts);
	struct buf text = {0};
	buf_add_text(&text, "# Needs in its environment:");
	for (size_t i = 0; i < variables->count; i++) {
		if (i == 0 || strcmp(variables->items[i - 1], variables->items[i]) != 0) {
			buf_printf(&text, " %s", variables->items[i]);
		}
	}
	buf_add_char(&text, '\n');
	block_comment(&conf->outline->top, nullptr, job_keep(conf->outline->job, &text));
}

static void import_sections(struct importer *importer, struct scope *scope) {
	struct list *sections = &importer->conf.sections;
	if (!list_empty(sections) && !is_program(section_of(sections->next))) {
		block_comment(scope->block, section_of(sections->next)->header, "");
	}
	list_for_each (link, sections) {
		import_other(importer, scope, section_of(link));
	}
	if (importer->groups.length > 0) {
		qsort(importer->groups.data, importer->groups.length / sizeof(struct group),
		      sizeof(struct group), compare_texts);
	}
	list_for_each (link, sections) {
		if (is_program(section_of(link)) && importer->job->status == 0) {
			import_program(importer, scope, section_of(link));
		}
	}
	if (importer->conf.fallback != nullptr) {
		note_unused(scope->block, importer->conf.fallback);
	}
}

void import_supervisord(struct outline *outline, char *text) {
	struct job *job = outline->job;
	struct importer importer = {.conf.outline = outline, .job = job};
	struct scope scope = {.conf = &importer.conf, .block = &outline->top};
	list_init(&importer.conf.sections);
	conf_read(&importer.conf, job->path, text);
	read_includes(&importer, &scope);
	import_sections(&importer, &scope);
	if (importer.groups.failed || importer.ranks.failed) {
		job_fail(job, nullptr, "out of memory");
	} else if (importer.ranks.length == 0) {
		job_fail(job, nullptr,
		         "nothing to import: no [program:NAME] section, here or included");
	} else {
		order_by_priority(job, (void *)importer.ranks.data,
		                  importer.ranks.length / sizeof(struct rank));
	}
	list_variables(&importer.conf);
	outline_remark(outline, "supervisord", DIFFERENCES);
	buf_finish(&importer.groups);
	buf_finish(&importer.ranks);
	conf_finish(&importer.conf);
}
