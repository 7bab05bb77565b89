/*
 * The demo's web server. It takes its listener from the supervisor and knows nothing of stopping:
 * SIGTERM ends it on the spot. It greets with the line that greeting.txt held when it started.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

constexpr int LISTENER_FD = 3;
constexpr int SLOW_S = 5;

static char greeting[200];

static void read_greeting(void) {
	FILE *file = fopen("greeting.txt", "r");

	if (file == nullptr || fgets(greeting, sizeof(greeting), file) == nullptr) {
		fprintf(stderr, "cannot read greeting.txt: %s\n",
		        file == nullptr ? strerror(errno) : "it is empty");
		exit(1);
	}
	greeting[strcspn(greeting, "\r\n")] = '\0';
	fclose(file);
}

static void answer(int client) {
	char request[8192] = "";
	size_t size = 0;

	while (strstr(request, "\r\n\r\n") == nullptr) {
		ssize_t got = read(client, request + size, sizeof(request) - 1 - size);

		if (got <= 0) {
			return;
		}
		size += got;
	}
	if (strncmp(request, "GET /slow ", strlen("GET /slow ")) == 0) {
		sleep(SLOW_S);
	}
	dprintf(client, "HTTP/1.0 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n");
	dprintf(client, "%s (from pid %d)\n", greeting, getppid());
}

int main(void) {
	if (getenv("LISTEN_FDS") == nullptr) {
		fprintf(stderr, "no socket was passed: give this service a `listen` line\n");
		return 1;
	}
	read_greeting();
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		int client = accept(LISTENER_FD, nullptr, nullptr);

		if (client < 0) {
			perror("cannot accept");
			return 1;
		}
		if (fork() == 0) {
			answer(client);
			_exit(0);
		}
		close(client);
	}
}
