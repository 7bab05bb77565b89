lastcall(7)

# NAME

lastcall - how it stops, upgrades, logs and recovers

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

## The whole tree

lastcall needs no cgroups and no privileges to find a service's processes. It is
their subreaper, gives each instance a session, and marks it with a value of the
resource limit RLIMIT_LOCKS, which the kernel ignores. The mark survives
*setsid*(2), double forks, a change of user and a cleared environment.

A process escapes only if it resets that limit (as PAM may), leaves the session
and loses its parent. It is then stopped when the supervisor exits. Work that a
service hands to another daemon, such as Docker, is out of reach.

## Connections

Each instance has its own TCP listener on the shared port, and a small BPF
program picks the one that gets a connection. That is how a probe reaches only
the new instance, and traffic only the ready ones. Open connections are counted
through *sock_diag*(7); where that is missing, a drain takes all of
*drain_timeout*. Where the kernel will not make the last listener refuse new
connections, the drain is skipped and the signal comes first.

Only an instance that has been ready is drained. So *restart* and *upgrade* let a
server that was launched less than a second ago become ready first. Past that
second, requests that it took before it counted as ready can be cut.

*lastcall.ini*(5) says under HANDOFF what each mode promises.

# UPGRADES

An upgrade starts the new instance beside the old one, waits until it is ready,
moves traffic over, and takes the old one through the five steps. With
*ready = started*, ready means that it has run for a second. If the new one fails
or is too slow it is removed, and the old one never notices.

With *overlap = no* the old instance stops first, and clients queue if there is a
listener. If the new one then fails, the previous settings are started again.

The relay of *handoff = http* answers a malformed request with 400, a head that
takes over 60 s with 408, a head over 64 KiB with 431, and with 502 when the
service is down. It sends a request a second time only if the service cannot have
seen it. It closes a client after 15 idle minutes. A relay that dies is replaced,
but its open connections are lost.

# RECOVERY

A crash of the supervisor is an ordinary way for it to stop. Services keep running
and serving. The next *lastcall run* on the same socket takes them over with their
pids, restart counts and generations, and *lastcall reexec* does the same on
purpose. *lastcall shutdown* stops what a dead supervisor left.

- What was wanted still is: a terminated service stays stopped, and a finished
  oneshot does not run again.
- A stop keeps its first deadline, and its hook does not run twice.
- An interrupted upgrade ends with one generation of each instance.
- An interrupted shutdown is finished, and then everything starts afresh.
- A config that was edited meanwhile is applied as a reload.
- After a clean shutdown, a reboot or a restart of the container, the start is
  fresh.

## Saved state

State is in the folder _SOCKET_.state, which only its owner may enter. It has a
format version, now 1. It holds no *command* and no *env* line. A pid in it counts
only together with its start time, the boot and the pid namespace. If the state is
damaged, is another user's, or belongs to another config whose services still
run, lastcall says so, signals nothing and exits.

## The keeper

A second process, _lastcall-keeper_, shares the supervisor's descriptors and
sleeps. When the supervisor dies it holds the listeners, output pipes and readiness
channels for the next one. It ends with the last service, and leaves unread output
in the state folder. If clients are queued for a restart, it waits up to 30 s
more. PID 1 and the wrapper have no keeper.

If the keeper is killed too, running services' output is regained through /proc.
Listeners cannot be, so those services are stopped gracefully and started again.
None runs twice.

## Limits

- While no supervisor runs, nothing is restarted, no deadline is enforced, and a
  service that fills its output pipe (64 KiB or more) waits.
- A service that was taken over is not the new supervisor's child. Its exit status
  is unknown if it ends while no supervisor runs, and before Linux 6.15 it often is
  afterwards too. A oneshot that ends so has failed, and is not run again unasked.
- Metrics, the wording of past failures and the console's history for *logs* start
  anew.

# LOGS

Output leaves its pipe only once it has been written, so a crash of the supervisor
loses no line, though the last batch may come twice. On a terminal or a socket, part
of a line may be left before it.

Lines are whole and in order. One longer than 64 KiB is split, and a last line gets
its newline. Times are in UTC. A JSON line has *time*, *service*, *instance*,
*stream* and *message*, where bytes that are not UTF-8 become U+FFFD.

A file is rotated between lines, to _FILE_.1, _FILE_.2 and so on. It is made with
mode 0640, again if it is deleted, and reopened on SIGUSR1. While it cannot be
written, its output goes to the console, with one message. So it does if the path
leads through a link that another user controls, even a deploy user's *current*:
name the link's target instead.

A slow console or file slows only the services that write to it, and never
commands or deadlines. At exit, a console that takes nothing for 5 s is given up
on. A service that keeps ending is reported four times, and then whenever the count
has doubled; *events* shows every one.

# SYSTEMD

Under systemd, lastcall sends READY once its services are ready, and STATUS,
RELOADING, STOPPING, WATCHDOG and, while it stops, EXTEND_TIMEOUT_USEC. It uses a
passed socket for a *listen* that matches, and the wrapper hands such sockets on.
With the installed unit, _lastcall.service_, a crash of the supervisor leaves the
services running, and *systemctl stop* shuts them all down.

A service with *ready = notify* or a *watchdog* may send READY, STATUS, STOPPING,
MAINPID, WATCHDOG, BARRIER and EXTEND_TIMEOUT_USEC, as to systemd. The last extends
a start, never a stop. A service can speak only for itself, and name only its own
processes.

# BEHIND A LOAD BALANCER

Set *http*, have the balancer probe /ready, and make *drain_delay* longer than it
takes to notice. Keep *shutdown_timeout* below the timeout of whatever stops the
supervisor; *lastcall check* prints the longest shutdown.

The source's _conf/cluster_ has such a config, with files for HAProxy, Docker and
Kubernetes. The tests run the config and the HAProxy file. Of the Dockerfile and the
Deployment they check only that times and ports agree. They verify the systemd
unit, but do not run it under systemd.

# REQUIREMENTS

Linux 5.10 or later, with /proc mounted. It needs no privileges except to change
users, and no writable root file system.

The supervisor waits for three things that are out of its hands: the lookup of a
*user* or *group*, that of a host name in *listen* or *http* when the config is
read, and files on a file system that hangs.

# SPEED

*tests/bench/run*, in the source, races lastcall against whichever peers are on
PATH, and against a bare loop that only spawns and reaps. They take turns, on the
same tiny static service, with their files on tmpfs. Each peer has its fastest
settings. lastcall has its defaults, so it alone captures output and saves state.
Commands are timed as whole processes. Memory is the PSS of all of a supervisor's
own processes.

These are medians of 5 rounds on a virtual machine with 2 AMD EPYC cores, Debian 12
and Linux 7.3. The peers are dinit 0.23, nitro 0.8 (which takes at most 500
services), runit 2.1, s6 2.11 and supervisord 4.2. Times are in ms.

```
                 lastcall bare dinit nitro runit     s6 supervisord
start 100            18.3 18.4  31.1  31.8  54.8   71.6        1541
start 1000            168  185   335     -   564    720        5071
stop 100             5.75 4.00  4.63  5.02  16.5   29.6         826
stop 1000            48.3 35.8  41.0     -   155    307        1867
status of 100        0.71    -  1.27  0.71  1.41      -         126
status of 1000       0.87    -  2.22     -  11.3      -         470
restart 1 of 100     1.61    -  2.66  1.69  1.54   1004         106
crash, 1 of 1000     0.99 0.91  1.22     -  0.98   1003        1015
KiB with 100         1317  365  2482   419 10821  14242       30090
KiB with 1000        2916  361  4220     - 93504 125699       35305
```

A crash is timed from SIGKILL until the service runs again. s6 waits a second before
it restarts a service that does not report readiness. lastcall stops more slowly
than dinit and nitro, as it also closes each service's pipe and logs each stop. It
takes three times nitro's memory: most of that is its code and its keeper, and each
service adds 1.8 KiB.

- Wrapping /bin/true takes 1.23 ms, against 1.16 ms with tini 0.19 and 0.51 ms alone.
- A timestamped, rotated log of 100-byte lines goes at 1280 MB/s. s6-log does 172,
  and supervisord, with no timestamps, 1221. In JSON it is 831 MB/s.
- The HTTP relay passes 88,500 keep-alive requests a second from wrk to nginx, on 64
  connections. HAProxy 2.6 with one thread passes 84,500, and with neither it is
  184,600. Most of the relay's time is the kernel's TCP.
- A service that ignores SIGTERM is gone 0.5 to 0.9 ms after its deadline.
- An idle supervisor does not wake up once in two minutes.
- The slowest *status* took 6 ms during a start of 5000 services, and 10 ms while
  1000 flooded a log.

By the number of services, in ms:

```
                             1   100   1000   5000
check                      1.1   1.1    4.4     17
import                     0.8   1.4    8.8     39
start                      1.9    17    172    902
start a dependency chain   1.4    21    207   1111
shut that chain down       1.6   9.5    107    618
status --json              0.7   0.8    1.4    3.6
/metrics                   0.4   0.5    2.7     13
reload, with no change     0.7   1.0    3.0     13
upgrade --all              1.8    27    260   1334
take over after a crash    1.6   3.3     22    104
reexec                     2.7   5.7     29    141
```

# SEE ALSO

*lastcall*(1), *lastcall*(3), *lastcall.ini*(5)
