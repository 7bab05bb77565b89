/* systemd's journal takes a line's priority from a prefix such as <3>, and adds our name itself. */
#ifndef LOG_JOURNAL_H
#define LOG_JOURNAL_H

/* Whether the descriptor is the one that $JOURNAL_STREAM names. */
bool is_journal(int fd);
/* What goes before a warning or an error that is written straight to stderr. */
const char *warning_prefix(void);
const char *error_prefix(void);

#endif
