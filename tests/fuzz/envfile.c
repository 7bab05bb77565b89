/* Any env file applies or is refused, and one that applies can be digested. */
#include "config/envfile.h"

#include <stdlib.h>
#include <string.h>

#include "config/env.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	char *inherited[] = {"A=one two", "E=", nullptr}, *given[] = {"PORT=1", nullptr};
	char *text = strndup((const char *)data, size);
	[[gnu::cleanup(env_finish)]] struct env env = {0};
	struct error error;
	[[gnu::cleanup(buf_finish)]] struct buf digest = {0};
	(void)env_start(&env, &(struct env_layers){.inherited = inherited, .given = given}, &error);
	bool applies = envfile_apply("a.env", text, &env, &error) == 0;
	bool digests = envfile_digest("a.env", text, &digest, &error) == 0;
	(void)envfile_apply(ENVFILE_SYSTEMD "a.env", text, &env, &error);
	if ((applies && !digests) || strcmp(env_get(&env, "PORT"), "1") != 0) {
		abort();
	}
	free(text);
	return 0;
}
