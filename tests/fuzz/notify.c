/* Any datagram gives numbers in range and a status that is safe to print. */
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "supervisor/notify_message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	char *text = strndup((const char *)data, size);
	struct message message = message_parse(text);
	if (message.main_pid < 0 || message.extend_us < 0 || message.extend_us > DURATION_MAX ||
	    (message.status != nullptr && strpbrk(message.status, "\n\r\033") != nullptr)) {
		abort();
	}
	free(text);
	return 0;
}
