#include "supervisor/marks.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/inspect.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

#define MARK_VARIABLE "LASTCALL_MARK="
/*
 * A marker is a set bit at the top, random bits, and the low bits of the instance's number. A
 * 32-bit kernel turns a wider limit into "unlimited".
 */
constexpr bool WIDE = sizeof(long) > 4;
constexpr int MARKER_ID_BITS = WIDE ? 17 : 8;
constexpr uint64_t MARKER_TOP = UINT64_C(1) << (WIDE ? 61 : 30);
constexpr uint64_t MARKER_ID_MASK = (UINT64_C(1) << MARKER_ID_BITS) - 1;
constexpr int ANCESTORS_MAX = 64;

uint64_t marker_for(uint32_t instance_id) {
	uint64_t noise = (uint64_t)clock_now() << MARKER_ID_BITS;
	(void)!getrandom(&noise, sizeof(noise), GRND_INSECURE);
	return MARKER_TOP | (noise & (MARKER_TOP - 1) & ~MARKER_ID_MASK) |
	       (instance_id & MARKER_ID_MASK);
}

static struct run *run_at(const struct supervisor *supervisor, uint64_t instance_id) {
	const struct instance *instance = instance_id < 2 * supervisor->slot_capacity
	                                          ? instance_at(supervisor, (uint32_t)instance_id)
	                                          : nullptr;
	return instance != nullptr ? instance->host : nullptr;
}

struct run *run_with_marker(const struct supervisor *supervisor, uint64_t marker) {
	for (uint64_t id = marker & MARKER_ID_MASK;
	     marker != 0 && id < 2 * supervisor->slot_capacity; id += MARKER_ID_MASK + 1) {
		struct run *run = run_at(supervisor, id);
		if (run != nullptr && run->record->marker == marker) {
			return run;
		}
	}
	return nullptr;
}

bool marker_is_set(uint64_t marker) {
	return marker / MARKER_TOP == 1 && marker != process_marker(getpid());
}

/* Ours, in nanoseconds. 0 without CAP_SYS_NICE, which it takes to read another's. */
static uint32_t base_timer_slack(void) {
	static int64_t slack = -1;
	if (slack < 0) {
		struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
		struct __user_cap_data_struct sets[2] = {};
		syscall(SYS_capget, &header, sets);
		int own =
			(sets[0].effective >> CAP_SYS_NICE & 1) != 0 ? prctl(PR_GET_TIMERSLACK) : 0;
		slack = own > 0 ? own : 0;
	}
	return (uint32_t)slack;
}

void marks_apply(struct program *program) {
	const struct run *run = program->run;
	program->spec.marker = run->record->marker;
	if (base_timer_slack() != 0) {
		program->spec.timer_slack_ns =
			base_timer_slack() + 1 + instance_id_of(run->instance);
	}
	program_setenv(program, MARK_VARIABLE "%" PRIx64, run->record->marker);
}

bool marks_may_fail(const struct run *run) {
	return run->adopted || (base_timer_slack() == 0 && geteuid() == 0);
}

static struct run *by_timer_slack(const struct supervisor *supervisor, pid_t pid) {
	uint64_t slack = base_timer_slack() != 0 ? inspect_timer_slack(pid) : 0;
	return slack > base_timer_slack() ? run_at(supervisor, slack - base_timer_slack() - 1)
	                                  : nullptr;
}

static struct run *by_variable(const struct supervisor *supervisor, pid_t pid) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	inspect_environment(pid, &text);
	for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1) {
		if (strncmp(text.data + at, MARK_VARIABLE, strlen(MARK_VARIABLE)) == 0) {
			return run_with_marker(
				supervisor,
				strtoull(text.data + at + strlen(MARK_VARIABLE), nullptr, 16));
		}
	}
	return nullptr;
}

static bool writes_to(const struct run *run, uint32_t pipe) {
	return pipe != 0 && run->capture != nullptr &&
	       (capture_inode(run->capture, 0) == pipe || capture_inode(run->capture, 1) == pipe);
}

/* `leader` is that of its session or group, or 0. */
static struct run *by_search(const struct supervisor *supervisor, pid_t pid, pid_t leader) {
	bool watched = child_watched(pid);
	uint32_t out = watched ? 0 : inspect_pipe(pid, STDOUT_FILENO);
	uint32_t err = watched ? 0 : inspect_pipe(pid, STDERR_FILENO);
	bool hopeless = !watched && out == 0 && err == 0 && leader <= 0;
	struct run *led = nullptr;
	for (uint32_t id = 0; !hopeless && id < 2 * supervisor->slot_capacity; id++) {
		struct run *run = run_at(supervisor, id);
		if (run == nullptr) {
			continue;
		}
		if (watched ? run_has_process(run, pid)
		            : writes_to(run, out) || writes_to(run, err)) {
			return run;
		}
		led = leader > 0 && run->record->processes[ROLE_FIRST].pid == leader ? run : led;
	}
	return led;
}

static struct run *by_other_marks(const struct supervisor *supervisor, pid_t pid,
                                  const struct process_facts *facts) {
	struct run *run = nullptr;
	pid_t leader = 0;
	/* These could also fit an unrelated process, so they count only among our orphans. */
	if (facts->parent == getpid() && !child_watched(pid)) {
		run = by_timer_slack(supervisor, pid);
		run = run != nullptr ? run : by_variable(supervisor, pid);
		leader = supervisor->mode.transparent ? getpgid(pid) : getsid(pid);
	} else if (!supervisor->sweep.gets_orphans) {
		/* gVisor has neither subreapers nor the marker's limit. */
		run = by_variable(supervisor, pid);
	}
	run = run != nullptr ? run : by_search(supervisor, pid, leader);
	return run != nullptr && process_born_since(facts,
	                                            run->record->processes[ROLE_FIRST].born_from)
	               ? run
	               : nullptr;
}

struct run *run_of_process(const struct supervisor *supervisor, pid_t pid, uint32_t since) {
	for (int depth = 0; depth < ANCESTORS_MAX && pid > 1 && pid != getpid(); depth++) {
		uint64_t marker = process_marker(pid);
		struct run *run = run_with_marker(supervisor, marker);
		struct process_facts facts;
		if (run != nullptr || marker == 0 || marker_is_set(marker) ||
		    process_read(pid, &facts) < 0 || !process_born_since(&facts, since) ||
		    (run = by_other_marks(supervisor, pid, &facts)) != nullptr) {
			return run;
		}
		pid = facts.parent;
	}
	return nullptr;
}
