/* What a table holds after SIGKILL has cut its edits short. */
#include "os/table.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"

constexpr size_t ROW_BYTES = 16;
static int folder;

static void open_rows(struct table *table) {
	struct error error;
	CHECK_NUMBER(table_open(table, folder, "rows", ROW_BYTES, 2, &error), 0);
	CHECK_NUMBER(table_reserve(table, 2, &error), 0);
}

static void edit(struct table *table, size_t row, const char *text) {
	table_edit(table, table_row(table, row), ROW_BYTES);
	snprintf(table_row(table, row), ROW_BYTES, "%s", text);
}

static void edits_twice(struct table *table) {
	edit(table, 0, "half");
	edit(table, 0, "whole");
}

static void commits_between(struct table *table) {
	edit(table, 0, "first");
	table_commit(table);
	edit(table, 0, "second");
}

static void moves_on(struct table *table) {
	edit(table, 0, "left");
	edit(table, 1, "begun");
}

static void writes_another(struct table *table) {
	edit(table, 0, "open");
	table_write(table, table_row(table, 1), "written", sizeof("written"));
}

static void check_after_kill(void (*work)(struct table *table), const char *first,
                             const char *second) {
	struct table table;
	pid_t pid = fork();
	if (pid == 0) {
		open_rows(&table);
		work(&table);
		raise(SIGKILL);
	}
	int status = 0;
	CHECK(waitpid(pid, &status, 0) == pid && WIFSIGNALED(status));
	open_rows(&table);
	CHECK_TEXT(table_row(&table, 0), first);
	CHECK_TEXT(table_row(&table, 1), second);
	table_close(&table);
	CHECK_NUMBER(unlinkat(folder, "rows", 0), 0);
}

int main(void) {
	char path[] = "/tmp/lastcall-table-XXXXXX";
	CHECK(mkdtemp(path) != nullptr);
	folder = open(path, O_RDONLY | O_DIRECTORY);
	check_after_kill(edits_twice, "", "");
	check_after_kill(commits_between, "first", "");
	check_after_kill(moves_on, "left", "");
	check_after_kill(writes_another, "open", "written");
	CHECK_NUMBER(rmdir(path), 0);
	return 0;
}
