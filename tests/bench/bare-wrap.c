/* bare-wrap COMMAND...: the floor for any wrapper. It runs the command, and forwards signals to it.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
	sigset_t all;
	sigset_t given;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &given);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	pid_t pid = argc > 1 ? vfork() : -1;
	if (pid == 0) {
		setpgid(0, 0);
		sigprocmask(SIG_SETMASK, &given, nullptr);
		execv(argv[1], argv + 1);
		_exit(127);
	}
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	int status = 1;
	for (int signal = 0; pid > 0 && (signal = sigwaitinfo(&all, nullptr)) > 0;) {
		if (signal != SIGCHLD) {
			kill(pid, signal);
		} else if (waitpid(pid, &status, WNOHANG) == pid) {
			break;
		}
	}
	return status != 0;
}
