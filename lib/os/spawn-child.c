/*
 * The child, from clone to exec. It may run in the supervisor's memory while the supervisor goes
 * on, so it calls nothing in libc and writes only to its plan, its stack and its own process_id.
 */
#include "os/spawn-child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/close_range.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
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

BARE static bool is_target(const struct spawn_spec *spec, int fd) {
	return fd < spec->fd_count && spec->fds[fd] >= 0;
}

/* Copies only the low end of the table, which is all that the child needs. */
BARE static long unshare_descriptors(const struct child_plan *plan) {
	int highest = plan->pipe[1];
	for (int fd = 0; fd < plan->spec.fd_count; fd++) {
		highest = plan->spec.fds[fd] > highest ? plan->spec.fds[fd] : highest;
	}
	long result = CALL(close_range, highest + 1, ~0U, CLOSE_RANGE_UNSHARE);
	return result < 0 ? result : CALL(write, plan->pipe[1], "", 1);
}

BARE static void close_between(const struct child_plan *plan, int first, int last) {
	if (plan->close_up_to == 0 && first <= last) {
		CALL(close_range, first, last, 0);
	}
	for (int fd = first; fd <= last && fd <= plan->close_up_to; fd++) {
		CALL(close, fd);
	}
}

BARE static void close_unwanted(const struct child_plan *plan, int report_fd) {
	const struct spawn_spec *spec = &plan->spec;
	for (size_t i = 0; i < plan->stored_count; i++) {
		if (!is_target(spec, plan->stored_fds[i])) {
			CALL(close, plan->stored_fds[i]);
		}
	}
	if (spec->transparent) {
		return;
	}
	int first = 0;
	for (int fd = 0; fd < spec->fd_count || fd <= report_fd; fd++) {
		if (is_target(spec, fd) || fd == report_fd) {
			close_between(plan, first, fd - 1);
			first = fd + 1;
		}
	}
	close_between(plan, first, INT_MAX);
}

BARE static long move_aside(const struct spawn_spec *spec, int *fd) {
	long moved = CALL(fcntl, *fd, F_DUPFD_CLOEXEC, spec->fd_count);
	*fd = moved >= 0 ? (int)moved : *fd;
	return moved;
}

BARE static long arrange_descriptors(const struct child_plan *plan, int *report_fd) {
	const struct spawn_spec *spec = &plan->spec;
	int from[SPAWN_FD_MAX];
	long result = plan->shares_fds ? unshare_descriptors(plan) : 0;
	if (result >= 0 && is_target(spec, *report_fd)) {
		result = move_aside(spec, report_fd);
	}
	for (int fd = 0; result >= 0 && fd < spec->fd_count; fd++) {
		from[fd] = spec->fds[fd];
		if (from[fd] >= 0 && from[fd] < fd && is_target(spec, from[fd])) {
			result = move_aside(spec, &from[fd]);
		}
	}
	for (int fd = 0; result >= 0 && fd < spec->fd_count; fd++) {
		if (from[fd] >= 0) {
			result = from[fd] == fd ? CALL(fcntl, fd, F_SETFD, 0)
			                        : CALL(dup3, from[fd], fd, 0);
		}
	}
	if (result >= 0) {
		close_unwanted(plan, *report_fd);
	}
	return result;
}

BARE static long enter_session(const struct spawn_spec *spec) {
	if (!spec->transparent) {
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
	/* Under a lowered hard limit this fails, and the other marks have to serve. */
	if (plan->spec.marker != 0) {
		set_limit(RLIMIT_LOCKS, plan->spec.marker, UINT64_MAX);
	}
	if (plan->spec.timer_slack_ns != 0) {
		CALL(prctl, PR_SET_TIMERSLACK, plan->spec.timer_slack_ns);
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

/* Ambient ones are those that an ordinary user's exec keeps. */
BARE static long keep_capabilities(uint64_t wanted) {
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	uint32_t low = (uint32_t)wanted;
	uint32_t high = (uint32_t)(wanted >> 32);
	struct __user_cap_data_struct sets[2] = {{low, low, low}, {high, high, high}};
	long result = CALL(capset, &header, sets);
	for (int bit = 0; result >= 0 && bit < 64; bit++) {
		if ((wanted >> bit & 1) != 0) {
			result = CALL(prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, bit);
		}
	}
	return result;
}

BARE static long take_step(const struct child_plan *plan, enum child_step step) {
	const struct account *account = &plan->account;
	switch (step) {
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
		if (plan->capabilities != 0) {
			CALL(prctl, PR_SET_KEEPCAPS, 1);
		}
		return account->uid != (uid_t)-1
		               ? CALL(setresuid32, account->uid, account->uid, account->uid)
		               : 0;
	case STEP_CAPABILITIES:
		return plan->capabilities != 0 ? keep_capabilities(plan->capabilities) : 0;
	case STEP_NO_NEW_PRIVILEGES:
		return plan->no_new_privileges ? CALL(prctl, PR_SET_NO_NEW_PRIVS, 1) : 0;
	case STEP_DIRECTORY:
		return plan->spec.directory != nullptr ? CALL(chdir, plan->spec.directory) : 0;
	default:
		return 0;
	}
}

/* Returns whether the file is text. One that we may not run is left unread: that is the cause. */
BARE static bool read_head(struct child_report *report, const char *path) {
	long fd = CALL(faccessat, AT_FDCWD, path, X_OK) == 0
	                  ? CALL(openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
	                  : -1;
	if (fd < 0) {
		return true;
	}
	long length = CALL(read, fd, report->head, sizeof(report->head));
	CALL(close, fd);
	report->head_length = length > 0 ? (uint16_t)length : 0;
	for (const volatile char *at = report->head; length > 0 && *at != '\n'; at++, length--) {
		if (*at == '\0') {
			return false;
		}
	}
	return true;
}

/* Text with no #! line is a shell script, as for execvp. argv has a spare entry before it. */
BARE static long exec_file(struct child_plan *plan, const char *path) {
	const struct spawn_spec *spec = &plan->spec;
	long result = CALL(execve, path, spec->argv, spec->envp);
	bool unclear = result == -ENOEXEC || result == -ENOENT || result == -EACCES;
	if (unclear && read_head(&plan->report, path) && result == -ENOEXEC) {
		const char **argv = (const char **)spec->argv - 1;
		const char *name = argv[1];
		argv[0] = "/bin/sh";
		argv[1] = path;
		CALL(execve, argv[0], argv, spec->envp);
		argv[1] = name;
		plan->report.head_length = 0;
	}
	return result;
}

BARE static long exec_on_path(struct child_plan *plan) {
	const struct spawn_spec *spec = &plan->spec;
	const char *name = spec->program;
	for (const volatile char *at = name; *at != '\0'; at++) {
		if (*at == '/') {
			return exec_file(plan, name);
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
		long result = exec_file(plan, path);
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

BARE static void set_signals(const struct spawn_spec *spec) {
	static const struct {
		void (*handler)(int);
		char rest[32];
	} ignore = {.handler = SIG_IGN};
	for (int signal = 1; signal <= 64; signal++) {
		if ((spec->ignored >> (signal - 1) & 1) != 0) {
			CALL(rt_sigaction, signal, &ignore, 0, sizeof(spec->ignored));
		}
	}
	CALL(rt_sigprocmask, SIG_SETMASK, &spec->blocked, 0, sizeof(spec->blocked));
}

BARE void child_exec(struct child_plan *plan) {
	const struct spawn_spec *spec = &plan->spec;
	long result = 0;
	for (plan->report.step = STEP_LIMIT; plan->report.step < STEP_EXEC; plan->report.step++) {
		if ((result = take_step(plan, plan->report.step)) < 0) {
			break;
		}
	}
	if (result >= 0) {
		if (plan->umask != SETTING_INHERITED) {
			CALL(umask, plan->umask);
		}
		set_signals(spec);
		result = exec_on_path(plan);
	}
	plan->report.error = (int)-result;
}

BARE static bool passed(struct child_plan *plan, enum child_step step, long result) {
	plan->report.step = step;
	plan->report.error = (int)-result;
	return result >= 0;
}

BARE int child_main(void *data) {
	struct child_plan *plan = data;
	const struct spawn_spec *spec = &plan->spec;
	int report_fd = plan->pipe[1];
	record_birth(plan);
	if (passed(plan, STEP_CGROUP,
	           spec->cgroup_fd > 0 ? CALL(write, spec->cgroup_fd, "0", 1) : 0) &&
	    passed(plan, STEP_DESCRIPTORS, arrange_descriptors(plan, &report_fd)) &&
	    passed(plan, STEP_SESSION, enter_session(spec))) {
		child_exec(plan);
	}
	CALL(write, report_fd, &plan->report, sizeof(plan->report));
	CALL(exit_group, RESULT_NOT_FOUND);
	return 0;
}
