/* What `exec` needs to run a command as a service's own would be run. */
#include "control/exec.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "config/words.h"
#include "supervisor/spawning.h"

static void add_word(struct buf *words, const char *word) {
	words_quote(words, word);
	buf_add_char(words, '\n');
}

int host_describe_launch(const struct slot *slot, struct buf *words, struct error *error) {
	const struct service_config *release =
		service_can_launch(slot->config) ? slot->config : slot->service->config;
	[[gnu::cleanup(program_finish)]] struct program program;
	program_init_detached(&program, slot, release);
	program_expand(&program, "exec");
	if (program.result < 0) {
		*error = program.error;
		return program.result;
	}
	char ours[PATH_MAX];
	const char *directory = program.spec.directory ?: getcwd(ours, sizeof(ours));
	if (directory == nullptr) {
		return error_system(error, errno, "cannot find the supervisor's folder");
	}
	[[gnu::cleanup(buf_finish)]] struct buf settings = {};
	service_config_save(release, &settings);
	words->failed |= settings.failed;
	add_word(words, buf_text(&settings));
	add_word(words, directory);
	for (char *const *entry = program.spec.envp; *entry != nullptr; entry++) {
		add_word(words, *entry);
	}
	return 0;
}
