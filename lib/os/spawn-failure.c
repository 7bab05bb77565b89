/* Words for a launch that failed. The kernel's "no such file" may be about another file. */
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "os/spawn-child.h"

/* The loader that a program asks for, or nullptr. It may be for another word size than ours. */
static const char *elf_loader(const struct child_report *report) {
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} file;
	union {
		Elf32_Phdr narrow;
		Elf64_Phdr wide;
	} part;
	memcpy(&file, report->head, sizeof(file));
	bool wide = report->head[EI_CLASS] == ELFCLASS64;
	size_t size = wide ? sizeof(part.wide) : sizeof(part.narrow);
	uint64_t at = wide ? file.wide.e_phoff : file.narrow.e_phoff;
	size_t count = wide ? file.wide.e_phnum : file.narrow.e_phnum;
	size_t length = report->head_length;
	for (; count > 0 && at < length && at + size <= length; count--, at += size) {
		memcpy(&part, report->head + at, size);
		uint64_t name = wide ? part.wide.p_offset : part.narrow.p_offset;
		if (part.wide.p_type == PT_INTERP && name < length &&
		    memchr(report->head + name, '\0', length - name) != nullptr) {
			return report->head + name;
		}
	}
	return nullptr;
}

static void explain_binary(const struct child_report *report, struct error *error) {
	const char *loader = elf_loader(report);
	if (report->error == ENOEXEC) {
		error_set(error, 0, "it is not a program for this machine's CPU, or is damaged");
	} else {
		error_set(
			error, 0,
			"its loader%s%.200s is missing; it was built for another C library or CPU",
			loader != nullptr ? " " : "", loader != nullptr ? loader : "");
	}
}

static void explain_script(const struct child_report *report, struct error *error) {
	char line[256] = "";
	memcpy(line, report->head + 2,
	       report->head_length - 2U < sizeof(line) ? report->head_length - 2U
	                                               : sizeof(line) - 1);
	char *name = line + strspn(line, " \t");
	name[strcspn(name, " \t\n")] = '\0';
	if (strchr(name, '\r') != nullptr) {
		error_set(error, 0,
		          "its #! line ends in a carriage return; save it with LF line ends, not "
		          "CRLF");
	} else if (access(name, F_OK) < 0) {
		error_system(error, errno, "its interpreter %s", name);
	} else {
		error_system(error, report->error, "its interpreter %s cannot be run", name);
	}
}

static void explain_exec(const struct child_report *report, struct error *error) {
	if (report->head_length > 2 && memcmp(report->head, "#!", 2) == 0) {
		explain_script(report, error);
	} else if (report->head_length > 0 && report->error != EACCES) {
		explain_binary(report, error);
	} else {
		error_set(error, 0, "%s", strerror(report->error));
	}
	text_flatten(error->text);
}

void child_explain(const struct child_plan *plan, const struct child_report *report,
                   struct spawn_failure *failure) {
	static const char *const attempts[] = {
		[STEP_CGROUP] = "cannot enter its cgroup",
		[STEP_DESCRIPTORS] = "cannot pass its descriptors",
		[STEP_SESSION] = "cannot make its session",
		[STEP_LIMIT] = "cannot set its `limit`",
		[STEP_NICE] = "cannot set its `nice`",
		[STEP_OOM] = "cannot set its `oom_score_adj`",
		[STEP_CAPABILITIES] = "cannot give it `capabilities` that lastcall itself lacks",
		[STEP_NO_NEW_PRIVILEGES] = "cannot set `no_new_privileges`",
	};
	struct error *error = &failure->error;
	failure->exit_code = RESULT_FAILED;
	if (report->step == STEP_EXEC) {
		bool missing = report->error == ENOENT || report->error == ENOTDIR;
		failure->exit_code = missing ? RESULT_NOT_FOUND : RESULT_NOT_EXECUTABLE;
		explain_exec(report, error);
		error_wrap(error, 0, "cannot run %s", plan->spec.argv[0]);
	} else if (report->step == STEP_GROUP || report->step == STEP_USER) {
		error_system(error, report->error, "cannot run as %s%s", plan->account.name,
		             geteuid() != 0 ? ", which takes a supervisor run by root" : "");
	} else if (report->step == STEP_DIRECTORY) {
		error_system(error, report->error, "cannot enter %s", plan->spec.directory);
	} else {
		error_system(error, report->error, "%s", attempts[report->step]);
	}
}
