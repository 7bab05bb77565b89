/*
 * Descriptors that outlive the supervisor: listeners, output pipes, readiness channels. They are
 * exactly those without close-on-exec, so `reexec` keeps them and the keeper knows which to hold.
 * Every other descriptor must have close-on-exec. The next supervisor gets each under its old
 * number, and claims those that saved state still names.
 */
#ifndef OS_FDSTORE_H
#define OS_FDSTORE_H

#include <sys/types.h>

#include "state/handles.h"

/* No stored descriptor has a lower number. */
constexpr int STORED_FD_MIN = 16;

/*
 * Makes room for this many descriptors. Once a thread or the keeper shares the kernel's table of
 * them, each doubling of it stalls the loop for 10 to 40 ms.
 */
void fdstore_make_room(size_t count);
/* Takes over `fd`, under a new number. It is closed on failure too. */
int fdstore_add(struct stored_fd *stored, int fd);
/* Whether the limit on descriptors allows one more. */
bool fdstore_has_room(void);
void fdstore_close(struct stored_fd *stored);
/* No stored descriptor has a higher number. */
int fdstore_highest(void);
bool fdstore_holds(int fd);

/* Makes a pipe and stores it, non-blocking and open both ways: it never reports end of file. */
int fdstore_pipe(struct stored_fd *stored);
/* Both open an end of a stored pipe for a child, blocking and close-on-exec. */
int fdstore_pipe_writer(const struct stored_fd *stored);
int fdstore_pipe_reader(const struct stored_fd *stored);

/* Notes a descriptor that came from the keeper or through exec. */
void fdstore_inherit(int fd);
/* Whether the descriptor survived. If not, the caller regains it or zeroes the record. */
bool fdstore_claim(const struct stored_fd *stored);
/*
 * Gets back a pipe that fdstore_claim did not find: from `pid`, if that still has it open, or with
 * the contents that the keeper left in the state folder. Otherwise it zeroes the record.
 */
bool fdstore_regain_pipe(struct stored_fd *stored, pid_t pid, int state_folder);
/* For the keeper's end: leaves what is unread in a pipe where fdstore_regain_pipe looks. */
void fdstore_spill_pipe(int fd, int state_folder);
void fdstore_each_unclaimed(void (*visit)(void *data, int fd), void *data);
void fdstore_close_unclaimed(void);

#endif
