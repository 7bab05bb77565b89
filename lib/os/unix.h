/* Names for Unix sockets: a path of any length or, with a leading @, an abstract name. */
#ifndef OS_UNIX_H
#define OS_UNIX_H

#include <sys/socket.h>
#include <sys/un.h>

struct unix_name {
	union {
		struct sockaddr any;
		struct sockaddr_un un;
	};
	socklen_t length;
	int folder; /* what a long path is reached through, or -1 */
};

/* It needs unix_name_finish even after a failure. -ENAMETOOLONG: the last part does not fit. */
int unix_name_init(struct unix_name *name, const char *text);
void unix_name_finish(struct unix_name *name);

/* Both return 0 or a negative errno, which they also leave in errno. */
int unix_bind(int fd, const char *text);
int unix_connect(int fd, const char *text);

/* Who is at the other end: pid 0 and uid -1 where that is not known. */
struct ucred unix_peer(int fd);

#endif
