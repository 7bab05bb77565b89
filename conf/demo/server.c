/*
 * The demo's web server. It takes its listener from the supervisor and knows nothing of stopping:
 * SIGTERM ends it at once. It answers with the line in greeting.txt, or 500 if there is none.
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

static void greet(int client) {
	char greeting[200];
	FILE *file = fopen("greeting.txt", "r");
	bool found = file != nullptr && fgets(greeting, sizeof(greeting), file) != nullptr;

	if (!found) {
		fprintf(stderr, "cannot read greeting.txt: %s\n",
		        file == nullptr ? strerror(errno) : "it is empty");
	}
	dprintf(client, "HTTP/1.0 %s\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n",
	        found ? "200 OK" : "500 Internal Server Error");
	dprintf(client, "%s (from pid %d)\n", found ? strsep(&(char *){greeting}, "\r\n") : "Error",
	        getppid());
	if (file != nullptr) {
		fclose(file);
	}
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
	greet(client);
}

int main(void) {
	if (getenv("LISTEN_FDS") == nullptr) {
		fprintf(stderr, "no socket was passed: give this service a `listen` line\n");
		return 1;
	}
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
