#include "supervisor/members.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/tree.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

/* So soon after a scan the pids have not gone all the way round, and only new ones need a look. */
constexpr usec_t SCAN_VALID_US = 250 * USEC_PER_MS;
constexpr pid_t NEW_PIDS_MAX = 4096;
/* After a reexec every service is in the list of our orphans. One scan beats reading it often. */
constexpr size_t CROWD = 200;
constexpr usec_t BURST_US = 20 * USEC_PER_MS;
constexpr size_t PRUNE_FROM = 64;

size_t members_count(const struct run *run) {
	return run->members != nullptr ? run->members->length / sizeof(struct member) : 0;
}

struct member *members_at(const struct run *run, size_t index) {
	return (struct member *)(void *)run->members->data + index;
}

/* They are kept in order of pid. */
static size_t position_of(const struct run *run, pid_t pid) {
	size_t low = 0;
	for (size_t high = members_count(run); low < high;) {
		size_t middle = (low + high) / 2;
		if (members_at(run, middle)->id.pid < pid) {
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return low;
}

struct member *members_find(const struct run *run, pid_t pid) {
	size_t at = position_of(run, pid);
	return at < members_count(run) && members_at(run, at)->id.pid == pid ? members_at(run, at)
	                                                                     : nullptr;
}

void members_free(struct run *run) {
	if (run->members != nullptr) {
		buf_finish(run->members);
		free(run->members);
		run->members = nullptr;
	}
}

/* A zombie of ours counts until it has been reaped. */
static bool has_gone(const struct process_facts *facts) {
	return facts->zombie && facts->parent != getpid();
}

static bool still_there(struct member *member) {
	struct process_facts facts;
	int result = process_look_up(&member->id, &facts);
	if (result < 0) {
		return result != -ESRCH && (kill(member->id.pid, 0) == 0 || errno != ESRCH);
	}
	member->parent = facts.parent;
	return !has_gone(&facts) && !child_watched(member->id.pid);
}

void members_prune(struct run *run) {
	size_t kept = 0;
	for (size_t i = 0; i < members_count(run); i++) {
		if (still_there(members_at(run, i))) {
			*members_at(run, kept++) = *members_at(run, i);
		}
	}
	if (kept == 0) {
		members_free(run);
	} else {
		run->members->length = kept * sizeof(struct member);
	}
}

static int insert(struct run *run, const struct member *member) {
	size_t count = members_count(run);
	if (count >= PRUNE_FROM && (count & (count - 1)) == 0) {
		members_prune(run);
		count = members_count(run);
	}
	if (run->members == nullptr && (run->members = calloc(1, sizeof(struct buf))) == nullptr) {
		return -ENOMEM;
	}
	size_t at = position_of(run, member->id.pid);
	buf_add(run->members, member, sizeof(*member));
	if (run->members->failed) {
		run->members->failed = false;
		return -ENOMEM;
	}
	memmove(members_at(run, at + 1), members_at(run, at), (count - at) * sizeof(*member));
	*members_at(run, at) = *member;
	return 0;
}

static int add(struct run *run, pid_t pid) {
	struct process_facts facts = {};
	int result = process_read(pid, &facts);
	if (result == -ESRCH || has_gone(&facts)) {
		return 0;
	}
	/* With no descriptor for /proc its birth is unknown, which will do while it is stopped. */
	if (result < 0 && !list_linked(&run->sweep_link)) {
		return result;
	}
	struct member found = {
		{pid, facts.born, result < 0 ? UINT32_MAX : facts.born}, facts.parent, false};
	struct member *known = members_find(run, pid);
	if (known != nullptr && result == 0 && known->id.born_to != UINT32_MAX &&
	    known->id.born_from != facts.born) {
		*known = found;
	}
	return known != nullptr ? 0 : insert(run, &found);
}

void members_add_descendants(struct run *run, struct buf *family) {
	size_t roots = pids_count(family);
	tree_add_descendants(family, 0);
	for (size_t i = roots; i < pids_count(family); i++) {
		if (!child_watched(pids_at(family, i))) {
			add(run, pids_at(family, i));
		}
	}
}

static int consider(const struct supervisor *supervisor, pid_t pid, uint32_t since) {
	struct run *run = child_watched(pid) ? nullptr : run_of_process(supervisor, pid, since);
	return run != nullptr ? add(run, pid) : 0;
}

static uint32_t oldest_birth(const struct supervisor *supervisor) {
	uint32_t oldest = ticks_now();
	for (uint32_t id = 0; id < 2 * supervisor->slot_capacity; id++) {
		const struct instance *instance = instance_at(supervisor, id);
		const struct run *run = instance != nullptr ? instance->host : nullptr;
		const struct process_id *first =
			run != nullptr ? &run->record->processes[ROLE_FIRST] : nullptr;
		if (first != nullptr && first->pid != 0 &&
		    (int32_t)(first->born_from - oldest) < 0) {
			oldest = first->born_from;
		}
	}
	return oldest;
}

static int scan(struct supervisor *supervisor, pid_t last_pid, bool follow_on) {
	struct member_search *search = &supervisor->sweep.search;
	[[gnu::cleanup(buf_finish)]] struct buf pids = {};
	int result = 0;
	if (follow_on && last_pid >= search->last_pid &&
	    last_pid - search->last_pid < NEW_PIDS_MAX) {
		result = tree_between(search->last_pid - RECENT_PIDS, last_pid, &pids);
	} else {
		memset(search->recent, 0, sizeof(search->recent));
		search->oldest_born = oldest_birth(supervisor);
		result = tree_everyone(&pids);
	}
	for (size_t i = 0; i < pids_count(&pids); i++) {
		pid_t pid = pids_at(&pids, i);
		pid_t *recent = &search->recent[pid % RECENT_PIDS];
		int status = *recent != pid ? consider(supervisor, pid, search->oldest_born) : 0;
		result = status < 0 ? status : result;
		*recent = pid > last_pid - RECENT_PIDS && pid <= last_pid ? pid : *recent;
	}
	search->last_pid = last_pid;
	search->scanned_us = result == 0 && last_pid > 0 ? clock_now() : 0;
	return result;
}

int members_search(struct supervisor *supervisor, bool everywhere) {
	struct member_search *search = &supervisor->sweep.search;
	usec_t now = clock_now();
	bool follow_on = search->scanned_us != 0 && now - search->scanned_us < SCAN_VALID_US;
	bool burst = search->crowded_us != 0 && now - search->crowded_us < BURST_US;
	pid_t last_pid = everywhere || follow_on || burst ? tree_last_pid() : 0;
	if (everywhere || last_pid > 0) {
		return scan(supervisor, last_pid, follow_on);
	}
	[[gnu::cleanup(buf_finish)]] struct buf pids = {};
	int result = tree_orphans(&pids);
	for (size_t i = 0; i < pids_count(&pids); i++) {
		int status = consider(supervisor, pids_at(&pids, i), 0);
		result = status < 0 ? status : result;
	}
	search->crowded_us = pids_count(&pids) > CROWD ? clock_now() : 0;
	return result;
}

bool run_has_process(struct run *run, pid_t pid) {
	for (enum role role = 0; pid > 0 && role < ROLE_COUNT; role++) {
		if (run_child(run, role) != nullptr && run_child(run, role)->pid == pid) {
			return true;
		}
	}
	return members_find(run, pid) != nullptr;
}

static void search_once_a_turn(struct supervisor *supervisor, bool everywhere) {
	struct member_search *search = &supervisor->sweep.search;
	unsigned turn = ev_iteration(supervisor->loop) + 1;
	if (turn != search->listed_turn || (everywhere && !search->listed_everywhere)) {
		search->listed_turn = members_search(supervisor, everywhere) == 0 ? turn : 0;
		search->listed_everywhere = everywhere;
	}
}

void run_list_processes(struct run *run, struct buf *pids) {
	[[gnu::cleanup(buf_finish)]] struct buf family = {};
	members_prune(run);
	search_once_a_turn(supervisor_of(run->instance), run->adopted);
	for (enum role role = ROLE_FIRST; role <= ROLE_NAMED; role++) {
		if (run_child(run, role) != nullptr && run_child(run, role)->pid != 0) {
			pids_add(pids, run_child(run, role)->pid);
			pids_add(&family, run_child(run, role)->pid);
		}
	}
	for (size_t i = 0; i < members_count(run); i++) {
		if (!run_has_process(run, members_at(run, i)->parent)) {
			pids_add(&family, members_at(run, i)->id.pid);
		}
	}
	members_add_descendants(run, &family);
	for (size_t i = 0; i < members_count(run); i++) {
		pids_add(pids, members_at(run, i)->id.pid);
	}
}
