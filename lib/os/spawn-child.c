/*
 * The child, from clone to exec. It runs in the supervisor's memory while the supervisor goes on,
 * so it calls nothing in libc and writes only to its plan, its stack and its own process_id.
 */
#include "os/spawn-child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BARE __attribute__((no_sanitize("address", "undefined")))
#define CALL(name, ...) CALL_WITH(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0)
#define CALL_WITH(number, a, b, c, d, e, ...)                                                      \
	raw_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))

/* Where ids were once 16 bits wide, the plain names still are. */
#ifndef SYS_setresuid32
#define SYS_setresuid32 SYS_setresuid
#define SYS_setresgid32 SYS_setresgid
#define SYS_setgroups32 SYS_setgroups
#endif

BARE static long raw_call(long number, long a, long b, long c, long d, long e) {
#if defined(__x86_64__)
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	__asm__ volatile("syscall"
	                 : "+a"(number)
	                 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
	                 : "rcx", "r11", "memory");
	return number;
#elif defined(__aarch64__)
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	__asm__ volatile("svc 0"
	                 : "+r"(x0)
	                 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4)
	                 : "memory");
	return x0;
#else
	long result = syscall(number, a, b, c, d, e);
	return result < 0 ? -errno : result;
#endif
}

BARE static void record_birth(struct child_plan *plan) {
	struct {
		long tv_sec, tv_nsec;
	} now = {0, 0};
	CALL(clock_gettime, CLOCK_BOOTTIME, &now);
	plan->spec.id->born_to = TICKS_OF(now);
	if (plan->pid_digits != nullptr) {
		long pid = CALL(getpid, 0);
		int length = 0;
		for (long rest = pid; rest > 0; rest /= 10) {
			length++;
		}
		for (plan->pid_digits[length] = '\0'; length > 0; pid /= 10) {
			plan->pid_digits[--length] = (char)('0' + pid % 10);
		}
	}
}

BARE static long arrange_descriptors(struct child_plan *plan) {
	int count = plan->spec.fd_count;
	int from[SPAWN_FD_MAX];
	int above = count;
	for (int fd = 0; fd < count; fd++) {
		from[fd] = plan->spec.fds[fd];
		above = from[fd] >= above ? from[fd] + 1 : above;
	}
	/* This copies only the low end of the table, which is all that the child needs. */
	long result =
		plan->close_up_to > 0 ? 0 : CALL(close_range, above, ~0U, CLOSE_RANGE_UNSHARE);
	for (int fd = 0; result >= 0 && fd < count; fd++) {
		if (from[fd] >= 0 && from[fd] < fd) {
			result = from[fd] = (int)CALL(fcntl, from[fd], F_DUPFD_CLOEXEC, count);
		}
	}
	for (int fd = 0; result >= 0 && fd < count; fd++) {
		if (from[fd] < 0) {
			CALL(close, fd);
		} else {
			result = from[fd] == fd ? CALL(fcntl, fd, F_SETFD, 0)
			                        : CALL(dup3, from[fd], fd, 0);
		}
	}
	for (int fd = count; fd <= plan->close_up_to; fd++) {
		CALL(close, fd);
	}
	return result < 0 || plan->close_up_to > 0 ? result : CALL(close_range, count, ~0U, 0);
}

BARE static long enter_session(const struct spawn_spec *spec) {
	if (!spec->keep_session) {
		return CALL(setsid, 0);
	}
	long result = CALL(setpgid, 0, 0);
	if (spec->take_terminal) {
		pid_t group = (pid_t)CALL(getpid, 0);
		CALL(ioctl, STDIN_FILENO, TIOCSPGRP, &group);
	}
	return result;
}

BARE static long set_limit(int resource, uint64_t soft, uint64_t hard) {
	uint64_t value[2] = {soft, hard};
	return CALL(prlimit64, 0, resource, value, 0);
}

BARE static long set_limits(const struct child_plan *plan) {
	/* Under a lowered hard limit this fails, and the session has to tell whose a process is. */
	if (plan->spec.marker != 0) {
		set_limit(RLIMIT_LOCKS, plan->spec.marker, UINT64_MAX);
	}
	if (plan->file_limit.rlim_max != 0) {
		set_limit(RLIMIT_NOFILE, plan->file_limit.rlim_cur, plan->file_limit.rlim_max);
	}
	long result = 0;
	for (size_t i = 0; result >= 0 && i < plan->limit_count; i++) {
		const struct limit *limit = &plan->limits[i];
		result = set_limit(limit->resource, limit->value.rlim_cur, limit->value.rlim_max);
	}
	return result;
}

BARE static long adjust_oom_score(const char *text) {
	long fd = CALL(openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	return fd < 0 ? fd
	              : CALL(write, fd, text, sizeof(((struct child_plan *)0)->oom_score_adj) - 1);
}

BARE static long take_step(struct child_plan *plan, enum child_step step) {
	const struct account *account = &plan->account;
	switch (step) {
	case STEP_DESCRIPTORS:
		return arrange_descriptors(plan);
	case STEP_CGROUP:
		return plan->spec.cgroup_fd > 0 ? CALL(write, plan->spec.cgroup_fd, "0", 1) : 0;
	case STEP_SESSION:
		return enter_session(&plan->spec);
	case STEP_LIMIT:
		return set_limits(plan);
	case STEP_NICE:
		return plan->nice != SETTING_INHERITED
		               ? CALL(setpriority, PRIO_PROCESS, 0, plan->nice)
		               : 0;
	case STEP_OOM:
		return plan->oom_score_adj[0] != '\0' ? adjust_oom_score(plan->oom_score_adj) : 0;
	case STEP_GROUP: {
		long result = account->uid != (uid_t)-1
		                      ? CALL(setgroups32, account->group_count, account->groups)
		                      : 0;
		return result >= 0 && account->gid != (gid_t)-1
		               ? CALL(setresgid32, account->gid, account->gid, account->gid)
		               : result;
	}
	case STEP_USER:
		return account->uid != (uid_t)-1
		               ? CALL(setresuid32, account->uid, account->uid, account->uid)
		               : 0;
	case STEP_DIRECTORY:
		return plan->spec.directory != nullptr ? CALL(chdir, plan->spec.directory) : 0;
	case STEP_EXEC:
		break;
	}
	return 0;
}

/* A file with no #! line is a shell script, as it is for execvp. argv has a spare place before it.
 */
BARE static long exec_file(const struct spawn_spec *spec, const char *path) {
	long result = CALL(execve, path, spec->argv, spec->envp);
	if (result == -ENOEXEC) {
		const char **argv = (const char **)spec->argv - 1;
		const char *name = argv[1];
		argv[0] = "/bin/sh";
		argv[1] = path;
		CALL(execve, argv[0], argv, spec->envp);
		argv[1] = name;
	}
	return result;
}

BARE static long exec_on_path(const struct spawn_spec *spec) {
	const char *name = spec->program;
	for (const volatile char *at = name; *at != '\0'; at++) {
		if (*at == '/') {
			return exec_file(spec, name);
		}
	}
	long worst = -ENOENT;
	for (const char *folder = spec->search_path; *name != '\0'; folder++) {
		char path[PATH_MAX];
		size_t length = 0;
		for (; *folder != ':' && *folder != '\0'; folder++) {
			path[length] = *folder;
			length += length < PATH_MAX - 2;
		}
		path[length] = '/';
		length += length > 0;
		for (const char *at = name; *at != '\0' && length < PATH_MAX - 1; at++) {
			path[length++] = *at;
		}
		path[length] = '\0';
		long result = exec_file(spec, path);
		/* A folder that this user cannot enter hides no program. */
		if (result != -ENOENT && result != -ENOTDIR &&
		    CALL(faccessat, AT_FDCWD, path, F_OK) == 0) {
			worst = result;
		}
		if (*folder == '\0') {
			break;
		}
	}
	return worst;
}

BARE int child_main(void *data) {
	struct child_plan *plan = data;
	const struct spawn_spec *spec = &plan->spec;
	record_birth(plan);
	long result = 0;
	long program = -1;
	for (plan->step = STEP_CGROUP; plan->step < STEP_EXEC; plan->step++) {
		if (plan->step == STEP_GROUP && spec->open_first) {
			program = CALL(openat, AT_FDCWD, spec->argv[0], O_PATH | O_CLOEXEC);
		}
		if ((result = take_step(plan, plan->step)) < 0) {
			break;
		}
	}
	if (result >= 0) {
		if (plan->umask != SETTING_INHERITED) {
			CALL(umask, plan->umask);
		}
		CALL(rt_sigprocmask, SIG_SETMASK, &spec->blocked, 0, sizeof(spec->blocked));
		result = program >= 0 ? CALL(execveat, program, "", spec->argv, spec->envp,
		                             AT_EMPTY_PATH)
		                      : exec_on_path(spec);
	}
	plan->error = (int)-result;
	CALL(exit_group, RESULT_NOT_FOUND);
	return 0;
}
