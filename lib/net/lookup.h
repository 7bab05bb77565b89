/* Looks up HOST:PORT on a thread that shares nothing, so close() is enough to give up. */
#ifndef NET_LOOKUP_H
#define NET_LOOKUP_H

#include "config/address.h"

/* Returns a descriptor that becomes readable when the answer is there, or a negative errno. */
int lookup_start(const char *text);
/* Returns whether the name was found. */
bool lookup_read(int fd, struct address *address);

#endif
