/* Any request parses or is refused, and the client's rendering of it means the same to a server. */
#include <stdlib.h>
#include <string.h>

#include "config/words.h"
#include "control/help.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool parse(const char *line, unsigned common, struct strv *words,
                  struct invocation *invocation) {
	struct error error;
	return words_split(line, words, &error) == 0 && words->count > 0 &&
	       invocation_parse(invocation, words->items, common, &error) == 0;
}

static bool same(const struct invocation *a, const struct invocation *b) {
	bool equal = a->id == b->id && a->operand_count == b->operand_count &&
	             a->grace_us == b->grace_us && a->timeout_us == b->timeout_us &&
	             a->lines == b->lines && a->signal == b->signal && a->for_ready == b->for_ready;
	for (size_t i = 0; equal && i < a->operand_count; i++) {
		equal = strcmp(a->operands[i], b->operands[i]) == 0;
	}
	return equal;
}

static void try_line(const char *line, unsigned common) {
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	[[gnu::cleanup(strv_finish)]] struct strv sent_words = {0};
	[[gnu::cleanup(invocation_finish)]] struct invocation typed = {0};
	[[gnu::cleanup(invocation_finish)]] struct invocation sent = {0};
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	struct error error;
	if (!parse(line, common, &words, &typed)) {
		return;
	}
	if (help_wanted(&typed)) {
		(void)help_answer(&typed, &text, &error);
	} else if (!commands[typed.id].local) {
		invocation_format(&typed, &text);
		if (!parse(text.data, OPTIONS_OF_SOCKET, &sent_words, &sent) ||
		    !same(&typed, &sent)) {
			abort();
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	char *line = strndup((const char *)data, size);
	try_line(line, OPTIONS_OF_CLI);
	try_line(line, OPTIONS_OF_SOCKET);
	free(line);
	return 0;
}
