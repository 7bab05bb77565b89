lastcall-speed(7)

# NAME

lastcall-speed - how fast it is, and how that is measured

# METHOD

*tests/bench/run*, in the source, races lastcall against whichever peers are on
PATH. They take turns, on the same tiny static service, with their files on tmpfs.
Each peer has its fastest settings. lastcall has its defaults, so it alone captures
output and saves state. Commands are timed as whole processes. Memory is the PSS of
all of a supervisor's own processes.

_bare_ is a small program that does only the kernel's part of the same work, and so
is a floor. For supervision, that includes a pipe for each service.

The figures are medians of 5 rounds, on a virtual machine with 2 AMD EPYC cores,
Debian 12 and Linux 7.3. Times there vary by a fifth from run to run. The peers are
dinit 0.23, nitro 0.8 (which takes at most 500 services), runit 2.1, s6 2.11,
supervisord 4.2, tini 0.19, catatonit 0.1 and HAProxy 2.6.

# SUPERVISING

Times are in ms. The last three columns are from one round.

```
                 lastcall bare dinit nitro  runit     s6 supervisord
start 100              33   25    52    51     90    118        2490
start 1000            240  287   451     -    975    974       10374
stop 100              8.1  6.6   6.2   6.1     35     53         890
stop 1000              84   65    61     -    309    543        3821
status of 100         1.3    -   2.2   1.3    3.7      -         301
status of 1000        1.8    -   5.7     -     29      -        1528
restart 1 of 100      2.1    -   3.3   1.9    2.2   1005         294
crash, 1 of 1000      1.3  1.3   1.7     -    1.5   1003        1035
KiB with 100         1437  307  2591   351  10786  14208       29877
KiB with 1000        3045  322  4336     -  93473 125772       35092
```

A crash is timed from SIGKILL until the service runs again. s6 waits a second before
it restarts a service that does not report readiness. lastcall stops more slowly
than dinit and nitro, as it also logs each stop and removes its saved state. Most of
its memory is its code and the C library's; each service adds 1.8 KiB.

- Wrapping /bin/true takes 1.66 ms, against 1.46 with tini and 0.63 alone. The static
  file takes 1.43, against 1.20 with catatonit.
- A service that ignores SIGTERM is gone 0.6 to 0.8 ms after its deadline.
- An idle supervisor does not wake up once in two minutes.

# LOGS

A service writes 100-byte lines to a rotated file. supervisord adds no timestamps.

```
                                lastcall  bare  supervisord  s6-log
a write for each line, MB/s          132   131          130     112
  ms of CPU for 100 MB               171   124          757     880
4000-byte writes, 100 files, MB/s    664   747          529      99
  ms of CPU for 100 MB               147   133          187     988
```

With a write for each line, the service itself is the limit. A quiet service's line
reaches the console in 0.2 ms, also beside a busy one.

# THE RELAY

wrk asks nginx, through the relay or through one HAProxy thread. Times are in
microseconds.

```
                               $PORT  namespace  bare  HAProxy  no relay
CPU for a keep-alive request    17.3       18.1  15.6     22.6
CPU for a new connection          84         99    78       92
CPU for a 1 MB body              203        183   185      652
median, one client                53         53     -       61        25
99th percentile                   87         89     -      111        45
KiB                              355        376     -     8444
KiB with 1000 idle clients      1915       1916     -     9570
```

With *http-reuse always*, HAProxy gives a new client an old connection to the server,
and then takes 49 for a new connection. The relay does not do that.

# BY THE NUMBER OF SERVICES

In ms, from one round. The part _growth_ times every command on seven shapes of config.

```
                             1   100   1000   5000
check                      1.4   1.8     13     39
import                     0.9   2.6     18     86
start                      2.7    30    281   1829
start a dependency chain   2.6    38    385   1742
shut that chain down       2.5    17    164   1054
status --json              1.0   1.1    2.9     12
/metrics                   2.9   7.1     84    356
reload, with no change     1.2   2.0    9.3     46
upgrade --all --soak 0     2.4    38    390   2214
take over after a crash    3.3   9.7     67    341
reexec                     4.6    12     78    556
```

Most of the time of _/metrics_ goes to reading each instance's memory from /proc.

# SEE ALSO

*lastcall*(7)
