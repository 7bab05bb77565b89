lastcall-processes(7)

# NAME

lastcall-processes - what a service starts with, and how its processes are found

# AT THE START

A command runs without a shell, in a session of its own. So do its hook, its exec
probes and its *on_failure*, with the same user, folder, variables and limits. A
wrapped command differs: see THE WRAPPER in *lastcall*(1).

*User*
	*user*, *group* and the user's other groups are looked up at each start.
	*capabilities* become its ambient set, so they last through a script's
	*exec*. lastcall must have them itself.

*Variables*
	In rising order: the supervisor's; *HOME*, *USER* and *LOGNAME* for a *user*,
	*PWD* for the *directory*, and *TERM* for a *tty* if there is none; *env_file*;
	*env*; and those that lastcall gives, which *lastcall.ini*(5) lists.

*Signals*
	None is blocked, and none is ignored but *ignore_signals*.

*Limits*
	Those that the supervisor was started with, and then *limit*.

*Descriptors*
	Only the following.

[[ 0
:[ /dev/null; with *stdin = open*, a pipe that never ends
|  1, 2
:  the write end of a pipe; with *tty = yes*, a terminal
|  3 and up
:  its sockets, and the descriptor of *ready = fd*
|  63, 62
:  read ends of its output, so that it gets no SIGPIPE if lastcall is killed

A text file with no _#!_ line is run by _/bin/sh_. Where a program exists and
cannot be run, the error names the cause: a missing interpreter, CRLF line ends, a
loader for another C library, or another CPU. A probe that cannot be launched
counts neither for the service nor against it.

# THE MAIN PROCESS

The main process gets *stop_signal*, and its exit is the service's. What it leaves
behind then gets SIGTERM, once, and the rest of the grace. With *stop_group = yes*
every process gets *stop_signal* at once.

The main process is the command, or the one that it names with MAINPID. With
*type = forking* it is the one in *pid_file*, or else the oldest that is left.

If the main process exits and *pid_file* names another of the service's processes,
that is its successor, as when nginx upgrades its own binary. After a clean exit,
the successor has a second to write the file.

To signal a process of another user, lastcall needs CAP_KILL. It reports a signal
that is denied.

# THE WHOLE TREE

lastcall needs no cgroups and no privileges to find a service's processes. It is
their subreaper, and each instance has a marker: a value of the resource limit
RLIMIT_LOCKS, which the kernel ignores. That survives *setsid*(2), double forks, a
change of user and a cleared environment.

*su* and *runuser* reset limits. A process with no marker belongs to an instance if
any of these holds:

- It descends from one of the instance's processes.
- Its stdout or stderr is the instance's pipe.
- It is an orphan of lastcall, and has the instance's timer slack, its
  *$LASTCALL_MARK* or its session. Each instance's slack is a few nanoseconds above
  the supervisor's. It is used only if lastcall has CAP_SYS_NICE, which Docker
  withholds by default.

After a takeover, orphans go to init, so lastcall looks through all processes,
once for a whole series of stops.

## Limits

- An orphan that has lost all of these is stopped only when the supervisor exits.
  That takes a daemon that is started through *su -* and closes its output, where
  lastcall lacks CAP_SYS_NICE.
- After a takeover, a daemon that was started through *su* and has closed its output
  is found only if *pid_file* names it or its ancestor.
- Work that a service hands to another daemon, such as Docker, is out of reach.
- Children that lastcall was started with, such as a shell's *tee*, are left alone,
  unless it is PID 1.

# EMULATORS

qemu-user and gVisor have no subreapers, so there every stop looks through all
processes. gVisor has no marker either, and *$LASTCALL_MARK* takes its part.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5), *lastcall*(7)
