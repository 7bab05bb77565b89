#include "relay/complaint.h"

#include <poll.h>
#include <unistd.h>

#include "base/buf.h"
#include "os/clock.h"
#include "relay/relay.h"

void complain_limited(struct rate_limit *limit, const char *format, ...) {
	usec_t now = clock_now();
	if (now >= limit->until_us) {
		limit->until_us = now + limit->interval_us;
		limit->written = 0;
	}
	if (limit->written == limit->burst ||
	    poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) <= 0) {
		limit->left_out++;
		return;
	}
	[[gnu::cleanup(buf_finish)]] struct buf line = {};
	va_list args;
	va_start(args, format);
	buf_add_text(&line, RELAY_NAME ": ");
	buf_vprintf(&line, format, args);
	va_end(args);
	if (limit->left_out > 0) {
		buf_printf(&line, " (and %u more, not logged)", limit->left_out);
	}
	buf_add_char(&line, '\n');
	(void)!write(STDERR_FILENO, buf_text(&line), line.length);
	limit->written++;
	limit->left_out = 0;
}
