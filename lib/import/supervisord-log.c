/* A program's stdout_* and stderr_* keys. supervisord writes output as it comes: plain. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "import/quote.h"
#include "import/supervisord.h"

constexpr int LOG_KEEP_MAX = 1000;

enum destination {
	TO_AUTO, /* a temporary file; the console is its nearest kin */
	TO_STDOUT,
	TO_STDERR,
	TO_NONE,
	TO_FILE,
};

struct stream {
	struct item *file, *size, *backups;
	enum destination destination;
	const char *target; /* as the value of `log` */
};

static struct item *take(struct program *program, const char *stream, const char *key) {
	struct conf *conf = program->scope.conf;
	return conf_take(conf, program->section,
	                 job_printf(conf->outline->job, "%s_%s", stream, key));
}

static const char *quote_path(struct job *job, const char *path) {
	if (after_prefix(path, "~/") != nullptr) {
		path = job_printf(job, VARIABLE("HOME") "%s", path + 1);
	} else if (strchr(path, '/') == nullptr && !has_variable(path)) {
		path = job_printf(job, "./%s", path);
	}
	return quote_value(job, path);
}

static struct stream read_stream(struct program *program, const char *name) {
	struct scope *scope = &program->scope;
	struct stream stream = {.file = take(program, name, "logfile"),
	                        .size = take(program, name, "logfile_maxbytes"),
	                        .backups = take(program, name, "logfile_backups"),
	                        .target = "console"};
	const char *path = scope_expand(scope, stream.file, "auto");
	if (strcasecmp(path, "syslog") == 0) {
		block_note(scope->block, stream.file, "no syslog; the output goes to the console");
	} else if (is_one_of(path, "/dev/stdout /dev/fd/1 /proc/self/fd/1 /proc/1/fd/1")) {
		stream.destination = TO_STDOUT;
	} else if (is_one_of(path, "/dev/stderr /dev/fd/2 /proc/self/fd/2 /proc/1/fd/2")) {
		stream.destination = TO_STDERR;
		stream.target = "/dev/stderr";
	} else if (strcasecmp(path, "none") == 0 || strcasecmp(path, "off") == 0 ||
	           strcmp(path, "/dev/null") == 0 || path[0] == '\0') {
		stream.destination = TO_NONE;
		stream.target = "none";
	} else if (strcasecmp(path, "auto") != 0) {
		stream.destination = TO_FILE;
		stream.target = quote_path(scope->conf->outline->job, path);
	}
	return stream;
}

static void import_rotation(struct scope *scope, const struct stream *stream) {
	struct job *job = scope->conf->outline->job;
	const char *size = scope_expand(scope, stream->size, "50MB");
	const char *backups = scope_expand(scope, stream->backups, "10");
	uint64_t bytes;
	struct error why;
	if (!has_variable(size) && parse_size(size, &bytes, &why) < 0) {
		job_fail(job, stream->size, "%s", why.text);
	}
	if (!has_variable(backups) &&
	    scope_number(scope, stream->backups, backups, 0, INT64_MAX) > LOG_KEEP_MAX) {
		backups = job_printf(job, "%d", LOG_KEEP_MAX);
		block_note(scope->block, stream->backups, "at most %s are kept", backups);
	}
	block_set_unless(scope->block, stream->size, "log_max_size", quote_value(job, size),
	                 "50MB");
	block_set_unless(scope->block, stream->backups, "log_keep", quote_value(job, backups),
	                 "10");
}

/* supervisord makes its files with all the permissions that its own umask leaves. */
static const char *log_mode(const struct conf *conf) {
	const char *umask = conf->umask != nullptr && isdigit((unsigned char)conf->umask[0])
	                            ? conf->umask
	                            : "022";
	return job_printf(conf->outline->job, "%03lo", (0666 & ~strtoul(umask, nullptr, 8)) | 0600);
}

static void note_if_differs(struct block *block, struct item *out, struct item *err,
                            const char *usual) {
	if (strcasecmp(out != nullptr ? out->value : usual, err != nullptr ? err->value : usual) !=
	    0) {
		block_note(block, err != nullptr ? err : out,
		           "both files now rotate as stdout's does");
	}
}

void program_import_logs(struct program *program) {
	struct scope *scope = &program->scope;
	struct block *block = scope->block;
	struct item *redirect = conf_take(scope->conf, program->section, "redirect_stderr");
	struct stream out = read_stream(program, "stdout"), err = read_stream(program, "stderr");
	if (scope_bool(scope, redirect, scope_settle(scope, redirect, "false"))) {
		err = out;
	}
	bool apart = strcmp(out.target, err.target) != 0;
	block_set_unless(block, out.file, "log", out.target, "console");
	if (apart) {
		block_set(block, err.file, "log_stderr", err.target);
	}

	const struct stream *shown =
		out.destination == TO_AUTO || out.destination == TO_NONE ? &err : &out;
	if (shown->destination == TO_NONE) {
		block_allow_any(block, "log_format");
	} else {
		block_set_unless(block, shown->file, "log_format",
		                 shown->destination == TO_AUTO ? "prefix" : "plain", "prefix");
	}

	if (out.destination != TO_FILE && err.destination != TO_FILE) {
		block_allow_any(block, "log_max_size");
		block_allow_any(block, "log_keep");
		block_allow_any(block, "log_mode");
		return;
	}
	block_set(block, nullptr, "log_mode", log_mode(scope->conf));
	import_rotation(scope, out.destination == TO_FILE ? &out : &err);
	if (apart && out.destination == err.destination) {
		note_if_differs(block, out.size, err.size, "50MB");
		note_if_differs(block, out.backups, err.backups, "10");
	}
}
