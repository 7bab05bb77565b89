lastcall-logs(7)

# NAME

lastcall-logs - services' output, the supervisor's own lines, and the history

# WHAT A SERVICE WRITES TO

A service's stdout and stderr are the write end of a pipe, which any user that it
becomes can open as _/dev/stdout_ and _/dev/stderr_. *log* and *log_stderr* say
where the output goes: to the console, which is lastcall's stdout, or to a file.
*lastcall.ini*(5) has the keys.

The main process also holds the pipe's read end, as descriptor 63 (and 62 for a
second pipe), so that it gets no SIGPIPE if the supervisor and its keeper both
die. There is none under PID 1, or under a wrapper without a socket.

With *tty = yes* they are a terminal instead, so that programs do not buffer and
keep their colours. It is as large as lastcall's own, or else 80 by 24, and is not
a controlling terminal. Logged lines have no CR: one that would overwrite text,
as in a progress bar, starts a new line. Only root and the service's *user* can
open the terminal by name.

With *log = inherit*, and in the wrapper, they are lastcall's own. If those are
root's pipes or a container's terminal, lastcall lets other users open them for
writing. A socket cannot be opened by name, and a file keeps its permissions; use
*log = console* for a program that needs _/dev/stdout_ there.

# LINES

[[ *log_format*
:< A line
|  prefix
:  web:0 | text
|  timestamp
:  2030-01-31T02:30:00.000Z text
|  plain
:  text
|  json
:  {"time":...,"service":"web","instance":0,"stream":"stdout","message":"text"}

Lines are in order, and times are in UTC. A line longer than 64 KiB is split, and
a last line gets its newline. In JSON, bytes that are not UTF-8 become U+FFFD. On
a terminal, ten colours go round in the order of the config, unless $NO_COLOR is
set.

A line that stays unfinished for half a second, such as a prompt, is shown on the
console and by *logs*, and goes on where it stopped. If another line comes in
between, it is shown again whole when it ends. Files, JSON and the journal get
only whole lines.

A slow console or file slows only the services that write to it, and never
commands or deadlines. At exit, a console that takes nothing for 5 s is given up
on.

# FILES

A file is rotated between lines, to _FILE_.1, _FILE_.2 and so on. It is made again
if it is deleted, and reopened on SIGUSR1. Missing folders are made.

A new file has mode 0640, less the umask. *log_mode* and *log_owner* are applied
whenever a file is opened, and stay with it through rotation. To let a service
read its own log:

```
user = app
log = /var/log/app/web.log
log_owner = app
```

While a file cannot be written, its output goes to the console, with one message.
So it does if the path leads through a link that another user controls, even a
deploy user's *current*: name the link's target instead.

# THE SUPERVISOR'S OWN LINES

They go to stderr. *log_format* in *[supervisor]* is *prefix* ("lastcall: text",
the default), *timestamp*, *plain* or *json*. A JSON line has *time*, *stream*
("supervisor"), *level* ("info", "warning" or "error") and *message*, and *service*
and *instance* if it concerns one.

A service that keeps ending is reported four times, then whenever the count has
doubled, and once more when it has stayed up for 10 s. *events* and *history* show
every time.

When its output is systemd's journal, lastcall gives its lines their priority, and
leaves out the name and the time that the journal adds. A service's line that
starts with *<0>* to *<7>* has that priority, in any format.

# THE LOGS COMMAND

```
lastcall logs web worker -n 20 -f
lastcall logs --since 02:30
```

*logs* shows the last 100 lines of each service, or all since a time. It reads
files, rotated ones too. Console output comes from memory, which holds at least the
last 12 KiB of each busy stream and 8 MiB in all, and starts anew with each
supervisor.

Several services are merged in order of time. Files in the formats *prefix* and
*plain* have no times: their lines come first, and *--since* goes by when each file
was last written. If services share a file whose lines do not name them, any of
them shows all its lines.

A follower never holds up a service: one that falls 32 MiB behind is dropped.

# HISTORY

*history* shows starts, exits, health verdicts and deploys, and who asked for what.
Each line starts with the date, which is left out here:

```
$ lastcall history web --since yesterday
02:30:01.415Z web      backoff  exited with status 1; trying again in 100ms
02:58:38.396Z web      omitted  165 repeats up to here, 55 of them failures
02:59:08.419Z web      ready    it has started (pid 736)
08:12:39.927Z web      request  restart web, by app as root (pid 754)
08:20:42.451Z lastcall note     took over 2 running instances across reexec
```

A *request* names the user at the other end of the socket, or the sender of the
signal, and whoever logged in if that was someone else. It is listed for each
service that it reaches. An entry labelled *lastcall* concerns all services. A
service that has left the config can still be named.

An entry that has come three times since the last request for its service is a
repeat from then on. A long run of repeats is folded into one *omitted* line.

*--json* folds nothing, and prints an object a line. A member that does not apply
is null or absent.

[[ Member
:< Value
|  time, reason
:  always there
|  kind
:  state, deploy, request, note or omitted
|  name, instance, generation, state, pid
:  as in *status --json*
|  role
:  old or new, while there are two instances
|  failure
:  crash, health, start, timeout, deadline or revert
|  output
:  the start of the last line of what failed
|  user, uid, login, client_pid
:  who made a request
|  count, failures
:  how many entries are omitted

The history is in the state folder, so it survives a crash and *reexec*, and ends
with a clean shutdown. At 2 MiB it is cut to half, oldest entries first. Each
service has an equal claim on that room, and its repeats have a claim of their own,
so a crash loop pushes out only itself.

# CRASHES

Output leaves its pipe only once it has been written, so a crash of the supervisor
loses no line, though the last batch may come twice. On a terminal or a socket, part
of a line may be left before it. While no supervisor runs, a service that fills its
pipe (64 KiB or more) waits.

A service's terminal lasts as long as the supervisor or the keeper does. With both
gone, what is unread in it is lost, and the next supervisor replaces the service.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5), *lastcall*(7)
