#include "log/journal.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_journal(int fd) {
	const char *named = getenv("JOURNAL_STREAM");
	struct stat file;
	if (named == nullptr || fstat(fd, &file) < 0) {
		return false;
	}
	char actual[48];
	snprintf(actual, sizeof(actual), "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
	return strcmp(named, actual) == 0;
}

const char *warning_prefix(void) {
	return is_journal(STDERR_FILENO) ? "<4>" : "lastcall: warning: ";
}

const char *error_prefix(void) {
	return is_journal(STDERR_FILENO) ? "<3>" : "lastcall: ";
}
