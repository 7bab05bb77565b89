"""lastcall beside its peers, which take turns in every round."""
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path

from measure import BEACON, BUILD, LASTCALL, Scratch, find, own_processes, pss_kib, since, wakeups
from peers import Lastcall

# conf/static/build makes it.
STATIC = Path("build/static/lastcall").resolve()
# Peers hold back the restart of a service that has run for less than this.
STABLE_S = 2.2
LOG_BYTES = 100_000_000
# Enough that the first touch of fresh memory, which is slow in a virtual machine, counts little.
LOG_REPEATS = 15
IDLE_S = 120


def until_next_beacon(scratch, action):
    count = scratch.count()
    began = time.monotonic()
    action()
    return since(began, scratch.beacons(count + 1)[count][1])


def stop(scratch, process, peer):
    """Until the supervisor and every service have gone."""
    watched = []
    for pid in {*own_processes(process.pid), *(pid for pid, _ in scratch.beacons(1))}:
        if os.path.exists(f"/proc/{pid}"):
            watched.append(os.pidfd_open(pid))
    began = time.monotonic()
    process.send_signal(peer.stop_signal)
    process.wait()
    waiting = select.poll()
    for fd in watched:
        waiting.register(fd)
    while gone := len(watched) - len(ready := waiting.poll()):
        for fd, _ in ready:
            waiting.unregister(fd)
            watched.remove(fd)
            os.close(fd)
        assert gone == len(watched)
    took = since(began)
    for fd in watched:
        os.close(fd)
    return took


def supervise_once(results, kind, count):
    def add(work, value):
        results.add(work.format(count), kind.name, value)

    with Scratch() as scratch:
        peer = kind(scratch, count)
        began = time.monotonic()
        process = scratch.spawn(*peer.argv)
        beacons = scratch.beacons(count)
        add("start {}, ms", since(began, max(when for _, when in beacons)))
        time.sleep(STABLE_S)
        add("memory with {}, KiB of PSS", pss_kib(process.pid))
        for _ in range(9 if peer.status else 0):
            add("status of {}, ms", scratch.time(*peer.status))
        for pid, _ in beacons[count // 2:][:7]:
            add("from a crash to running again among {}, ms",
                until_next_beacon(scratch, lambda: os.kill(pid, signal.SIGKILL)))
        for index in range(7 if peer.restart else 0):
            command = [*peer.restart[:-1], re.sub("0$", str(index), str(peer.restart[-1]))]
            add("restart one of {}, ms", until_next_beacon(scratch, lambda: scratch.time(*command)))
        time.sleep(STABLE_S)
        add("stop {}, ms", stop(scratch, process, peer))


def supervise(results, rounds, peers):
    for count in (100, 1000):
        for _ in range(rounds):
            for kind in peers:
                if count <= (kind.most or count):
                    supervise_once(results, kind, count)


def wrap(results, rounds, peers):
    commands = {"lastcall": [LASTCALL, "run", "--"], "unwrapped": [],
                "bare": [BUILD / "tests/bench/bare-wrap"]}
    if find("tini"):
        commands["tini"] = [find("tini"), "-s", "--"]
    if STATIC.exists():
        commands["static file"] = [STATIC, "run", "--"]
    if find("catatonit"):
        commands["catatonit"] = [find("catatonit"), "--"]
    with Scratch() as scratch:
        for _ in range(rounds * 200):
            for who, prefix in commands.items():
                results.add("wrap /bin/true, ms", who, scratch.time(*prefix, "/bin/true"))


def log_rate(scratch, source, argv_for):
    """Megabytes a second, from when the writer starts until it has written all."""
    writer = scratch.write("writer", f"{BEACON} & cat {f'{source} ' * LOG_REPEATS}; exec {BEACON}")
    process = scratch.spawn(*argv_for(f"sh {writer}"))
    (first, began), (last, ended) = scratch.beacons(2)
    process.terminate()
    for pid in (first, last):
        subprocess.run(["kill", str(pid)], stderr=subprocess.DEVNULL)
    process.wait()
    return LOG_BYTES * LOG_REPEATS / 1e6 / (ended - began)


def lastcall_logging(scratch, log_format="timestamp"):
    return lambda command: [LASTCALL, "-s", "socket", "run", "-c", scratch.write(
        "lastcall.ini", f"[service w]\ncommand = {command}\nrestart = never\nlog = w.log\n"
        f"log_max_size = 16MB\nlog_keep = 3\nlog_format = {log_format}\n")]


def log_source(scratch):
    return scratch.write("source", ("x" * 99 + "\n") * (LOG_BYTES // 100))


def idle(results, rounds, peers):
    with Scratch() as scratch:
        process = scratch.spawn(*Lastcall(scratch, 100).argv)
        scratch.beacons(100)
        time.sleep(STABLE_S)
        before = wakeups(process.pid)
        time.sleep(IDLE_S)
        results.add("wake-ups in two idle minutes", "lastcall", wakeups(process.pid) - before)
