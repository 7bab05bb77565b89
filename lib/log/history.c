#include "log/history.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "os/clock.h"
#include "os/fd.h"
#include "os/folder.h"

#define FILE_NAME "history"
/* At this size it is trimmed to half. */
constexpr size_t HISTORY_MAX_BYTES = (size_t)2 * 1024 * 1024;

static void on_turn(struct ev_loop *loop, struct ev_prepare *watcher, int events) {
	history_save(CONTAINER_OF(watcher, struct history, turn));
}

void history_init(struct history *history, struct ev_loop *loop, int state_folder) {
	*history = (struct history){.loop = loop, .folder = state_folder, .fd = -1};
	ev_prepare_init(&history->turn, on_turn);
	/* An entry is saved before a client hears of it. */
	ev_set_priority(&history->turn, EV_MAXPRI);
}

void history_finish(struct history *history) {
	ev_prepare_stop(history->loop, &history->turn);
	fd_close(&history->fd);
	buf_finish(&history->unsaved);
}

void history_add(struct history *history, struct history_entry *entry) {
	struct buf *unsaved = &history->unsaved;
	size_t before = unsaved->length;
	entry->time_ms = clock_wall_ms();
	history_entry_write(unsaved, entry);
	if (unsaved->failed) {
		unsaved->failed = false;
		unsaved->length = before;
	}
	ev_prepare_start(history->loop, &history->turn);
}

/* It stays the same through su and sudo. */
static int64_t login_uid_of(int pid) {
	char path[32];
	char digits[16] = "";
	snprintf(path, sizeof(path), "/proc/%d/loginuid", pid);
	[[gnu::cleanup(fd_close)]] int fd = open(path, O_RDONLY | O_CLOEXEC);
	int64_t uid = fd >= 0 && read(fd, digits, sizeof(digits) - 1) > 0
	                      ? strtoll(digits, nullptr, 10)
	                      : -1;
	return uid == UINT32_MAX ? -1 : uid;
}

struct history_entry history_request(uid_t uid, pid_t pid, const char *words) {
	return (struct history_entry){
		.kind = HISTORY_REQUEST,
		.instance = -1,
		.pid = pid,
		.uid = uid == (uid_t)-1 ? -1 : (int64_t)uid,
		.login_uid = login_uid_of(pid),
		.reason = words,
	};
}

static bool open_file(struct history *history) {
	if (history->fd < 0 && history->folder >= 0) {
		history->fd = openat(history->folder, FILE_NAME,
		                     O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		/* The last supervisor may have been killed in the middle of a line. */
		if (history->fd >= 0 && lseek(history->fd, 0, SEEK_END) > 0) {
			(void)!write(history->fd, "\n", 1);
		}
	}
	return history->fd >= 0;
}

int history_load(struct history *history, struct history_list *list) {
	if (open_file(history)) {
		/* Whatever can be read of a damaged file is better than nothing. */
		lseek(history->fd, 0, SEEK_SET);
		(void)buf_read(&list->text, history->fd, 4 * HISTORY_MAX_BYTES);
	}
	buf_add(&list->text, buf_text(&history->unsaved), history->unsaved.length);
	return history_list_parse(list);
}

static bool trim(struct history *history, struct buf *text) {
	[[gnu::cleanup(history_list_finish)]] struct history_list list = {0};
	if (history_load(history, &list) < 0 ||
	    history_list_trim(&list, HISTORY_MAX_BYTES / 2) < 0) {
		return false;
	}
	for (size_t i = 0; i < list.count; i++) {
		if (!list.entries[i].removed) {
			history_entry_write(text, &list.entries[i]);
		}
	}
	return !text->failed;
}

/* If the folder has no room for a second file, the history moves to memory, and is saved later. */
static void rewrite(struct history *history) {
	struct buf text = {0};
	struct error ignored;
	if (!trim(history, &text)) {
		buf_finish(&text);
	}
	buf_finish(&history->unsaved);
	history->unsaved = text;
	if (history->fd >= 0 && text.length > 0) {
		if (folder_write(history->folder, FILE_NAME, &text, &ignored) == 0) {
			buf_finish(&history->unsaved);
		} else {
			unlinkat(history->folder, FILE_NAME, 0);
		}
		fd_close(&history->fd);
		open_file(history);
	}
}

static void append(struct history *history, off_t size) {
	struct buf *unsaved = &history->unsaved;
	ssize_t written = write(history->fd, unsaved->data, unsaved->length);
	if (written == (ssize_t)unsaved->length) {
		buf_finish(unsaved);
	} else if (written > 0) {
		(void)!ftruncate(history->fd, size);
	}
}

void history_save(struct history *history) {
	ev_prepare_stop(history->loop, &history->turn);
	if (history->unsaved.length == 0 && history->fd < 0) {
		return;
	}
	struct stat file = {0};
	bool has_file = open_file(history) && fstat(history->fd, &file) == 0;
	if ((size_t)file.st_size + history->unsaved.length > HISTORY_MAX_BYTES ||
	    (has_file && file.st_nlink == 0)) {
		rewrite(history);
	} else if (has_file) {
		append(history, file.st_size);
	}
}
