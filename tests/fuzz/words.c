/* Any text splits or is refused, and reads back unchanged once it is quoted. */
#include "config/words.h"

#include <stdlib.h>
#include <string.h>

#include "config/env.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	char *variables[] = {"A=one 'two' $B", "E=", nullptr};
	char *text = strndup((const char *)data, size);
	struct env env = {.items = variables, .incomplete = size % 2 == 0};
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	[[gnu::cleanup(buf_finish)]] struct buf out = {0};
	struct error error;
	(void)words_expand(text, &env, &words, &error);
	(void)words_split(text, &words, &error);
	(void)words_expand_text(text, &env, &out, &error);

	[[gnu::cleanup(buf_finish)]] struct buf quoted = {0};
	words_quote(&quoted, text);
	strv_finish(&words);
	buf_clear(&out);
	if (words_split(quoted.data, &words, &error) < 0 || words.count != 1 ||
	    strcmp(words.items[0], text) != 0 ||
	    words_expand_text(quoted.data, &env, &out, &error) < 0 ||
	    strcmp(buf_text(&out), text) != 0) {
		abort();
	}
	free(text);
	return 0;
}
