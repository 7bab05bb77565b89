/* bare COUNT PROGRAM: the floor for any supervisor. It spawns, respawns, and on SIGTERM stops all.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t spawn(char **argv) {
	pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
	if (pid == 0) {
		execv(argv[0], argv);
		_exit(127);
	}
	return pid;
}

static volatile sig_atomic_t stopping;

static void on_term(int signal) {
	stopping = 1;
}

int main(int argc, char **argv) {
	size_t count = argc > 2 ? strtoul(argv[1], nullptr, 10) : 0;
	pid_t *pids = calloc(count + 1, sizeof(pid_t));
	if (pids == nullptr) {
		return 1;
	}
	sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, nullptr);
	for (size_t i = 0; i < count; i++) {
		pids[i] = spawn(argv + 2);
	}
	while (!stopping) {
		pid_t pid = wait(nullptr);
		for (size_t i = 0; pid > 0 && i < count; i++) {
			pids[i] = pids[i] == pid ? spawn(argv + 2) : pids[i];
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (pids[i] > 0) {
			kill(pids[i], SIGTERM);
		}
	}
	while (wait(nullptr) > 0) {
	}
	free(pids);
	return 0;
}
