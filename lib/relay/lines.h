/* What the framer makes of each line of a request and of a response. */
#ifndef RELAY_LINES_H
#define RELAY_LINES_H

#include "relay/framer.h"

/* Each takes a line without its end, and adds what is to be passed on. False: it is malformed. */
bool request_take_line(struct framer *framer, struct span line, struct buf *to);
bool response_take_line(struct framer *framer, struct span line, struct buf *to);

static inline bool line_refuse(struct framer *framer, const char *fault) {
	framer->fault = framer->fault != nullptr ? framer->fault : fault;
	return false;
}

static inline bool line_parse(struct framer *framer, const char *bytes, size_t size) {
	llhttp_errno_t result = llhttp_execute(&framer->parser, bytes, size);
	return result == HPE_OK || result == HPE_PAUSED_UPGRADE ||
	       line_refuse(framer, llhttp_get_error_reason(&framer->parser));
}

static inline void line_add(struct buf *to, struct span line) {
	buf_add(to, line.bytes, line.size);
	buf_add(to, "\r\n", 2);
}

#endif
