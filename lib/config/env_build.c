/* Fills an environment from a service's env files and `env` lines. */
#include <string.h>

#include "config/env.h"
#include "config/envfile.h"
#include "config/release.h"
#include "config/words.h"

int env_add_line(struct env *env, const char *line, struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf entry = {0};
	size_t length = strcspn(line, "=");
	if (env_find(env->fixed, line, length) != nullptr) {
		return 0;
	}
	buf_add(&entry, line, length);
	buf_add_char(&entry, '=');
	int status = words_expand_text(line + length + (line[length] == '='), env, &entry, error);
	if (status < 0) {
		return error_wrap(error, -status, "the value of %.*s", (int)length, line);
	}
	return env_assign(env, &entry, error);
}

int env_add_file(struct env *env, const char *file, struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	int status = envfile_read(file, &text, error);
	return status < 0 ? status : envfile_apply(file, buf_text(&text), env, error);
}

int env_build(struct env *env, const struct service_config *service,
              const struct env_layers *layers, struct error *error) {
	int status = env_start(env, layers, error);
	for (size_t i = 0; status == 0 && service->shared->env_files[i] != nullptr; i++) {
		const char *file = service->shared->env_files[i],
			   *text = release_env_text(service, i);
		status = text != nullptr ? envfile_apply(file, text, env, error)
		                         : env_add_file(env, file, error);
	}
	for (const char *const *line = service->shared->env; status == 0 && *line != nullptr;
	     line++) {
		status = env_add_line(env, *line, error);
	}
	return status;
}
