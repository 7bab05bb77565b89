/* For services: save state when asked to stop, and report readiness. See lastcall(3). */
#ifndef LASTCALL_H
#define LASTCALL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Runs `function` once when the process is asked to stop, on a thread of its own, and then exits
 * with 0. It is told how many seconds are left until the process is killed.
 * Returns 0 or a negative errno: -EALREADY if a function has been registered before.
 */
int lastcall_on_shutdown(void (*function)(uint64_t grace_seconds));

/* Tells the supervisor that the service is ready. Returns 0, also with none, or a negative errno.
 */
int lastcall_ready(void);

#ifdef __cplusplus
}
#elif defined(__GNUC__)
/*
 * C only warns of a function of another type; this makes it an error. The inner selection catches
 * `void function()`, which fits every list of parameters.
 */
// clang-format off
#define lastcall_on_shutdown(function)                                                             \
	lastcall_on_shutdown(__extension__ _Generic(                                               \
	        _Generic((function), void (*)(double): 0, default: (function)),                    \
	        void (*)(uint64_t): (function)))
// clang-format on
#endif

#endif
