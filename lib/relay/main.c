/* The relay's command line, and its way into a network namespace and out of its privileges. */
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"
#include "config/cidr.h"
#include "net/namespace.h"
#include "relay/relay.h"

#define USAGE                                                                                      \
	"usage: LISTEN_FDS=N " RELAY_NAME " [-m MEMORY_FD] [-n NAMESPACE_SOCKET] [-u UID] "        \
	"[-g GID] [-w GRACE_MS] [-t CIDRS] http|tcp|auto|socket PORT...\n"                         \
	"lastcall runs this itself, for a service with listen."

const char *const relay_mode_names[RELAY_MODE_COUNT] = {"http", "tcp", "auto", "socket"};

/* The options that take a number, each -1 unless it is given. */
static const char number_letters[] = "mnugw";
enum {
	MEMORY_FD,
	NAMESPACE_SOCKET,
	USER,
	GROUP,
	GRACE_MS,
	NUMBER_COUNT
};

static int read_operands(int count, char **words, struct relay_options *options,
                         struct error *error) {
	const char *listeners = getenv("LISTEN_FDS");
	while (count > 0 && options->mode < RELAY_MODE_COUNT &&
	       strcmp(words[0], relay_mode_names[options->mode]) != 0) {
		options->mode++;
	}
	if (count < 2 || options->mode == RELAY_MODE_COUNT || listeners == nullptr) {
		return error_set(error, EINVAL, USAGE);
	}
	int64_t number = 0;
	if (parse_number(listeners, 1, SERVICE_LISTEN_MAX, &number, error) < 0) {
		return error_wrap(error, EINVAL, "LISTEN_FDS");
	}
	options->listener_count = (int)number;
	/* The last port given is that of the remaining listeners too. */
	for (int i = 0; i < options->listener_count; i++) {
		if (i + 1 < count && parse_number(words[i + 1], options->mode != RELAY_SOCKET,
		                                  UINT16_MAX, &number, error) < 0) {
			return error_wrap(error, EINVAL, "PORT");
		}
		options->ports[i] = (uint16_t)number;
	}
	return 0;
}

static int read_options(int argc, char **argv, struct relay_options *options,
                        int64_t numbers[NUMBER_COUNT], struct error *error) {
	const char *trusted = nullptr;
	opterr = 0;
	for (int letter = 0; (letter = getopt(argc, argv, "m:n:u:g:w:t:")) != -1;) {
		const char *known = strchr(number_letters, letter);
		if (letter == 't') {
			trusted = optarg;
		} else if (known == nullptr) {
			return error_set(error, EINVAL, USAGE);
		} else if (parse_number(optarg, 0, INT64_MAX / USEC_PER_MS,
		                        &numbers[known - number_letters], error) < 0) {
			return error_wrap(error, EINVAL, "-%c", letter);
		}
	}
	options->grace_us = numbers[GRACE_MS] >= 0 ? numbers[GRACE_MS] * USEC_PER_MS : USEC_NEVER;
	int result = cidr_list_parse(trusted, &options->trusted, error);
	return result < 0 ? result : read_operands(argc - optind, argv + optind, options, error);
}

static int drop_privileges(int64_t user, int64_t group) {
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
	gid_t gid = (gid_t)group;
	uid_t uid = (uid_t)user;
	bool dropped = (user < 0 || setgroups(0, nullptr) == 0) &&
	               (group < 0 || setresgid(gid, gid, gid) == 0) &&
	               (user < 0 || setresuid(uid, uid, uid) == 0) &&
	               syscall(SYS_capset, &header, none) == 0;
	return dropped ? 0 : -errno;
}

static int set_up(struct relay_options *options, const int64_t numbers[NUMBER_COUNT],
                  struct error *error) {
	int fd = (int)numbers[MEMORY_FD];
	options->memory = mmap(nullptr, RELAY_SHARED_BYTES, PROT_READ | PROT_WRITE,
	                       MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
	if (options->memory == MAP_FAILED) {
		return error_system(error, errno, "cannot map its counters");
	}
	close(fd);
	fd = (int)numbers[NAMESPACE_SOCKET];
	int result = fd >= 0 ? namespace_enter(fd) : 0;
	if (result < 0) {
		return error_system(error, -result, "cannot enter its network namespace");
	}
	close(fd);
	result = drop_privileges(numbers[USER], numbers[GROUP]);
	return result < 0 ? error_system(error, -result, "cannot become the service's user") : 0;
}

int relay_main(int argc, char **argv) {
	/* Whoever reads stderr may have gone, and splice has no MSG_NOSIGNAL. */
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_NAME, RELAY_NAME);

	struct relay_options options = {};
	int64_t numbers[NUMBER_COUNT] = {-1, -1, -1, -1, -1};
	struct error error;
	enum result result = RESULT_OK;
	if (read_options(argc, argv, &options, numbers, &error) < 0) {
		result = RESULT_USAGE;
	} else if (set_up(&options, numbers, &error) < 0 || relay_run(&options, &error) < 0) {
		result = RESULT_FAILED;
	}
	if (result != RESULT_OK) {
		fprintf(stderr, RELAY_NAME ": %s\n", error.text);
	}
	buf_finish(&options.trusted);
	return (int)result;
}
