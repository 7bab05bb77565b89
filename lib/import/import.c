/* Tells the formats apart and runs the right importer. */
#include "import/import.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "import/crontab.h"
#include "import/formats.h"

struct format {
	const char *name;
	void (*import)(struct outline *outline, char *text);
	const char *sections; /* what its headers start with */
};

static const struct format formats[] = {
	{"procfile", import_procfile, ""},
	{"crontab", import_crontab, ""},
	{"system-crontab", import_system_crontab, ""},
	{"systemd", import_systemd, "Unit Service Install Socket Timer"},
	{"supervisord", import_supervisord,
         "supervisord program fcgi-program group include eventlistener supervisorctl"},
};
static const struct format *const procfile = &formats[0], *const crontab = &formats[1];

static const struct format *format_of_header(struct job *job, const char *line) {
	const char *kind = job_copy(job, line + 1, strcspn(line + 1, ":] "));
	if (is_one_of(kind, "service supervisor") && line[1 + strlen(kind)] != ':') {
		job_fail(job, nullptr,
		         "this looks like a lastcall config already; try `lastcall check`");
	}
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (is_one_of(kind, formats[i].sections)) {
			return &formats[i];
		}
	}
	return nullptr;
}

static const struct format *detect(struct job *job, char *text) {
	struct source source = {.rest = job_text(job, job->path, text, strlen(text))};
	unsigned processes = 0, first_odd_line = 0;
	bool has_header = false;
	for (char *line; (line = source_line(&source)) != nullptr;) {
		line = trim(line);
		const struct format *format =
			line[0] == '[' ? format_of_header(job, line) : nullptr;
		if (format != nullptr) {
			return format;
		}
		has_header |= line[0] == '[';
		if (!has_header && is_crontab_entry(line)) {
			return crontab;
		}
		if (procfile_name_length(line) > 0) {
			processes++;
		} else if (first_odd_line == 0 && strchr("#;", line[0]) == nullptr) {
			first_odd_line = source.line;
		}
	}
	/* Much YAML has some lines that could be a Procfile's, so only the name excuses others. */
	const char *name = basename(job->path);
	bool yaml = has_suffix(name, ".yml") || has_suffix(name, ".yaml");
	if (processes > 0 && ((first_odd_line == 0 && !yaml) || strcasestr(name, "procfile"))) {
		return procfile;
	}
	if (processes == 0 && first_odd_line == 0) {
		job_fail(job, nullptr,
		         "nothing to import: the file is empty, or holds only comments");
	}
	job_fail(job, nullptr,
	         "not a supervisord config (no [program:NAME] section), a systemd unit (no "
	         "[Service] section), a crontab or a Procfile (%s); if it is one, say which with "
	         "--from",
	         first_odd_line == 0
	                 ? "it is named as YAML"
	                 : job_printf(job, "line %u is not `name: command`", first_odd_line));
	return nullptr;
}

static const struct format *choose(struct job *job, const char *name, char *text) {
	if (name == nullptr) {
		return detect(job, text);
	}
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (strcasecmp(name, formats[i].name) == 0) {
			return &formats[i];
		}
	}
	job->status = error_set(job->error, EINVAL,
	                        "unknown format \"%s\": use supervisord, systemd, procfile, "
	                        "crontab or system-crontab",
	                        name);
	return nullptr;
}

static int run(struct job *job, char *text, const char *format_name, struct buf *config,
               struct buf *notes) {
	const struct format *format = text != nullptr ? choose(job, format_name, text) : nullptr;
	if (format == nullptr || job->status < 0) {
		return job->status;
	}
	job->folder = job_folder_of(job, job->path);
	[[gnu::cleanup(outline_finish)]] struct outline outline;
	outline_init(&outline, job);
	format->import(&outline, text);
	if (job->status == 0) {
		outline_write(&outline, config, notes);
	}
	return config->failed || notes->failed ? error_no_memory(job->error) : job->status;
}

int import_file(const char *path, const char *format_or_null, struct buf *config, struct buf *notes,
                struct error *error) {
	[[gnu::cleanup(job_finish)]] struct job job = {.path = path, .error = error};
	return run(&job, job_read(&job, path), format_or_null, config, notes);
}

int import_bytes(const char *path, const char *bytes, size_t size, const char *format_or_null,
                 struct buf *config, struct buf *notes, struct error *error) {
	[[gnu::cleanup(job_finish)]] struct job job = {.path = path, .error = error, .alone = true};
	return run(&job, job_text(&job, path, bytes, size), format_or_null, config, notes);
}

int import_to_run(const char *path, struct buf *config, struct buf *notes, struct error *error) {
	[[gnu::cleanup(job_finish)]] struct job job = {
		.path = path, .error = error, .for_terminal = true};
	char *text = job_read(&job, path);
	/* A file with sections is a config, whatever it is called. */
	if (text != nullptr &&
	    (text[strspn(text, BLANKS)] == '[' || strstr(text, "\n[") != nullptr)) {
		return 0;
	}
	int status = run(&job, text, procfile->name, config, notes);
	return status < 0 ? status : 1;
}
