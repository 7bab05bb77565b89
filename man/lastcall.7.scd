lastcall(7)

# NAME

lastcall - how it stops and deploys, and where it runs

# GUIDES

[[ *To*
:[ *Read*
|  be a container's or a machine's init
:  *lastcall-container*(7)
|  deploy from the command line
:  *lastcall-deploy*(7)
|  run under systemd, or wrap one command in a unit
:  *lastcall-systemd*(7)
|  schedule jobs, raise alarms, recycle leaking servers
:  *lastcall-jobs*(7)
|  find out what happened
:  *lastcall-logs*(7)

# THREE KINDS OF STOP

*Graceful shutdown*: *terminate*, *shutdown*, SIGTERM
	The service takes the five steps below. The command returns when they have
	ended, with 124 if that took SIGKILL.

*Asynchronous cancel*: *terminate --no-wait*, later *wait*
	The same steps, but the command returns as soon as the request is accepted.

*Synchronous cancel*: *kill*
	Everything gets SIGKILL at once, out of dependency order and with no hook. The
	command returns when all of it is gone.

# THE FIVE STEPS

Every graceful stop takes these steps, whether it comes from *terminate*,
*restart*, *upgrade*, *reload*, a shutdown or a failed health check. They share
one deadline, *grace*.

*1. Stop accepting*
	The instance stops counting as ready. After *drain_delay*, new connections go
	to its successor or its siblings. With neither they are refused at once, except
	in a *restart*, where they queue.

*2. Drain*
	Connections already made, queued ones included, are served until they end or
	*drain_timeout* passes. *drain_signal* is sent once the queue is empty. Without
	*listen*, this step waits for the exit if there is a *drain_signal*, and is
	skipped otherwise.

*3. Hook*
	*on_shutdown* runs to its end while the service is alive. If it fails, that is
	logged and the stop goes on.

*4. Signal*
	The main process gets *stop_signal*, then SIGCONT. Once it has exited, whatever
	it left behind gets SIGTERM and the rest of the grace.

*5. Deadline*
	Whatever is left, in any step, gets SIGKILL. So does the hook.

A service is *stopped* only when none of its processes exists. One that SIGKILL
has not removed after 5 s, such as a process stuck on a dead disk, is reported and
given up on, and the service has *failed*.

A later request can bring a deadline closer, but never push it back. A shorter
*--grace* shrinks steps 1 and 2 in proportion. Services stop side by side, each
after all that need it, and each one's grace starts at its own turn.

Only an instance that has been ready is drained. So *restart* and *upgrade* let a
server that was launched less than a second ago become ready first. Past that
second, requests that it took before it counted as ready can be cut.

# A DEPLOY

Run the services from a link to the release:

```
[defaults]
directory = current

[service migrate]
type = oneshot
command = python3 migrate.py

[service web]
command = gunicorn --threads 4 web:app
listen = 127.0.0.1:8000
needs = migrate

[service worker]
command = python3 worker.py
needs = migrate
```

Then move the link, and name the services:

```
cp -R app releases/v2
ln -sfn releases/v2 current
lastcall upgrade migrate web worker
```

The migration runs first. The new server takes the traffic once it is ready, while
the old one stands by for 5 s and then takes the five steps. If anything fails to
start, exits or answers 5xx, all of them go back to the old release, and the
command exits 1. *lastcall rollback web worker* goes back later. The migration is
not undone. The example _deploy_ has this config, an app and a script.

# PLATFORMS

lastcall needs Linux 5.10 or later, with /proc mounted. It needs no privileges
except to change users, and no writable root file system.

[[ *Platform*
:[ *Tested*
:[ *Weaker there*
|  x86-64, glibc
:  everything
:  \-
|  systemd 252
:  the system, user and wrapper units, limits, a reboot
:  \-
|  Docker
:  the static file from scratch: upgrades under load, stops
:  no limits; no relay for a server that takes a public socket
|  Linux 5.10
:  upgrades, restarts and takeovers under load; limits
:  after a takeover, an exit status may be unknown
|  a machine's init
:  boot, a crash, power-off, reboot, a faulty config
:  it sets up no network and no other disk
|  qemu-user, gVisor
:  the wrapper; start, readiness, stop
:  a stop looks through all processes
|  musl, 32 bits
:  only that the source compiles
:  \-

The supervisor waits for three things that are out of its hands: the lookup of a
*user* or *group*, that of a host name in *listen* or *http* when the config is
read, and files on a file system that hangs.

# SEE ALSO

*lastcall*(1), *lastcall*(3), *lastcall.ini*(5), *lastcall-handoff*(7),
*lastcall-processes*(7), *lastcall-recovery*(7), *lastcall-speed*(7)
