#include "os/usage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/fd.h"
#include "os/process.h"
#include "os/tree.h"

/* The kernel walks page tables at about 10 ms a GiB, and the caller waits. */
constexpr uint64_t WALKED_BYTES_MAX = UINT64_C(4) << 30;
/* In /proc/PID/stat: utime, stime, cutime and cstime, counted from the field after the name. */
constexpr int FIRST_TIME_FIELD = 11;
constexpr int TIME_FIELDS = 4;

static bool read_file(pid_t pid, const char *name, struct buf *text) {
	char path[48];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	[[gnu::cleanup(fd_close)]] int fd = open(path, O_RDONLY | O_CLOEXEC);
	buf_clear(text);
	return fd >= 0 && buf_read(text, fd, SIZE_MAX) == 0 && text->length > 0;
}

/* The value of a line such as "RssAnon:   120 kB", or 0. */
static uint64_t bytes_of(const struct buf *text, const char *label) {
	const char *line = strstr(buf_text(text), label);
	return line != nullptr ? strtoull(line + strlen(label), nullptr, 10) << 10 : 0;
}

/* With all that it shares. `text` is left with its status. */
static uint64_t whole_memory(pid_t pid, struct buf *text) {
	read_file(pid, "status", text);
	return bytes_of(text, "\nRssAnon:") + bytes_of(text, "\nRssShmem:") +
	       bytes_of(text, "\nVmSwap:");
}

static bool add_cpu_time(pid_t pid, struct buf *text, usec_t *cpu_us) {
	char *at = read_file(pid, "stat", text) ? strrchr(text->data, ')') : nullptr;
	for (int field = 0; at != nullptr && field <= FIRST_TIME_FIELD; field++) {
		at = strchr(at + 1, ' ');
	}
	for (int field = 0; at != nullptr && field < TIME_FIELDS; field++) {
		*cpu_us += strtoll(at, &at, 10) * (USEC_PER_SEC / TICKS_PER_SEC);
	}
	return at != nullptr;
}

/*
 * Each process counts for its proportional share of its pages. One that is too large to walk, or
 * closed to us, is taken to share as much as the others did on average.
 */
static uint64_t memory_shared_out(const struct buf *pids, struct buf *text) {
	uint64_t total = 0, walked_bytes = 0, walked_count = 0, walked_saving = 0;
	for (size_t i = 0; i < pids_count(pids); i++) {
		uint64_t whole = whole_memory(pids_at(pids, i), text);
		uint64_t resident = bytes_of(text, "\nVmRSS:");
		uint64_t saving = walked_count > 0 ? walked_saving / walked_count : 0;
		if (walked_bytes + resident <= WALKED_BYTES_MAX &&
		    read_file(pids_at(pids, i), "smaps_rollup", text)) {
			uint64_t share = bytes_of(text, "\nPss_Anon:") +
			                 bytes_of(text, "\nPss_Shmem:") +
			                 bytes_of(text, "\nSwapPss:");
			saving = whole > share ? whole - share : 0;
			walked_bytes += resident;
			walked_saving += saving;
			walked_count++;
		}
		total += whole > saving ? whole - saving : 0;
	}
	return total;
}

void usage_measure(const struct buf *pids, uint64_t exact_above_bytes, struct usage *usage) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	*usage = (struct usage){};
	for (size_t i = 0; i < pids_count(pids); i++) {
		if (add_cpu_time(pids_at(pids, i), &text, &usage->cpu_us)) {
			usage->memory_bytes += whole_memory(pids_at(pids, i), &text);
			usage->processes++;
		}
	}
	if (usage->processes > 1 && usage->memory_bytes > exact_above_bytes) {
		usage->memory_bytes = memory_shared_out(pids, &text);
	}
}
