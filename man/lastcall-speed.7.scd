lastcall-speed(7)

# NAME

lastcall-speed - how fast it is, and how that is measured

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
