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
is a floor. For supervision, that includes a session and a pipe for each service,
SIGCONT after SIGTERM, and a mapped file of state.

The figures are medians of 5 to 7 rounds, on a virtual machine with 2 AMD EPYC cores,
Debian 12 and Linux 7.3. Times there vary by a fifth from run to run. The peers are
dinit 0.23, nitro 0.8 (which takes at most 500 services), runit 2.1, s6 2.11,
supervisord 4.2, tini 0.19, catatonit 0.1 and HAProxy 2.6.

# SUPERVISING

Times are in ms. The last three columns are from a separate round.

```
                 lastcall bare dinit nitro  runit     s6 supervisord
start 100              34   30    51    46     90    118        2490
start 1000            319  377   549     -    975    974       10374
stop 100              8.3  7.6   5.6   7.4     35     53         890
stop 1000              84   75    70     -    309    543        3821
status of 100         1.3    -   2.9   1.4    3.7      -         301
status of 1000        2.2    -   6.2     -     29      -        1528
restart 1 of 100      2.1    -   3.8   2.3    2.2   1005         294
crash, 1 of 1000      1.7  1.5   1.9     -    1.5   1003        1035
KiB with 100         1200  383  2595   368  10786  14208       29877
KiB with 1000        2484  787  4335     -  93473 125772       35092
```

A crash is timed from SIGKILL until the service runs again. s6 waits a second before
it restarts a service that does not report readiness. lastcall stops more slowly
than dinit and nitro, as it also logs each stop and removes its saved state. Most of
its memory is its code and the C library's; each service adds 1.4 KiB.

- Wrapping /bin/true takes 1.76 ms, against 1.49 with tini, 1.29 with bare and 0.66
  alone. The static file takes 1.52, against 1.26 with catatonit.
- A service that ignores SIGTERM is gone 0.6 to 0.8 ms after its deadline.
- An idle supervisor does not wake up once in two minutes.

# LOGS

A service writes 100-byte lines to a rotated file. supervisord adds no timestamps.

```
                                lastcall  bare  supervisord  s6-log
a write for each line, MB/s          118   123           94      70
  ms of CPU for 100 MB               213   156         1050    1410
4000-byte writes, 100 files, MB/s    744   871          583      89
  ms of CPU for 100 MB               134   115          167    1065
```

With a write for each line, the service itself is the limit. A quiet service's line
reaches the console in 0.2 ms, also beside a busy one.

# THE RELAY

wrk asks nginx, through the relay or through one HAProxy thread. Times are in
microseconds.

```
                               $PORT  namespace  bare  HAProxy  no relay
CPU for a keep-alive request    19.1       22.0  16.7     24.0
CPU for a new connection          92        107    91      104
CPU for a 1 MB body              232        224   225      746
median, one client                57         62     -       66        27
99th percentile                   92        103     -      107        48
KiB                              383        372     -     8431
KiB with 1000 idle clients      1943       1912     -     9555
```

With *http-reuse always*, HAProxy gives a new client an old connection to the server,
and then takes 61 for a new connection. The relay does not do that.

# BY THE NUMBER OF SERVICES

In ms, from one round. The part _growth_ times every command on seven shapes of config.

```
                             1   100   1000   5000
check                      1.5   2.7    8.6     41
import                     1.5   2.8     17     91
start                      3.7    29    226   1579
start a dependency chain   3.5    34    318   2006
shut that chain down       2.7    14    136    671
status --json              1.4   1.4    2.2     14
/metrics                   4.3   7.8     84    320
reload, with no change     1.2   2.2    9.1     49
upgrade --all --soak 0     2.3    34    339   2119
take over after a crash    2.6    10     78    343
reexec                     4.5    13     72    388
```

Most of the time of _/metrics_ goes to reading each instance's memory from /proc.

# SEE ALSO

*lastcall*(7)
