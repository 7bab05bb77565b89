/*
 * As much HTTP as a probe needs: a request from a URL, and the status from the answer. Errors never
 * quote the URL, since a variable may have put a secret in it.
 */
#ifndef NET_HTTP_CHECK_H
#define NET_HTTP_CHECK_H

#include "base/buf.h"
#include "base/error.h"

/*
 * Adds the request for a URL or a /path, and for a URL its HOST:PORT. `headers` is nullptr, or a
 * list of "Name: value" that ends in nullptr; they replace the usual ones of the same name.
 */
[[nodiscard]] int http_check_request(const char *target, const char *const *headers,
                                     struct buf *request, struct buf *host, struct error *error);

/* A zeroed answer is at its start. */
struct http_answer {
	char line[16]; /* the start of the line being read */
	size_t length;
	bool interim; /* within the head of a 1xx response */
};

/* Returns the final status, 0 while more is needed, or -EBADMSG if this is not HTTP. */
int http_check_read(struct http_answer *answer, const char *bytes, size_t size);

#endif
