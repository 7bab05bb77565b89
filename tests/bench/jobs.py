"""How the work of schedules, alarms, recycling and usage grows with the number of services."""
import time
from pathlib import Path

from measure import BEACON, LASTCALL, Results, Scratch, wait_for

SIZES = (100, 1000)
ENTRIES = (5_000, 50_000)
WATCHED_S = 3


def start(scratch: Scratch, defaults: str, count: int) -> int:
    """Returns the supervisor's pid."""
    sections = "".join(f"[service s{i}]\n" for i in range(count))
    config = scratch.write("lastcall.ini", f"[defaults]\n{defaults}\n{sections}")
    return scratch.spawn(LASTCALL, "-s", scratch.dir / "socket", "run", "-c", config).pid


def ask(scratch: Scratch, *words: str) -> float:
    return scratch.time(LASTCALL, "-s", scratch.dir / "socket", *words)


def cpu_ms(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e6


def cpu_ms_a_second(pid: int) -> float:
    before = cpu_ms(pid)
    time.sleep(WATCHED_S)
    return (cpu_ms(pid) - before) / WATCHED_S


def schedules(results: Results, count: int) -> None:
    with Scratch() as scratch:
        pid = start(scratch, "command = /bin/true\nschedule = 30 2 * * mon-fri\n"
                    "timezone = Europe/Paris", count)
        wait_for((scratch.dir / "socket").exists)
        ask(scratch, "status")
        results.add("CPU to start jobs in a named zone, ms", count, cpu_ms(pid))
        results.add("check of those jobs, ms", count,
                    scratch.time(LASTCALL, "check", scratch.dir / "lastcall.ini"))
    with Scratch() as scratch:
        pid = start(scratch, f"command = /bin/true\nschedule = every {WATCHED_S}s", count)
        time.sleep(WATCHED_S - 0.5)
        results.add("CPU to run each job once, ms", count, cpu_ms_a_second(pid) * WATCHED_S)


def usage(results: Results, count: int) -> None:
    with Scratch() as scratch:
        pid = start(scratch, f"command = {BEACON}\nrecycle_memory = 1G", count)
        scratch.beacons(count)
        results.add("status --usage, ms", count, ask(scratch, "status", "--usage"))
        results.add("exec, ms", count, ask(scratch, "exec", "s0", "--", "/bin/true"))
        results.add("CPU to watch recycle_memory, ms a second", count, cpu_ms_a_second(pid))
    with Scratch() as scratch:
        start(scratch, f"command = sh -c '({BEACON} &); exec {BEACON}'", count)
        scratch.beacons(2 * count)
        results.add("status --usage with an orphan each, ms", count,
                    ask(scratch, "status", "--usage"))


def alarms(results: Results, count: int) -> None:
    with Scratch() as scratch:
        told = scratch.write("told", "")
        pid = start(scratch, "command = /bin/false\nrestart = never\n"
                    f"on_failure = sh -c 'echo >> {told}'", count)
        wait_for(lambda: told.stat().st_size >= count)
        results.add("CPU to start, fail and raise an alarm each, ms", count, cpu_ms(pid))


def crontab(results: Results, count: int) -> None:
    with Scratch() as scratch:
        entries = "".join(f"N={i}\n{i % 60} 2 * * * /opt/report {i}%input\n" for i in range(count))
        results.add("import of a crontab, by entries, ms", count,
                    scratch.time(LASTCALL, "import", scratch.write("crontab", entries)))


def jobs(results: Results, rounds: int, peers: list[object]) -> None:
    for _ in range(rounds):
        for count, entries in zip(SIZES, ENTRIES):
            schedules(results, count)
            usage(results, count)
            alarms(results, count)
            crontab(results, entries)
