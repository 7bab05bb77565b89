lastcall(1)

# NAME

lastcall - run services, stop them gracefully, and upgrade them without losing a request

# SYNOPSIS

*lastcall run* [*-c* _FILE_]

*lastcall run* [*--*_KEY_ _VALUE_]... *--* _COMMAND_ [_ARG_]...

*lastcall* [*-c* _FILE_ | *-s* _PATH_] _COMMAND_ [_OPTION_]... [_NAME_]...

# DESCRIPTION

*lastcall run* supervises the services of a config, which *lastcall.ini*(5)
describes. The other commands talk to it over its control socket. *lastcall*(7)
explains the five steps of a stop, and lists the guides.

_NAME_ is a service, such as *web*, or one instance, such as *web:0*. Options
may stand before or after names. _TIME_ is written as *500ms*, *10s* or *1m30s*.

A command returns when its work is finished. On a terminal it shows meanwhile
what it waits for, the connections left and the time left. Ctrl-C ends the
client only: the operation goes on.

# COMMANDS

*run*
	Supervises in the foreground, taking over whatever a killed supervisor of
	the same socket left running. With a command after *--*, see *THE WRAPPER*.

*check* [*--json*] [*--show-env*] [_FILE_]
	Reports every fault in the config, and the longest that a shutdown can take,
	which Docker's or Kubernetes' own timeout should exceed. A missing program,
	user, folder or env file is only a warning. *--json* prints each service as
	its instance 0 would run; *--show-env* adds its variables, values included.

*status* [*--all*] [*--json*] [*--names*] [*--usage*] [_NAME_]...
	Shows each instance, and two while one replaces another; see *STATUS*. With
	names or *--all*, it exits 3 unless each is *ready*, *done*, or a job whose last
	run did not fail. *--names* prints only the services' names. *--usage* adds the memory and CPU time of
	each instance's processes.

*start* [*--all*] [*--no-wait*] _NAME_...
	Starts services and what they need. It returns when they are ready, or exits
	1 at the first failure, with the last output of what failed. A oneshot runs
	again only when it is named.

*terminate* [*--all*] [*--grace* _TIME_] [*--no-wait*] _NAME_...
	Stops services gracefully, after what needs them, which it names. *stop* is the
	same command.

*kill* [*--all*] [*--no-wait*] _NAME_...
	Stops services at once, and returns when none of their processes is left.

*wait* [*--all*] [*--for* stopped|ready] [*--timeout* _TIME_] _NAME_...
	Waits until services have stopped (the default) or are ready. *done* and
	*failed* count as stopped, and *done* counts as ready.

*restart* [*--all*] [*--no-wait*] _NAME_...
	Stops services, then starts them. What needs them keeps running. Like
	*upgrade*, it says when a stop came to SIGKILL, and still exits 0.

*upgrade* [*--all*] [*--soak* _TIME_] [*--canary* _N_%] [*--no-wait*] _NAME_...
	Deploys what the links and env files now hold; see *lastcall-deploy*(7). Named
	oneshots run first. Each service's first new instance must last for the soak,
	and the others follow one at a time. If one fails, all that was replaced goes
	back, and it exits 1 with what failed, its last output, and what is running.

	*--canary* starts one new instance beside the old ones, gives it that share of
	new connections (0.01% to 99.99%), and returns.

*promote* [*--all*] [*--no-wait*] _NAME_...
	Upgrades every instance to the canary's release.

*rollback* [*--all*] [*--soak* _TIME_] [*--no-wait*] _NAME_...
	Removes the canary, or else upgrades to the previous good release. It changes
	no link, and says so if one still leads elsewhere.

*reload* [*--soak* _TIME_] [*--dry-run*] [*--no-wait*]
	Rereads the config and its env files, prints the difference, and upgrades
	what changed. A faulty config changes nothing, and neither does *--dry-run*.

*signal* [*--all*] _SIGNAL_ _NAME_...
	Sends _SIGNAL_ (*HUP*, *SIGHUP* or *1*) to main processes. It exits 1 if a
	named service has none.

*exec* _NAME_ *--* _COMMAND_ [_ARG_]...
	Runs a command on the caller's terminal with the service's user, folder,
	environment and limits, on its current release, and exits with its status.
	Only root and the supervisor's user may.

*logs* [*--all*] [*-f*|*--follow*] [*-n*|*--lines* _N_] [*--since* _WHEN_] [_NAME_]...
	Shows each service's last _N_ lines (100), from its log files or from what
	went to the console; with *--since* and no *-n*, all since then. *-f* goes on
	showing output as it comes. See *lastcall-logs*(7).

*events* [*--all*] [*--json*] [_NAME_]...
	Prints a line for each change of state, with its reason, until the supervisor
	ends. With *--json* each line is an object: *time* (UTC), *name*, *instance*,
	*generation*, *state*, *pid* and *reason*.

*history* [*--all*] [*--since* _WHEN_] [*--json*] [_NAME_]...
	Prints past starts, exits, health verdicts and deploys, each with its time, its
	reason and who asked for it. See *lastcall-logs*(7).

*shutdown* [*--grace* _TIME_] [*--reboot*] [*--no-wait*]
	Stops everything, and returns once the supervisor has exited, so that *run*
	can follow at once. If the supervisor has died, it stops what that left
	running. As a machine's init it then powers off, or with *--reboot* reboots.

*reexec* [*--no-wait*]
	Replaces the supervisor by the binary now on disk, unless that cannot take
	over. Services keep running. Other clients are disconnected with exit code 5,
	and their operations go on.

*import* [*--from* supervisord|systemd|procfile|crontab|system-crontab] _FILE_
	Prints the equivalent config; see *lastcall-import*(1).

*help* [_COMMAND_]
	Describes a command.

# OPTIONS

*-c*, *--config* _FILE_
	The config. The default is _./lastcall.ini_, else
	_/etc/lastcall/lastcall.ini_.

*-s*, *--socket* _PATH_
	The control socket; see *FINDING THE SUPERVISOR*.

*-a*, *--all*
	Every service. *start*, *restart* and *upgrade* then run no oneshot again,
	and the last two leave stopped services alone.

*--grace* _TIME_
	Overrides each service's *grace*. It can bring the deadline of a
	stop that is under way closer, but never push it back.

*--soak* _TIME_
	Overrides each service's *soak*. 0 turns it off.

*--since* _WHEN_
	An age (*2h*), *today*, *yesterday*, the last time that the clock showed
	*14:30*, or an ISO date with or without a time (*2027-01-31 14:30*). Times are
	in the client's zone, unless they end in *Z* or an offset.

*--no-wait*
	Returns once the request is accepted. *wait* can follow later.

*-h*, *--help*; *-V*, *--version*
	Show help, or the version.

# STATUS

An instance is *waiting* (for what it needs), *starting*, *ready*, *draining*,
*stopping*, in *backoff*, *stopped*, *done* (a oneshot that succeeded),
*scheduled* (a job between runs) or *failed*. The last column has its release,
its relay's counts, why it is in that state, its recent failures, and its own
*STATUS=* text.

```
NAME    STATE      PID  UPTIME  RESTARTS  DETAIL
cache   ready      812    4.1s         1  1 recent failure (exited with status 1)
web     ready      815   3m07s         0  release v1, standing by, 9120 requests, 2 5xx
web     ready      901    1.8s         0  release v2, soaking, 3.5s left
mail    draining   820   3m07s         0  step 2 (drain), 3 connections, 8.2s left
backup  scheduled    -       -         0  next run in 3h07m, succeeded 20h53m ago
```

*status --json* prints an object with the supervisor's *pid* and a list,
*services*. Times are in seconds. Each entry has:

*name*, *instance*, *generation*, *state*, *restarts*
	The generation counts the instance's launches.

*pid*, *uptime*
	Null when there is no process.

*last_exit*
	Null, or *code*, *signal* (a name, such as "TERM") and *killed* (the stop came
	to SIGKILL). The first two are both null if the status could not be learned.

*release*, *release_folder*
	The name and the path of the folder that a link led to. Without a link the
	first is null and the second is absent.

*recent_failures*
	Only after runs that failed within 10 s: how many in a row.

*handoff*, *requests*, *errors*
	Only with *listen*: the way in use and, behind a relay, the HTTP requests that
	it has passed and those answered 5xx.

*soak_left*, *standby*, *canary*
	Only in a deploy: the time that a new instance must still last, true for the
	old one beside it, and a canary's share in percent.

*last_result*, *last_success*, *next_run*
	Only for a job: "done" or "failed", and two times in UTC. Each may be null.

*memory*, *cpu*, *processes*
	Only with *--usage*: bytes, seconds and a count, for the instance's whole tree.

*status*, *reason*, *waiting_for*
	Only where they apply: its *STATUS=* text, why it has failed, and the service
	that it waits for.

*step*, *connections*, *time_left*
	Only while it stops: the step from 1 to 5, its connections (null where they
	are not counted) and the time until its deadline. In *backoff*, *time_left*
	is the time until the next try.

# EXIT STATUS

*0*
	Done.

*1*
	The operation failed: a start, an upgrade, or a *run* on a socket in use.

*2*
	Bad usage or a bad config.

*3*
	Not in that state: *status* _NAME_, or *wait --timeout* ran out.

*4*
	No such service or instance.

*5*
	No supervisor answers, or access is denied.

*124*
	It has stopped, but only by SIGKILL at the deadline.

A config's *run* exits with the status of the essential service that ended it: 128
plus the number of a signal, 127 if it was not found and 126 if it could not be run.
Asked to shut down, it exits 0, or 124 if something had to be killed.

A wrapper ends as its command did: with the same code, or by the same signal (as
PID 1, with 128 plus its number); with 0 for one of *--success-codes*; with 127 if
the command was not found, and 126 if it could not be run.

# SIGNALS

*TERM*, *INT*, *QUIT*
	Shut down, for good. A second *INT* kills everything.

*HUP*
	Reloads; or shuts down, if the terminal has gone.

*USR1*
	Reopens log files.

# THE WRAPPER

```
lastcall run --grace 30s --on-shutdown './deregister' -- ./server --port 80
```

This supervises one essential command with no config, and can be a container's
PID 1. The config's keys are its options; *lastcall run --help* lists them.

*TERM* and *INT* begin a stop and reach the command at step 4, which is at once
where there is no listener, delay or hook. Every other signal is forwarded. As
PID 1 with no *--grace* there is no deadline: the container's runtime has one.
After Ctrl-C on its terminal, the command is not restarted.

The command gets what it would with no wrapper: the folder, variables, limits,
terminal, every descriptor with its locks, passed sockets, and blocked and ignored
signals. An *INT* that was being ignored begins no stop. The differences are:

- It leads a process group of its own, which gets the terminal.
- It has the marks of *lastcall-processes*(7): a value for RLIMIT_LOCKS, and a
  timer slack that is a nanosecond or so longer.
- It gets the *LASTCALL\_* variables anew. *NOTIFY_SOCKET*, *WATCHDOG_USEC* and
  *LISTEN_FDS* reach it only as the wrapper passes them on.
- A closed stdin, stdout or stderr is /dev/null.
- What it leaves running is stopped when it exits.

The wrapper keeps a copy of a passed socket only if it may start the command again:
with *--restart*, or with a control socket. It opens one when it is given one, or as
PID 1, and needs no writable path.

# FINDING THE SUPERVISOR

The socket is *-s*, else *$LASTCALL_SOCKET*, else the config's *socket*, else one
derived from the config's path, so that two projects never meet. Any path to the
same config finds it, and a path through a *current* link still does after the
link is switched. A client overlooks faults in the config.

Derived sockets are in the first of these that is writable: *$RUNTIME_DIRECTORY*,
_$XDG_RUNTIME_DIR/lastcall_ (unless there is a *socket_group*), _/run/lastcall_ for
root, _/tmp/lastcall-UID_ and _/dev/shm/lastcall-UID_. With none, the socket has an
abstract name, and no state is saved. Clients of the same user, and root, find it
without those variables. To reach another user's, give *-s*.

A client that finds no config, as after *docker exec*, uses the one supervisor
that it can reach on a derived socket, or lists them if there are several.

# CONTROL SOCKET

Only the supervisor's user, root and members of *socket_group* may use the
socket. Its mode is 0600, or 0660 with a group, and each client's credentials are
checked too. Whoever may use it controls every service.

A client connects, sends one line in the words of the command line, and reads
text until the connection closes. The last line is *ok*, or *error*, the exit
code and a message:

```
$ echo 'terminate web --grace 5s' | socat -t 60 - UNIX:app.sock
ok
```

Quotes and backslashes work as in a shell, and nothing is expanded. A request
that lacks its newline is not carried out. One whose client goes away is.

Three options exist only here. *--tagged* starts every line but the last with *1*
for output (*+* where its newline is not part of it), *2* for diagnostics or *~* for
progress. *--progress* asks for progress lines, and *--color* for colour.

# HTTP ENDPOINT

With *http* set, the supervisor answers GET and HEAD, from anyone, for:

*/ready*
	200 while every service that starts by itself, or has been started, is ready,
	else 503. Oneshots count only through what waits for them. It turns 503 the
	moment that a stop begins, and stays 200 through an upgrade in which clients are
	served or can queue.

*/ready/*_NAME_
	The same for one service, which takes one ready instance, or for one instance.
	An unknown name gets 404.

*/live*
	Always 200.

*/metrics*
	Prometheus's text format. Each name below begins with *lastcall\_*.

```
For             Metric
the supervisor  ready, build_info
each service    service_ready, instances (by state), restarts_total,
                stop_duration_seconds, deadline_kills_total,
                upgrades_total (by result)
each oneshot    last_success_timestamp_seconds (0: never),
                next_run_timestamp_seconds (jobs)
each instance   requests_total, request_errors_total (behind a relay),
                memory_bytes, cpu_seconds_total
```

An instance's labels are *service*, *index*, *release* and *track*: *stable*,
*canary* (also in a soak) or *leaving*.

# LIMITS

- A control request may have 1 MiB, and the head of an HTTP request 16 KiB.
- There is room for 256 control clients and 64 HTTP clients. Beyond that the
  longest idle one makes room. If nearly all are waiting for something, the
  longest silent of those is disconnected, and its operation goes on.
- When unread replies pass 32 MiB, the oldest are dropped with their clients.
- A reader of *events* is dropped, and told so, when it is behind by 256 KiB plus
  1 KiB for each instance. A slow reader of *logs -f* never holds up a service.
- A socket's path may be as long as any other, if its last part has at most 80
  bytes.

# COMING FROM OTHER TOOLS

*supervisorctl*
	*status*, *start*, *stop*, *restart*, *signal* and *shutdown* keep their names,
	and *all* is *--all*. *reread* is *reload --dry-run*, *update* is *reload*,
	and *tail -f* is *logs -f*.

*systemctl*
	*is-active* is *status* _NAME_. *daemon-reload* and the restarts after it are
	*reload*, and *daemon-reexec* is *reexec*. *reload* _NAME_ is *signal HUP*
	_NAME_, or *upgrade*. *enable* is the key *autostart*, and *journalctl -fu*
	is *logs -f*.

*tini*, *dumb-init*
	*tini --* _COMMAND_ is *lastcall run --* _COMMAND_. There is no need for *-s* or
	*-g*: orphans are always reaped, and a stop reaches every descendant. Unless
	it is PID 1, it kills the command 10 s after *TERM*, or after *--grace*.

# ENVIRONMENT

*LASTCALL_SOCKET*
	Stands in for *-s*.

*NO_COLOR*
	If it is not empty, output has no colour. *TERM=dumb* also turns progress off.

# SEE ALSO

*lastcall-import*(1), *lastcall*(3), *lastcall.ini*(5), *lastcall*(7)
