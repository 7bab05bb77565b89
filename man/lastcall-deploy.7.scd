lastcall-deploy(7)

# NAME

lastcall-deploy - deploy a release, and never keep a bad one

# A DEPLOY FROM START TO FINISH

Keep each release in a folder of its own, and run the services from a link:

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

To deploy, move the link and name the services:

```
$ cp -R app releases/v2
$ ln -sfn releases/v2 current
$ lastcall upgrade migrate web worker
```

Exit 0 means that all of them run v2. Exit 1 means that the old release serves,
and the message says what failed, shows its last output, and says what is
running. The example in _conf/deploy_ has this config, an app and a script.

Without a link, *upgrade* starts whatever the folder now holds. It still refuses
a bad release, but a later crash has no old files to come back on.

# WHAT AN UPGRADE DOES

. Named oneshots run, once, in dependency order. If one fails, no server is
  touched.
. Each service starts one new instance beside an old one. Services go in
  dependency order, and independent ones side by side.
. Once it is ready, the new instance takes the old one's traffic for the *soak*,
  5 s by default. The old process stands by, with no new connections and no signal.
. The old instance takes the five steps of a stop. The service's other instances
  follow one at a time, each as soon as its successor is ready.

If an instance of any named service fails before the end, all that was replaced
goes back to the old release. *Oneshots are not undone*, so the old release must
be able to run on a migrated database. A *reload* upgrades in the same way.

A new instance fails if it exits, is not ready in time, or fails a *health*
check. A hang is noticed only with *health* or *watchdog*. Behind a relay it also
fails if it answers 5xx clearly more often than the old one; *soak_errors = no*
turns that off.

With *overlap = no* the old instance stops first, and clients queue if there is a
listener. If the new one then fails, the old release is started again.

## The test for 5xx

It is a sequential likelihood-ratio test, made every 50 ms. A new release fails
once it has at least three errors, twice the old one's odds of an error, and a
ratio of 1000. An old release with no requests is taken to fail at most half.

```
Old release                New release   Fails after
1000 requests, no error    all 500       3 requests
10 requests, no error      all 500       6
no requests                all 500       13
2000 requests, 1% errors   10% errors    122 on average
```

Two equal releases are reverted less than once in 1000 upgrades, however often the
test looks. The source's _tests/unit/core/error_rate.c_ simulates that at error
rates from 0 to 50%.

# TRYING A RELEASE ON SOME OF THE TRAFFIC

```
$ lastcall upgrade web --canary 10%
$ lastcall status web
$ lastcall promote web        # or: lastcall rollback web
```

The canary is one more instance, and gets that share of new connections. It stays
until *promote* or *rollback*, and is removed by itself if it fails as in a soak.
*status* and */metrics* show requests and 5xx for each release.

# GOING BACK

```
$ lastcall rollback web worker
```

This upgrades to the previous good release, also after a crash of the supervisor.
It needs that release's folder, so keep the last two. It moves no link: until you
do, *start*, *restart*, *upgrade*, *reload* and a fresh *run* take what the link
leads to.

# RELEASES

A release is what an instance was launched from: its settings, the folders that
its links led to, and the text of its env files. *status* names it by the folder.

- A crashed, unhealthy or recycled instance comes back on the same release. If the
  release's folder is gone, the link is followed anew, with a message.
- Env files are read again at each start, except one that holds what an upgrade
  rejected.
- Links count in *directory*, *env_file*, the service's own variables, the PATH
  that finds its program, and the words of its commands; the first 256 are kept.
  A relative path needs a slash: write *--chdir ./current*.
- Only links to folders count. A virtualenv's _python_ and busybox's commands are
  links to files, and are left alone.
- A server gets the release's own folder in place of the link that names it, in
  $PWD, its arguments and its variables. So a worker that it forks later cannot load
  another release. Other links are replaced only once they have moved. So are all those
  of a oneshot, and of a wrapped command without *--listen*.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5), *lastcall*(7)
