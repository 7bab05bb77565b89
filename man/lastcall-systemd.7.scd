lastcall-systemd(7)

# NAME

lastcall-systemd - lastcall under systemd

# RUN A CONFIG

Write _/etc/lastcall/lastcall.ini_, then:

```
systemctl enable --now lastcall
lastcall status
systemctl reload lastcall
journalctl -u lastcall -p warning
```

As an ordinary user, write _~/.config/lastcall/lastcall.ini_ and use
*systemctl --user*. To run the system's unit as one, add *User=* with
*systemctl edit lastcall*.

*Starting*
	The unit is active once each service is ready, has failed its first start, or
	waits for one that has. *systemctl status* names those in trouble. A service
	that neither fails nor becomes ready is waited for, so give it a *ready_timeout*.
	A faulty config fails the unit, with status 2.

*A crash*
	The services keep running, and half a second later a new supervisor takes them
	over. The unit is also restarted when an essential service fails.

*Stopping*
	*systemctl stop* stops the services in order, also when the supervisor has
	crashed, and lastcall asks systemd for the time that takes. A service that needed
	SIGKILL is a warning in the journal, and does not fail the unit.

*Updating*
	Installing a new package stops nothing; *lastcall reexec* then switches to it.
	Removing the package stops and disables the units.

*Socket activation*
	A socket from a _lastcall.socket_ of yours serves the *listen* that matches it.

To use another config, change its path in all three *Exec* lines of the unit.

# WRAP ONE COMMAND

The wrapper gives any unit a drain, a hook and one deadline:

```
[Service]
ExecStart=lastcall run --grace 30s --on-shutdown app-save -- app
KillMode=mixed
NotifyAccess=main
```

The whole unit is _/usr/share/doc/lastcall/examples/wrapper.service_. With the default
*KillMode*, systemd sends the command SIGTERM before its hook has run, and lastcall
logs a warning.

The wrapper ends as its command did, by the same code or signal. It hands on the
unit's sockets, and passes on the command's READY, RELOADING, STATUS, STOPPING,
WATCHDOG and EXTEND_TIMEOUT_USEC. So *Type=notify* and *WatchdogSec=* mean what they
would without it. For a command that does not speak that protocol, lastcall can:

[[ *With*
:[ *lastcall itself*
|  *--ready* or *--listen*
:  sends READY when the command is ready
|  *--health* or *--watchdog*
:  feeds systemd's watchdog, and stops the command if it is unhealthy

# LIMIT A SERVICE

```
[service worker]
command = ./worker
memory_max = 512M
cpu_max = 150%
tasks_max = 100
```

Each instance gets a cgroup, for its command and all that this starts. Hooks, probes
and relays stay outside. When the kernel kills the main process for lack of memory,
the log and *status* say so, whether the limit was its own or the unit's.

This needs cgroup v2, and a cgroup that is delegated to lastcall. The installed units
have one. Without it the service fails to start, and says why. From a shell:

```
systemd-run --scope -p Delegate=yes lastcall run
```

systemd can restart the unit after a crash only with the limits lifted. The new
supervisor sets them again, but memory that an instance had by then is not counted
until that instance is replaced.

# SERVICES THAT NOTIFY

With or without systemd, a service with *ready = notify* or a *watchdog* may send
lastcall READY, STATUS, STOPPING, MAINPID, WATCHDOG, BARRIER and EXTEND_TIMEOUT_USEC, as
*sd_notify*(3) describes. The last extends a start, never a stop. A service can speak
only for itself, and name only its own processes.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5), *lastcall*(7), *lastcall-container*(7),
*systemd.service*(5)
