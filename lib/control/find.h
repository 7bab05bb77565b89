/* How a client finds its supervisor. */
#ifndef CONTROL_FIND_H
#define CONTROL_FIND_H

#include "base/buf.h"

struct finding {
	int fd;          /* connected, or -1 */
	char *abandoned; /* if none answered: a socket with a dead supervisor's state, or nullptr */
	struct buf why;  /* if none answered: what to tell the user */
};

/* `socket` and `config` are the values of -s and -c, or nullptr. */
void finding_init(struct finding *finding, const char *socket, const char *config);
void finding_finish(struct finding *finding);

#endif
