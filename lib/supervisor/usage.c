#include "supervisor/usage.h"

#include <stdlib.h>

#include "os/tree.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

struct marked {
	uint64_t marker;
	pid_t pid;
};

/* The runs' processes that nothing watches, by marker. One list serves a whole turn of the loop. */
static struct {
	struct buf list;
	unsigned turn;
	bool filled;
	bool whole_machine; /* else it has only our orphans, without their descendants */
} unwatched;

static int compare_marked(const void *left, const void *right) {
	uint64_t a = ((const struct marked *)left)->marker,
		 b = ((const struct marked *)right)->marker;
	return (a > b) - (a < b);
}

static int compare_pids(const void *left, const void *right) {
	return *(const pid_t *)left - *(const pid_t *)right;
}

static void list_unwatched(const struct supervisor *supervisor, bool whole_machine) {
	unsigned turn = ev_iteration(supervisor->loop);
	if (unwatched.filled && unwatched.turn == turn &&
	    (unwatched.whole_machine || !whole_machine)) {
		return;
	}
	[[gnu::cleanup(buf_finish)]] struct buf pids = {};
	unwatched.filled = (whole_machine ? tree_everyone(&pids) : tree_orphans(&pids)) == 0;
	unwatched.turn = turn;
	unwatched.whole_machine = whole_machine;
	buf_clear(&unwatched.list);
	for (size_t i = 0; i < pids_count(&pids); i++) {
		struct marked entry = {.pid = pids_at(&pids, i)};
		entry.marker = child_watched(entry.pid) ? 0 : process_marker(entry.pid);
		if (run_with_marker(supervisor, entry.marker) != nullptr) {
			buf_add(&unwatched.list, &entry, sizeof(entry));
		}
	}
	if (unwatched.list.length > 0) {
		qsort(unwatched.list.data, unwatched.list.length / sizeof(struct marked),
		      sizeof(struct marked), compare_marked);
	}
}

static void add_unwatched(struct buf *pids, uint64_t marker) {
	const struct marked *list = (const void *)unwatched.list.data;
	size_t count = unwatched.list.length / sizeof(*list), low = 0;
	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;
		if (list[middle].marker < marker) {
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	for (; low < count && list[low].marker == marker; low++) {
		pids_add(pids, list[low].pid);
	}
}

static void drop_repeats(struct buf *pids) {
	pid_t *list = (void *)pids->data;
	size_t kept = 0;
	qsort(list, pids_count(pids), sizeof(*list), compare_pids);
	for (size_t i = 0; i < pids_count(pids); i++) {
		if (kept == 0 || list[i] != list[kept - 1]) {
			list[kept++] = list[i];
		}
	}
	pids->length = kept * sizeof(*list);
}

/* The relay, the hook and the probe are lastcall's work, and are left out. */
bool instance_usage(const struct instance *instance, uint64_t exact_above_bytes,
                    struct usage *usage) {
	struct run *run = instance->host;
	*usage = (struct usage){};
	if (run == nullptr) {
		return false;
	}
	[[gnu::cleanup(buf_finish)]] struct buf pids = {};
	list_unwatched(supervisor_of(instance), run->adopted);
	add_unwatched(&pids, run->record->marker);
	size_t complete = unwatched.whole_machine ? pids_count(&pids) : 0;
	for (enum role role = ROLE_FIRST; role <= ROLE_NAMED; role++) {
		const struct child *child = run_child(run, role);
		if (child != nullptr && child->pid != 0) {
			pids_add(&pids, child->pid);
		}
	}
	tree_add_descendants(&pids, complete);
	if (pids.length == 0 || pids.failed || !proc_usable()) {
		return false;
	}
	drop_repeats(&pids);
	usage_measure(&pids, exact_above_bytes, usage);
	return usage->processes > 0;
}

bool host_usage(const struct instance *instance, struct usage *usage) {
	/* A child that has not reached its exec would show the supervisor's memory. */
	return instance->started && instance_usage(instance, 0, usage);
}
