lastcall-jobs(7)

# NAME

lastcall-jobs - schedules, alarms, recycling and one-off commands

# SYNOPSIS

```
[defaults]
on_failure = ./alert

[service backup]
command = ./manage.py backup
schedule = 30 2 * * mon-fri
timezone = Europe/Paris
timeout = 1h

[service web]
command = gunicorn --bind 127.0.0.1:$PORT app:app
listen = :8080
recycle_memory = 1G
```

*lastcall exec web \-\- ./manage.py shell*

# SCHEDULES

*schedule* makes a service a job: a oneshot that runs at those times, and not at
start-up. *timezone* names the zone, and is the machine's by default.

[[ *schedule*
:[ *Runs*
|  30 2 \* \* mon-fri
:  at these minutes, hours, days of the month, months and days of the week
|  @hourly, @daily, @weekly
:  at the start of each; a week starts on Sunday
|  @monthly, @yearly
:  the same; also @midnight and @annually
|  every 5m
:  at this interval, counted from when the schedule was turned on

A field is \*, a value or a range such as 9-17, each with an optional /_STEP_, or
a list of those with commas. Months and weekdays may be named, and Sunday is 0
or 7. If neither day field starts with \*, a day that matches either one counts;
otherwise it must match both.

An impossible date, a range that goes backwards and a step longer than its field
are faults. cron takes them in silence: there, \*/90 minutes means 60.

*lastcall check* prints the next three runs. *status* shows the last result and
the next run, and _/metrics_ the time of the last success. Between runs the
supervisor does not wake up.

[[ *Event*
:[ *Effect*
|  The last run is still going
:  This one is skipped, with a message.
|  *start*
:  It runs now, and the schedule is on.
|  *terminate*
:  The run stops, and the schedule is off until *start*.
|  *autostart = no*
:  The schedule is off until *start*.
|  A deploy
:  It does not run. Its next run uses the new release.
|  A takeover or *reexec*
:  No run is repeated. If any fell due meanwhile, it runs once.
|  A shutdown
:  Runs that fall before the next start are not made up for.

*timeout* stops any oneshot that has run that long, by the usual five steps, and
counts that as a failure.

## Clock changes

A fixed time is one whose minute and hour do not start with \*. If a change to or
from summer time skips it, it runs once, as the clocks change. If it is repeated,
it runs the first time. Other schedules run whenever the clocks show a time that
matches, and *every* counts real time.

After a suspend, or when the clock is set forward, a job that has missed any runs
makes one. If that would be over a year late, it is dropped. When the clock is set
back by up to three hours, a fixed time does not run again; for other fields the
limit is one minute.

## Differences from croniter

The tests compare 10,000 seeded expressions with croniter 1.3.5. lastcall differs
on purpose in these, where it follows cron:

- The first character of the day fields decides whether either or both must
  match. For croniter, \*/2 is a restriction and 1-31 is none.
- Clock changes are handled as above.
- There is no sixth field, L or #.

# ALARMS

*on_failure* runs a command when the service fails, as its user, in its folder
and with its environment, but without its limits. Its output goes to the
supervisor's stderr. It also gets these:

[[ *Variable*
:[ *Value*
|  LASTCALL_SERVICE, LASTCALL_INSTANCE
:  What failed
|  LASTCALL_REASON
:  crash, health, start, timeout, deadline or revert
|  LASTCALL_MESSAGE
:  The reason in words, as in the log
|  LASTCALL_EXIT_STATUS
:  The exit code, or 128 plus the signal; empty if it has not exited
|  LASTCALL_OUTPUT
:  Its last lines of output, up to 4 KiB
|  LASTCALL_FAILURES
:  How many failures this alarm stands for

The message and the output may hold anything. In the command, each stays within
one word. In a word that follows *-c*, as in *sh -c*, lastcall leaves them for
that shell to expand, so that they are never read as commands. Do not pass them
to a program such as *ssh*, which gives its arguments to a shell.

Nothing waits for an alarm, except that the supervisor's exit waits up to 5
seconds. An alarm is killed after 30 seconds, and at most 16 run at once.

For each service and reason, the first three failures raise an alarm at once.
Later ones are held for a minute, then two, and so on up to an hour, and then
raise one alarm together; an exit of the supervisor ends the wait. Ten minutes
without a failure reset this.

A takeover or *reexec* forgets the held failures, and the time limit of an alarm
that is running.

An alarm still runs if what it shares with the service is the cause. Without the
folder it starts in /, without an env file it lacks those variables, and without
the user it runs as nobody.

# RECYCLING

*recycle_memory* and *recycle_age* replace an instance as *upgrade* does, but on
the same release and with no soak. One instance of a service is replaced at a
time. If the new one fails, the old one stays, and the next attempt comes after 5
seconds, doubling up to 10 minutes.

Memory is that of all the instance's processes, orphans included: anonymous,
shared and swapped pages, each counted once. Pages of files, which the kernel can
drop, are left out. *status --usage* and _/metrics_ show the same figure, and
the CPU time. It is measured once a second, and only for services that set
*recycle_memory*.

Shared pages are estimated for the part of a tree beyond 4 GiB. They count once
for each process that the supervisor may not trace, such as another user's in a
container without CAP_SYS_PTRACE.

A limit that a fresh instance exceeds is reported, and that instance is replaced
only at twice its size then, plus 512 MiB during its first minute. An instance
counts as exceeding the limit when fresh if:

- it is over the limit as it becomes ready;
- it is over the limit from its first seconds, and stops growing; or
- it and the one before it passed the limit in their first minute, and it stops
  growing.

To tell a slow warm-up from a leak, every fourth instance in a row that passes
the limit in its first minute may grow to twice the limit. A warm-up beyond that
is taken for a leak, unless a *ready* check waits for its end.

# EXEC

*lastcall exec* _NAME_ *--* _COMMAND_ runs a command with the service's user,
folder, environment and limits, on its current release. The client becomes the
command, so the terminal, signals and exit status are those of any other. The
status is 127 if the command is not found, and 126 if it cannot be run.

The service need not be running. The command is not supervised or logged, and
is outside the service's cgroup. On a terminal it gets the caller's $TERM. As
with *runuser*(1), the service's user has that terminal while the command runs.

Only root and the supervisor's user may use *exec*; members of *socket_group*
are refused. If the supervisor is another user's, root's command runs as that
user.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5), *lastcall-import*(1), *crontab*(5)
