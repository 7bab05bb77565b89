lastcall-import(1)

# NAME

lastcall-import - turn a supervisord config, a systemd unit, a crontab or a Procfile into a lastcall config

# SYNOPSIS

*lastcall import* _FILE_ [*--from* _FORMAT_] > lastcall.ini

*lastcall run -c* Procfile

# DESCRIPTION

Prints a config that behaves as _FILE_ does, with the original's defaults
written out where lastcall's differ. The format is told from the content,
or is supervisord, systemd, procfile, crontab or system-crontab.

A setting that has no equivalent, or now works differently, becomes a *\# NOTE*
comment in its place and a line on stderr that starts with its file and line.
Those that say *lost sandbox setting* or *lost privilege setting* change what
the service may do: read them before you run it. What differs for every service
of a format is listed in a comment at the top of the config.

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
:  ${X}, or ${X[@]} where it is split into words; it must still be set, for *check* too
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
|  stopsignal, stopwaitsecs, stopasgroup
:  stop_signal, grace, stop_group
|  stdout_logfile and its kin
:  log, log_stderr, log_max_size, log_keep, log_format = plain, log_mode
|  [fcgi-program]
:  listen, moved to stdin by sh
|  Its defaults
:  stdin = open, ignore_signals = PIPE XFSZ

Event listeners, group names, syslog and capture mode have no equivalent. In
*priority*, *startretries*, *redirect_stderr* and [include], a variable is
replaced by its value at the import.

# SYSTEMD

The service is named after the file. NAME.service.d/\*.conf, NAME.socket and
NAME.timer beside it are read too. In a template, %i becomes $INSTANCE. Other specifiers
are those of the system's manager.

[[ *systemd*
:[ *lastcall*
|  Type, PIDFile
:  type, ready = notify, pid_file
|  ExecStartPre, ExecStart
:  command, as one script if there are several; $X becomes ${X[@]:-}
|  ExecStart=-, SuccessExitStatus
:  success_codes, with the four signals that systemd counts as clean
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
:  env, env_file = systemd:PATH
|  KillSignal, KillMode, TimeoutStopSec
:  stop_signal, stop_group, grace, 90s by default
|  TimeoutStartSec, WatchdogSec
:  ready_timeout, or timeout for a oneshot; watchdog
|  IgnoreSIGPIPE, NoNewPrivileges, AmbientCapabilities
:  ignore_signals, PIPE by default; no_new_privileges, capabilities
|  MemoryMax, CPUQuota, TasksMax
:  memory_max, cpu_max, tasks_max
|  LimitNOFILE and its kin
:  limit
|  StandardOutput, StandardError
:  log, log_stderr; the journal becomes the console
|  RuntimeDirectory and its kin
:  a oneshot that makes the folder
|  ListenStream, SocketMode, SocketGroup
:  listen, listen_mode, listen_group, and a oneshot that makes the folder
|  OnCalendar, OnUnitActiveSec
:  schedule; not with a year or a ~, nor an event that cannot be merged with the first

Sandboxing, conditions, other units, ExecReload and ExecStopPost have no
equivalent. DynamicUser with no User runs as nobody.

# CRONTAB

Each entry becomes a job, named after its program, that starts in its user's
home with the variables set above it. *@reboot* becomes a oneshot, and CRON_TZ
*timezone*. The text after a % is the command's input, and \\% is a percent sign.

Lines name a user in _/etc/crontab_, in _cron.d_ and with *--from system-crontab*.
Elsewhere they are taken to, with a note, if that word is a user's name here.

Unlike cron, lastcall passes on its own environment, $PATH included, logs the
output and mails none, and skips a run while the last one is still going.

# PROCFILE

Each line is a service that reads _.env_ if there is one, and has its input open.
It goes through *sh* only if it needs a shell, and a stop signals all of its
processes. *release* is a oneshot that the others need.

*import* writes a config to deploy with: services restart, and *web*, or else the
first process, gets the $PORT that is set, or 5000. The others get 5100, 5200 and
so on.

*run*, *check* and *reload* take a file with Procfile in its name as it is, and
follow foreman. When one process ends, all stop, and *run* exits with its status.
Each has a terminal, $PS, and a $PORT that is 100 higher for each line, starting
at that of _.env_, of the environment, or 5000.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5)
