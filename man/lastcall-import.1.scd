lastcall-import(1)

# NAME

lastcall-import - turn a supervisord config, a systemd unit or a Procfile into a lastcall config

# SYNOPSIS

*lastcall import* _FILE_ [*--from* supervisord|systemd|procfile] > lastcall.ini

# DESCRIPTION

Prints a config that behaves as _FILE_ does, with the original's defaults
written out where lastcall's differ. The format is told from the content.

A setting that has no equivalent, or now works differently, becomes a *\# NOTE*
comment in its place and a line on stderr that starts with its file and line.
Those that say *lost sandbox setting* or *lost privilege setting* change what
the service may do: read them before you run it.

The exit status is 0, also with notes, and 2 for a file that cannot be read or
that the original would reject.

# SUPERVISORD

Included files are read once and merged. The RPC sections, and the keys about
supervisord's own process, are dropped without a note.

[[ *supervisord*
:[ *lastcall*
|  command, directory, user, umask
:  the same, with each word quoted to arrive unchanged
|  environment
:  env; from [supervisord], in [defaults]
|  %(ENV_X)s
:  ${X}, which must still be set, for *check* too
|  numprocs, %(process_num)d
:  instances, $LASTCALL_INSTANCE; one service for each process if that cannot say it
|  priority, also of a [group]
:  after
|  autorestart, exitcodes
:  restart, success_codes
|  startsecs over 1
:  ready = delay
|  startretries=N
:  restart_limit = N+1, restart_delay = 1s
|  stopsignal, stopwaitsecs
:  stop_signal, grace
|  stdout_logfile and its kin
:  log, log_stderr, log_max_size, log_keep, log_format = plain
|  [fcgi-program]
:  listen, moved to stdin by sh

Event listeners, group names, syslog and capture mode have no equivalent. These
differences apply to every program and get no note:

- A program with no *directory* starts in the new config's folder.
- *user* also sets HOME, USER and LOGNAME.
- Output that supervisord keeps in a temporary file goes to the console.
- A SUPERVISOR_ variable is set only if the command names it.
- A stop ends all that the program started, as with *killasgroup*.
- A program that exits at once is tried again only if *restart* says so.

supervisord splits a variable's value into words, and lastcall does not. A
command goes through *sh* if one of its unquoted variables is empty or holds a
blank at the import. For one that is not set then, it does so if the variable is
the whole command, or its name ends as ARGS, OPTS or COMMAND do. In
*priority*, *startretries*, *redirect_stderr* and [include], a
variable is replaced by its value at the import.

# SYSTEMD

The service is named after the file. NAME.service.d/\*.conf and NAME.socket
beside it are read too. In a template, %i becomes $INSTANCE. Other specifiers
are those of the system's manager.

[[ *systemd*
:[ *lastcall*
|  Type, PIDFile
:  type, ready = notify, pid_file
|  ExecStartPre, ExecStart
:  command, as one script if there are several or a $VARIABLE is to be split
|  ExecStartPre=+, ExecStartPost
:  a oneshot, which does not run again at a restart
|  ExecStop
:  on_shutdown
|  Restart, RestartSec, StartLimitBurst
:  restart, restart_delay, restart_limit
|  User, Group, UMask, Nice, OOMScoreAdjust
:  user, group, umask, nice, oom_score_adj
|  WorkingDirectory
:  directory, / by default
|  Environment, EnvironmentFile
:  env, env_file; as the file must win, env = X=${X:-value}
|  KillSignal, TimeoutStopSec
:  stop_signal, grace, 90s by default
|  TimeoutStartSec, WatchdogSec
:  ready_timeout, watchdog
|  LimitNOFILE and its kin
:  limit
|  StandardOutput, StandardError
:  log, log_stderr; the journal becomes the console
|  RuntimeDirectory and its kin
:  a oneshot that makes the folder
|  ListenStream
:  listen

Sandboxing, capabilities, cgroup limits, conditions, other units, ExecReload and
ExecStopPost have no equivalent. DynamicUser with no User runs as nobody.

These differences get no note: the service inherits lastcall's environment, it
restarts at once after a run of a second or more, its children get
SIGTERM only once the main process has exited, and ExecStop does not
run after it has exited by itself. An env file is read as dotenv, so a $ in it
needs single quotes.

# PROCFILE

Each line is a service that restarts, and reads _.env_ if there is one. It goes
through *sh* only if it needs a shell. *release* is a oneshot that the others
need. *web*, or else the first process, gets $PORT: the one that is set, or 5000.
Any other that names $PORT gets 5100, 5200 and so on, by its place in the file.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5)
