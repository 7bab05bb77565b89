"""Logs as programs write them, beside supervisord, s6-log and the kernel's part alone."""
import os
import random
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from measure import BUILD, LASTCALL, Results, Scratch, find, own_processes, since, wait_for
from peers import SUPERVISORD

CHATTER = str(BUILD / "tests/bench/chatter")
BARE_LOG = str(BUILD / "tests/bench/bare-log")
# What is measured, then the megabytes, the size of a write, and the files of 16 MB that are kept.
WORKLOADS = (("one write for each line", 200, 100, 3),
             ("4000-byte writes, 100 files kept", 600, 4000, 100))
QUIET_SERVICES = (10, 100)
SHARED_LINES = (100_000, 1_000_000)


def lastcall(scratch: Scratch, command: str, keep: int) -> list[object]:
    return [LASTCALL, "-s", "socket", "run", "-c", scratch.write(
        "lastcall.ini", f"[service w]\ncommand = {command}\nrestart = never\nlog = w.log\n"
        f"log_max_size = 16MB\nlog_keep = {keep}\n")]


def supervisord(scratch: Scratch, command: str, keep: int) -> list[object]:
    """It has no timestamps."""
    return ["supervisord", "-c", scratch.write(
        "supervisord.conf", SUPERVISORD + f"[program:w]\ncommand = {command}\n"
        "autorestart = false\nredirect_stderr = true\nstdout_logfile = %(here)s/w.log\n"
        f"stdout_logfile_maxbytes = 16MB\nstdout_logfile_backups = {keep}\n")]


def s6_log(scratch: Scratch, command: str, keep: int) -> list[object]:
    return ["bash", "-c", f"exec s6-log -b n{keep} s16000000 T ./w < <(exec {command})"]


def bare(scratch: Scratch, command: str, keep: int) -> list[object]:
    return [BARE_LOG, keep, *command.split()]


LOGGERS: dict[str, Callable[[Scratch, str, int], list[object]]] = {
    "lastcall": lastcall, "bare": bare, "supervisord": supervisord, "s6-log": s6_log}


def cpu_s(pids: list[int]) -> float:
    """Of every thread, those that have ended too."""
    clocks = (~pid << 3 | 2 for pid in pids)
    return sum(map(time.clock_gettime, clocks))


def measure(who: str, megabytes: int, write_size: int, keep: int) -> tuple[float, float]:
    """Megabytes a second, and the logger's milliseconds of CPU for each 100 of them."""
    with Scratch() as scratch:
        command = f"{CHATTER} {megabytes} {write_size}"
        process = scratch.spawn(*LOGGERS[who](scratch, command, keep))
        writer = scratch.beacons(1)[0][0]
        own = [pid for pid in own_processes(process.pid) if pid != writer]
        before = cpu_s(own)
        took = scratch.beacons(2)[1][1]
        used = cpu_s(own) - before
        os.kill(writer, signal.SIGTERM)
    return megabytes / took, used * 1000 * 100 / megabytes


def writes(results: Results, rounds: int, peers: list[object]) -> None:
    loggers = [who for who in LOGGERS if who in ("lastcall", "bare") or find(who)]
    for work, megabytes, write_size, keep in WORKLOADS:
        for turn in range(rounds):
            # Memory that the last one freed is the quickest to fill, so the order changes.
            for who in random.Random(turn).sample(loggers, len(loggers)):
                speed, cpu = measure(who, megabytes, write_size, keep)
                results.add(f"{work}: MB/s", who, speed)
                results.add(f"{work}: ms of CPU for 100 MB", who, cpu)


def latency(results: Results, rounds: int, peers: list[object]) -> None:
    """From a quiet service's input to the console, which busy pipes must not delay."""
    for neighbour, command in (("idle", "sleep 600"), ("busy", f"{CHATTER} 1000000 100")):
        with Scratch() as scratch:
            os.mkfifo(scratch.dir / "voice")
            config = scratch.write(
                "lastcall.ini", "[service quiet]\ncommand = cat voice\n[service neighbour]\n"
                f"command = {command}\nlog = w.log\nlog_keep = 1\n")
            process = scratch.spawn(LASTCALL, "-s", "socket", "run", "-c", config,
                                    stdout=subprocess.PIPE)
            with process.stdout as console, open(scratch.dir / "voice", "wb", 0) as voice:
                for _ in range(rounds * 40):
                    time.sleep(0.01)
                    began = time.monotonic()
                    voice.write(b"line\n")
                    console.readline()
                    results.add("a quiet service's line, by its neighbour: ms", neighbour,
                                since(began))


def shared_log(results: Results, rounds: int, peers: list[object]) -> None:
    """`logs --all` must search the whole file, as the quiet services have no line in it."""
    for lines in SHARED_LINES:
        for quiet in QUIET_SERVICES:
            with Scratch() as scratch:
                client = [LASTCALL, "-s", scratch.dir / "socket"]
                scratch.spawn(*client, "run", "-c", scratch.write(
                    "lastcall.ini", "[defaults]\nlog = all.log\nlog_format = json\n"
                    f"log_keep = 100\n[service busy]\ntype = oneshot\ncommand = seq {lines}\n"
                    + "".join(f"[service s{n}]\ncommand = sleep 600\n" for n in range(quiet))))
                wait_for(Path(client[-1]).exists)
                scratch.time(*client, "wait", "--all", "--for", "ready")
                for _ in range(rounds):
                    results.add(f"logs --all, {lines} lines in one file: ms",
                                f"{quiet} services", scratch.time(*client, "logs", "--all"))
