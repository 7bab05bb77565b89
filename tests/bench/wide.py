"""lastcall alone, small to large. Ten times the size should cost at most twelve times as much."""
import contextlib
import os
import resource
import select
import socket
import statistics
import time

from measure import BEACON, LASTCALL, Scratch, free_port, pss_kib, since, wait_for
from race import lastcall_logging, log_rate, log_source

SIZES = (1, 100, 500, 1000, 5000)
FLOODERS = 1000
GRACE_MS = 300


class Site:
    def __init__(self, scratch, text):
        self.scratch = scratch
        self.config = scratch.write("lastcall.ini", text)
        self.client = [LASTCALL, "-s", scratch.dir / "socket"]
        self.process = None

    def run(self):
        self.process = self.scratch.spawn(*self.client, "run", "-c", self.config)

    def time(self, *words):
        return self.scratch.time(*self.client, *words)

    def status_times(self, going_on):
        """Of `status` for one service, from the first answer on."""
        times = []
        while going_on():
            with contextlib.suppress(RuntimeError):
                times.append(self.time("status", "s0"))
            time.sleep(0.01)
        return times


def services(count, command=BEACON, chained=False):
    return "".join(f"[service s{index}]\ncommand = {command}\n"
                   + (f"needs = s{index - 1}\n" if chained and index else "")
                   for index in range(count))


def until_answer(site):
    def answers():
        with socket.socket(socket.AF_UNIX) as control, contextlib.suppress(OSError):
            control.connect(str(site.scratch.dir / "socket"))
            control.sendall(b"status s0\n")
            return control.recv(1)

    wait_for(answers, pause=0.0005)


def fetch_metrics(port, room=bytearray(1 << 20)):
    """Reads into one buffer, or most of the time would be this program's."""
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        while client.recv_into(room):
            pass


def commands(add, scratch, count):
    port = free_port()
    text = f"[supervisor]\nhttp = 127.0.0.1:{port}\n" + services(count)
    site = Site(scratch, text)
    add("check", scratch.time(LASTCALL, "check", "-c", site.config))
    add("import", scratch.time(LASTCALL, "import", scratch.write("supervisord.conf", "".join(
        f"[program:s{index}]\ncommand = {BEACON}\n" for index in range(count)))))
    began = time.monotonic()
    site.run()
    add("start", since(began, scratch.beacons(count)[-1][1]))
    site.time("wait", "--all", "--for", "ready")
    add("memory, KiB", pss_kib(site.process.pid))
    for words in ("status", "status --json", "logs", "reload", "signal CONT --all", "restart s0",
                  "terminate s0", "start s0", "kill s0", "start --all"):
        add(words, site.time(*words.split()))
    began = time.monotonic()
    fetch_metrics(port)
    add("/metrics", since(began))
    add("restart --all", site.time("restart", "--all"))
    site.config.write_text(text.replace(BEACON, f"{BEACON} new\nready = delay 1ms"))
    add("reload, all changed", site.time("reload", "--soak=0"))
    add("upgrade --all", site.time("upgrade", "--all", "--soak=0"))
    add("reexec", site.time("reexec"))
    site.process.kill()
    site.process.wait()
    began = time.monotonic()
    site.run()
    until_answer(site)
    add("take over", since(began))
    add("shutdown, after a takeover", site.time("shutdown"))


def chain(add, scratch, count):
    site = Site(scratch, services(count, chained=True))
    add("check, a chain", scratch.time(LASTCALL, "check", "-c", site.config))
    began = time.monotonic()
    site.run()
    add("start, a chain", since(began, scratch.beacons(count)[-1][1]))
    add("shutdown, a chain", site.time("shutdown"))


def sizes(results, rounds, peers):
    for _ in range(rounds):
        for count in SIZES:
            for part in (commands, chain):
                with Scratch() as scratch:
                    part(lambda work, value: results.add(work, count, value), scratch, count)


def add_latency(results, during, times):
    times.sort()
    for name, share in (("median", 0.5), ("99th percentile", 0.99), ("worst", 1)):
        results.add(f"status during {during}, ms", name, times[int((len(times) - 1) * share)])


def pressure(results, rounds, peers):
    for _ in range(rounds):
        with Scratch() as scratch:
            site = Site(scratch, services(SIZES[-1]))
            site.run()
            add_latency(results, f"a start of {SIZES[-1]}",
                        site.status_times(lambda: scratch.count() < SIZES[-1]))
        with Scratch() as scratch:
            site = Site(scratch, "[defaults]\nlog = all.log\nlog_keep = 2\n"
                        + services(FLOODERS, "yes " + "x" * 99))
            site.run()
            until_answer(site)
            site.time("wait", "--all", "--for", "ready")
            end = time.monotonic() + 3
            add_latency(results, f"a log flood from {FLOODERS}",
                        site.status_times(lambda: time.monotonic() < end))


def formats(results, rounds, peers):
    with Scratch() as shared:
        source = log_source(shared)
        for _ in range(rounds):
            for name in ("plain", "prefix", "timestamp", "json"):
                with Scratch() as scratch:
                    results.add("log formats, MB/s", name,
                                log_rate(scratch, source, lastcall_logging(scratch, name)))


def deadline(results, rounds, peers):
    """From just before the request, plus the grace, until the process has gone."""
    late = []
    with Scratch() as scratch:
        site = Site(scratch, services(1, f"""sh -c 'trap "" TERM; exec {BEACON}'"""))
        site.run()
        for turn in range(1, rounds * 10 + 1):
            process = os.pidfd_open(scratch.beacons(turn)[-1][0])
            with socket.socket(socket.AF_UNIX) as control:
                control.connect(str(scratch.dir / "socket"))
                began = time.monotonic()
                control.sendall(f"terminate s0 --grace {GRACE_MS}ms\n".encode())
                select.select([process], [], [])
                late.append(since(began) - GRACE_MS)
            os.close(process)
            site.time("start", "s0")
    for name, pick in (("earliest", min), ("median", statistics.median), ("latest", max)):
        results.add("killed after the deadline, ms", name, pick(late))


def raise_file_limit():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
