lastcall.ini(5)

# NAME

lastcall.ini - the services that lastcall supervises

# SYNOPSIS

```
[service migrate]
type = oneshot
command = ./manage.py migrate

[service cache]
command = redis-server --port 6390
ready = tcp 127.0.0.1:6390
on_shutdown = redis-cli -p 6390 save

[service web]
command = gunicorn app:app
listen = 127.0.0.1:8080
needs = migrate cache
grace = 30s
```

*lastcall check* lists every fault as _FILE_:_LINE_, and tells the longest that
a shutdown can take. With *lastcall run* _OPTIONS_ *--* _COMMAND_, every key but
*command*, *include* and the supervisor's *log_format* is an option: *--grace 30s*.
A Procfile can stand in for a config; see *lastcall-import*(1).

# SYNTAX

A file is UTF-8 text, in sections:

*[supervisor]*
	Keys for the supervisor itself.

*[service* _NAME_*]*
	One service. A name has letters, digits and \_ - . @ +, and does not start
	with -.

*[defaults]*
	Service keys for all services, wherever in the files it stands. A service's
	own key replaces the default, or adds to it if the key is repeatable. A
	default that cannot apply is left out for that service: *handoff* without
	*listen*, *ready* for a oneshot, *needs* for the very service that it names.
	Where a key's default below is _none_ or _inherited_, and the key is not
	repeatable, writing that word undoes [defaults].

Lines are _key_ *=* _value_. Keys, section kinds and keywords ignore letter case,
and - in a key is the same as \_. Indentation, CRLF and a byte order mark change
nothing. Repeating a section, or a key that is not repeatable, is a fault.

A comment starts with # or ; at the start of a line, or after a space outside
quotes. In a command only # does. A \\ at the end of a line continues it, past
any comment lines. In a command or a list the next line starts a new word;
inside quotes and in other values it is joined on with no space.

## Commands

A command is split into words by a shell's rules for quotes and backslashes, and
run without a shell. An unquoted ; | & < > $( or backtick is therefore a fault:
write *sh -c '...'*. The characters \* ~ and % are plain text.

Any other value loses quotes that enclose all of it, and keeps those inside it.

## Variables

*$VAR*, *${VAR}* and *${VAR:-default}* expand in any value, except in single
quotes. *$$* is a dollar sign. What a variable holds is one word, and an empty
one with no quotes round it makes no word at all. In a command, *${VAR[@]}* is
split into words by the blanks, quotes and backslashes in its value.

Commands, hooks, alarms, probes, their headers and *env* expand at each launch. They see, with the last
winning: the supervisor's environment, what *user* sets, *env_file*, *env*, and
the variables under ENVIRONMENT.

All other values expand when the config is read. They see the supervisor's
environment (with its own $HOME, whatever *user* says), *env_file*, *env* and
$LASTCALL_SERVICE. One that expands to nothing counts as not written.

A variable that is not set is a fault. While an env file is missing, that can
only be found out at the launch.

## Values

_TIME_
	500ms, 10s, 1m30s, 2h, 1d. A bare number, such as 1.5, is seconds.

_SIZE_
	64K, 10MB, 1G, in powers of 1024, or a number of bytes.

_yes_|_no_
	Also true and false, on and off, 1 and 0.

_SIGNAL_
	TERM, SIGTERM, 15 or RTMIN+3.

_PATH_
	A relative one starts at the folder of the file that holds it. Links are
	followed anew by *start*, *restart*, *upgrade* and *reload*, so switching a
	link and running *upgrade* deploys.

_ADDRESS_
	127.0.0.1:8080, [::1]:8080, :8080 for every interface over IPv4 and IPv6, or
	a Unix socket's path, which needs a / or .sock in it.

# SUPERVISOR KEYS

*socket* = _PATH_ (default: derived from the config's path)
	The control socket. State is kept beside it, and the folder is made if it is
	missing. Only the main file may set this.

*socket_group* = _GROUP_ (default: none)
	A group that may use the socket besides its owner.

*include* = _GLOB_ (default: none; repeatable)
	More files to read, after this one and in sorted order. A pattern may match
	nothing; a plain name must exist. Each file is read once, and may have a
	section *[supervisor]* of its own, to include others.

*shutdown_timeout* = _TIME_ (default: none)
	A cap on the whole shutdown, to fit an outer deadline. The graces along a
	chain of dependencies shrink in proportion.

*http* = _ADDRESS_ (default: off)
	Serves the read-only /ready, /ready/_NAME_, /live and /metrics.

*log_format* = prefix|timestamp|plain|json (default: prefix)
	The supervisor's own lines: after "lastcall:", after the time, bare, or as JSON.

# SERVICE KEYS

## The process

*command* = _COMMAND_ (default: required)
	The program and its arguments. A name with no / is looked up in the service's
	$PATH; a relative path starts in *directory*.

*type* = simple|oneshot|forking (default: simple)
	A oneshot runs to its end, and is then done. A forking service exits once it
	has started, and leaves its main process behind.

*pid_file* = _PATH_ (default: none)
	Where a forking service writes the pid of its main process. If that process
	exits and the file names another of the service's, that one takes over.

*directory* = _PATH_ (default: the config's folder)
	The working directory. The default is the main file's folder, for included
	services too.

*user* = _USER_[:_GROUP_] (default: inherited)
	Names or numbers, as in 1000:1000. It also sets the groups, HOME, USER and
	LOGNAME.

*group* = _GROUP_ (default: inherited)
	Replaces the user's primary group.

*umask* = _OCTAL_ (default: inherited)
	Such as 027.

*nice* = _N_ (default: inherited)
	From -20 to 19.

*oom_score_adj* = _N_ (default: inherited)
	From -1000 to 1000. The higher, the sooner it is killed when memory runs out.

*env* = _KEY_=_VALUE_ (default: none; repeatable)
	One variable for each line. Later lines may use earlier ones.

*env_file* = [-][systemd:]_PATH_ (default: none; repeatable)
	A file as under ENV FILES, read at each start. With - it may be absent.

*stdin* = null|open (default: null)
	With _open_, a read blocks instead of finding the end of the file, at which
	some watchers quit.

*tty* = yes|no (default: no)
	Its output goes through a terminal, so that programs do not buffer it and keep
	their colours.

*ignore_signals* = _SIGNAL_... (default: none)
	It starts with these ignored, as with PIPE under systemd.

*no_new_privileges* = yes|no (default: no)
	Setuid programs and file capabilities give it nothing.

*capabilities* = _NAME_... (default: none)
	Ambient capabilities for a *user* that is not root, such as NET_BIND_SERVICE.

## Resources

*limit* = _NAME SOFT_[:_HARD_] (default: none; repeatable)
	A limit for each process: as, core, cpu, data, fsize, memlock, msgqueue, nice,
	nofile, nproc, rtprio, rttime, sigpending or stack. An amount is a number, a
	size or _unlimited_; one amount sets both limits. Linux ignores rss, which gets
	a warning, and locks, which lastcall marks a service's processes with.

The next three limit an instance's command and all that it starts, through cgroup
v2. lastcall needs a cgroup that is delegated to it, or the start fails; see
*lastcall-systemd*(7).

*memory_max* = _SIZE_ (default: none)
	Past it, the kernel kills a process of the instance.

*cpu_max* = _PERCENT_ (default: none)
	150% is one and a half cores.

*tasks_max* = _N_ (default: none)
	Processes and threads together.

## Starting and restarting

*instances* = _N_ (default: 1)
	How many copies run, numbered from 0.

*autostart* = yes|no (default: yes)
	Whether it starts with the supervisor.

*needs* = _NAME_... (default: none; repeatable)
	These are started first, and must be ready or done. It stops before them, and
	fails if one of them has failed.

*after* = _NAME_... (default: none; repeatable)
	The same order, but starts nothing and shares no failure.

*essential* = yes|no (default: no)
	When it ends for good, everything shuts down and *run* exits with its status.
	A restart or an upgrade is no such end.

*restart* = always|on-failure|never (default: always; never if oneshot or essential)
	The first restart comes at once. Failed runs under 10s, and other runs under
	a second, are then followed by a delay. A boolean means always or never, and
	*unexpected* means on-failure.

*restart_delay* = _TIME_ (default: 100ms)
	The first delay, at least 1ms. It doubles with each short run.

*restart_max_delay* = _TIME_ (default: 30s)
	The delay grows no further.

*restart_limit* = _N_ (default: none)
	After _N_ failed runs under 10s in a row it has failed, and is left stopped.

*success_codes* = _CODE_... (default: 0)
	The exit codes that are no failure, or _any_. List 0 too if it is one of them.
	Death by signal N counts as the code 128+N, and the signal's name will do.

## Jobs, alarms and recycling

See *lastcall-jobs*(7).

*schedule* = _WHEN_ (default: none)
	Makes it a job, a oneshot that runs at these times and not at start-up: cron's
	five fields, *@daily* and its kin, or *every* _TIME_. With *autostart = no*
	the schedule is off until *start*.

*timezone* = _ZONE_ (default: local)
	The schedule's zone, such as Europe/Paris.

*timeout* = _TIME_ (default: none)
	Stops a oneshot that has run this long, gracefully and as a failure.

*on_failure* = _COMMAND_ (default: none)
	An alarm that runs when the service fails.

*recycle_memory* = _SIZE_ (default: none)
	Replaces an instance gracefully once its processes use this much memory.

*recycle_age* = _TIME_ (default: none)
	The same, once it is this old.

## Readiness and health

*ready* = _CHECK_ (default: accept with listen, else started)
	When an instance counts as ready. A oneshot has no check.

	- _started_: its program runs.
	- _accept_: it has taken a test connection on its listener.
	- _notify_: it has sent READY=1 to $NOTIFY_SOCKET.
	- _fd N_: it has written a line to descriptor _N_, which lies above the
	  passed sockets and is at most 63.
	- _delay TIME_: it has run for so long.
	- A probe, as for *health*, has succeeded.

*ready_timeout* = _TIME_ (default: 60s in an overlapping upgrade, else none)
	Past it, the start has failed. _none_ waits without limit in an upgrade too.

*health* = _PROBE_ (default: none)
	- _tcp ADDRESS_: a connection is accepted.
	- _http URL_: a GET of an http:// URL gets a status from 200 to 399.
	- _http /PATH_: the same, on the instance's own listener.
	- _exec COMMAND_: it exits with 0. It is told $MAINPID.

*health_interval* = _TIME_ (default: 10s)
	The time between probes.

*health_timeout* = _TIME_ (default: 5s)
	A probe that takes longer has failed.

*health_failures* = _N_ (default: 3)
	After so many failures in a row, the instance is replaced like one that
	crashed.

*health_header* = _NAME_: _VALUE_ (default: none; repeatable)
	A header for the http probes of *ready* and *health*, such as the Host that
	Django or Rails expects.

*watchdog* = _TIME_ (default: none)
	The same, if it does not send WATCHDOG=1 for so long.

## Listening and upgrading

*listen* = _ADDRESS_ (default: none; repeatable)
	The supervisor opens it, so it stays open through restarts and upgrades. A
	Unix socket belongs to the service's user. No two services may listen on one
	address.

*handoff* = auto|socket|http|tcp (default: auto)
	How connections reach the service. See HANDOFF.

*listen_nonblock* = yes|no (default: no)
	Passes the sockets in non-blocking mode. nginx needs that; a server with a
	blocking accept loop breaks on it.

*listen_mode* = _OCTAL_ (default: 660)
	The permissions of its Unix sockets.

*listen_group* = _GROUP_ (default: the service's)
	The group of its Unix sockets.

*trusted_proxies* = _CIDR_... (default: loopback)
	The clients whose forwarding headers reach a server on $PORT, as in
	_loopback 10.0.0.0/8_, or _none_. From others, Forwarded, X-Forwarded-\* and
	X-Real-IP are replaced.

*overlap* = yes|no (default: yes with listen, else no)
	Whether an upgrade may run old and new together. If not, the old one stops
	first.

*soak* = _TIME_ (default: 5s)
	How long the first new instance of an upgrade must last, once it is ready,
	before the old one stops. 0 turns that off. See *lastcall-deploy*(7).

*soak_errors* = yes|no (default: yes)
	Whether a soak fails if, behind a relay, the new release answers 5xx clearly
	more often than the old one did.

## Stopping

*lastcall*(7) describes the five steps that these keys shape.

*grace* = _TIME_ (default: 10s)
	One deadline for the whole stop. Whatever is left then gets SIGKILL.
	*drain_delay* and *drain_timeout* together must be shorter. A wrapped command
	may have _none_, which is its default as PID 1.

*stop_signal* = _SIGNAL_ (default: TERM)
	Sent to the main process after the hook.

*stop_group* = yes|no (default: no)
	Sends the stop signal to every process of the service at once.

*drain_signal* = _SIGNAL_ (default: none)
	Asks the service to finish its work. It is sent once new connections go
	elsewhere and its listener's queue is empty. Without *listen*, the drain then
	waits for the service to exit.

*drain_delay* = _TIME_ (default: 0)
	How long it goes on accepting after it has stopped counting as ready, so that
	a load balancer notices first.

*drain_timeout* = _TIME_ (default: half of the grace that the delay leaves)
	How long open connections are waited for.

*on_shutdown* = _COMMAND_ (default: none)
	A hook that runs after the drain, while the service is alive, with its user,
	environment and log. If it fails, the stop goes on.

## Output

*log* = console|inherit|none|_PATH_ (default: console)
	_inherit_ hands over the supervisor's own descriptors, and lastcall sees none
	of the output. /dev/stdout is the console, with the plain format as default.
	Services may share a file.

*log_stderr* = console|inherit|none|_PATH_ (default: with stdout)
	Keeps stderr apart. Here /dev/stderr is the same as _inherit_.

*log_format* = prefix|timestamp|plain|json (default: prefix on the console, timestamp in a file)
	Each line with the service's name before it, with the time before it, as it
	came, or as one JSON object.

*log_max_size* = _SIZE_ (default: 50MB)
	The size at which a file is rotated. 0 never rotates.

*log_keep* = _N_ (default: 10)
	How many rotated files are kept.

*log_mode* = _OCTAL_ (default: 640)
	The permissions of its log files.

*log_owner* = _USER_[:_GROUP_] (default: the supervisor's)
	The owner of its log files, so that the service's user can read them.

# HANDOFF

With *handoff = auto* the server is offered both its sockets (descriptor 3 and
up, as from systemd) and $PORT, and the one that it takes decides the way.
*status --json* names it. In every way, new connections go only to ready
instances, and a stopping one serves those that it has for up to *drain_timeout*.

[[ *Way*
:[ *The server*
:[ *An upgrade loses*
:[ *The client's address is*
|  namespace
:  takes a TCP socket
:  no HTTP/1 request
:  the peer
|  loopback
:  the same, on loopback, with no namespaces
:  no HTTP/1 request
:  the peer
|  port, http
:  binds $PORT
:  no HTTP/1 request
:  in X-Forwarded-For
|  tcp
:  binds $PORT
:  no new connection
:  hidden
|  socket
:  takes any other socket
:  no new connection
:  the peer

A connection that is not plain HTTP/1 (TLS, HTTP/2, a WebSocket), or is still
open at *drain_timeout*, cannot be asked to leave and is cut when the server
exits; *upgrade* says how many were. *socket*, *http* and *tcp* force that way.
See *lastcall-handoff*(7).

# RELOADING

Changes to *instances*, *autostart*, *needs*, *after*, *essential*,
*success_codes*, *ready_timeout*, the restart, health and soak keys, and those
for jobs, alarms and recycling apply at once to running processes.
Any other change upgrades the service, and so does a change to what its
env files assign. Comments, layout and the order of keys are no change.

# ENV FILES

```
# A comment.
export NAME=value   # "export" is optional
MOTD="two
lines, a tab\\t and ${NAME}"
PASSWORD='taken $as it\\ stands'
```

Double quotes know \\n, \\r, \\t, \\", \\$ and \\\\. Outside single quotes,
${VAR} and ${VAR:-default} expand. A bare $VAR expands only if VAR is set, and
$$ stays as it is, so that most passwords need no quotes. \\$ is a dollar sign.

A \\ at the end of a line continues the value, unless it ends one such as
C:\\dir\\ and an assignment follows. A line that dotenv libraries and shells
read in different ways, with no plain meaning, is a fault: a value in backticks,
$(command), a ${VAR} that is not set, a bare name, or two assignments after one export. Single quotes keep
any of these as text.

With *systemd:* before its path, a file is read as systemd reads an
EnvironmentFile: nothing expands, a # after a value is text, a line that is no
assignment is skipped, and its variables win over *env*.

# ENVIRONMENT

Each service gets LASTCALL_SERVICE, LASTCALL_INSTANCE, LASTCALL_GENERATION,
LASTCALL_GRACE (in seconds) and LASTCALL_MARK (by which lastcall finds its
processes), and where they apply PWD, PORT, LISTEN_FDS, LISTEN_PID,
LISTEN_FDNAMES, NOTIFY_SOCKET and WATCHDOG_USEC. Except for PWD and PORT, the
supervisor's own variables of these names are not passed on.

A hook also gets MAINPID, LASTCALL_REASON (terminate, shutdown, restart, upgrade
or unhealthy), and the time that is left, as LASTCALL_GRACE_MS and in whole
seconds as LASTCALL_GRACE. *lastcall-jobs*(7) lists what an alarm gets.

# LIMITS

Going past one of these is a fault; nothing is cut short.

[[ *What*
:[ *At most*
|  A value, with its continued lines
:  64 KiB
|  All config files together
:  16 MiB, in 10,000 files, nested 8 deep
|  The defaults, counted once for each service
:  64 MiB
|  Instances
:  10,000 in all; 256 of a service with listen
|  A service's name
:  255 bytes
|  Lines of one service
:  32 listen, 32 health_header, 64 env_file, 1024 env
|  An env file
:  1 MiB, 4096 variables
|  A variable
:  128 KiB, and 4 MiB in all

Configs and env files must be regular files, so that reading one cannot hang the
supervisor. Only *check* also reads its config from a pipe.

# SEE ALSO

*lastcall*(1), *lastcall-import*(1), *lastcall*(7), *lastcall-handoff*(7),
*lastcall-jobs*(7), *lastcall-logs*(7)
