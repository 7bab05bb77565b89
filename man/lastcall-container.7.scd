lastcall-container(7)

# NAME

lastcall-container - lastcall as the init of a container or a machine

# IN A CONTAINER

*conf/static/build*, in the source, leaves _build/static/lastcall_. Copy that one
file into any image, and give it a config:

```
COPY lastcall /usr/local/bin/
COPY lastcall.ini /etc/lastcall/
HEALTHCHECK CMD ["lastcall", "status", "web"]
ENTRYPOINT ["lastcall", "run"]
```

For a single command, in place of tini, it needs no config:

```
ENTRYPOINT ["lastcall", "run", "--"]
```

As PID 1 it reaps orphans, and *docker stop* takes every service through its
graceful stop. Commands need no options: *docker exec app lastcall upgrade web*.
It needs no capability, except to change users, and no writable root file system.

Docker kills a container after 10 s, and Kubernetes after 30 s. Set
*shutdown_timeout* below that; *lastcall check* prints the longest shutdown. Set
*essential = yes* on a service whose end is to end the container, with its exit
code. If the supervisor itself dies, the kernel ends the container.

*memory_max*, *cpu_max* and *tasks_max* need a writable cgroup v2, which an ordinary
container lacks. A service that sets them fails to start there, so limit the
container instead.

## Behind a load balancer

Set *http*, have the balancer probe /ready, and make *drain_delay* longer than it
takes to notice. List the balancer in *trusted_proxies*.

The example _cluster_, in _/usr/share/doc/lastcall/examples_ and the source's _conf_,
has such a config, with files for HAProxy, Docker and Kubernetes. Its Deployment meets
the restricted Pod Security Standard. The tests run the config and the HAProxy file. Of
the Dockerfile and the Deployment they check only that times and ports agree.

## The static file

It holds the supervisor, the client and the relay, and loads no library. It reads
users and groups from _/etc/passwd_ and _/etc/group_ alone, and host names from
_/etc/hosts_ and DNS. For a user that only NSS knows, such as one in LDAP, give the
number.

# AS A MACHINE'S INIT

In a microVM or an appliance, write _/etc/lastcall/lastcall.ini_, and add to the
kernel's command line:

```
rw init=/usr/bin/lastcall
```

Other arguments go after two dashes: *-- run -c /etc/app.ini*.

lastcall mounts _/proc_, _/sys_, _/dev_, _/run_, _/dev/pts_, _/dev/shm_ and
_/sys/fs/cgroup_ where they are missing, and brings up loopback. Other disks, the
network and the host name are work for oneshot services.

[[ *To*
:[ *Use*
|  power off
:  *lastcall shutdown*, busybox's *poweroff* (SIGUSR2 to PID 1), or SIGPWR
|  reboot
:  *lastcall shutdown --reboot*, busybox's *reboot* (SIGTERM), or Ctrl-Alt-Del
|  halt
:  busybox's *halt* (SIGUSR1)

Each stops the services in order, gives any other process 5 s after SIGTERM, syncs,
and remounts the disks read-only. The end of an essential service powers off too.

PID 1 never exits. It runs the supervisor as its child, and starts it again after a
crash, when it takes the services over. A faulty config is reported on the console
and read again after a pause that grows to a minute, or at once on SIGHUP.

None of this happens in a container or any other pid namespace, however
privileged.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5), *lastcall*(7), *lastcall-systemd*(7)
