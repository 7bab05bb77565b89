/* observer FILE [ARGUMENT]...: writes all that it has inherited to FILE, as "name: value" lines. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

constexpr int FD_MAX = 300;

static void show_descriptor(FILE *out, int fd) {
	char path[32];
	char target[256] = "";
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (readlink(path, target, sizeof(target) - 1) > 0) {
		fprintf(out, "fd %d: %s flags %o close-on-exec %d offset %lld\n", fd, target,
		        (unsigned)fcntl(fd, F_GETFL), fcntl(fd, F_GETFD),
		        (long long)lseek(fd, 0, SEEK_CUR));
	}
}

/* Each line of /proc/self/NAME that starts with one of `starts`, after `label`. */
static void show_lines(FILE *out, const char *name, const char *label, const char *const *starts) {
	char line[512];
	snprintf(line, sizeof(line), "/proc/self/%s", name);
	FILE *file = fopen(line, "r");
	while (file != nullptr && fgets(line, sizeof(line), file) != nullptr) {
		for (const char *const *start = starts; *start != nullptr; start++) {
			if (strncmp(line, *start, strlen(*start)) == 0) {
				fprintf(out, "%s%s", label, line);
			}
		}
	}
	if (file != nullptr) {
		fclose(file);
	}
}

static void show_process(FILE *out) {
	char folder[512];
	int death_signal = 0;
	int subreaper = 0;
	prctl(PR_GET_PDEATHSIG, &death_signal);
	prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
	fprintf(out, "folder: %s\n", getcwd(folder, sizeof(folder)));
	fprintf(out, "session: %d\n", getsid(0));
	fprintf(out, "leads its group: %d\n", getpgrp() == getpid());
	fprintf(out, "in the foreground: %d\n", tcgetpgrp(STDIN_FILENO) == getpgrp());
	fprintf(out, "nice: %d\n", getpriority(PRIO_PROCESS, 0));
	fprintf(out, "personality: %x\n", (unsigned)personality(0xffffffff));
	fprintf(out, "timer slack: %d\n", prctl(PR_GET_TIMERSLACK));
	fprintf(out, "dumpable: %d\n", prctl(PR_GET_DUMPABLE));
	fprintf(out, "signal at its parent's death: %d\n", death_signal);
	fprintf(out, "subreaper: %d\n", subreaper);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;
		getrlimit(resource, &limit);
		fprintf(out, "limit %d: %llu %llu\n", resource, (unsigned long long)limit.rlim_cur,
		        (unsigned long long)limit.rlim_max);
	}
}

int main(int argc, char **argv) {
	char *text = nullptr;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);
	if (argc < 2 || out == nullptr) {
		return 2;
	}
	for (int fd = 0; fd < FD_MAX; fd++) {
		show_descriptor(out, fd);
	}
	for (int i = 0; i < argc; i++) {
		fprintf(out, "argument %d: %s\n", i, argv[i]);
	}
	char own_pid[32];
	snprintf(own_pid, sizeof(own_pid), "LISTEN_PID=%d", getpid());
	for (char **entry = environ; *entry != nullptr; entry++) {
		int name = (int)strcspn(*entry, "=");
		fprintf(out, "$%.*s: %s\n", name, *entry,
		        strcmp(*entry, own_pid) == 0 ? "its own" : *entry + name);
	}
	show_process(out);
	show_lines(out, "status", "",
	           (const char *[]){"Name", "Umask", "Uid", "Gid", "Groups", "SigPnd", "ShdPnd",
	                            "SigBlk", "SigIgn", "Cap", "NoNewPrivs", "Seccomp",
	                            "Cpus_allowed:", "THP", nullptr});
	show_lines(out, "oom_score_adj", "OOM score: ", (const char *[]){"", nullptr});
	show_lines(out, "cgroup", "cgroup ", (const char *[]){"", nullptr});
	fclose(out);
	FILE *file = fopen(argv[1], "w");
	bool written = file != nullptr && fputs(text, file) >= 0;
	free(text);
	return file != nullptr && fclose(file) == 0 && written ? 0 : 1;
}
