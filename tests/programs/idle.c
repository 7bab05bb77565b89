/* The smallest service: it waits until a signal ends it. Arguments are ignored. */
#include <unistd.h>

int main(void) {
	for (;;) {
		pause();
	}
}
