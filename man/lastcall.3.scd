lastcall(3)

# NAME

lastcall_on_shutdown, lastcall_ready - save state before a stop, and report readiness

# SYNOPSIS

```
#include <lastcall.h>

int lastcall_on_shutdown(void (*function)(uint64_t grace_seconds));
int lastcall_ready(void);
```

Build C or C++ with *pkg-config --cflags --libs lastcall*.

# DESCRIPTION

## lastcall_on_shutdown

Registers _function_ to run once, when the process gets SIGTERM or its service's
*stop_signal*. Under *lastcall*(1) that is the fourth step of a stop, after
connections have drained. A function of any other type does not compile.

The function runs on a thread of its own, not in a signal handler, so it may
call anything. The other threads go on running: data shared with them needs a
lock.

When it returns, stdio is flushed and the process exits with 0. Handlers
registered with *atexit*(3) and C++ destructors do not run, because other
threads may still use what they would free. To exit with another status, call
*exit*(3) in the function. Another thread that calls *exit*(3) meanwhile, or
returns from main, waits for the function. If it overruns the grace, the
supervisor kills the process.

_grace_seconds_ is the time until that kill, rounded down after adding 0.1, so
that a grace of 10 just begun reads 10. lastcall sends it with the signal, so it
reflects a *--grace* option and the time that earlier steps took. After a plain
*kill*(2), as from other supervisors, it is *LASTCALL_GRACE*, or else 10.

The call replaces the handlers of those signals, and works whichever threads
exist and whatever they block. The handler has *SA_RESTART*; calls that this
does not restart, such as *poll*(2) and *sleep*(3), may return early once the
stop has begun. A forked child gets the earlier handlers back and may register a
function of its own, so a daemon registers after it has forked. Programs started
with exec are not affected.

## lastcall_ready

Sends *READY=1* to *NOTIFY_SOCKET*, for *ready = notify* or systemd's
*Type=notify*. Without that variable it does nothing and succeeds.

# RETURN VALUE

Both return 0 or a negative errno, among them:

*-EALREADY*
	This process has registered a function before. That one stays.

*-EINVAL*
	The function is a null pointer.

*-EAGAIN*
	The thread could not be started.

*-EAFNOSUPPORT*
	*NOTIFY_SOCKET* is neither an absolute path nor an abstract name.

*-ENOENT*, *-ECONNREFUSED*
	Nothing listens at *NOTIFY_SOCKET*.

# ENVIRONMENT

lastcall sets these. The first two are read when the function is registered.

*LASTCALL_GRACE*
	Seconds of grace, for a signal that does not carry them. Under another
	supervisor, set it to that one's timeout.

*LASTCALL_STOP_SIGNAL*
	The number of a signal to catch besides SIGTERM.

*NOTIFY_SOCKET*
	A datagram socket: a path, or *@* and an abstract name.

# EXAMPLES

```
static void save(uint64_t grace_seconds) {
	pthread_mutex_lock(&lock);
	write_state(grace_seconds > 5 ? COMPACTED : AS_IT_IS);
}

int main(void) {
	read_state();
	if (lastcall_on_shutdown(save) < 0 || lastcall_ready() < 0)
		return 1;
	serve();
}
```

_counter.c_, among the installed examples, is a whole program.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5), *lastcall*(7)
