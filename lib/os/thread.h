/* For the little work that can only be done by blocking. */
#ifndef OS_THREAD_H
#define OS_THREAD_H

/* Runs it on a thread that no one waits for. Returns 0 or a negative errno. */
int thread_start(void *(*function)(void *data), void *data);
/* For the last descriptor of a large, deleted file: freeing that takes milliseconds. */
void close_in_background(int fd);

/* Gives back the pages that deeper calls have left on this thread's stack. */
void stack_trim(void);

#endif
